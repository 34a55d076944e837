package doctor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/internal/test/testbed/mockdashboard"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/store/elastic"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantFindings compares the findings, as "severity code app: part of the message", leaving out the notes not_checked.
func wantFindings(t *testing.T, report Report, want ...string) {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(report.Findings), func(f Finding) bool { return f.Severity == Note && f.Code == "not_checked" })
	same := slices.EqualFunc(found, want, func(f Finding, want string) bool {
		head, text, _ := strings.Cut(want, ": ")
		return strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.Code, " ", f.App)) == head && strings.Contains(f.Message, text) && f.Fix != ""
	})
	if !same {
		for _, f := range found {
			t.Logf("%+v", f)
		}
		t.Errorf("want these in their place:\n%s", strings.Join(want, "\n"))
	}
}

func prober() Prober {
	return Prober{Client: sentinel.NewClient(sentinel.Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}, time.Minute)}
}

// A stock is a dashboard, and the simulated machines that it lists.
type stock struct {
	*mockdashboard.Dashboard
	t *testing.T
}

func newStock(t *testing.T, config mockdashboard.Config) stock {
	t.Parallel()
	return stock{mockdashboard.Start(t, config), t}
}

func (s stock) list(app string, address netip.AddrPort) {
	s.Put(mockdashboard.Machine{App: app, Hostname: "host", IP: address.Addr().String(), Port: int(address.Port())})
}

func (s stock) start(spec simulator.Spec, seed uint64, resources ...string) *simulator.Machine {
	spec.Log = simulator.NewLog(simulator.Named(seed, resources...), time.Now().Add(spec.Skew-time.Hour))
	machine, err := simulator.Start(spec)
	must(s.t, err)
	s.t.Cleanup(machine.Close)
	s.list(spec.App, machine.Address)
	return machine
}

func (s stock) check(ctx context.Context, prober Prober, rewrites ...string) Report {
	client, err := stockdashboard.New(stockdashboard.Config{URL: s.URL})
	must(s.t, err)
	routes, err := sentinel.ParseRoutes(rewrites, nil)
	must(s.t, err)
	return Run(ctx, StockDashboard(client, routes, prober))
}

func orders(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("GET:/order/", i)
	}
	return names
}

func TestADashboardsFleet(t *testing.T) {
	s := newStock(t, mockdashboard.Config{})
	s.start(simulator.Spec{App: "healthy"}, 1, "a", "订单")
	s.start(simulator.Spec{App: "healthy", Old: true}, 2, "a", "订单")
	s.start(simulator.Spec{App: "idle"}, 1)
	s.start(simulator.Spec{App: "idle"}, 1)
	s.start(simulator.Spec{App: "late", Skew: -20 * time.Minute}, 1, "\xb6\xa9\xb5\xa5") // GBK, which only a read at its own time finds
	s.start(simulator.Spec{App: "lost", Skew: 48 * time.Hour}, 1, "a")
	s.start(simulator.Spec{App: "twins"}, 7, "a", "b")
	s.start(simulator.Spec{App: "twins"}, 7, "a", "b")
	s.start(simulator.Spec{App: "noisy"}, 1, orders(600)...)
	s.start(simulator.Spec{App: "noisy"}, 1, orders(1200)[600:]...)
	s.start(simulator.Spec{App: "overloaded"}, 1, "a").SetFault(simulator.HangUp)
	s.start(simulator.Spec{App: "broken"}, 1, "a").Log.Break(time.Now().Unix()-12, 0)
	outside := s.start(simulator.Spec{App: "outside", Listen: "127.0.0.2:0"}, 1, "a")
	s.Put(mockdashboard.Machine{App: "gone", IP: "127.0.0.2", Port: 1, Dead: true}, mockdashboard.Machine{App: "early", IP: "127.0.0.1", Port: -1})

	wantFindings(t, s.check(t.Context(), prober()),
		"error broken_log broken: cannot read its own metric log", "error forbidden outside: outside --allow-targets", "error hung_up overloaded: without a reply",
		"error skew lost: more than a day", "warning invalid: early", "warning charset late: garbled", `warning noisy noisy: look like "GET:/order/*"`,
		"warning shared_log twins: the same lines", "warning shared_log twins: the same lines", "warning skew late: s behind", "note silent gone: no longer hears")
	if outside.Requests() != 0 {
		t.Error("a machine outside --allow-targets was dialled")
	}
	only := prober()
	only.App = "nobody"
	wantFindings(t, s.check(t.Context(), only), "warning invalid: early", "warning no_machines: no live machine")
}

func TestARewriteCanBeTriedOut(t *testing.T) {
	s := newStock(t, mockdashboard.Config{ClockAhead: time.Hour})
	published := s.start(simulator.Spec{App: "shop"}, 1, "a")
	s.SetDown(false) // which forgets it
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	announced := netip.MustParseAddrPort(closed.Addr().String())
	must(t, closed.Close())
	s.list("shop", announced)
	wantFindings(t, s.check(t.Context(), prober()), "error unreachable shop: cannot connect", "warning skew: ahead")
	rule := fmt.Sprint(announced, "=", published.Address)
	wantFindings(t, s.check(t.Context(), prober(), rule), "warning skew: ahead", "note rewritten shop: "+published.Address.String())
	s.list("zoo", published.Address)
	wantFindings(t, s.check(t.Context(), Prober{}, rule), `error same_destination zoo: of app "shop"`, "warning skew: ahead", "note rewritten shop: ")
	s.SetDown(true)
	wantFindings(t, s.check(t.Context(), prober()), "error no_answer: HTTP 502")
}

