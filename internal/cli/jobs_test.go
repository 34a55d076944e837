package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/node"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/transport"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shell runs "muster jobs" against one URL.
type shell struct {
	t   *testing.T
	url string
}

// run returns all that the command prints, its error last.
func (s shell) run(args ...string) string {
	var output strings.Builder
	var root struct {
		Jobs Jobs `cmd:""`
	}
	command, err := kong.Must(&root, kong.Writers(&output, &output)).Parse(append([]string{"jobs", "--url", s.url}, args...))
	if err == nil {
		command.BindTo(s.t.Context(), (*context.Context)(nil))
		err = command.Run()
	}
	if err != nil {
		fmt.Fprint(&output, "error: ", err)
	}
	return output.String()
}

func (s shell) want(pattern string, args ...string) {
	s.t.Helper()
	if got := s.run(args...); !regexp.MustCompile(pattern).MatchString(got) {
		s.t.Fatalf("%q printed:\n%s\nwant %s", args, got, pattern)
	}
}

func (s shell) await(pattern string, args ...string) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if regexp.MustCompile(pattern).MatchString(s.run(args...)) {
			return
		}
	}
	s.want(pattern, args...)
}

// startNodes starts a node for each list of roles, and returns the last one's URL.
// Of the three machines, two answer with an error and one may not be reached.
func startNodes(t *testing.T, nodeRoles ...[]peer.Role) string {
	tree, err := standalone.Open("")
	must(t, err)
	t.Cleanup(func() { clustertest.Close(t, tree) })
	for _, app := range []string{"cart", "shop", "unreachable"} {
		service := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(service.Close)
		address := netip.MustParseAddrPort(service.Listener.Addr().String())
		machine := transport.Machine{App: app, IP: address.Addr(), Port: address.Port()}
		if app == "unreachable" {
			machine.IP = machine.IP.Next()
		}
		data, err := json.Marshal(machine)
		must(t, err)
		clustertest.Commit(t, clustertest.Session(t, tree), cluster.Create(transport.ItemsDir+"/"+machine.Item(), data))
	}
	var nodes sync.WaitGroup
	t.Cleanup(nodes.Wait)
	store, address := memstore.New(), ""
	for i, roles := range nodeRoles {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		address = listener.Addr().String()
		config := node.Config{
			Access:   node.Access{Mode: access.Never},
			Listener: listener, Coordinator: tree, Store: store, SharedStore: true, Advertise: netip.MustParseAddrPort(address),
			WorkerID: fmt.Sprint("127.0.0.1@-@", i), Roles: roles, BasePath: "/base", HeartbeatTimeout: time.Hour,
			AllowTargets: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}, Log: zap.NewNop(),
		}
		nodes.Go(func() {
			if err := node.Run(t.Context(), config); err != nil {
				t.Error(err)
			}
		})
	}
	return "http://" + address + "/base/"
}

func TestJobsShowsAndControlsACluster(t *testing.T) {
	t.Parallel()
	s := shell{t, startNodes(t, []peer.Role{peer.Fetcher}, []peer.Role{peer.Fetcher}, []peer.Role{peer.Console, peer.Registry})}
	s.await(`^JOB +CRON +STRATEGY +NEXT +WORKERS +SHARDS +STRANDED\n(.*\n)*fetch +2/5 \* \* \* \* \* +eager +20\S+Z +2 +3 +1\n`)
	s.await(`\n127.0.0.1@-@0 +active\S* +1 +127.0.0.1/32\n127.0.0.1@-@1 +active\S* +1 `, "workers", "fetch")
	s.want(`active,leader`, "workers", "fetch")

	s.want(`^$`, "pause", "fetch")
	s.want(`fetch .* paused`, "list")
	s.want(`"paused": true`, "list", "--json")
	s.want(`^$`, "trigger", "fetch")
	s.await(`\ncart@\S+ +127.0.0.1@-@\d +failed +20\S+Z +\S+s +.*404.*\nshop@.* failed .*\nunreachable@\S+ +- +stranded +- +- +.*may reach 127.0.0.2\n$`, "shards", "fetch")
	s.want(`\ncart@.*\nThere are more: add --from="shop@127.0.0.1:\d+"\n$`, "shards", "fetch", "--limit=1")
	s.want(`ERROR\nshop@.*\n$`, "shards", "fetch", "--failed", "--from=d")
	s.want(`^$`, "resume", "fetch")
	s.want(`fetch .* eager +20`)

	s.want(`^$`, "drain", "fetch", "127.0.0.1@-@0")
	s.await(`@0 +draining\S* +0 .*\n.*@1 +active\S* +2 `, "workers", "fetch")
	s.want(`^$`, "undrain", "fetch", "127.0.0.1@-@0")
	s.await(`@0 +active\S* +1 `, "workers", "fetch")

	s.want(`^error: no such job: "a/b\?"$`, "trigger", "a/b?")
	s.want(`^error: no such worker in job fetch: "nobody"$`, "drain", "fetch", "nobody")
	s.want(`^error: limit: expected number <= 1000$`, "shards", "fetch", "--limit=5000")
	s.want(`^error: .* gave HTTP 30\d`, "workers", ".")
}

func serving(t *testing.T, body string) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) }))
	t.Cleanup(server.Close)
	return server
}

func TestAnIncompleteListIsPrintedAsTextAndFails(t *testing.T) {
	server := serving(t, `{"shards":[{"name":"a\n\u001b[2J\t工","state":"unknown"}],"incomplete":"no results from b"}`)
	shell{t, server.URL}.want(regexp.QuoteMeta(`"a\n\x1b[2J\t工"`)+` +- +unknown .*\nerror: the list is incomplete: no results from b$`, "shards", "job")
}

func TestAWrongURLIsNamed(t *testing.T) {
	server := serving(t, "<html>")
	shell{t, strings.Replace(server.URL, "//", "//user:hunter2@", 1)}.want(`^error: http://user:xxxxx@\S+ gave HTTP 200 and no reply of Muster's API`)
	shell{t, "localhost"}.want(`^error: --url must look like`)
	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	shell{t, hangsUp.URL}.want(`^error: no answer from the node \(set --url\)`)
}
