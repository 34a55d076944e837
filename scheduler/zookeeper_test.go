package scheduler

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/shard"
)

const (
	// A short session is for tests that wait until it expires; a long one outlives any test.
	shortSession = 4 * time.Second
	longSession  = 40 * time.Second
	everySecond  = "* * * * * *"
	// onlyByTrigger leaves the runs to triggers. It next fires in the year 2084.
	onlyByTrigger = "@every 1000000h"
)

// An installation is a tree of its own on a real server.
type installation struct {
	t       testing.TB
	servers []string
	root    string
	// observer has a link without faults.
	observer cluster.Coordinator
}

func install(t testing.TB, servers []string) *installation {
	in := &installation{t: t, servers: servers, root: "test-" + rand.Text()}
	in.observer = in.connect(longSession, servers...)
	return in
}

func (in *installation) connect(timeout time.Duration, servers ...string) cluster.Coordinator {
	c, err := zookeeper.Open(zookeeper.Config{Servers: servers, Root: in.root, SessionTimeout: timeout}, zap.NewNop())
	must(in.t, err)
	in.t.Cleanup(func() { clustertest.Close(in.t, c) })
	return c
}

func (in *installation) client() cluster.Coordinator { return in.connect(longSession, in.servers...) }

func (in *installation) linked(timeout time.Duration) (cluster.Coordinator, *link.Link) {
	l := link.New(in.t, in.servers[0])
	return in.connect(timeout, l.Addr()), l
}

func (in *installation) session() cluster.Session { return clustertest.Session(in.t, in.observer) }

