package scheduler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/shard"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const jobName = "job"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %s", err, want)
	}
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func numbered(count int) shard.Source {
	shards := make([]shard.Shard, count)
	for i := range shards {
		shards[i].Name = fmt.Sprint("s", i)
	}
	return shard.Fixed(shards...)
}

// lasting returns work that takes this long, unless it is ended.
func lasting(duration time.Duration) func(context.Context, Task) error {
	return func(ctx context.Context, _ Task) error { sleep.For(ctx, duration); return ctx.Err() }
}

// A run is one call of a job's Run.
type run struct {
	Task
	worker       string
	began, ended time.Time
}

// A workerGroup is the workers of one job. It records their runs, and fails the test if two of one shard overlap.
type workerGroup struct {
	t   testing.TB
	job Job

	mu   sync.Mutex
	runs []run
}

func newWorkerGroup(t testing.TB, job Job) *workerGroup {
	job.Name = jobName
	return &workerGroup{t: t, job: job}
}

type worker struct {
	*Scheduler
	// stop returns once Run has.
	stop func()
}

func startWorker(t testing.TB, config Config, job Job) worker {
	s, err := New(config, job)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	w := worker{s, func() { cancel(); running.Wait() }}
	t.Cleanup(w.stop)
	return w
}

func (c *workerGroup) start(coordinator cluster.Coordinator, self shard.Worker) worker {
	job, work := c.job, c.job.Run
	job.Run = func(ctx context.Context, task Task) error {
		c.mu.Lock()
		for _, other := range c.runs {
			if other.ended.IsZero() && other.Shard.Name == task.Shard.Name && (job.Idempotent == nil || other.worker == self.ID) {
				c.t.Errorf("%s starts %s while %s runs it", self.ID, task.Shard.Name, other.worker)
			}
		}
		at := len(c.runs)
		c.runs = append(c.runs, run{Task: task, worker: self.ID, began: time.Now()})
		c.mu.Unlock()
		defer func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.runs[at].ended = time.Now()
		}()
		if work == nil {
			return nil
		}
		return work(ctx, task)
	}
	return startWorker(c.t, Config{Coordinator: coordinator, Worker: self}, job)
}

func (c *workerGroup) history() []run {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.runs)
}

// A faulty coordinator stands between a worker and the real one.
type faulty struct {
	cluster.Coordinator
	// commit, if set, decides what becomes of each commit.
	commit  atomic.Pointer[func(ops []cluster.Op, send func() error) error]
	commits atomic.Int64

	mu     sync.Mutex
	lost   chan struct{}
	healed chan struct{}
}

func newFaulty(coordinator cluster.Coordinator) *faulty {
	f := &faulty{Coordinator: coordinator, healed: make(chan struct{})}
	f.heal()
	return f
}

// cut loses the session, but leaves its ephemeral keys.
func (f *faulty) cut() {
	f.mu.Lock()
	defer f.mu.Unlock()
	close(f.lost)
	f.healed = make(chan struct{})
}

func (f *faulty) heal() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lost = make(chan struct{})
	close(f.healed)
}

func (f *faulty) Session(ctx context.Context) (cluster.Session, error) {
	f.mu.Lock()
	healed := f.healed
	f.mu.Unlock()
	select {
	case <-healed:
	case <-ctx.Done():
	}
	session, err := f.Coordinator.Session(ctx)
	f.mu.Lock()
	defer f.mu.Unlock()
	return faultySession{session, f, f.lost}, err
}

type faultySession struct {
	cluster.Session
	faults *faulty
	lost   chan struct{}
}

func (s faultySession) Lost() <-chan struct{} { return s.lost }

func (s faultySession) Commit(ctx context.Context, ops ...cluster.Op) error {
	if clustertest.IsLost(s) {
		return cluster.ErrLost
	}
	s.faults.commits.Add(1)
	send := func() error { return s.Session.Commit(ctx, ops...) }
	if decide := s.faults.commit.Load(); decide != nil {
		return (*decide)(ops, send)
	}
	return send()
}