func TestMachinesLeftOverAreCounted(t *testing.T) {
	s := newStock(t, mockdashboard.Config{})
	ctx, timeIsUp := context.WithCancel(t.Context())
	defer timeIsUp()
	s.start(simulator.Spec{App: "slow"}, 1, "a").SetFault(func(conn net.Conn, reply []byte) { timeIsUp(); simulator.Mute(conn, reply) })
	wantFindings(t, s.check(ctx, prober()), "warning out_of_time: 1 of 1 machines")
}

// A fakeConsole answers as a node does. internal/test/e2e has the doctor with a real one.
type fakeConsole struct {
	unready string
	jobs    []api.Job
	targets api.TargetList
}

func (fakeConsole) String() string                            { return "here" }
func (c fakeConsole) Unready(context.Context) (string, error) { return c.unready, nil }
func (c fakeConsole) Jobs(context.Context) ([]api.Job, error) { return c.jobs, nil }

func (fakeConsole) FailedShards(context.Context, string) ([]api.Shard, error) {
	return []api.Shard{{Name: "shop", LastRun: &scheduler.Result{Error: "no room"}}}, nil
}

func (c fakeConsole) Targets(context.Context, string) (api.TargetList, error) {
	if strings.HasPrefix(c.unready, "the coordinator") {
		return c.targets, errors.New("no session")
	}
	return c.targets, nil
}

func (fakeConsole) Resources(_ context.Context, app string, limit int) (page api.ResourcePage, _ error) {
	if app == "noisy" {
		for _, name := range orders(limit) {
			page.Total, page.Resources = 3000, append(page.Resources, api.Resource{Resource: name})
		}
	}
	return page, nil
}

func TestANodesOwnFindingsArePassedOn(t *testing.T) {
	announced, other := netip.MustParseAddrPort("127.0.0.1:1"), netip.MustParseAddrPort("127.0.0.2:1")
	target := func(app string, change func(*api.Target)) api.Target {
		target := api.Target{App: app, IP: announced.Addr(), Port: 1, Dialled: announced, Announcing: true, State: "ok"}
		change(&target)
		return target
	}
	console := fakeConsole{
		jobs: []api.Job{{Name: "fetch", Settings: scheduler.Settings{Paused: true}, Workers: []api.Worker{{}}}, {Name: "rollup", Workers: []api.Worker{{Draining: true}}}},
		targets: api.TargetList{Ignored: []api.IgnoredItem{{Item: "x", Error: "no JSON"}}, Targets: []api.Target{
			target("failing", func(t *api.Target) { t.ErrorCode, t.Error, t.Fix = "timeout", "too late", "Hurry." }),
			target("behind", func(t *api.Target) { t.State, t.LagSeconds, t.Announcing = "catching_up", 90, false }),
			target("nat", func(t *api.Target) { t.HeartbeatSource = other.Addr() }),
			target("docker", func(t *api.Target) { t.HeartbeatSource, t.Dialled = other.Addr(), other }),
			target("noisy", func(t *api.Target) { t.Warnings = []fetcher.Problem{{Code: "overflow", Fix: "Fewer."}} }),
		}},
	}
	wantFindings(t, Run(t.Context(), Node(console, Prober{})),
		"error ignored: no JSON", "error timeout failing: too late", "error job_paused: fetch", "warning lagging behind: 1m30s", `warning noisy noisy: 3000 resources had traffic in five minutes; many look like "GET:/order/*"`,
		"warning overflow noisy: ", "warning silent behind: ", "warning job_failed: no room", "warning no_worker: rollup", "note other_source nat: 127.0.0.2", "note rewritten docker: 127.0.0.2:1")
	wantFindings(t, Run(t.Context(), Node(fakeConsole{unready: "the store is out of reach"}, Prober{})), "error not_ready: the store", "warning no_machines: ")
	wantFindings(t, Run(t.Context(), Node(fakeConsole{unready: "the coordinator is out of reach"}, Prober{})), "error not_ready: the coordinator", "error no_answer: no session")
}

func TestAMissingRoleIsAnError(t *testing.T) {
	var r Report
	r.checkTree("muster", map[string][]string{"/nodes/console": {"a"}, "/nodes/fetcher": {"a", "b"}})
	wantFindings(t, r, "error no_role: registry")
}

func TestSickIndicesAndADeadURL(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasPrefix(r.URL.Path, "/dead"):
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, "/_settings"):
			fmt.Fprint(w, `{"a":{"settings":{"index.verified_before_close":"true"}},"b":{"settings":{"index.blocks.read_only_allow_delete":"true"}},"c":{"settings":{"index.blocks.write":"true"}}}`)
		case strings.Contains(r.URL.Path, "/health"):
			fmt.Fprint(w, `{"status":"red"}`)
		case strings.HasPrefix(r.URL.Path, "/later"):
			fmt.Fprint(w, `{"a":{"mappings":{"_meta":{"muster_format":99}}}}`)
		default:
			fmt.Fprint(w, `{}`)
		}
	}))
	defer server.Close()
	wantFindings(t, Run(t.Context(), Elasticsearch(elastic.Config{Prefix: "muster", URLs: []string{server.URL + "/dead", server.URL}})),
		"error disk: index b", "error index_closed: index a", "error index_read_only: index c", "error shards: primary", "warning store: refused the login")
	wantFindings(t, Run(t.Context(), Elasticsearch(elastic.Config{Prefix: "muster", URLs: []string{server.URL + "/later"}})), "error format: 99")
}

type fullDisk struct{ vfs.FS }

func (fullDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 5 << 20}, nil
}

func TestDisk(t *testing.T) {
	wantFindings(t, Run(t.Context(), Disk(fullDisk{}, "data"), Disk(vfs.Default, t.TempDir()+"/missing")), "warning disk: data has only 5 MiB")
}
