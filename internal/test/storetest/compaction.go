package storetest

import (
	"context"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A Compacting store can pack its blocks.
type Compacting interface {
	store.Store
	store.Compactor
}

// RunCompaction checks that compaction changes no answer. open is as for Run, and returns an upgraded store.
func RunCompaction(t *testing.T, open func(t *testing.T) Compacting) {
	for _, c := range blockCases {
		if c.name != "WeighManyMinutes" { // each of its minutes would be a compaction of its own
			t.Run(c.name, func(t *testing.T) { c.run(fixture{t, eager{open(t)}}) })
		}
	}
	t.Run("LateBlocks", func(t *testing.T) { lateBlocks(NewModel(t, open(t))) })
	t.Run("BesideWritersAndReaders", func(t *testing.T) { besideWritersAndReaders(NewModel(t, open(t))) })
}

// An eager store compacts everything after each Put.
type eager struct{ Compacting }

func (e eager) Put(ctx context.Context, blocks []metric.Block) error {
	err := e.Compacting.Put(ctx, blocks)
	if err == nil {
		_, err = e.Compact(ctx, math.MaxInt32)
	}
	return err
}

// A Model puts random blocks of three spans round a midnight in a store, and knows what that must then hold.
type Model struct {
	fixture
	compactor store.Compactor

	mu     sync.Mutex
	random *rand.Rand
	best   map[place]metric.Block
}

type place struct {
	series metric.Series
	window metric.Window
}

// NewModel returns the model of an empty store.
func NewModel(t *testing.T, s Compacting) *Model {
	return &Model{fixture: fixture{t, s}, compactor: s, random: rand.New(rand.NewPCG(1, 2)), best: map[place]metric.Block{}}
}

// Use makes the model go on with another handle on the same data.
func (m *Model) Use(s Compacting) { m.store, m.compactor = s, s }

var (
	modelRange  = store.BlockFilter{Epoch: shop.Epoch, From: midnight - metric.ChunkSpan, To: midnight + 2*metric.ChunkSpan}
	modelSeries = []metric.Series{shop, machine(6), {Epoch: shop.Epoch, App: 4, Machine: 9}}
)

// Put stores so many blocks, which are new, better or worse than those that are there. A version has only one content.
func (m *Model) Put(count int) error {
	m.mu.Lock()
	blocks := make([]metric.Block, count)
	for i := range blocks {
		window := modelRange.From + 7*metric.Window(m.random.Int64N(int64(modelRange.To-modelRange.From)/7))
		blocks[i] = block(modelSeries[m.random.IntN(len(modelSeries))], window, m.random.Uint32N(40))
		var rows metric.Builder
		for line := range int64(blocks[i].Lines) {
			rows.Add(metric.Resource(line/3), 1, window.Start()+line%3, metric.Values{Pass: line + int64(window%9), Lines: 1})
		}
		blocks[i].Rows = rows.Pack()
	}
	m.mu.Unlock()
	if err := m.store.Put(m.Context(), blocks); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, b := range blocks {
		if stored, exists := m.best[place{b.Series, b.Window}]; !exists || b.Version() > stored.Version() {
			m.best[place{b.Series, b.Window}] = b
		}
	}
	return nil
}

// Compact packs all of the model's spans, and returns how many blocks that were.
func (m *Model) Compact(ctx context.Context) (int, error) {
	return m.compactor.Compact(ctx, midnight+hour)
}

// Check compares scans, weights and the newest blocks with the model. No Put may be under way.
func (m *Model) Check() {
	m.Helper()
	m.check(m.store.Sync(m.Context()))
	all := sorted(slices.Collect(maps.Values(m.best)))
	for _, filter := range []store.BlockFilter{modelRange, {Epoch: shop.Epoch, App: shop.App, Machine: shop.Machine, From: midnight - 17, To: midnight + 80}} {
		var want []metric.Block
		weights := map[store.AppMinute]int64{}
		for _, b := range all {
			if filter.Selects(b.Series) && filter.From <= b.Window && b.Window < filter.To {
				want = append(want, b)
				weights[store.AppMinute{App: b.Series.App, Start: b.Window.Floor(metric.Minute)}] += b.Weight()
			}
		}
		if got := m.scan(filter); !reflect.DeepEqual(want, got) {
			m.Fatalf("Scan(%+v) (-want +got):\n%s", filter, cmp.Diff(want, got))
		}
		m.wantWeights(filter, weights)
		filter.Roughly = true
		rough, err := m.store.Weigh(m.Context(), filter)
		m.check(err)
		for minute := range weights {
			if _, found := rough[minute]; !found {
				m.Fatalf("a rough Weigh lacks %v", minute)
			}
		}
	}
	newest := map[metric.Series]metric.Block{}
	for _, b := range all {
		newest[b.Series] = b
	}
	m.wantNewest(modelSeries, slices.Collect(maps.Values(newest))...)
}

// WantPacked compacts, and fails unless that leaves nothing to pack.
func (m *Model) WantPacked() {
	m.Helper()
	_, err := m.Compact(m.Context())
	m.check(err)
	if left, err := m.Compact(m.Context()); left != 0 || err != nil {
		m.Fatalf("compaction left %d blocks (%v)", left, err)
	}
	m.Check()
}

func lateBlocks(m *Model) {
	for _, count := range []int{40, 3, 200} {
		m.check(m.Put(count))
		m.Check()
		if packed, err := m.compactor.Compact(m.Context(), midnight-hour); packed != 0 || err != nil {
			m.Fatalf("%d blocks were packed before their time (%v)", packed, err)
		}
		if packed, err := m.Compact(m.Context()); packed == 0 || err != nil {
			m.Fatalf("no block was packed (%v)", err)
		}
		m.WantPacked()
	}
}

// besideWritersAndReaders runs two compactions at once, as a worker that has lost its shard may.
func besideWritersAndReaders(m *Model) {
	var group errgroup.Group
	writing, done := context.WithCancel(m.Context())
	for range 2 {
		group.Go(func() (err error) {
			for err == nil && writing.Err() == nil {
				_, err = m.Compact(m.Context())
			}
			return err
		})
	}
	func() {
		defer func() { done(); m.check(group.Wait()) }()
		for range 12 {
			m.check(m.Put(15))
			m.Check()
		}
	}()
	m.WantPacked()
}
