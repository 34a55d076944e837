package rollup

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/util/ctxlock"
	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

// JobName is the name of the roll-up job in the scheduler.
const JobName = "rollup"

const (
	// cronExpression fires just after a minute's grace period has ended.
	cronExpression = "8 * * * * *"
	runTimeout     = 30 * time.Minute
	// marksPerRound bounds what a worker holds of a large backlog.
	marksPerRound = 50_000
)

// Config is what a Roller needs.
type Config struct {
	Store    store.Store
	Registry *registry.Registry
	Keep     Retention
	// Clock checks the node's clock. If it is nil, every time that is passed in is believed.
	Clock *wallclock.Judge
	// HasOlderNodes, if set, reports whether a node is running that reads only roll-ups of format 1.
	HasOlderNodes func() bool
}

// A Roller does a worker's share of the roll-ups and of retention.
type Roller struct {
	config Config
	// running limits the buckets that are rolled up at once, to leave most cores to collection.
	running chan struct{}

	mu    ctxlock.Mutex
	round *round
}

// New returns a roller.
func New(config Config) *Roller {
	return &Roller{config: config, running: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/4))}
}

// Job returns the roll-up job. Each shard is a bucket: the apps whose id modulo 16 is the shard's number.
func (r *Roller) Job() scheduler.Job {
	shards := make([]shard.Shard, buckets)
	for i := range shards {
		shards[i].Name = fmt.Sprintf("%02d", i)
	}
	return scheduler.Job{
		Name: JobName, Cron: cronExpression, Shards: shard.Fixed(shards...), Timeout: runTimeout, Idempotent: &scheduler.Idempotent{},
		Run: func(ctx context.Context, task scheduler.Task) error {
			bucket, err := strconv.ParseUint(task.Shard.Name, 10, 32)
			if err != nil {
				return err
			}
			return r.roll(ctx, uint32(bucket), task.Due)
		},
	}
}

// RollAll does what one firing of the job does on all workers.
func (r *Roller) RollAll(ctx context.Context, due time.Time) error {
	for bucket := range uint32(buckets) {
		if err := r.roll(ctx, bucket, due); err != nil {
			return err
		}
	}
	return nil
}

func (r *Roller) roll(ctx context.Context, bucket uint32, due time.Time) error {
	select {
	case r.running <- struct{}{}:
		defer func() { <-r.running }()
	case <-ctx.Done():
		return ctx.Err()
	}
	round, err := r.roundOf(ctx, due)
	if err != nil {
		return err
	}
	run := round.run(bucket, 0)
	return errors.Join(run.advance(ctx), run.redoMarked(ctx))
}

// A round is what the buckets of one firing share.
type round struct {
	store      store.Store
	dictionary *registry.Dictionary
	due        time.Time
	// withDemand says that roll-ups are written in format 2.
	withDemand bool
	// end is where this round's progress stops.
	end      metric.Window
	horizons Horizons
	// marks has only marks whose slot ended before the store was synced, so their blocks are visible.
	marks []mark

	mu      ctxlock.Mutex
	weighed [2]metric.Window
	weights map[store.AppMinute]int64
}

func (r *Roller) roundOf(ctx context.Context, due time.Time) (*round, error) {
	if err := r.mu.Lock(ctx); err != nil {
		return nil, err
	}
	defer r.mu.Unlock()
	if r.round != nil && r.round.due.Equal(due) {
		return r.round, nil
	}
	dictionary, err := r.config.Registry.Dictionary(ctx)
	if err != nil {
		return nil, err
	}
	next := &round{store: r.config.Store, dictionary: dictionary, due: due, withDemand: r.withDemand(), end: endOfRound(due)}
	if next.horizons, err = load[Horizons](ctx, next.store, horizonsID); err != nil {
		return nil, err
	}
	if err := r.checkClock(ctx, next); err != nil {
		return nil, err
	}
	if err := next.takeMarks(ctx, store.DocumentFilter{}); err != nil {
		return nil, err
	}
	if err := next.store.Sync(ctx); err != nil {
		return nil, err
	}
	r.round = next
	return next, nil
}

func (r *Roller) withDemand() bool { return r.config.HasOlderNodes == nil || !r.config.HasOlderNodes() }

// endOfRound returns the end of the minutes that a firing rolls up. A firing by hand may come at any second.
func endOfRound(due time.Time) metric.Window { return slotAt(due.Add(-2 * time.Second)) }

// takeMarks loads the matching marks into the round. It takes those whose slot has ended, and those whose slot
// is in the future because a clock ran ahead.
func (r *round) takeMarks(ctx context.Context, filter store.DocumentFilter) error {
	filter.Limit = marksPerRound
	marks, err := listMarks(ctx, r.store, filter)
	present := max(r.end, metric.WindowAt(time.Now())) + tolerance
	r.marks = slices.DeleteFunc(marks, func(m mark) bool { return r.end <= m.Slot && m.Slot <= present })
	return err
}

func (r *round) run(bucket uint32, through metric.Window) *run {
	return &run{round: r, bucket: bucket, through: through, writer: writer{store: r.store, dictionary: r.dictionary}}
}

// weigh finds the minutes in which any app has blocks. It caches the last answer, since the buckets usually ask for the same range.
func (r *round) weigh(ctx context.Context, from, to metric.Window) (map[store.AppMinute]int64, error) {
	if err := r.mu.Lock(ctx); err != nil {
		return nil, err
	}
	defer r.mu.Unlock()
	if span := [2]metric.Window{from, to}; r.weighed != span {
		weights, err := r.store.Weigh(ctx, store.BlockFilter{Epoch: r.dictionary.Epoch(), From: from, To: to, Roughly: true})
		if err != nil {
			return nil, err
		}
		r.weighed, r.weights = span, weights
	}
	return r.weights, nil
}
