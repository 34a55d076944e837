package exporter_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const deployDir = "../../../deploy/"

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "promtool", args...)
	if cmd.Err != nil {
		daemon.Require(t, fmt.Errorf("promtool is %w", daemon.ErrNotInstalled))
	}
	cmd.Stdin = strings.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestTheShippedConfigurationAndRules(t *testing.T) {
	t.Parallel()
	promtool(t, "", "check", "config", deployDir+"prometheus/prometheus.yml")
	promtool(t, "", "check", "rules", "--lint-fatal", deployDir+"prometheus/alerts.yml")
	promtool(t, "", "test", "rules", "testdata/alerts.yml")
}

func TestBlocksFireOneAlertThatResolves(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", "testdata/blocks.yml")
}

func TestPrometheusGraphsTheFleetWhicheverNodeItScrapes(t *testing.T) {
	t.Parallel()
	s, began := newSite(t), time.Now().Truncate(time.Minute).Add(-20*time.Minute)
	logMinute := func(machine, minute int) {
		for i, resource := range append([]string{"buy", sentinel.InboundTotal}, oddNames...) {
			s.log(`shop "商店"`, machine, began.Add(time.Duration(minute)*time.Minute), resource, metric.Values{
				Pass: int64(40 + i), Block: int64(minute), Success: 40, Exception: 3, TotalRT: 1234,
			})
		}
	}
	s.Stay(`shop "商店"`, 1, began.Unix(), 0)
	s.Stay(`shop "商店"`, 2, began.Unix(), 0)
	logMinute(1, 0)
	s.rollAt(began.Add(90 * time.Second))

	// Prometheus scrapes two nodes, and a balancer that takes them in turn.
	var nodes [2]atomic.Pointer[http.Handler]
	var turn atomic.Int64
	var targets []string
	nodes[0].Store(new(s.node(20)))
	nodes[1].Store(new(s.node(20)))
	for _, pick := range []func() int64{func() int64 { return 0 }, func() int64 { return 1 }, func() int64 { return turn.Add(1) % 2 }} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/metrics/fleet" {
				return // the other job's scrapes must not take a turn
			}
			(*nodes[pick()].Load()).ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		targets = append(targets, server.Listener.Addr().String())
	}
	p := startPrometheus(s, targets)
	p.awaitOracle()

	for minute := 1; minute <= 3; minute++ {
		logMinute(1, minute)
		s.rollAt(began.Add(time.Duration(minute)*time.Minute + 90*time.Second))
		p.awaitOracle()
	}
	// The second machine is read late, and a node restarts.
	for minute := range 4 {
		logMinute(2, minute)
	}
	first := metric.WindowAt(began)
	s.Must(store.AddGaps(t.Context(), s.Kept, []store.Gap{{App: `shop "商店"`, Address: history.Address(2), From: first - 2, To: first, Cause: store.GapLogRolled}}))
	nodes[1].Store(new(s.node(20)))
	s.rollAt(time.Now().Add(2 * time.Minute))
	s.Must(s.Roller(rollup.Retention{Blocks: time.Hour}).Retain(t.Context(), time.Now()))
	p.awaitOracle()

	for key := range s.oracle() {
		if key.detail == "" || key.detail == "buy" {
			p.expect("max(resets(muster_"+key.name+"[1h]))", 0)
		}
	}
	for _, alert := range []string{`"SentinelCallsBlocked", alertstate="firing"`, `"MusterGapRecorded", alertstate="firing"`, `"SentinelCallsFailing"`, `"MusterAppLagging"`} {
		p.expect("count(ALERTS{alertname="+alert+"})", 1)
	}
	p.checkDashboard()
	promtool(t, get(*nodes[0].Load()).Body.String(), "check", "metrics")
}

// A server is a real Prometheus with the shipped configuration, made quicker. On a busy
// machine some scrapes time out, which the checks allow for.
type server struct {
	*site
	address string
	targets []string
}

