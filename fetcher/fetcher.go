// Package fetcher is the job that pulls each machine's metric log into the store.
//
// The service's log is the queue: a pull that fails at any point is simply made
// again. A pure reader decides what to read and what the answer means, and a
// machine does the I/O round it. docs/design.md gives the rules and their reasons.
package fetcher

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/batch"
	"github.com/muster-metrics/muster/internal/util/stack"
	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

// JobName is the name of the job in the scheduler.
const JobName = "fetch"

const (
	// cronExpression fires two seconds after each window, when it has been flushed.
	cronExpression = "2/5 * * * * *"
	// pullSpread is the time over which one firing's pulls are spread. It is short enough that a window's first
	// second is stored within ten seconds.
	pullSpread = 2 * time.Second
	// pullGroupSize machines are pulled at the same moment, since waking up for a few costs more than pulling them.
	pullGroupSize = 150
	// pullsAtOnce is more than a worker that keeps up has under way. Each holds a stack, and perhaps a reply.
	pullsAtOnce = 800
	// coordinatorGrace is how long pulls go on without a coordinator, such as while it restarts. It can be long,
	// because two workers on one shard only double the load.
	coordinatorGrace = 10 * time.Minute

	storeTimeout = 30 * time.Second
	batchBlocks  = 4000
	batchLinger  = 100 * time.Millisecond
)

// A Client reads a machine's log and its live counters, as *sentinel.Client does.
type Client interface {
	Metrics(ctx context.Context, target sentinel.Endpoint, first, last int64) (*sentinel.Reply, error)
	FirstSecond(ctx context.Context, target sentinel.Endpoint, from int64) (*sentinel.Reply, error)
	Counters(ctx context.Context, target sentinel.Endpoint) (sentinel.Counters, error)
}

// Config is what a Fetcher needs.
type Config struct {
	Store    store.Store
	Registry *registry.Registry
	Client   Client
	// Backfill is how far before its arrival a new machine's log is read.
	Backfill time.Duration
	// Vouch reports whether the target still held its address after the time.
	Vouch func(ctx context.Context, target discovery.Target, after time.Time) bool
	// Ruled, if set, returns the resources on which an app has rules. They get ids past its cap.
	Ruled func(ctx context.Context, app string) ([]string, error)
	// Clock receives the services' times, and says whether a skew is this node's fault. It may be nil.
	Clock   *wallclock.Judge
	Metrics prometheus.Registerer
	Log     *zap.Logger
}

// A Fetcher pulls the machines whose shards its worker owns.
type Fetcher struct {
	config          Config
	writes, retries *batch.Batcher[metric.Block, struct{}]
	gaps            *batch.Batcher[store.Gap, struct{}]
	newest          *batch.Batcher[metric.Series, map[metric.Series]metric.Block]
	catchUp         catchUpLimit
	// usualDensity is a moving mean of the lines in a window, over all machines.
	usualDensity atomic.Int64
	promoter     *names.Promoter
	metrics      metrics
	watched      *watched

	mu       sync.Mutex
	machines map[string]*machine
	names    map[metric.Series]*appNames
}

// New returns a fetcher. Its job works while Run runs.
func New(config Config) *Fetcher {
	config.Log = cmp.Or(config.Log, zap.NewNop())
	f := &Fetcher{
		config: config, machines: map[string]*machine{}, names: map[metric.Series]*appNames{}, promoter: names.NewPromoter(config.Ruled),
		catchUp: newCatchUpLimit(runtime.GOMAXPROCS(0)),
	}
	f.usualDensity.Store(firstDensity)
	f.metrics = newMetrics(config.Metrics, f.Diagnoses)
	f.watched = newWatched(config.Metrics)
	put := func(ctx context.Context, blocks []metric.Block) (struct{}, error) {
		defer prometheus.NewTimer(f.metrics.writeSeconds).ObserveDuration()
		return struct{}{}, config.Store.Put(ctx, blocks)
	}
	f.writes, f.retries, f.newest = newBatcher(put), newBatcher(put), newBatcher(config.Store.Newest)
	f.gaps = newBatcher(func(ctx context.Context, gaps []store.Gap) (struct{}, error) {
		return struct{}{}, store.AddGaps(ctx, config.Store, gaps)
	})
	return f
}

// noteDensity keeps the mean above a floor, so that idle machines do not let busy new ones past the limit on catching up.
func (f *Fetcher) noteDensity(lines int) {
	f.usualDensity.Store(max(firstDensity/8, (15*f.usualDensity.Load()+int64(lines))/16))
}

// newBatcher merges the machines' calls of one store method, and gives each merged call a deadline.
func newBatcher[Item, Result any](call func(context.Context, []Item) (Result, error)) *batch.Batcher[Item, Result] {
	return batch.New(batchBlocks, batchLinger, func(ctx context.Context, items []Item) (Result, error) {
		ctx, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		return call(ctx, items)
	})
}

// Run passes the machines' reads and writes to the store until ctx ends.
func (f *Fetcher) Run(ctx context.Context) {
	var batchers sync.WaitGroup
	batchers.Go(func() { f.writes.Run(ctx) })
	batchers.Go(func() { f.gaps.Run(ctx) })
	batchers.Go(func() { f.retries.Run(ctx) })
	f.newest.Run(ctx)
	batchers.Wait()
}

// Job returns the job over shards whose configs are discovery.ShardConfigs.
func (f *Fetcher) Job(shards shard.Source) scheduler.Job {
	return scheduler.Job{
		Name: JobName, Cron: cronExpression, Strategy: scheduler.Eager, Shards: shards, Run: f.pull,
		Idempotent: &scheduler.Idempotent{Spread: pullSpread, Together: pullGroupSize, AtOnce: pullsAtOnce, CarryOn: coordinatorGrace, Released: f.forget},
	}
}

// pull relies on the scheduler never to run one shard twice at once.
func (f *Fetcher) pull(ctx context.Context, task scheduler.Task) error {
	f.mu.Lock()
	m := f.machines[task.Shard.Name]
	if m == nil {
		m = &machine{fetcher: f, item: task.Shard.Name}
		f.machines[task.Shard.Name] = m
	}
	f.mu.Unlock()

	if string(task.Shard.Config) != m.shardConfig {
		var config discovery.ShardConfig
		if err := json.Unmarshal(task.Shard.Config, &config); err != nil {
			return fmt.Errorf("read the shard's config: %w", err)
		}
		m.setTarget(config.Target)
		m.sharing.listed = config.OlderSiblings
		m.shardConfig = string(task.Shard.Config)
	}
	if m.reader != nil { // a whole fleet may be waiting to start, and should do so on small stacks
		stack.Grow()
	}
	err := m.pull(ctx)
	if ctx.Err() == nil {
		m.report(err)
		m.offerLive(err)
	}
	return err
}

func (f *Fetcher) forget(name string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if m := f.machines[name]; m != nil { // the app's other machines refill the name cache
		delete(f.names, metric.Series{Epoch: m.series.Epoch, App: m.series.App})
	}
	delete(f.machines, name)
}

// Diagnoses returns the state of this worker's machines of an app, or of all
// apps if that is empty.
func (f *Fetcher) Diagnoses(app string) []Diagnosis {
	f.mu.Lock()
	defer f.mu.Unlock()
	var diagnoses []Diagnosis
	for _, m := range f.machines {
		if d := m.published.Load(); d != nil && (app == "" || d.App == app) {
			diagnoses = append(diagnoses, *d)
		}
	}
	return diagnoses
}
