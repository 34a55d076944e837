package query

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// tailChunk is how many windows of blocks a Tail holds at once.
const tailChunk metric.Window = 3

// A Tail keeps the sums of some apps' newest windows, for a caller that asks about them every few seconds. A window
// can be read again and again, and is summed again only if its blocks have changed. It is not safe for concurrent use.
type Tail struct {
	engine     *Engine
	dictionary *registry.Dictionary
	apps       map[string]*appTail

	stays store.StayCache
	adder metric.Adder
	// rows is the memory of the blocks that are being summed.
	rows []byte
}

type appTail struct {
	id      uint32 // 0 until the app has one
	windows map[metric.Window]*Window
}

// A Window is what a Tail knows of one app's window.
type Window struct {
	// Blocks counts the machines that have a block.
	Blocks int
	// Changed is set whenever the sums change. The caller may clear it.
	Changed bool
	// Tally and Missing are from the last call of Cover, which was at Covered.
	Tally
	Missing []Missing
	Covered time.Time

	weight int64
	packed []byte
	// final has the machines, if each one's block was final when the window was last read, which was at read.
	final []uint32
	read  time.Time
}

// NewTail returns an empty tail.
func (e *Engine) NewTail() *Tail { return &Tail{engine: e, apps: map[string]*appTail{}} }

// Window returns an app's window. One that was never read is empty, and not covered.
func (t *Tail) Window(app string, w metric.Window) *Window {
	own := t.of(app)
	if own.windows[w] == nil {
		own.windows[w] = new(Window)
	}
	return own.windows[w]
}

func (t *Tail) of(app string) *appTail {
	if t.apps[app] == nil {
		t.apps[app] = &appTail{windows: map[metric.Window]*Window{}}
	}
	return t.apps[app]
}

// Trim forgets an app's windows before the given one.
func (t *Tail) Trim(app string, before metric.Window) {
	maps.DeleteFunc(t.of(app).windows, func(w metric.Window, _ *Window) bool { return w < before })
}

// Forget forgets an app.
func (t *Tail) Forget(app string) { delete(t.apps, app) }

// Read brings the sums of the apps' windows from <= w < to up to date. It sees the blocks that Store.Sync has made visible.
func (t *Tail) Read(ctx context.Context, apps []string, from, to metric.Window) error {
	return t.read(ctx, apps, from, to, nil)
}

// Cover is Read, and also finds out how complete each of the windows is. Others tells which further apps are of
// interest, and Cover returns those of them that have a machine in the range.
func (t *Tail) Cover(ctx context.Context, apps []string, from, to metric.Window, others func(app string) bool) (found []string, err error) {
	asked := make(map[string]bool, len(apps))
	for _, app := range apps {
		asked[app] = true
	}
	if _, err := t.identify(ctx, nil); err != nil {
		return nil, err
	}
	r := &Reading{Scope: Scope{From: from.Start(), To: to.Start()}, store: t.engine.config.Store, now: time.Now(), runs: runs{}, stayCache: &t.stays}
	r.Hide(func(app string) bool { return !asked[app] && (others == nil || !others(app)) })
	if len(apps) == 1 && others == nil {
		r.App = apps[0]
	}
	if err := t.read(ctx, t.withoutFinal(r, apps), from, to, r.runs); err != nil {
		return nil, err
	}
	r.dictionary = t.dictionary
	coverage, err := r.Coverage(ctx)
	if err != nil {
		return nil, err
	}
	grid := Grid{From: r.From, To: r.To, Step: metric.WindowSeconds, origin: r.From}
	points, withoutMachines := coverage.AppPoints(grid), newTallies(grid, coverage.global).points()
	for _, app := range apps {
		tallies := points[app]
		if tallies == nil {
			tallies = withoutMachines
		}
		for i, tally := range tallies {
			w := t.Window(app, from+metric.Window(i))
			w.Tally, w.Missing, w.Covered = tally, nil, r.now
		}
	}
	for _, m := range coverage.Missing {
		for w := metric.WindowOf(m.From); asked[m.App] && w.Start() < m.To; w++ {
			t.Window(m.App, w).Missing = append(t.Window(m.App, w).Missing, m)
		}
	}
	return slices.DeleteFunc(slices.Collect(maps.Keys(points)), func(app string) bool { return asked[app] }), nil
}

// withoutFinal gives the reading the runs of the apps whose blocks in its range cannot change, and returns the other
// apps. A machine may have come since those were read, and the coverage then shows it missing. So a window is read
// again if it is covered a second time.
func (t *Tail) withoutFinal(r *Reading, apps []string) (others []string) {
	for _, app := range apps {
		own, final := t.of(app), true
		for w := r.windows().from; w < r.windows().to; w++ {
			final = final && t.Window(app, w).final != nil && t.Window(app, w).Covered.IsZero()
		}
		if !final {
			others = append(others, app)
			continue
		}
		for w := r.windows().from; w < r.windows().to; w++ {
			for _, machine := range own.windows[w].final {
				r.runs.add(own.id, metric.Run{Machine: machine, From: w, To: w + 1, Settled: w + 1})
			}
			if read := own.windows[w].read; r.blocksRead.IsZero() || read.Before(r.blocksRead) {
				r.blocksRead = read
			}
		}
	}
	return others
}

