package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/live"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// noon is 2020-06-01T12:00:00Z, and 20:00 in Shanghai.
const noon = 1591012800

// A site is a real console over a history that the test writes.
type site struct {
	*history.History
	t   *testing.T
	url string
	// requests counts the requests. If failFrom is not 0, that request and all later ones fail.
	requests, failFrom atomic.Int32
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return startSite(t)
}

func startSite(t *testing.T) *site { return startLiveSite(t, nil) }

func startLiveSite(t *testing.T, hub *live.Hub) *site {
	s := &site{History: history.New(t), t: t}
	s.Listen(noon-100*86400, time.Now().Unix()+3600)
	handler := console.New(console.Config{Gate: access.Gate{Mode: access.Never}, Documents: s.Store, Registry: s.Registry, Query: s.Engine, Live: hub, Metrics: prometheus.NewRegistry()})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, from := s.requests.Add(1), s.failFrom.Load(); from != 0 && n >= from {
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func calls(pass, block, rt int64) metric.Values {
	return metric.Values{Pass: pass, Block: block, Success: pass, TotalRT: pass * rt, Lines: 1}
}

// resources registers so many names of an app at once.
func (s *site) resources(app uint32, count int) []registry.ID {
	keys := make([]registry.Key, count)
	for i := range keys {
		keys[i] = registry.Key{Kind: registry.Endpoint, Service: registry.ID(app), Name: fmt.Sprint("r", i)}
	}
	dictionary, err := s.Registry.Dictionary(s.t.Context())
	s.Must(err)
	ids, err := dictionary.Await(s.t.Context(), keys...)
	s.Must(err)
	return ids
}

// machine adds a machine that was announced and collected during a range.
func (s *site) machine(app string, machine int, from, to int64) {
	s.Stay(app, machine, from, to)
	s.Idle(app, machine, from, to)
}

// shop fills the three minutes after noon. The second machine of the cart lacks the last two.
func (s *site) shop() {
	s.machine("shop", 1, noon, noon+180)
	s.machine("cart", 2, noon, noon+180)
	s.Stay("cart", 3, noon, noon+180)
	s.Idle("cart", 3, noon, noon+60)
	s.Log("shop", 1, noon+10, "GET:/order/{id}", calls(1200, 5, 30))
	s.Log("shop", 1, noon+70, "查询订单", calls(7, 0, 250))
	s.Log("cart", 2, noon+70, "add", calls(12, 0, 4))
	gap := store.Gap{App: "cart", Address: history.Address(3), From: metric.WindowOf(noon + 60), To: metric.WindowOf(noon + 180), Cause: store.GapLogRolled}
	s.Must(store.AddGaps(s.t.Context(), s.Store, []store.Gap{gap}))
}

type result struct {
	t           *testing.T
	args        []string
	out, errors string
	status      Status
}

// execute runs a command against the node at url. args[0] is the command's name.
func execute(ctx context.Context, root *QueryCommands, out, errors io.Writer, url string, args ...string) Status {
	command, err := kong.Must(root, kong.Writers(out, errors)).Parse(append([]string{args[0], "--url", url}, args[1:]...))
	if err == nil {
		command.BindTo(ctx, (*context.Context)(nil))
		err = command.Run()
	}
	if err != nil {
		fmt.Fprintln(errors, "muster:", err)
	}
	return StatusOf(err)
}

func runAt(t *testing.T, url string, args ...string) result {
	var out, errors strings.Builder
	status := execute(t.Context(), &QueryCommands{}, &out, &errors, url, args...)
	return result{t, args, out.String(), errors.String(), status}
}

// run splits the line at spaces, and then adds the other arguments whole.
func (s *site) run(line string, more ...string) result {
	return runAt(s.t, s.url, append(strings.Fields(line), more...)...)
}

// ask calls run for the three minutes that shop fills, in Shanghai's time zone.
func (s *site) ask(line string, more ...string) result {
	return s.run(line, append(more, "--zone", "Asia/Shanghai", "--from", "2020-06-01 20:00", "--to", "2020-06-01 20:03")...)
}

// is checks the status and the whole standard output. A line break at the start of out is ignored.
func (r result) is(status Status, out string) result {
	r.t.Helper()
	if r.status != status || r.out != strings.TrimPrefix(out, "\n") {
		r.t.Errorf("%q ended with %d, and printed\n%s\n%s\nwant %d and%s", r.args, r.status, r.out, r.errors, status, out)
	}
	return r
}

// has checks the status, and that each text is in standard output or standard error.
func (r result) has(status Status, texts ...string) result {
	r.t.Helper()
	for _, text := range texts {
		if r.status != status || !strings.Contains(r.out+r.errors, text) {
			r.t.Errorf("%q ended with %d, and printed\n%.3000s\n%s\nwant %d and %q", r.args, r.status, r.out, r.errors, status, text)
		}
	}
	return r
}

func decode[T any](r result) (value T) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.out), &value); err != nil {
		r.t.Fatalf("%q printed %.300s\n%s: %v", r.args, r.out, r.errors, err)
	}
	return value
}

func (s *site) want(what string, got any, want string) {
	s.t.Helper()
	if text := fmt.Sprint(got); text != want {
		s.t.Errorf("%s: got %s, want %s", what, text, want)
	}
}
