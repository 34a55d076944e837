package gosentinel

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	api "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/config"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/transport"
)

var loopback = netip.MustParseAddr("127.0.0.1")

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "gosentinel-")
	if err == nil {
		defer os.RemoveAll(dir)
		settings := config.NewDefaultConfig()
		settings.Sentinel.App.Name, settings.Sentinel.Log.Dir = "my.shop", dir
		err = api.InitWithConfig(settings)
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

func started(t *testing.T, cfg Config) *Transport {
	t.Helper()
	if cfg.Mux == nil && cfg.Listen == "" {
		cfg.Listen = "127.0.0.1:0"
	}
	running, err := Start(cfg)
	daemon.Require(t, err)
	t.Cleanup(running.Close)
	return running
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	daemon.Require(t, daemon.Poll(t.Context(), time.Minute, check))
}

// call returns the status and the body, as "200 text".
func call(t *testing.T, address fmt.Stringer, path string, form url.Values, header ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, fmt.Sprintf("http://%s%s", address, path), strings.NewReader(form.Encode()))
	daemon.Require(t, err)
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded"}, "Authorization": header}
	response, err := http.DefaultClient.Do(request)
	daemon.Require(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	daemon.Require(t, err)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func wantPrefix(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %.300q, want %q", got, want)
	}
}

func newClient() *sentinel.Client {
	return sentinel.NewClient(sentinel.Guard{Allowed: []netip.Prefix{netip.PrefixFrom(loopback, 32)}}, time.Minute)
}

func TestImportingItLinksNoneOfTheServer(t *testing.T) {
	list := func(pattern ...string) []string {
		output, err := exec.Command("go", append([]string{"list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}"}, pattern...)...).Output()
		daemon.Require(t, err)
		return strings.Fields(string(output))
	}
	const module = "github.com/muster-metrics/muster/"
	// What a service has anyway, and the few libraries that a ZooKeeper session needs.
	allowed := list("github.com/alibaba/sentinel-golang/api", "github.com/go-zookeeper/zk", "go.uber.org/zap", "golang.org/x/sync/errgroup")
	for _, own := range []string{"cluster", "cluster/internal/backend", "cluster/zookeeper", "internal/sentinel/commandtoken", "internal/util/latest", "internal/util/sleep", "transport"} {
		allowed = append(allowed, module+own)
	}
	linked := list(".")
	if !slices.Contains(linked, module+"transport") {
		t.Fatalf("go list gives %q", linked)
	}
	for _, path := range linked {
		if !slices.Contains(allowed, path) && !strings.HasPrefix(path, module+"transport/gosentinel") {
			t.Errorf("it links %s", path)
		}
	}
}

func TestMusterReadsLiveTrafficAndTheTreeShowsIt(t *testing.T) {
	address, began := started(t, Config{}).Address(), time.Now()
	resource := fmt.Sprint("查询|", began.UnixNano())
	for range 3 {
		entry, _ := api.Entry(resource)
		entry.Exit()
	}
	eventually(t, func() error {
		reply, err := newClient().Metrics(t.Context(), sentinel.At(address), began.Unix(), time.Now().Unix())
		if err != nil {
			return err
		}
		defer reply.Release()
		var passed int64
		for _, line := range reply.Lines {
			if string(line.Resource) == strings.ReplaceAll(resource, "|", "_") {
				passed += line.Values.Pass
			}
		}
		if passed != 3 || reply.Clock < began.Unix() || reply.CPU > 20_000 {
			return fmt.Errorf("%d calls passed in %+v", passed, reply)
		}
		return nil
	})
	for path, parent := range map[string]string{"/jsonTree": "0", "/clusterNode?type=notZero": ""} {
		var nodes []node
		daemon.Require(t, json.Unmarshal([]byte(strings.TrimPrefix(call(t, address, path, nil), "200 ")), &nodes))
		at := slices.IndexFunc(nodes, func(n node) bool { return n.Resource == resource })
		if at < 0 || nodes[at].minute != (minute{Pass: 3, Total: 3}) || nodes[at].ParentID != parent || nodes[0].ID != parent {
			t.Errorf("%s gives %+v", path, nodes)
		}
	}
}

func TestMetricParameters(t *testing.T) {
	c := newCommandHandler(transport.Machine{App: "shop"}, "")
	c.log.Dir = t.TempDir()
	var text strings.Builder
	for i := range 40 * 3000 {
		fmt.Fprintf(&text, "%d000|time|r%d|1|0|1|0|5|0|1|0\n", 1700000000+i/3000, i%3000)
	}
	daemon.Require(t, os.WriteFile(filepath.Join(c.log.Dir, "shop-metrics.log.2023-11-14"), []byte(text.String()), 0o600))
	get := func(query string) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		c.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metric?"+query, nil))
		return answer
	}
	const gauges = 2
	for query, want := range map[string]int{
		"":                            0,
		"startTime=1000&endTime=2000": gauges,
		"startTime=1700000001999&endTime=1700000002000":             6000 + gauges,
		"startTime=1700000001000&endTime=1700000003000&identity=r7": 3,
		"startTime=0&endTime=1800000000000":                         sentinel.ReplyLineCap + gauges,
		"startTime=0":                                               6000 + gauges,
		"startTime=0&maxLines=3001":                                 6000 + gauges,
		"startTime=0&maxLines=99999":                                12000 + gauges,
		"startTime=0&maxLines=0":                                    gauges,
	} {
		if answer := get(query); answer.Code != http.StatusOK || strings.Count(answer.Body.String(), "\n") != want {
			t.Errorf("%s: got %d with %d lines, want %d", query, answer.Code, strings.Count(answer.Body.String(), "\n"), want)
		}
	}
	wantPrefix(t, get("startTime=soon").Body.String(), `startTime "soon" is not`)

	// A log that cannot be read must not pass for one without traffic.
	daemon.Require(t, os.Mkdir(filepath.Join(c.log.Dir, "shop-metrics.log.2023-11-15"), 0o700))
	if _, err := sentinel.ParseReply(get("startTime=1700000039000&endTime=1800000000000").Body.Bytes()); !errors.Is(err, sentinel.ErrCutShort) {
		t.Errorf("a failure after some lines reads as %v", err)
	}
	if answer := get("startTime=1700000040000&endTime=1800000000000"); answer.Code != http.StatusInternalServerError {
		t.Errorf("a failure before any line gives %d", answer.Code)
	}
}

