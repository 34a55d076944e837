package scheduler

import (
	"bytes"
	"context"
	"hash/crc32"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/shard"
)

// spreadSteps is how many groups a firing starts its shards in. Waking once for
// a group costs far less than once for each shard.
const spreadSteps = 20

// A directRunner runs an idempotent job's shards without asking the coordinator.
type directRunner struct {
	Config
	job   Job
	plans latest.Value[plan]
	pace  pace

	mu       sync.Mutex
	slots    map[string]*slot
	giveUp   *time.Timer // nil while the assignment is current
	finished bool
	runs     sync.WaitGroup
}

type slot struct {
	shard  shard.Shard
	step   uint32
	owned  bool
	cancel context.CancelFunc // set while it runs
	missed time.Time          // the latest firing during the run
	last   Result
}

func newDirectRunner(config Config, job Job) *directRunner {
	return &directRunner{Config: config, job: job, plans: latest.New[plan](), pace: pace{limit: job.Idempotent.AtOnce}, slots: map[string]*slot{}}
}

func (r *directRunner) setPlan(p plan) { r.plans.Set(p) }

func (r *directRunner) setShards(shards map[string]shard.Shard) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stopGiveUpTimer()
	r.assign(shards)
}

// stopGiveUpTimer cancels the timer of startGiveUpTimer. It is called with the mutex held.
func (r *directRunner) stopGiveUpTimer() {
	if r.giveUp != nil {
		r.giveUp.Stop()
		r.giveUp = nil
	}
}

func (r *directRunner) assign(shards map[string]shard.Shard) {
	for name, s := range r.slots {
		_, s.owned = shards[name]
		if s.owned {
			continue
		}
		if s.cancel != nil {
			s.cancel()
		} else {
			r.release(name)
		}
	}
	for name, owned := range shards {
		s := r.slots[name]
		if tell := r.job.Idempotent.Owned; tell != nil && (s == nil || !bytes.Equal(s.shard.Config, owned.Config)) {
			tell(owned)
		}
		if s == nil {
			s = &slot{owned: true, step: crc32.ChecksumIEEE([]byte(name)) % spreadSteps}
			r.slots[name] = s
		}
		s.shard = owned
	}
}

func (r *directRunner) release(name string) {
	delete(r.slots, name)
	if released := r.job.Idempotent.Released; released != nil {
		released(name)
	}
}

// startGiveUpTimer is called when the session is lost. The worker gives up its shards after CarryOn, unless it gets a
// new assignment first.
func (r *directRunner) startGiveUpTimer() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.giveUp != nil || r.finished {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(r.job.Idempotent.CarryOn, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.giveUp == timer && len(r.slots) > 0 {
			r.Log.Warn("giving up all shards: the coordinator is out of reach", zap.Duration("for", r.job.Idempotent.CarryOn))
			r.assign(nil)
		}
	})
	r.giveUp = timer
}

func (r *directRunner) run(ctx context.Context) {
	defer r.runs.Wait()
	var current plan
	select {
	case current = <-r.plans:
	case <-ctx.Done():
		return
	}
	for fired := time.Now(); ctx.Err() == nil; {
		var firing <-chan time.Time
		if !current.Paused {
			firing = current.schedule.timer(fired)
		}
		select {
		case <-ctx.Done():
		case changed := <-r.plans:
			if changed.Triggered.After(current.Triggered) {
				r.fire(ctx, time.Now())
			}
			current = changed
		case <-firing:
			now := time.Now()
			due := current.schedule.latest(fired, now)
			fired = now
			if !due.IsZero() {
				r.fire(ctx, due)
			}
		}
	}
}

func (r *directRunner) fire(ctx context.Context, due time.Time) {
	began := time.Now()
	r.mu.Lock()
	stride := uint32(min(max(1, r.job.Idempotent.Together*spreadSteps/max(1, len(r.slots))), spreadSteps))
	r.mu.Unlock()
	for step := uint32(0); step < spreadSteps; step += stride {
		if !sleep.For(ctx, time.Until(began.Add(r.job.Idempotent.Spread*time.Duration(step)/spreadSteps))) {
			return
		}
		g := r.pace.next(ctx)
		if g == nil {
			return
		}
		r.startSteps(ctx, g, step, step+stride, due)
	}
}

func (r *directRunner) startSteps(ctx context.Context, g *group, from, to uint32, due time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.slots {
		switch {
		case s.step < from || s.step >= to:
		case s.cancel != nil:
			s.missed = due
		case s.last.Error != "":
			r.start(ctx, new(group), s, due)
		default:
			r.start(ctx, g, s, due)
		}
	}
}

// start is called with the mutex held.
func (r *directRunner) start(ctx context.Context, g *group, s *slot, due time.Time) {
	if r.finished || ctx.Err() != nil {
		return
	}
	runCtx, cancel := context.WithCancel(ctx)
	s.cancel, s.missed = cancel, time.Time{}
	task := Task{Shard: s.shard, Due: due}
	g.running.Add(1)
	r.runs.Go(func() {
		result := execute(runCtx, r.job, task, Result{Shard: task.Shard.Name, Worker: r.Worker.ID, Due: due, Started: time.Now()}, r.Log)
		cancel()
		g.running.Add(-1)
		r.mu.Lock()
		defer r.mu.Unlock()
		s.cancel, s.last = nil, result
		if !s.owned {
			r.release(task.Shard.Name)
		} else if !s.missed.IsZero() {
			r.start(ctx, g, s, s.missed)
		}
	})
}

func (r *directRunner) finish(ctx context.Context) {
	r.mu.Lock()
	r.finished = true
	r.stopGiveUpTimer()
	r.mu.Unlock()
	awaitRuns(ctx, &r.runs)
}

// awaitRuns may leave a goroutine behind, which ends with the last run.
func awaitRuns(ctx context.Context, runs *sync.WaitGroup) {
	done := make(chan struct{})
	go func() { runs.Wait(); close(done) }()
	select {
	case <-done:
	case <-ctx.Done():
	}
}

func (r *directRunner) results() []Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	var results []Result
	for _, s := range r.slots {
		if s.last.Shard != "" {
			results = append(results, s.last)
		}
	}
	return results
}
