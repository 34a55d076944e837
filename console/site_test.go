package console_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/history/backup"
	"github.com/muster-metrics/muster/internal/history/exporter"
	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// began is the Unix second at which the fake clock starts: 2000-01-01T00:00:00Z.
const began = 946684800

var errDown = errors.New("it is down")

// A site is one console under a fake clock. Nothing is dialled.
type site struct {
	*history.History
	t           *testing.T
	handler     http.Handler
	description *description
	tree        *standalone.Coordinator
	discovery   *discovery.Discovery
	services    *services
	// runRules starts the loops that publish rules. Only its first call does anything.
	runRules func()

	// tokens has an Authorization header for each role.
	tokens map[string]string

	hung, cut           bool
	unready, unanswered error
	diagnoses           map[string][]fetcher.Diagnosis
	// diagnosed counts the times that the workers were asked.
	diagnosed atomic.Int64
}

// hanging is a store whose scans of blocks can hang.
type hanging struct {
	store.Store
	hung *bool
}

func (s hanging) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	if *s.hung {
		<-ctx.Done()
	}
	return s.Store.Scan(ctx, filter, visit)
}

func withSite(t *testing.T, config console.Config, test func(*site)) {
	t.Helper()
	withRoutedSite(t, config, sentinel.Routes{}, test)
}

func withRoutedSite(t *testing.T, config console.Config, routes sentinel.Routes, test func(*site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { clustertest.Close(t, tree) })
		s := &site{History: history.New(t), t: t, tree: tree, tokens: map[string]string{}}
		s.discovery = discovery.New(discovery.Config{
			Coordinator: tree, Routes: routes, Poll: func(_ context.Context, q discovery.Question) ([]discovery.Answer, error) {
				return []discovery.Answer{s.discovery.Answer(q)}, nil
			},
		})
		go s.discovery.RunMirror(t.Context())
		config.Version, config.Metrics, config.Ready = "1.2.3", prometheus.NewRegistry(), func() error { return s.unready }
		config.Coordinator, config.Documents, config.Discovery = tree, s.Store, s.discovery
		config.Registry, config.Query = s.Registry, query.New(query.Config{Store: hanging{s.Store, &s.hung}, Registry: s.Registry})
		config.Diagnoses = func(context.Context, string) (map[string][]fetcher.Diagnosis, error) {
			s.diagnosed.Add(1)
			return s.diagnoses, s.unanswered
		}
		config.Live = s.liveHub()
		config.Gate.Mode, config.Gate.Accounts = cmp.Or(config.Gate.Mode, access.Never), access.New(access.Config{HashMemoryKiB: 8, Coordinator: breakableCoordinator{tree, &s.cut}})
		if config.FleetMetrics != nil {
			config.FleetMetrics = exporter.Exporter{Store: s.Store, Registry: s.Registry, Hides: access.Hides}
		}
		config.Backup = backup.Installation{Coordinator: tree, Store: s.Store, Copy: safecopy.Stored{Documents: s.Store}}.Save
		s.wireRules(&config)
		book := alertbook.Book{Coordinator: tree}
		config.Alerts = console.Alerts{Book: book, Fleet: evaluator.Cluster{Book: config.Rules, Fleet: config.Fleet}, Notifier: notifier.New(notifier.Config{
			Book: book, Coordinator: tree, Documents: s.Store, Console: func() string { return "" },
			Sender: receiver.NewClient(func(context.Context, string, string) (net.Conn, error) { return nil, errDown }),
		})}
		config.Importer = logimport.New(logimport.Config{Coordinator: tree, Store: s.Store, Registry: s.Registry})
		s.handler = console.New(config)
		s.description = loadDescription(s, config)
		test(s)
	})
}

func (s *site) breakStore() {
	s.Store.SetFault(func(string, store.Collection) error { return errDown })
}

func (s *site) addGap(app string, machine int) {
	gap := store.Gap{App: app, Address: history.Address(machine), From: metric.WindowOf(began - 30), To: metric.WindowOf(began - 20), Cause: store.GapLogRolled}
	s.Must(store.AddGaps(s.t.Context(), s.Store, []store.Gap{gap}))
}

type reply struct {
	*httptest.ResponseRecorder
	t       *testing.T
	request string
}

// send takes headers as "Name: value".
func (s *site) send(method, target, form string, headers ...string) reply {
	request := httptest.NewRequest(method, "http://localhost:8080"+target, strings.NewReader(form))
	request.RemoteAddr = "127.0.0.1:50000"
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(form)), nil }
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8")
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Set(name, value)
		}
	}
	if strings.HasSuffix(request.URL.Path, "/live") { // a stream lasts until its client leaves
		ctx, leave := context.WithTimeout(request.Context(), watchFor)
		defer leave()
		request = request.WithContext(ctx)
	}
	r := reply{httptest.NewRecorder(), s.t, fmt.Sprintf("%s %.200s %.80s %q", method, target, form, headers)}
	s.handler.ServeHTTP(r.ResponseRecorder, request)
	request.Body = io.NopCloser(strings.NewReader(form))
	s.description.check(request, r)
	return r
}

func (s *site) get(target string, headers ...string) reply {
	return s.send(http.MethodGet, target, "", headers...)
}

func heartbeatForm(app, ip string, port int) string {
	return fmt.Sprintf("app=%s&ip=%s&port=%d&hostname=h&v=1.8.9&version=%d", url.QueryEscape(app), ip, port, time.Now().UnixMilli())
}

func (s *site) beat(app, ip string, port int) {
	s.t.Helper()
	s.send(http.MethodPost, "/registry/machine", heartbeatForm(app, ip, port)).hasData("null")
}

func (r reply) has(status int, text string) {
	r.t.Helper()
	if r.Code != status || !strings.Contains(r.Body.String(), text) {
		r.t.Errorf("%s:\ngot  %d %.2000s\nwant %d with %s", r.request, r.Code, r.Body, status, text)
	}
}

// is checks for status 200 and exactly this JSON. Line breaks and tabs in body are ignored.
func (r reply) is(body string) {
	r.t.Helper()
	body = strings.NewReplacer("\n", "", "\t", "").Replace(body)
	if got := strings.TrimSpace(r.Body.String()); r.Code != http.StatusOK || got != body || !strings.HasPrefix(r.Header().Get("Content-Type"), "application/json") {
		r.t.Errorf("%s:\ngot  %d %s\nwant 200 %s", r.request, r.Code, got, body)
	}
}

func (r reply) hasData(data string) {
	r.t.Helper()
	r.is(`{"success":true,"code":0,"msg":"success","data":` + data + `}`)
}

// fails checks the stock envelope of a failure.
func (r reply) fails(status, code int, cause string) {
	r.t.Helper()
	r.has(status, fmt.Sprintf(`{"success":false,"code":%d,"msg":"`, code))
	r.has(status, cause)
	if r.Body.Len() > 300 {
		r.t.Errorf("%s: the refusal has %d bytes", r.request, r.Body.Len())
	}
}

func decode[T any](r reply) (value T) {
	r.t.Helper()
	if err := json.Unmarshal(r.Body.Bytes(), &value); err != nil || r.Code != http.StatusOK {
		r.t.Fatalf("%s: got %d %s", r.request, r.Code, r.Body)
	}
	return value
}
