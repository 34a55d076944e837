package fetcher

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/history"

	"go.uber.org/goleak"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const backfill = 2 * time.Minute

// A world is fetchers, services and a store under a fake clock.
type world struct {
	*testing.T
	store    *memstore.Store
	registry *registry.Registry
	worker   *Fetcher
	services map[netip.AddrPort]*service
	parts    sync.WaitGroup
	// sleepLong is a time.Sleep that is cheap also for hours.
	sleepLong func(time.Duration)
	// trace is printed if the test fails. Its windows are on the services' clocks.
	trace   []string
	tracing sync.Mutex
}

func (w *world) note(format string, args ...any) {
	w.tracing.Lock()
	defer w.tracing.Unlock()
	w.trace = append(w.trace, fmt.Sprintf(format, args...))
}

// A service answers as a command port does, without the HTTP.
type service struct {
	discovery.Target
	olderSiblings []discovery.OlderSibling
	traffic       simulator.Traffic // on its own clock
	log           *simulator.Log
	skew          time.Duration
	// A gaugeless service is an old release, whose replies carry no time. A silent one has stopped its heartbeats.
	gaugeless, silent bool
	// counts gives the service live counters. They count calls if that is set, or else the log's lines.
	counts        bool
	calls         simulator.Traffic
	countersFault error
	// fault, if set, may replace a reply's body or fail the request.
	fault    func(body []byte) ([]byte, error)
	requests int
}

func inWorld(t *testing.T, test func(w *world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, store: memstore.New(), services: map[netip.AddrPort]*service{}}
		t.Cleanup(func() {
			w.parts.Wait()
			if t.Failed() {
				t.Log("\n" + strings.Join(w.trace, "\n"))
			}
		})
		w.registry = registry.New(registry.Config{Documents: w.store, MaxEndpoints: 100})
		w.sleepLong = history.RunRegistry(t, w.registry)
		w.worker = w.newWorker()
		test(w)
	})
}

func (w *world) newWorker() *Fetcher {
	f := New(Config{
		Store: w.store, Registry: w.registry, Client: w, Backfill: backfill,
		Vouch: func(_ context.Context, target discovery.Target, after time.Time) bool {
			s := w.services[target.Address()]
			return s != nil && s.App == target.App && !s.silent && time.Since(after) > 8*time.Second
		},
	})
	w.parts.Go(func() { f.Run(w.Context()) })
	return f
}