func TestCommands(t *testing.T) {
	address := started(t, Config{}).Address()
	answers := func(path, data, want string) {
		t.Helper()
		wantPrefix(t, call(t, address, path, url.Values{"data": {data}}), want)
	}
	answers("/version", "", "200 1.0.4-go")
	answers("/setRules?type=flow", `[{"resource":"100% + tax","count":3}]`, "200 success")
	answers("/setRules?type=flow", `[{"resource":"b","regex":true}]`, `400 rule 1 ("b") is refused: regex`)
	answers("/setRules?type=flow", "", "400 data is not a JSON array")
	answers("/getRules?type=FLOW", "", `200 [{"resource":"100% + tax","limitApp":"default","regex":false,"grade":1,"count":3,`)
	answers("/getRules?type=cookery", "", "400 invalid type")
	answers("/setParamFlowRules", `[{"resource":"p","paramIdx":0,"count":3}]`, "200 success")
	answers("/getParamFlowRules", "", `200 [{"resource":"p"`)
	answers("/gateway/getRules", "", "400 Unknown command `gateway/getRules`")
	answers("/setRules?type=flow", strings.Repeat("a", maxBodyBytes), "413 the body is over 8 MiB")
}

func TestAFloodOfCallsIsRefusedAtOnce(t *testing.T) {
	c := newCommandHandler(transport.Machine{}, "")
	release, statuses := make(chan struct{}), make(chan int)
	c.commands["/slow"] = func(http.ResponseWriter, *http.Request) error { <-release; return nil }
	for range maxRunning + maxWaiting + 1 {
		go func() {
			answer := httptest.NewRecorder()
			c.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/slow", nil))
			statuses <- answer.Code
		}()
	}
	if status := <-statuses; status != http.StatusServiceUnavailable {
		t.Errorf("the call too many gets %d", status)
	}
	close(release)
	for range maxRunning + maxWaiting {
		if status := <-statuses; status != http.StatusOK {
			t.Errorf("a call that waited gets %d", status)
		}
	}
}

func TestToken(t *testing.T) {
	address := started(t, Config{Token: "sesame\n"}).Address()
	wantPrefix(t, call(t, address, "/version", nil), "401 Token required")
	wantPrefix(t, call(t, address, "/version", nil, "Bearer sesam"), "401")
	wantPrefix(t, call(t, address, "/version", nil, "Bearer sesame"), "200")
	for token, want := range map[string]error{"sesame": nil, "barley": sentinel.ErrToken, "": sentinel.ErrToken} {
		if _, err := newClient().WithToken(token).Metrics(t.Context(), sentinel.At(address), 1, 2); !errors.Is(err, want) {
			t.Errorf("with the token %q: got %v, want %v", token, err, want)
		}
	}

	heard := make(chan string, 1)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { heard <- r.Header.Get("Authorization") }))
	defer other.Close()
	_, err := newClient().WithToken("sesame").Metrics(t.Context(), sentinel.At(other.Listener.Addr().(*net.TCPAddr).AddrPort()), 1, 2)
	daemon.Require(t, err)
	// What Muster sends to one address opens no other.
	wantPrefix(t, call(t, address, "/version", nil, <-heard), "401")
}

