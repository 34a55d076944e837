package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/muster-metrics/muster/internal/cli/doctor"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/mockdashboard"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// doctor runs in an empty directory, which must stay so. It returns the output and the exit status.
func (s *site) doctor(args ...string) (string, int) {
	s.t.Helper()
	command := binary.Command(append([]string{"doctor", "--allow-targets", "127.0.0.1"}, args...)...)
	command.Dir = s.t.TempDir()
	output, _ := command.Output() // the status is returned
	if left, err := os.ReadDir(command.Dir); err != nil || len(left) > 0 {
		s.t.Errorf("the doctor left %v (%v)", left, err)
	}
	return string(output), command.ProcessState.ExitCode()
}

// awaitFindings waits for exactly these errors and warnings, as "severity code app".
func (s *site) awaitFindings(status int, want string, args ...string) {
	s.t.Helper()
	s.eventually(func() error {
		output, ended := s.doctor(append(args, "--json")...)
		var report doctor.Report
		var found []string
		err := json.Unmarshal([]byte(output), &report)
		for _, f := range report.Findings {
			if f.Severity != doctor.Note {
				found = append(found, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Code, " ", f.App)))
			}
		}
		if err != nil || ended != status || strings.Join(found, ", ") != want {
			return fmt.Errorf("the doctor ended with %d and found %s\nwant %d and %s", ended, output, status, want)
		}
		return nil
	})
}

func TestTheDoctorWarnsOfSentinelsLimits(t *testing.T) {
	s := prepareNodeAlone(t) // on a busy machine, a service cannot list 6,000 resources within the doctor's time-out
	s.must(s.Start(s.ctx))
	jar, err := javaservice.Build(s.ctx)
	daemon.Require(t, err)
	dashboard := mockdashboard.Start(t, mockdashboard.Config{Password: "secret"})
	start := func(app, console string, properties ...string) *javaservice.Service {
		service, err := jar.Start(t.TempDir(), app, append(properties, "csp.sentinel.dashboard.server="+strings.TrimPrefix(console, "http://"))...)
		daemon.Require(t, err)
		t.Cleanup(service.Kill)
		return service
	}
	shop := start("shop", s.Addr)
	call := func(format string, from, to int) {
		for i := from; i < to; i++ {
			s.must(shop.Call(fmt.Sprintf(format, i)))
		}
	}
	node := []string{"--url", "http://" + s.Addr}
	s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" })
	s.awaitFindings(0, "", node...)

	call("GET:/order/%d", 0, 4800)
	call("caller%d > GET:/order/1", 0, 1600)
	s.awaitFindings(7, "warning context_limit shop, warning noisy shop, warning resource_limit shop", node...)
	output, _ := s.doctor(node...)
	for _, text := range []string{"WARNING: resource_limit (fleet)\n  shop 127.0.0.1:", `it has 4806 resources, and Sentinel protects and logs only 6000; many look like "GET:/order/*"` + "\n  Fix: Keep ids", "it has 1601 contexts"} {
		if !strings.Contains(output, text) {
			t.Errorf("the report lacks %q:\n%s", text, output)
		}
	}
	call("GET:/order/%d", 4800, 6100)
	call("caller%d > GET:/order/1", 1600, 2100)
	s.awaitFindings(6, "error context_limit shop, error resource_limit shop, warning noisy shop", node...)
	shop.Kill()

	// These two announce themselves only to the stock dashboard.
	first := start("twins", dashboard.URL, "file.encoding=GBK")
	s.awaitFindings(7, "warning charset twins", "--dashboard", dashboard.URL, "--dashboard-password", "secret")
	start("twins", dashboard.URL, "csp.sentinel.log.dir="+first.LogDir, "file.encoding=GBK")
	s.awaitFindings(7, "warning charset twins, warning charset twins, warning shared_log twins, warning shared_log twins", "--dashboard", dashboard.URL, "--dashboard-password", "secret")
	s.awaitFindings(3, "error no_answer", "--dashboard", dashboard.URL)
}

