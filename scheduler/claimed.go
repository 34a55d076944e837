package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/shard"
)

const (
	// retryPause is how long a worker leaves a shard alone after a failed commit.
	retryPause = 100 * time.Millisecond
	// recordTimeout bounds a commit that goes ahead although the worker is stopping.
	recordTimeout = 3 * time.Second
	// A worker pauses after each state from a watch, which keeps the cost of scans small.
	watchPause         = 25 * time.Millisecond
	watchPausePerShard = 10 * time.Microsecond
)

// A claimedRunner runs a shard only while it holds the shard's ephemeral claim.
// A claim and the record of the run's start are one commit, conditional on the
// record's version, so acting on a stale view fails instead of running twice.
type claimedRunner struct {
	Config
	job    Job
	plans  latest.Value[plan]
	shards latest.Value[map[string]shard.Shard]

	mu       sync.Mutex
	unsaved  map[string]record // outcomes whose commit failed, by escaped name
	finished bool
	runs     sync.WaitGroup
}

func newClaimedRunner(config Config, job Job) *claimedRunner {
	return &claimedRunner{
		Config: config, job: job, plans: latest.New[plan](), shards: latest.New[map[string]shard.Shard](), unsaved: map[string]record{},
	}
}

func (r *claimedRunner) setPlan(p plan)                          { r.plans.Set(p) }
func (r *claimedRunner) setShards(shards map[string]shard.Shard) { r.shards.Set(shards) }

func (r *claimedRunner) finish(ctx context.Context) {
	r.mu.Lock()
	r.finished = true
	r.mu.Unlock()
	awaitRuns(ctx, &r.runs)
}

// run works for one session, and returns after its runs have.
func (r *claimedRunner) run(ctx context.Context, session cluster.Session) error {
	defer r.runs.Wait()
	var throttlers sync.WaitGroup
	defer throttlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	records, claims := make(chan []cluster.Entry), make(chan []cluster.Entry)
	var shardCount atomic.Int64
	throttlers.Go(func() { defer cancel(); throttle(ctx, session.Watch(ctx, runsDir(r.job.Name)), records, &shardCount) })
	throttlers.Go(func() { defer cancel(); throttle(ctx, session.Watch(ctx, runningDir(r.job.Name)), claims, &shardCount) })
	b := newBacklog(r.Worker)
	var firing <-chan time.Time
	done := make(chan cluster.Entry, r.job.Concurrency)
	for {
		select {
		case <-ctx.Done():
			return cluster.ErrWatchEnded
		case written := <-done:
			b.done(written)
		case p := <-r.plans:
			b.setPlan(p)
			firing = p.schedule.timer(time.Now())
		case shards := <-r.shards:
			b.setShards(shards)
		case entries := <-records:
			shardCount.Store(int64(len(entries)))
			b.setRecords(entries)
			r.dropObsoleteOutcomes(b.records)
		case entries := <-claims:
			b.setClaims(entries)
		case <-firing:
			b.requeue()
			firing = b.plan.schedule.timer(time.Now())
		}
		r.dispatch(ctx, session, b, done)
	}
}

// throttle forwards a watch's states, and pauses after each so that changes merge. Each state may cause a scan of all
// shards, so the pause grows with their number.
func throttle(ctx context.Context, watch <-chan []cluster.Entry, states chan<- []cluster.Entry, shardCount *atomic.Int64) {
	for entries := range watch {
		select {
		case states <- entries:
			sleep.For(ctx, watchPause+watchPausePerShard*time.Duration(shardCount.Load()))
		case <-ctx.Done():
		}
	}
}

// dispatch starts work items, up to the job's concurrency.
func (r *claimedRunner) dispatch(ctx context.Context, session cluster.Session, b *backlog, done chan<- cluster.Entry) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for !r.finished && ctx.Err() == nil {
		c, ok := b.next(r.job.Concurrency, time.Now())
		if !ok {
			return
		}
		r.runs.Go(func() {
			at := c.stored.Entry
			switch err := r.perform(ctx, session, c, &at); {
			case err == nil:
			case errors.Is(err, cluster.ErrVersion):
				at.Version++ // another worker was first
			default:
				if ctx.Err() == nil && !errors.Is(err, cluster.ErrExists) && !errors.Is(err, cluster.ErrNotFound) {
					r.Log.Warn("cannot record a run", zap.String("shard", at.Name), zap.Error(err))
				}
				sleep.For(ctx, retryPause)
			}
			done <- at
		})
	}
}

// perform does a work item, and raises at.Version with each commit.
func (r *claimedRunner) perform(ctx context.Context, session cluster.Session, c workItem, at *cluster.Entry) error {
	if c.due.IsZero() {
		return r.complete(ctx, session, at, r.outcomeOf(c.stored))
	}
	run := record{Result: Result{Shard: c.shard.Name, Worker: r.Worker.ID, Due: c.due, Started: time.Now()}, Triggered: c.triggered}
	if err := r.write(ctx, session, at, run, cluster.CreateEphemeral(runningDir(r.job.Name)+"/"+at.Name, []byte(r.Worker.ID))); err != nil {
		return err
	}
	if ctx.Err() == nil {
		// A run that we interrupted stays unfinished, which makes it due again.
		if result := execute(ctx, r.job, Task{Shard: c.shard, Due: c.due}, run.Result, r.Log); ctx.Err() == nil || result.Error == "" {
			run.Result = result
		}
	}
	return r.complete(ctx, session, at, run)
}

// complete stores a run's outcome and drops its claim.
func (r *claimedRunner) complete(ctx context.Context, session cluster.Session, at *cluster.Entry, outcome record) error {
	err := r.write(ctx, session, at, outcome, cluster.Delete(runningDir(r.job.Name)+"/"+at.Name, cluster.AnyVersion))
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.unsaved, at.Name)
	if err != nil && !errors.Is(err, cluster.ErrVersion) {
		r.unsaved[at.Name] = outcome
	}
	return err
}

// write changes a record and its claim in one commit. It goes ahead after ctx
// has ended, so that a stopping worker leaves no claim behind.
func (r *claimedRunner) write(ctx context.Context, session cluster.Session, at *cluster.Entry, value record, claim cluster.Op) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	data, err := json.Marshal(value)
	if err == nil {
		err = session.Commit(ctx, cluster.Update(runsDir(r.job.Name)+"/"+at.Name, data, at.Version), claim)
	}
	if err == nil {
		at.Version++
	}
	return err
}

// outcomeOf returns how an unfinished run of ours ended, as far as we know.
func (r *claimedRunner) outcomeOf(stored *storedRecord) record {
	r.mu.Lock()
	defer r.mu.Unlock()
	if kept := r.unsaved[stored.Name]; kept.Started.Equal(stored.Value.Started) {
		return kept
	}
	return stored.Value
}

// dropObsoleteOutcomes drops the unsaved outcomes of shards that have gone, or run again.
func (r *claimedRunner) dropObsoleteOutcomes(records map[string]*storedRecord) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.unsaved, func(name string, kept record) bool {
		return records[name] == nil || records[name].Value.Started.After(kept.Started)
	})
}
