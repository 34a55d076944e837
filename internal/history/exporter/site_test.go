package exporter_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/registry"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/history/exporter"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
)

// A series is a metric's name without "muster_", its app, and its resource or cause.
type series struct{ name, app, detail string }

type values map[series]float64

// A site is a store, and the oracle that knows what was logged into it.
type site struct {
	*history.History
	t *testing.T
	// logged has response times in milliseconds.
	logged map[series]int64
}

func newSite(t *testing.T) *site { return &site{history.New(t), t, map[series]int64{}} }

// withSite runs under a fake clock, which starts on the hour.
func withSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) { test(newSite(t)) })
}

func (s *site) log(app string, machine int, at time.Time, resource string, v metric.Values) {
	v.Lines = 1
	s.Log(app, machine, at.Unix(), resource, v)
	for name, n := range map[string]int64{"pass": v.Pass, "block": v.Block, "success": v.Success, "exception": v.Exception, "response_seconds": v.TotalRT} {
		if resource == sentinel.InboundTotal {
			s.logged[series{"inbound_" + name + "_total", app, ""}] += n
			s.logged[series{"app_" + name + "_total", app, ""}] += 0
		} else {
			s.logged[series{"app_" + name + "_total", app, ""}] += n
			s.logged[series{"resource_" + name + "_total", app, resource}] += n
		}
	}
}

// oracle returns every counter that a node without a limit should serve.
func (s *site) oracle() values {
	want := values{}
	for key, n := range s.logged {
		want[key] = float64(n)
		if strings.Contains(key.name, "seconds") {
			want[key] /= 1000
		}
	}
	return want
}

func (s *site) rollAt(due time.Time) {
	s.t.Helper()
	s.Must(s.Roller(rollup.Retention{}).RollAll(s.t.Context(), due))
}

// settle lets the fake clock run until all that is logged is counted.
func (s *site) settle() {
	s.t.Helper()
	time.Sleep(2 * time.Minute)
	s.rollAt(time.Now())
}

// exporter returns a new exporter that shares only the store with the others.
func (s *site) exporter(resources int) http.Handler {
	return exporter.Exporter{Store: s.Kept, Registry: registry.New(registry.Config{Documents: s.Kept}), Resources: resources}
}

// node returns a console with a new exporter.
func (s *site) node(resources int) http.Handler {
	return console.New(console.Config{
		Gate:         access.Gate{Mode: access.Never},
		Metrics:      prometheus.NewRegistry(),
		FleetMetrics: s.exporter(resources),
	})
}

func get(node http.Handler) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	node.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics/fleet", nil))
	return reply
}

func (s *site) scrape(node http.Handler) values {
	s.t.Helper()
	reply, parser := get(node), expfmt.NewTextParser(model.LegacyValidation)
	if reply.Code != http.StatusOK {
		s.t.Fatalf("got %d %s", reply.Code, reply.Body)
	}
	families, err := parser.TextToMetricFamilies(reply.Body)
	s.Must(err)
	got := values{}
	for name, family := range families {
		for _, m := range family.Metric {
			labels := map[string]string{}
			for _, pair := range m.Label {
				labels[pair.GetName()] = pair.GetValue()
			}
			key := seriesOf(name, labels)
			if _, twice := got[key]; twice {
				s.t.Errorf("%q is served twice", key)
			}
			got[key] = m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return got
}

func seriesOf(name string, labels map[string]string) series {
	return series{strings.TrimPrefix(name, "muster_"), labels["app"], labels["resource"] + labels["cause"]}
}

func (v values) counters() values {
	counters := values{}
	for key, value := range v {
		if strings.HasSuffix(key.name, "_total") {
			counters[key] = value
		}
	}
	return counters
}

func (s *site) has(got, want values) {
	s.t.Helper()
	for key, value := range want {
		if found, served := got[key]; !served || found != value {
			s.t.Errorf("%q is %v (served: %t), want %v", key, found, served, value)
		}
	}
}

// oddNames are resources that a careless label would break on, or mix up.
var oddNames = []string{
	`a"} 1` + "\nmuster_app_pass_total{app=\"forged", `back\slash\`, `\n`, "\r\t\x00\x1b[2J", "查询订单", "\uFFFD", " padded ", "{{ .x }}$1", metric.OverflowName,
}