func (t *Tail) read(ctx context.Context, apps []string, from, to metric.Window, found runs) error {
	byID, err := t.identify(ctx, apps)
	if err != nil || len(byID) == 0 {
		return err
	}
	filter := store.BlockFilter{Epoch: t.dictionary.Epoch(), Among: new(store.AppSet(slices.Sorted(maps.Keys(byID))))}
	if len(byID) == 1 {
		filter.App, filter.Among = (*filter.Among)[0], nil
	}
	for filter.From = from; filter.From < to; filter.From = filter.To {
		filter.To = min(filter.From+tailChunk, to)
		if err := t.readChunk(ctx, filter, byID, found); err != nil {
			return fmt.Errorf("read blocks: %w", err)
		}
	}
	return nil
}

// identify returns the names of those of the apps that have an id. A new dictionary empties the tail.
func (t *Tail) identify(ctx context.Context, apps []string) (map[uint32]string, error) {
	dictionary, err := t.engine.config.Registry.Dictionary(ctx)
	if err != nil {
		return nil, err
	}
	if dictionary != t.dictionary {
		t.dictionary = dictionary
		clear(t.apps)
	}
	keys := make([]registry.Key, len(apps))
	for i, app := range apps {
		keys[i] = registry.Key{Kind: registry.Service, Name: app}
	}
	ids, err := dictionary.Find(ctx, keys...)
	byID := make(map[uint32]string, len(apps))
	for i, id := range ids {
		if id > registry.None {
			t.of(apps[i]).id, byID[uint32(id)] = uint32(id), apps[i]
		}
	}
	return byID, err
}

func (t *Tail) readChunk(ctx context.Context, filter store.BlockFilter, apps map[uint32]string, found runs) error {
	type place struct {
		app    uint32
		window metric.Window
	}
	blocks, now := map[place][]metric.Block{}, time.Now()
	t.rows = t.rows[:0]
	err := t.engine.config.Store.Scan(ctx, filter, func(b metric.Block) error {
		start := len(t.rows)
		t.rows = append(t.rows, b.Rows...)
		b.Rows = t.rows[start:]
		at := place{b.Series.App, b.Window}
		blocks[at] = append(blocks[at], b)
		if found != nil {
			found.add(b.Series.App, metric.RunOf(b))
		}
		return nil
	})
	for at, own := range blocks {
		if err == nil {
			w := t.Window(apps[at.app], at.window)
			w.final, w.read = finalMachines(own), now
			err = t.sum(w, own)
		}
	}
	return err
}

// finalMachines returns nil unless all the blocks are final.
func finalMachines(blocks []metric.Block) []uint32 {
	machines := make([]uint32, len(blocks))
	for i := range blocks {
		if machines[i] = blocks[i].Series.Machine; !blocks[i].Final {
			return nil
		}
	}
	return machines
}

func (t *Tail) sum(w *Window, blocks []metric.Block) error {
	var weight int64
	for i := range blocks {
		weight += blocks[i].Weight()
	}
	if weight == w.weight {
		return nil
	}
	var all sums
	err := t.adder.Sum(blocks, func(resource metric.Resource, _ int64, s *metric.Summary) {
		if resource != metric.InboundTotal {
			all.of(resource).Merge(s)
		}
	})
	if err != nil {
		return err
	}
	var packer metric.SummaryPacker
	for _, e := range all.entries {
		packer.Add(uint32(e.resource), all.summaries[e.place])
	}
	w.Blocks, w.Changed, w.weight, w.packed = len(blocks), true, weight, packer.Packed
	return nil
}

// A Sum adds up an app's windows, from an end backwards. So ranges with one end cost no more than the longest.
type Sum struct {
	tail *Tail
	app  string
	from metric.Window
	sums sums
}

// SumTo returns the empty sum that ends before the given window.
func (t *Tail) SumTo(app string, to metric.Window) *Sum {
	return &Sum{tail: t, app: app, from: to, sums: sums{app: t.of(app).id}}
}

// Totals extends the sum back to the given window, and returns Reading.Totals for what has been read of that range.
// It also returns the sum of all resources, under the empty name. The summaries are valid until the next call.
func (s *Sum) Totals(ctx context.Context, from metric.Window) ([]Total, error) {
	for windows := s.tail.of(s.app).windows; s.from > from; s.from-- {
		if w := windows[s.from-1]; w != nil {
			if err := metric.ReadSummaries(w.packed, func(resource uint32, own *metric.Summary) { s.sums.of(metric.Resource(resource)).Merge(own) }); err != nil {
				return nil, err
			}
		}
	}
	if len(s.sums.entries) == 0 {
		return nil, nil
	}
	return s.sums.appendTotals(ctx, nil, s.tail.engine.names, s.tail.dictionary, s.app)
}
