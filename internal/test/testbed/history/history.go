// Package history puts samples into a store, for tests of what reads them.
package history

import (
	"context"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// A History is a store, and the engine that reads it.
type History struct {
	*query.Engine
	Registry *registry.Registry
	// Kept is the store. Store is the same store if that is a memstore, or else nil.
	Kept  store.Store
	Store *memstore.Store
	// Sleep is the function that RunRegistry returned for Registry.
	Sleep func(time.Duration)
	t     *testing.T
}

// New returns an empty history in memory, which works until the test ends.
func New(t *testing.T) *History { return On(t, memstore.New()) }

// On is New over an existing store, as after a restart.
func On(t *testing.T, kept store.Store) *History {
	names := registry.New(registry.Config{Documents: kept})
	h := &History{Engine: query.New(query.Config{Store: kept, Registry: names}), Registry: names, Kept: kept, Sleep: RunRegistry(t, names), t: t}
	h.Store, _ = kept.(*memstore.Store)
	return h
}

// RunRegistry runs a registry until the test ends. The returned function is time.Sleep with the
// registry stopped. A registry polls the store every two seconds, which makes days of a fake clock slow.
func RunRegistry(t *testing.T, r *registry.Registry) (sleep func(time.Duration)) {
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	start := func() context.CancelFunc {
		ctx, stop := context.WithCancel(t.Context())
		running.Go(func() { r.Run(ctx) })
		return stop
	}
	stop := start()
	return func(duration time.Duration) {
		stop()
		running.Wait()
		time.Sleep(duration)
		stop = start()
	}
}

// Address returns the address of the machine with this number.
func Address(machine int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), uint16(machine))
}

func (h *History) id(key registry.Key) (epoch, id uint32) {
	h.t.Helper()
	dictionary, err := h.Registry.Dictionary(h.t.Context())
	h.Must(err)
	ids, err := dictionary.Await(h.t.Context(), key)
	h.Must(err)
	return dictionary.Epoch(), uint32(ids[0])
}

// Series registers an app's machine.
func (h *History) Series(app string, machine int) (s metric.Series) {
	s.Epoch, s.App = h.id(registry.Key{Kind: registry.Service, Name: app})
	_, s.Machine = h.id(registry.Key{Kind: registry.Instance, Service: registry.ID(s.App), Name: Address(machine).String()})
	return s
}

// Resource registers an app's resource.
func (h *History) Resource(app uint32, name string) metric.Resource {
	if row, special := map[string]metric.Resource{sentinel.InboundTotal: metric.InboundTotal, metric.OverflowName: metric.Overflow}[name]; special {
		return row
	}
	_, id := h.id(registry.Key{Kind: registry.Endpoint, Service: registry.ID(app), Name: name})
	return metric.Resource(id)
}

// Log adds one log line of the app's machine, and returns the block that holds it.
func (h *History) Log(app string, machine int, second int64, resource string, values metric.Values) metric.Block {
	h.t.Helper()
	block := metric.Block{Series: h.Series(app, machine), Window: metric.WindowOf(second), Lines: 1, Final: true}
	var rows metric.Builder
	rows.Add(h.Resource(block.Series.App, resource), 0, second, values)
	filter := store.BlockFilter{Epoch: block.Series.Epoch, App: block.Series.App, Machine: block.Series.Machine, From: block.Window, To: block.Window + 1}
	h.Must(h.Kept.Scan(h.t.Context(), filter, func(before metric.Block) error {
		block.Lines += before.Lines
		return metric.ReadRows(before.Rows, func(row *metric.Row) {
			for i, values := range row.Seconds {
				rows.Add(row.Resource, row.Class, int64(i), values)
			}
		})
	}))
	block.Rows = rows.Pack()
	h.Put(block)
	return block
}

// Idle gives the machine an empty block in each window of a range that has none.
func (h *History) Idle(app string, machine int, from, to int64) {
	h.t.Helper()
	var blocks []metric.Block
	for w, series := metric.WindowOf(from), h.Series(app, machine); w < metric.WindowOf(to); w++ {
		blocks = append(blocks, metric.Block{Series: series, Window: w})
	}
	h.Put(blocks...)
}

// Put stores blocks as a worker does.
func (h *History) Put(blocks ...metric.Block) {
	h.t.Helper()
	h.Must(rollup.Marking(h.Kept).Put(h.t.Context(), blocks))
}

// Stay records that a machine was announced, and if departed is not 0, that it left.
func (h *History) Stay(app string, machine int, arrived, departed int64) {
	h.t.Helper()
	stay := store.Stay{App: app, Address: Address(machine), Hostname: "host", Arrived: time.Unix(arrived, 0), ArrivedBy: store.ArrivalHeartbeat}
	if departed != 0 {
		stay.Departed, stay.Cause, stay.Closed = time.Unix(departed, 0), store.DepartureSilent, true
	}
	h.Must(store.SaveStays(h.t.Context(), h.Kept, []store.Stay{stay}))
}

// Listen stores the shortest listening span with which the range can be complete.
func (h *History) Listen(from, to int64) {
	h.t.Helper()
	h.Must(store.SaveListening(h.t.Context(), h.Kept, store.Listening{From: time.Unix(from, 0).Add(-store.LeadIn), To: time.Unix(to, 0).Add(store.LeadIn)}))
}

// Roller returns a new roller, as another worker would have.
func (h *History) Roller(keep rollup.Retention) *rollup.Roller {
	return rollup.New(rollup.Config{Store: h.Kept, Registry: h.Registry, Keep: keep})
}

// Must ends the test on an error.
func (h *History) Must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}
