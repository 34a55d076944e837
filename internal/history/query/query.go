// Package query answers queries about any stored time. It reads the coarsest tier that can serve a query, and
// says how complete the answer is.
package query

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// Config is what an Engine reads.
type Config struct {
	Store    store.Store
	Registry *registry.Registry
}

// An Engine opens readings, and limits how many run at once. It is safe for concurrent use.
type Engine struct {
	config Config
	lanes  *lanes
	names  *names.Cache
}

// New returns an engine.
func New(config Config) *Engine {
	return &Engine{config: config, lanes: newLanes(), names: names.NewCache()}
}

// Apps returns the sorted names of all apps that were ever collected.
func (e *Engine) Apps(ctx context.Context) ([]string, error) {
	dictionary, err := e.config.Registry.Dictionary(ctx)
	if err != nil {
		return nil, err
	}
	records, err := dictionary.List(ctx, registry.Service, registry.None)
	apps := make([]string, len(records))
	for i, record := range records {
		apps[i] = record.Name
	}
	slices.Sort(apps)
	return apps, err
}

// A Scope is the app, machine and time that a query is about.
type Scope struct {
	App     string // empty for the whole fleet
	Machine string // ip:port, or empty for all; it needs App
	// From and To are Unix seconds. To is not included.
	From, To int64
}

// Seconds returns the length of the range.
func (s Scope) Seconds() int64 { return s.To - s.From }

// windows returns the windows that the range touches.
func (s Scope) windows() span {
	return span{metric.WindowOf(s.From), metric.WindowOf(s.To + metric.WindowSeconds - 1)}
}

// A Reading answers queries about one scope. It is not safe for concurrent use.
type Reading struct {
	// Scope is the one asked for, with its range widened where only whole hours are left.
	Scope

	store      store.Store
	dictionary *registry.Dictionary
	names      *names.Cache
	permit     *permit
	now        time.Time
	state      rollup.State
	// filter has the scope's ids. noData says that its app or machine has no id, so nothing is stored for it.
	filter store.BlockFilter
	noData bool
	// keptFrom is the first window that is kept in the tiers that this reading can use.
	keptFrom metric.Window

	blocks      map[store.BlockFilter][]metric.Block
	blocksBytes int
	runs        runs // nil until the first walk has ended
	presence    *presence
	// blocksRead, if set, is a time before now at which some of the blocks behind runs were read.
	blocksRead time.Time
	stayCache  *store.StayCache // may be nil
	hidden     func(app string) bool
	asked      []string // the resources that were asked for by name
	unsearched []string // the apps whose overflow row a search has left out
}

// Open begins a reading, which must be closed. It waits while too many others run. It returns a Refusal for a
// range past the limits.
func (e *Engine) Open(ctx context.Context, scope Scope) (*Reading, error) {
	if err := scope.check(); err != nil {
		return nil, err
	}
	permit, err := e.lanes.enter(ctx)
	if err != nil {
		return nil, err
	}
	r := &Reading{Scope: scope, store: e.config.Store, names: e.names, permit: permit, now: time.Now(), blocks: map[store.BlockFilter][]metric.Block{}}
	if r.dictionary, err = e.config.Registry.Dictionary(ctx); err == nil {
		err = r.locate(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Hide leaves apps out of the totals and the coverage of a whole fleet.
func (r *Reading) Hide(apps func(app string) bool) { r.hidden = apps }

func (r *Reading) hides(app string) bool { return r.hidden != nil && r.hidden(app) }

// Close ends the reading, so that a waiting one can run.
func (r *Reading) Close() { r.permit.leave() }

func (r *Reading) locate(ctx context.Context) (err error) {
	find := func(key registry.Key) uint32 {
		if key.Name == "" || r.noData || err != nil {
			return 0
		}
		var ids []registry.ID
		ids, err = r.dictionary.Find(ctx, key)
		r.noData = ids[0] <= registry.None
		return uint32(ids[0])
	}
	r.filter = store.BlockFilter{Epoch: r.dictionary.Epoch(), From: r.windows().from, To: r.windows().to}
	r.filter.App = find(registry.Key{Kind: registry.Service, Name: r.App})
	r.filter.Machine = find(registry.Key{Kind: registry.Instance, Service: registry.ID(r.filter.App), Name: r.Machine})
	if err != nil {
		return fmt.Errorf("look up the app: %w", err)
	}
	if r.state, err = rollup.ReadState(ctx, r.store, r.filter); err != nil {
		return err
	}
	r.keptFrom = r.state.Blocks
	if r.Machine != "" {
		return nil
	}
	r.keptFrom = r.state.Hours
	if r.From < r.state.Minutes.Start() {
		r.From = floor(r.From, hour)
	}
	if r.To < r.state.Minutes.Start() {
		r.To = ceil(r.To, hour)
	}
	return nil
}

// Lengths in seconds.
const (
	minute = 60
	hour   = 60 * minute
	day    = 24 * hour
)

func floor(second, length int64) int64 { return second - second%length }
func ceil(second, length int64) int64  { return floor(second+length-1, length) }