// announce starts a service whose log began an hour ago.
func (w *world) announce(app string, port uint16, traffic simulator.Traffic, options ...func(*service)) *service {
	s := &service{traffic: traffic, log: simulator.NewLog(traffic, time.Now().Add(-time.Hour))}
	s.Machine = transport.Machine{App: app, IP: netip.MustParseAddr("127.0.0.1"), Port: port, Hostname: fmt.Sprint("host-", port)}
	s.Since = time.Now().UTC()
	for _, option := range options {
		option(s)
	}
	w.services[s.Address()] = s
	w.must(store.SaveStays(w.Context(), w.store, []store.Stay{{App: app, Address: s.Address(), Hostname: s.Hostname, Arrived: s.Since}}))
	return s
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (s *service) now() int64 { return time.Now().Add(s.skew).Unix() }

func (w *world) Metrics(_ context.Context, target sentinel.Endpoint, first, last int64) (*sentinel.Reply, error) {
	s := w.services[target.Address]
	if s == nil {
		return nil, sentinel.ErrUnreachable
	}
	s.requests++
	body, readable := s.log.Read(nil, first, last, time.Now().Add(s.skew))
	w.note("at %d read %d..%d: %d bytes, readable %t", metric.WindowOf(s.now()), metric.WindowOf(first), metric.WindowOf(last), len(body), readable)
	var err error
	if !readable {
		err = sentinel.ErrBrokenLog
	} else if !s.gaugeless {
		body = fmt.Appendf(body, "%d|__cpu_usage__|3100|0|0|0|0\n", s.now()*1000)
	}
	if err == nil && s.fault != nil {
		body, err = s.fault(body)
	}
	if err != nil {
		return nil, err
	}
	reply, err := sentinel.ParseReply(body)
	reply.Sent, reply.Received = time.Now(), time.Now()
	return reply, err
}

func (w *world) FirstSecond(ctx context.Context, target sentinel.Endpoint, from int64) (*sentinel.Reply, error) {
	s := w.services[target.Address]
	if s == nil {
		return nil, sentinel.ErrUnreachable
	}
	return w.Metrics(ctx, target, from, s.log.FirstSecond(from, time.Now().Add(s.skew)))
}

func (w *world) Counters(_ context.Context, target sentinel.Endpoint) (sentinel.Counters, error) {
	s := w.services[target.Address]
	if s == nil {
		return sentinel.Counters{}, sentinel.ErrUnreachable
	}
	s.requests++
	if !s.counts || s.countersFault != nil {
		return sentinel.Counters{}, cmp.Or(s.countersFault, sentinel.ErrNotSentinel)
	}
	w.note("at %d count", metric.WindowOf(s.now()))
	return sentinel.ReadCounters(bytes.NewReader(s.log.Counters(s.calls, time.Now().Add(s.skew))))
}

// awaitFiring moves the clock to the next time at which the job would run.
func (w *world) awaitFiring() {
	time.Sleep(time.Until((metric.WindowAt(time.Now().Add(-2*time.Second)) + 1).Time().Add(2 * time.Second)))
}

func (w *world) pull(worker *Fetcher, s *service) {
	config, err := json.Marshal(discovery.ShardConfig{Target: s.Target, OlderSiblings: s.olderSiblings})
	w.must(err)
	_ = worker.pull(w.Context(), scheduler.Task{Shard: shard.Shard{Name: s.Item(), Config: config}}) // the diagnosis keeps the error
}

func (w *world) run(firings int, services ...*service) {
	for range firings {
		w.awaitFiring()
		for _, s := range services {
			w.pull(w.worker, s)
		}
	}
}

// crash makes the worker forget all that it has not stored, and stay down for the duration.
func (w *world) crash(down time.Duration) {
	w.trace = append(w.trace, "crash")
	clear(w.worker.machines)
	time.Sleep(down)
}

func (w *world) diagnosis(s *service) Diagnosis { return *w.worker.machines[s.Item()].published.Load() }

func (w *world) errorCode(s *service) string {
	if problem := w.diagnosis(s).Error; problem != nil {
		return problem.Code
	}
	return ""
}

type sampleKey struct {
	second   int64
	resource string
}

type samples map[sampleKey]metric.Values

// stored sums the blocks of the services, and returns the windows that have one.
func (w *world) stored(services ...*service) (samples, map[metric.Window]metric.Block) {
	found, windows := samples{}, map[metric.Window]metric.Block{}
	dictionary, err := w.registry.Dictionary(w.Context())
	w.must(err)
	for _, s := range services {
		series, err := names.Series(w.Context(), dictionary, store.Stay{App: s.App, Address: s.Address()})
		w.must(err)
		if series[0].Machine == 0 {
			continue
		}
		names := map[metric.Resource]string{metric.Overflow: metric.OverflowName, metric.InboundTotal: sentinel.InboundTotal}
		records, err := dictionary.List(w.Context(), registry.Endpoint, registry.ID(series[0].App))
		w.must(err)
		for _, record := range records {
			names[metric.Resource(record.ID)] = record.Name
		}
		filter := store.BlockFilter{Epoch: series[0].Epoch, App: series[0].App, Machine: series[0].Machine, To: math.MaxInt32}
		w.must(w.store.Scan(w.Context(), filter, func(block metric.Block) error {
			windows[block.Window] = block
			return metric.ReadRows(block.Rows, func(row *metric.Row) {
				for i, values := range row.Seconds {
					if key := (sampleKey{block.Window.Start() + int64(i), names[row.Resource]}); values.Lines > 0 {
						values.Add(found[key])
						found[key] = values
					}
				}
			})
		}))
	}
	return found, windows
}

// truth is the oracle: what the service logged in a window of Muster's clock.
func (s *service) truth(window metric.Window) samples {
	offset := int64(0)
	if s.skew.Abs() > 5*time.Second {
		offset = 5 * int64(math.Round(s.skew.Seconds()/5))
	}
	logged := samples{}
	for second := window.Start(); second < (window + 1).Start(); second++ {
		for _, line := range s.traffic(second + offset) {
			key := sampleKey{second, strings.ReplaceAll(line.Resource, "|", "_")}
			sum := logged[key]
			sum.Add(metric.Values{Pass: line.Pass, Block: line.Block, Success: line.Success, Exception: line.Exception, TotalRT: line.RT * line.Success, Lines: 1})
			logged[key] = sum
		}
	}
	return logged
}

func (w *world) gaps(s *service) []store.Gap {
	gaps, err := store.Gaps(w.Context(), w.store, s.App, 0, math.MaxInt32)
	w.must(err)
	return gaps
}

// checkPromise checks that each window, from the given one until 15 s ago, is stored exactly or lies in a gap.
// The services are ports that served one log in turn. It returns the windows that lie in gaps.
func (w *world) checkPromise(from metric.Window, services ...*service) (gapped []metric.Window) {
	w.Helper()
	s := services[0]
	found, blocks := w.stored(services...)
	truths := map[metric.Window]samples{}
	for window := range blocks {
		truths[window] = s.truth(window)
	}
	for key, got := range found {
		if want := truths[metric.WindowOf(key.second)][key]; got != want && got.Lines >= want.Lines {
			w.Fatalf("%+v is stored as %+v, but was logged as %+v", key, got, want)
		}
	}
	gaps := w.gaps(s)
	for window := from; window < metric.WindowAt(time.Now())-3; window++ {
		if slices.ContainsFunc(gaps, func(g store.Gap) bool { return g.From <= window && window < g.To }) {
			gapped = append(gapped, window)
			continue
		}
		if _, exists := blocks[window]; !exists && window >= metric.WindowAt(s.Since) {
			w.Fatalf("window %d has neither a block nor a gap; gaps %v, diagnosis %+v", window, gaps, w.worker.Diagnoses(""))
		}
		for key, want := range s.truth(window) {
			if found[key] != want {
				w.Fatalf("window %d: %+v is stored as %+v, but was logged as %+v; gaps %v", window, key, found[key], want, gaps)
			}
		}
	}
	return gapped
}

func (s *service) backfillStart() metric.Window { return metric.WindowAt(s.Since.Add(-backfill)) }

// checkExact allows no gap.
func (w *world) checkExact(services ...*service) {
	w.Helper()
	if gapped := w.checkPromise(services[0].backfillStart(), services...); len(gapped) > 0 {
		w.Fatalf("unexpected gaps %v", w.gaps(services[0]))
	}
}

func busy(seed uint64) simulator.Traffic { return simulator.Named(seed, "a|b", "查询", "a_b") }

func failWith(err error) func([]byte) ([]byte, error) {
	return func([]byte) ([]byte, error) { return nil, err }
}