func TestOnTheServicesOwnMux(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/version", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the service's") })
	server := httptest.NewServer(mux)
	defer server.Close()
	core, logged := observer.New(zap.WarnLevel)
	cfg := Config{Mux: mux, IP: loopback, Port: uint16(server.Listener.Addr().(*net.TCPAddr).Port), Log: zap.New(core)}
	address := started(t, cfg).Address()
	_, err := newClient().Metrics(t.Context(), sentinel.At(address), 1, 2)
	daemon.Require(t, err)
	wantPrefix(t, call(t, address, "/getRules?type=authority", nil), "200 []")
	wantPrefix(t, call(t, address, "/version", nil), "200 the service's")
	wantPrefix(t, call(t, address, "/orders", nil), "404")
	if logged.FilterMessage("a command is left out").Len() != 1 {
		t.Errorf("it logged %v", logged.All())
	}
	if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), "mount /metric") {
		t.Errorf("on a mux that has /metric: got %v", err)
	}
}

func TestATakenPortIsPassedOver(t *testing.T) {
	first := started(t, Config{}).Address()
	second := started(t, Config{Listen: first.String()}).Address()
	if second.Port() <= first.Port() {
		t.Errorf("after %s it took %s", first, second)
	}
	wantPrefix(t, call(t, second, "/version", nil), "200")
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	const free = "127.0.0.1:0"
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	own := server.Listener.Addr().String()
	for cause, cfg := range map[string]Config{
		"set Port":       {Mux: http.NewServeMux()},
		"not both":       {Mux: http.NewServeMux(), Listen: free},
		"command port":   {Listen: "8719"},
		"dashboard 2":    {Listen: free, Dashboards: []string{own, "ftp://u:secret@" + own}},
		"is negative":    {Listen: free, HeartbeatInterval: -1},
		"not host:port":  {Listen: free, ZooKeeper: zookeeper.Config{Servers: []string{own + "/muster"}}},
		"ip is not a pl": {Listen: free, IP: netip.MustParseAddr("::1%lo")},
	} {
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestTheHostsAddressIsOneThatOthersCanUse(t *testing.T) {
	for list, want := range map[string]string{
		"127.0.0.1/8 fe80::1/64 fd00::1/64 10.0.0.5/8 172.17.0.1/16": "10.0.0.5",
		"127.0.0.1/8 fe80::1/64 fd00::1/64":                          "fd00::1",
		"fe80::1/64 127.0.0.1/8":                                     "127.0.0.1",
	} {
		var addresses []net.Addr
		for text := range strings.FieldsSeq(list) {
			ip, network, _ := net.ParseCIDR(text)
			addresses = append(addresses, &net.IPNet{IP: ip, Mask: network.Mask})
		}
		if got := hostIP(addresses).String(); got != want {
			t.Errorf("of %s it takes %s", list, got)
		}
	}
}

func TestHeartbeatsGoToTheFirstDashboardThatTakesThem(t *testing.T) {
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"success":false,"msg":"full"}`) }))
	defer refusing.Close()
	beats := make(chan sentinel.Heartbeat, 3)
	taking := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		beat, err := sentinel.ParseHeartbeat(r.PostForm)
		if err != nil || r.URL.Path != "/base"+sentinel.HeartbeatPath {
			t.Errorf("%s: %v", r.URL, err)
		}
		select {
		case beats <- beat:
		default:
		}
	}))
	defer taking.Close()
	running := started(t, Config{Dashboards: []string{refusing.Listener.Addr().String(), taking.URL + "/base/"}, HeartbeatInterval: 20 * time.Millisecond})
	defer running.Close()
	for range 3 {
		if beat := <-beats; beat.App != "my.shop" || beat.Address != running.Address() || beat.Version != "1.0.4-go" || beat.Clock.IsZero() {
			t.Errorf("got %+v", beat)
		}
	}
}

func TestTheItemOutlastsZooKeepersFaults(t *testing.T) {
	ensemble := zkserver.New(t, zkserver.Options{})
	muster, err := zookeeper.Open(zookeeper.Config{
		Servers: ensemble.Addrs(), Root: "muster", Digest: "muster:1", ServiceDigest: "service:2", OpenDirs: []string{transport.ItemsDir},
	}, zap.NewNop())
	daemon.Require(t, err)
	defer muster.Close()
	items := func(want ...string) {
		t.Helper()
		eventually(t, func() error {
			entries, err := cluster.Children(t.Context(), clustertest.Session(t, muster), transport.ItemsDir, nil)
			if err == nil && !slices.EqualFunc(entries, want, func(e cluster.Entry, name string) bool { return e.Name == name && e.Ephemeral }) {
				err = fmt.Errorf("the items are %+v, want %q", entries, want)
			}
			return err
		})
	}
	items()
	wire := link.New(t, ensemble.Addrs()[0])
	wire.Blackhole()
	running := started(t, Config{Log: zap.NewNop(), ZooKeeper: zookeeper.Config{Servers: []string{wire.Addr()}, Digest: "service:2", SessionTimeout: 2 * time.Second}})
	item := "my.shop@" + running.Address().String()
	wantPrefix(t, call(t, running.Address(), "/version", nil), "200")
	wire.Heal()
	items(item)

	wire.Cut()
	items()
	wire.Heal()
	items(item)

	daemon.Require(t, errors.Join(ensemble.Wipe(), ensemble.Restart(t.Context())))
	items(item)

	running.Close()
	clustertest.WantNames(t, clustertest.Session(t, muster), transport.ItemsDir)
}