// failOnce fails the first commit with such an operation, after sending it or instead.
func (f *faulty) failOnce(action cluster.Action, dir string, sent bool) (failed *atomic.Bool) {
	failed = &atomic.Bool{}
	f.commit.Store(new(func(ops []cluster.Op, send func() error) error {
		chosen := slices.ContainsFunc(ops, func(op cluster.Op) bool { return op.Action == action && strings.HasPrefix(op.Path, dir) })
		if !chosen || failed.Swap(true) {
			return send()
		}
		if sent {
			_ = send() // the reply is what gets lost
		}
		return context.DeadlineExceeded
	}))
	return failed
}

// A world is a workerGroup on the standalone coordinator, under a fake clock.
type world struct {
	*workerGroup
	Control
	t     *testing.T
	tree  *standalone.Coordinator
	epoch time.Time
}

type node struct {
	worker
	*faulty
	expire func()
}

func simulate(t *testing.T, job Job, test func(*testing.T, *world)) {
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		must(t, err)
		t.Cleanup(func() { clustertest.Close(t, tree) })
		test(t, &world{workerGroup: newWorkerGroup(t, job), Control: Control{clustertest.Session(t, tree)}, t: t, tree: tree, epoch: time.Now()})
	})
}

// eachKind runs a test as an eager, an on-demand and an idempotent job.
func eachKind(t *testing.T, job Job, test func(*testing.T, *world)) {
	eachStrategy(t, job, test)
	job.Idempotent = &Idempotent{}
	t.Run("idempotent", func(t *testing.T) { simulate(t, job, test) })
}

func eachStrategy(t *testing.T, job Job, test func(*testing.T, *world)) {
	for _, job.Strategy = range []Strategy{Eager, OnDemand} {
		t.Run(string(job.Strategy), func(t *testing.T) { simulate(t, job, test) })
	}
}

func (w *world) join(id string) node { return w.joinAs(shard.Worker{ID: id}) }

func (w *world) joinAs(self shard.Worker) node {
	client := w.tree.Connect()
	w.t.Cleanup(func() { clustertest.Close(w.t, client) })
	link := newFaulty(client)
	n := node{w.start(link, self), link, client.Expire}
	synctest.Wait()
	return n
}

// crash cuts a node off, and ends its session a second later.
func (n node) crash() {
	n.cut()
	time.Sleep(time.Second)
	n.expire()
}

// until moves the clock to a second since the start.
func (w *world) until(second int) {
	time.Sleep(time.Until(w.epoch.Add(time.Duration(second) * time.Second)))
	synctest.Wait()
}

func (w *world) second(at time.Time) int { return int(at.Sub(w.epoch) / time.Second) }

// wantRuns checks each run of a shard, as "due@began" in whole seconds.
func (w *world) wantRuns(name, want string) {
	w.t.Helper()
	var got []string
	for _, r := range w.history() {
		if r.Shard.Name == name {
			got = append(got, fmt.Sprintf("%d@%d", w.second(r.Due), w.second(r.began)))
		}
	}
	wantEqual(w.t, "the runs of "+name, strings.Join(got, " "), want)
}

// wantShares checks how many runs each worker had for one firing.
func (w *world) wantShares(due int, want string) {
	w.t.Helper()
	shares := map[string]int{}
	for _, r := range w.history() {
		if w.second(r.Due) == due {
			shares[r.worker]++
		}
	}
	wantEqual(w.t, fmt.Sprint("the runs due at ", due), fmt.Sprint(shares), "map["+want+"]")
}

// results are by shard, from wherever the job keeps them.
func (w *world) results(nodes ...node) map[string]Result {
	results, err := w.Results(w.t.Context(), jobName)
	must(w.t, err)
	for _, n := range nodes {
		results = append(results, n.Results(jobName)...)
	}
	byShard := map[string]Result{}
	for _, result := range results {
		byShard[result.Shard] = result
	}
	return byShard
}