// readOnly returns a proxy to a server, which fails the test on anything but a GET of these paths.
func (s *site) readOnly(server string, paths ...string) (proxy *url.URL, requests *atomic.Int32) {
	target, err := url.Parse(server)
	s.must(err)
	forward, requests := httputil.NewSingleHostReverseProxy(target), new(atomic.Int32)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); r.Method != http.MethodGet || !slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(r.URL.Path, path) }) {
			s.t.Errorf("the doctor sent %s %s", r.Method, r.URL)
		}
		forward.ServeHTTP(w, r)
	}))
	s.t.Cleanup(front.Close)
	proxy, err = url.Parse(front.URL)
	s.must(err)
	return proxy, requests
}

func TestTheDoctorChangesNothing(t *testing.T) {
	s := serve(t)
	shop := s.ordinary("shop")
	ensemble, redis, search := zkserver.New(t, zkserver.Options{}), redisserver.New(t), searchserver.StartFor(t, searchserver.OpenSearch)
	dashboard := mockdashboard.Start(t, mockdashboard.Config{})
	s.exact(shop)

	// Sentinel's commands change things on GET too, so the paths count.
	node, toNode := s.readOnly("http://"+s.Addr, "/readyz", "/api/v1/targets", "/api/v1/jobs", "/api/v1/resources", "/api/v1/rules/sources")
	machine, toMachine := s.readOnly("http://"+shop.Address.String(), "/metric", "/jsonTree")
	store, toStore := s.readOnly(search.URL, "/_mapping", "/_settings", "/_cluster/health")
	stock, toDashboard := s.readOnly(dashboard.URL, "/app/briefinfos.json")
	dashboard.Put(mockdashboard.Machine{App: "shop", IP: "127.0.0.1", Port: int(shop.Address.Port())})
	keys := goredis.NewClient(&goredis.Options{Addr: redis.Addr()})
	defer keys.Close()
	changes := func(ctx context.Context) (zookeeper int64, redis string) {
		zookeeper, err := ensemble.Zxid(ctx)
		info := keys.InfoMap(ctx)
		s.must(err)
		s.must(info.Err())
		return zookeeper, info.Item("Persistence", "rdb_changes_since_last_save")
	}
	zxidBefore, redisBefore := changes(s.ctx)

	healthy := func(text string, args ...string) {
		t.Helper()
		if output, status := s.doctor(args...); status != 0 || !strings.Contains(output, text) || !strings.Contains(output, "Nothing is wrong") {
			t.Errorf("%q ended with %d and printed\n%s\nwant %q", args, status, output, text)
		}
	}
	healthy("1 machines in 1 apps", "--url", node.String())
	healthy("Probed 1 machines", "--dashboard", stock.String(), "--rewrite-address", shop.Address.String()+"="+machine.Host)
	healthy("1 of 1 URLs answer, with 0 indices", "--no-node", "--elasticsearch", store.String(), "--appname", "doctor")
	healthy("ZooKeeper: 1 of 1 servers answer", "--no-node", "--zookeeper", ensemble.Addrs()[0], "--zookeeper-digest", "muster:secret")
	healthy("0 nodes and 0 items", "--no-node", "--redis", redis.URL())

	// One session's start and its end are all that ZooKeeper may have logged.
	if zxid, changed := changes(s.ctx); zxid != zxidBefore+2 || changed != redisBefore || changed == "" {
		t.Errorf("ZooKeeper has %d new transactions, and Redis %s changes after %s", zxid-zxidBefore, changed, redisBefore)
	}
	if counts := []int32{toNode.Load(), toMachine.Load(), toStore.Load(), toDashboard.Load()}; slices.Contains(counts, 0) {
		t.Errorf("the proxies saw %v requests", counts)
	}

	member, err := binary.Node(t.TempDir(), "--redis", redis.URL())
	s.must(err)
	defer member.Close()
	s.must(member.Start(s.ctx))
	s.must(keys.ConfigSet(s.ctx, "maxmemory-policy", "allkeys-lru").Err())
	s.eventually(func() error {
		if output, status := s.doctor("--no-node", "--redis", redis.URL()); status != 7 || !strings.Contains(output, "has 1 nodes") || !strings.Contains(output, "allkeys-lru") {
			return fmt.Errorf("the doctor ended with %d and printed %s", status, output)
		}
		return nil
	})
	ensemble.Kill()
	s.awaitFindings(6, "error coordinator", "--no-node", "--zookeeper", ensemble.Addrs()[0], "--timeout", "1s")
	if _, status := s.doctor("--no-node"); status != 2 {
		t.Errorf("with nothing to check the status is %d", status)
	}
}