func startPrometheus(s *site, targets []string) server {
	shipped, err := os.ReadFile(deployDir + "prometheus/prometheus.yml")
	s.Must(err)
	rules, err := filepath.Abs(deployDir + "prometheus/alerts.yml")
	s.Must(err)
	config := "global: {evaluation_interval: 250ms}\n" + strings.NewReplacer(
		"127.0.0.1:8080", strings.Join(targets, `", "`), "alerts.yml", strconv.Quote(rules), "interval: 1m", "interval: 250ms", "timeout: 30s", "timeout: 250ms",
	).Replace(string(shipped))
	ports, err := daemon.FreePorts(1)
	s.Must(err)
	p, dir := server{s, daemon.Addr(ports[0]), targets}, s.t.TempDir()
	s.Must(os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	process, err := daemon.Start(filepath.Join(dir, "log"), exec.Command("prometheus",
		"--config.file", filepath.Join(dir, "prometheus.yml"), "--storage.tsdb.path", filepath.Join(dir, "data"), "--web.listen-address", p.address))
	daemon.Require(s.t, err)
	s.t.Cleanup(process.Kill)
	s.Must(process.Await(s.t.Context(), func() error { _, err := p.query("up"); return err }))
	return p
}

type sample struct {
	Metric map[string]string
	Value  [2]json.Number // the time, and the value
}

func (p server) query(expression string) ([]sample, error) {
	response, err := http.PostForm("http://"+p.address+"/api/v1/query", url.Values{"query": {expression}})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var reply struct {
		Status, Error string
		Data          struct{ Result []sample }
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil {
		return nil, fmt.Errorf("%s: %w", expression, err)
	} else if reply.Status != "success" {
		return nil, fmt.Errorf("%s: %s", expression, reply.Error)
	}
	return reply.Data.Result, nil
}

// await waits until the query's result passes the check.
func (p server) await(expression string, check func([]sample) error) {
	p.t.Helper()
	p.Must(daemon.Poll(p.t.Context(), time.Minute, func() error {
		samples, err := p.query(expression)
		if err != nil {
			return err
		}
		return check(samples)
	}))
}

func (p server) expect(expression string, want int) {
	p.t.Helper()
	p.await(expression, func(samples []sample) error {
		if len(samples) != 1 || samples[0].Value[1].String() != strconv.Itoa(want) {
			return fmt.Errorf("%s is %v, want %d", expression, samples, want)
		}
		return nil
	})
}

// awaitOracle waits until each target has shown exactly the oracle's counters, in two scrapes.
func (p server) awaitOracle() {
	p.t.Helper()
	for _, target := range p.targets {
		p.await(`{__name__=~"muster_.*_total", instance="`+target+`"} offset 300ms`, func(samples []sample) (err error) {
			got := values{}
			for _, s := range samples {
				if got[seriesOf(s.Metric["__name__"], s.Metric)], err = s.Value[1].Float64(); err != nil {
					return err
				}
			}
			if diff := cmp.Diff(p.oracle(), got); diff != "" {
				return fmt.Errorf("%s differs from the oracle (-):\n%s", target, diff)
			}
			return nil
		})
	}
}

// checkDashboard runs each query. It must have a result, in which no node shows.
func (p server) checkDashboard() {
	text, err := os.ReadFile(deployDir + "grafana/muster-fleet.json")
	p.Must(err)
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating struct {
			List []struct{ Type, Query string }
		}
	}
	p.Must(json.Unmarshal(text, &dashboard))
	var queries []string
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			selector, label, _ := strings.Cut(strings.TrimSuffix(strings.TrimPrefix(variable.Query, "label_values("), ")"), ", ")
			queries = append(queries, fmt.Sprintf("group by (%s) (%s)", label, selector))
		}
	}
	if len(queries) < len(dashboard.Panels)+2 || len(dashboard.Panels) == 0 {
		p.t.Fatalf("found only the queries %q", queries)
	}
	fill := strings.NewReplacer("$job", "muster-fleet", "$app", ".*", "$__rate_interval", "4m")
	for _, query := range queries {
		p.await(fill.Replace(query), func(samples []sample) error {
			if len(samples) == 0 || samples[0].Metric["instance"] != "" {
				return fmt.Errorf("%s gives %v", query, samples)
			}
			return nil
		})
	}
}
