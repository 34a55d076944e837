// Package evaluator is the job that turns alerts into incidents.
//
// Every window of an app is looked at twice. The glance comes as soon as it is fetched, and can only fire what more
// data cannot undo. The step comes once it is complete, or a minute old, and decides everything else.
// docs/design.md gives the reasons.
package evaluator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

// JobName is the name of the job in the scheduler.
const JobName = "alerts"

const (
	// cronExpression fires as the last pulls of a window start, and lastPulls is the time that those get to be stored.
	cronExpression = "4/5 * * * * *"
	lastPulls      = 250 * time.Millisecond
	roundTimeout   = 40 * time.Second
	// buckets is how many shards the apps are spread over.
	buckets = 16
)

func bucketOf(app string) int { return int(crc32.ChecksumIEEE([]byte(app)) % buckets) }

// Config is what an Evaluator needs.
type Config struct {
	Book alertbook.Book
	// Coordinator keeps the current incidents.
	Coordinator cluster.Coordinator
	Store       store.Store
	// Query should be an engine of its own, so that no user's query holds an alert up.
	Query *query.Engine
	Fleet Fleet
	Log   *zap.Logger
}

// An Evaluator evaluates the alerts of the apps whose shards its worker owns.
type Evaluator struct {
	config Config
	state  atomic.Pointer[alertbook.State]
	// terms has a number for each bucket, which is odd while the worker owns it, and changes with each handover.
	terms [buckets]atomic.Int64

	// mu is held for a whole round.
	mu       ctxlock.Mutex
	due      time.Time
	result   error
	tail     *query.Tail
	buckets  [buckets]*bucket
	apps     map[string]*app
	schedule schedule
}

// New returns an evaluator. Its job works while Run runs.
func New(config Config) *Evaluator {
	config.Log = cmp.Or(config.Log, zap.NewNop())
	return &Evaluator{config: config, tail: config.Query.NewTail(), apps: map[string]*app{}}
}

// Run follows the alerts, and does the work that is too slow for a round, until ctx ends.
func (e *Evaluator) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { e.repeat(ctx, e.checkRules) })
	parts.Go(func() { e.repeat(ctx, e.stepMinutes) })
	parts.Go(func() { e.repeat(ctx, e.reviewMissed) })
	cluster.Keep(ctx, e.config.Book.Coordinator, e.config.Log, func(ctx context.Context, session cluster.Session) error {
		return alertbook.Follow(ctx, session, e.state.Store)
	})
}

// Job returns the job. Each shard is a bucket of apps, by a hash of their names.
func (e *Evaluator) Job() scheduler.Job {
	shards := make([]shard.Shard, buckets)
	for i := range shards {
		shards[i].Name = fmt.Sprintf("%02d", i)
	}
	setOwned := func(name string, owned bool) {
		if i, err := strconv.Atoi(name); err == nil && 0 <= i && i < buckets && isOwned(e.terms[i].Load()) != owned {
			e.terms[i].Add(1)
		}
	}
	return scheduler.Job{
		Name: JobName, Cron: cronExpression, Shards: shard.Fixed(shards...), Timeout: roundTimeout, Run: e.fire,
		Idempotent: &scheduler.Idempotent{
			Owned: func(s shard.Shard) { setOwned(s.Name, true) }, Released: func(name string) { setOwned(name, false) },
		},
	}
}

func isOwned(term int64) bool { return term%2 == 1 }

var errNotLoaded = errors.New("the alerts have not been read from the coordinator yet")

// fire runs one round for all of the worker's buckets, since they share each read of the store. The other buckets
// of the firing get its result.
func (e *Evaluator) fire(ctx context.Context, task scheduler.Task) error {
	if err := e.mu.Lock(ctx); err != nil {
		return err
	}
	defer e.mu.Unlock()
	if !task.Due.After(e.due) && time.Until(e.due) < time.Minute { // a clock that was set back must not stop the rounds
		return e.result
	}
	e.due, e.result = task.Due, errNotLoaded
	if state := e.state.Load(); state != nil {
		if !state.Empty() {
			sleep.For(ctx, min(lastPulls, time.Until(task.Due.Add(lastPulls))))
		}
		e.result = (&round{Evaluator: e, state: state}).run(ctx)
	}
	return e.result
}

// locked calls change between two rounds, unless ctx ends first.
func (e *Evaluator) locked(ctx context.Context, change func()) {
	if e.mu.Lock(ctx) == nil {
		defer e.mu.Unlock()
		change()
	}
}