func (in *installation) trigger() {
	must(in.t, Control{in.session()}.Trigger(in.t.Context(), jobName))
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// awaitShares waits for a leader, and until just these owners hold so many shards.
func (in *installation) awaitShares(want string) {
	in.t.Helper()
	eventually(in.t, "the shares "+want, func() bool {
		status, _ := Control{in.session()}.Status(in.t.Context(), jobName)
		shares := map[string]int{}
		for owner, shards := range status.Shards {
			shares[owner] = len(shards)
		}
		return status.Leader != "" && fmt.Sprint(shares) == "map["+want+"]"
	})
}

// runAll triggers the job, and waits until the end of each shard's run is recorded.
func (in *installation) runAll(shards int) {
	in.t.Helper()
	began := time.Now()
	in.trigger()
	eventually(in.t, "the triggered runs", func() bool {
		results, _ := Control{in.session()}.Results(in.t.Context(), jobName)
		return len(slices.DeleteFunc(results, func(r Result) bool { return r.Finished.Before(began) })) == shards
	})
}

// These tests replay failures that users have reported of ElasticJob and Curator. ElasticJob's are at
// https://github.com/apache/shardingsphere-elasticjob/issues/<number>.
func TestKnownFailuresOfOtherSchedulers(t *testing.T) {
	t.Parallel()
	servers := zkserver.Addrs(t)
	// Subtests that mostly wait should not queue for one of a few parallel slots.
	var tests sync.WaitGroup
	for name, test := range map[string]func(*testing.T, *installation){
		"CutOffRunEndsBeforeHandOver":   testCutOffRunEndsBeforeHandOver,   // ElasticJob issue 507
		"FailedCompletionBlocksNothing": testFailedCompletionBlocksNothing, // ElasticJob issue 467
		"RestartRunsNothingExtra":       testRestartRunsNothingExtra,       // ElasticJob issue 2090
		"WorkersLeaveNoKeys":            testWorkersLeaveNoKeys,            // ElasticJob issue 2009
		"LostLatchReplies":              testLostLatchReplies,              // ElasticJob issue 661
		"LingeringLatchKeyDoesNotLead":  testLingeringLatchKeyDoesNotLead,
	} {
		tests.Go(func() { t.Run(name, func(t *testing.T) { test(t, install(t, servers)) }) })
	}
	tests.Wait()
}

func TestKnownFailuresThatNeedAServerOfTheirOwn(t *testing.T) {
	t.Parallel()
	server := zkserver.New(t, zkserver.Options{})
	t.Run("WorkersDoNotPoll", func(t *testing.T) { testWorkersDoNotPoll(t, server) })                     // ElasticJob issue 2395
	t.Run("WorkersResumeAfterRestarts", func(t *testing.T) { testWorkersResumeAfterRestarts(t, server) }) // ElasticJob issue 1857
}

// Jobs stopped themselves for good once ZooKeeper was back.
func testWorkersResumeAfterRestarts(t *testing.T, server *zkserver.Ensemble) {
	in, c := install(t, server.Addrs()), newWorkerGroup(t, Job{Cron: everySecond, Shards: numbered(4)})
	c.start(in.client(), shard.Worker{ID: "steady"})
	expiring, l := in.linked(shortSession)
	c.start(expiring, shard.Worker{ID: "expiring"})
	awaitBoth := func() {
		before := len(c.history())
		eventually(t, "runs on both workers", func() bool {
			workers := map[string]bool{}
			for _, r := range c.history()[before:] {
				workers[r.worker] = true
			}
			return len(workers) == 2
		})
	}
	awaitBoth()
	for _, expires := range []bool{false, true} {
		server.Kill()
		l.Cut()
		must(t, server.Restart(t.Context()))
		if expires {
			in.awaitShares("steady:4")
		}
		l.Heal()
		awaitBoth()
	}
}

// After a change of members, followers asked 40 times a second until the next firing.
func testWorkersDoNotPoll(t *testing.T, server *zkserver.Ensemble) {
	in, c := install(t, server.Addrs()), newWorkerGroup(t, Job{Cron: onlyByTrigger, Shards: numbered(6)})
	c.start(in.client(), shard.Worker{ID: "a"})
	leaver := c.start(in.client(), shard.Worker{ID: "b"})
	in.awaitShares("a:3 b:3")
	c.start(in.client(), shard.Worker{ID: "c"})
	leaver.stop()
	in.awaitShares("a:3 c:3")
	eventually(t, "two seconds with nothing but keep-alives", func() bool {
		before, err := server.Servers[0].Received()
		must(t, err)
		time.Sleep(2 * time.Second)
		after, err := server.Servers[0].Received()
		must(t, err)
		return after-before <= 10
	})
}

// A worker that was cut off and its successor ran one shard. The workerGroup would fail the test.
func testCutOffRunEndsBeforeHandOver(t *testing.T, in *installation) {
	c := newWorkerGroup(t, Job{Cron: everySecond, Shards: numbered(1), Run: lasting(time.Hour)})
	cutOff, l := in.linked(shortSession)
	c.start(cutOff, shard.Worker{ID: "a"})
	eventually(t, "the first run", func() bool { return len(c.history()) > 0 })
	l.Blackhole()
	defer l.Heal()
	c.start(in.client(), shard.Worker{ID: "b"})
	eventually(t, "the successor's run", func() bool {
		return slices.ContainsFunc(c.history(), func(r run) bool { return r.worker == "b" })
	})
}

// A running mark that was never removed blocked all later firings.
func testFailedCompletionBlocksNothing(t *testing.T, in *installation) {
	client, l := in.linked(longSession)
	var first sync.Once
	c := newWorkerGroup(t, Job{Cron: onlyByTrigger, Shards: numbered(1), Run: func(ctx context.Context, _ Task) error {
		first.Do(func() { l.Cut(); <-ctx.Done() })
		return nil
	}})
	c.start(client, shard.Worker{ID: "a"})
	in.awaitShares("a:1")
	in.trigger()
	eventually(t, "the first run", func() bool { return len(c.history()) == 1 && !c.history()[0].ended.IsZero() })
	clustertest.WantNames(t, in.session(), runningDir(jobName), "s0")
	l.Heal()
	clustertest.AwaitState(t, in.session().Watch(t.Context(), runningDir(jobName)))
	in.runAll(1)
	wantEqual(t, "runs", len(c.history()), 2)
}

// With failover on, the restart of an idle worker ran the job off schedule.
func testRestartRunsNothingExtra(t *testing.T, in *installation) {
	c := newWorkerGroup(t, Job{Cron: onlyByTrigger, Shards: numbered(4)})
	c.start(in.client(), shard.Worker{ID: "a"})
	idle := c.start(in.client(), shard.Worker{ID: "b"})
	in.awaitShares("a:2 b:2")
	in.runAll(4)
	idle.stop()
	in.awaitShares("a:4")
	c.start(in.client(), shard.Worker{ID: "b2"})
	in.awaitShares("a:2 b2:2")
	in.runAll(4)
	wantEqual(t, "runs", len(c.history()), 8)
}

func countKeys(t *testing.T, session cluster.Session, dir string) int {
	count := 1
	for _, name := range clustertest.List(t, session, dir) {
		count += countKeys(t, session, dir+"/"+name)
	}
	return count
}

// Each address that a worker ever had left a key behind.
func testWorkersLeaveNoKeys(t *testing.T, in *installation) {
	const waves, wave = 10, 100
	c := newWorkerGroup(t, Job{Cron: onlyByTrigger, Shards: numbered(wave + 1)})
	c.start(in.client(), shard.Worker{ID: "a"})
	alone := fmt.Sprint("a:", wave+1)
	in.awaitShares(alone)
	before := countKeys(t, in.session(), jobsDir)
	for w := range waves {
		// A wave is one whole worker, and others that only join. Their session ends as in a crash, and none of them
		// removes its key.
		client := in.client()
		whole := c.start(client, shard.Worker{ID: fmt.Sprint("whole", w)})
		var joins errgroup.Group
		for i := range wave - 1 {
			key := fmt.Sprintf("%s/instances/127.0.%d.%d@-@1", Dir(jobName), w, i)
			session := clustertest.Session(t, client)
			joins.Go(func() error { return session.Commit(t.Context(), cluster.CreateEphemeral(key, []byte("{}"))) })
		}
		must(t, joins.Wait())
		eventually(t, "a shard for each", func() bool {
			return len(clustertest.List(t, in.session(), string(Dir(jobName))+"/sharding")) == wave+1
		})
		clustertest.Close(t, client)
		whole.stop()
		in.awaitShares(alone)
	}
	wantEqual(t, "keys", countKeys(t, in.session(), jobsDir), before)
}

// campaign keeps a candidate in the election under /e. Each term's fenced
// session comes on the channel, and a send on resign ends the term.
func campaign(t *testing.T, coordinator cluster.Coordinator, id string) (terms chan cluster.Session, resign chan struct{}) {
	terms, resign = make(chan cluster.Session, 100), make(chan struct{})
	election := cluster.NewElection("/e", id)
	var standing sync.WaitGroup
	t.Cleanup(standing.Wait)
	standing.Go(func() {
		cluster.Keep(t.Context(), coordinator, zap.NewNop(), func(ctx context.Context, session cluster.Session) error {
			return election.Lead(ctx, session, func(ctx context.Context, fenced cluster.Session) error {
				terms <- fenced
				select {
				case <-ctx.Done():
				case <-resign:
				}
				return nil
			})
		})
	})
	return terms, resign
}

func awaitTerm(t *testing.T, terms chan cluster.Session) cluster.Session {
	t.Helper()
	eventually(t, "a term", func() bool { return len(terms) > 0 })
	return <-terms
}

// The lowest latch key belonged to nobody who knew of it, and all waited behind it.
func testLostLatchReplies(t *testing.T, in *installation) {
	client := newFaulty(in.client())
	lostReply := client.failOnce(cluster.ActionCreateSequential, "/e/latch", true)
	terms, resign := campaign(t, client, "a")
	awaitTerm(t, terms)
	wantEqual(t, "the create's reply was lost", lostReply.Load(), true)
	for _, sent := range []bool{false, true} {
		failed := client.failOnce(cluster.ActionDelete, "/e/latch", sent)
		resign <- struct{}{}
		awaitTerm(t, terms)
		wantEqual(t, "the delete failed", failed.Load(), true)
		wantEqual(t, "latch keys", len(clustertest.List(t, in.session(), "/e/latch")), 1)
	}
}

// https://github.com/apache/curator/issues/1211: a candidate with a new session
// led on the strength of its dead session's key, and went on when that expired.
func testLingeringLatchKeyDoesNotLead(t *testing.T, in *installation) {
	dead, l := in.linked(longSession)
	defer l.Heal()
	a := &switchable{}
	a.current.Store(&dead)
	aTerms, _ := campaign(t, a, "a")
	old := awaitTerm(t, aTerms)
	place := clustertest.List(t, in.session(), "/e/latch")[0]
	bTerms, resign := campaign(t, in.client(), "b")
	line := in.session().Watch(t.Context(), "/e/latch")
	clustertest.Await(t, line, func(state []cluster.Entry) bool { return len(state) == 2 })

	a.current.Store(new(in.client()))
	l.Cut()
	clustertest.Commit(t, awaitTerm(t, bTerms), cluster.Create("/written/b", nil))
	clustertest.Await(t, line, func(state []cluster.Entry) bool {
		return len(state) == 2 && state[0].Name != place && state[1].Name != place
	})
	clustertest.WantError(t, old.Commit(t.Context(), cluster.Create("/written/a", nil)), cluster.ErrLost)
	wantEqual(t, "terms of a while b leads", len(aTerms), 0)
	resign <- struct{}{}
	awaitTerm(t, aTerms)
}

// A switchable coordinator gets a new session while the old one lingers on the server.
type switchable struct {
	cluster.Coordinator
	current atomic.Pointer[cluster.Coordinator]
}

func (s *switchable) Session(ctx context.Context) (cluster.Session, error) {
	return (*s.current.Load()).Session(ctx)
}
