package clustertest

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
)

// A task is a blocking call in the background.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

func start(t *testing.T, call func(context.Context) error) *task {
	ctx, cancel := context.WithCancel(Context(t))
	k := &task{cancel: cancel, done: make(chan struct{})}
	go func() { k.err = call(ctx); close(k.done) }()
	t.Cleanup(k.stop)
	return k
}

func (k *task) stop()       { k.cancel(); <-k.done }
func (k *task) wait() error { <-k.done; return k.err }

// A candidate runs once in the election under /e.
type candidate struct {
	*task
	terms chan cluster.Session
}

func campaign(t *testing.T, election *cluster.Election, s cluster.Session) candidate {
	terms := make(chan cluster.Session, 1)
	return candidate{terms: terms, task: start(t, func(ctx context.Context) error {
		return election.Lead(ctx, s, func(ctx context.Context, fenced cluster.Session) error {
			terms <- fenced
			<-ctx.Done()
			return nil
		})
	})}
}

// awaitTerm returns the fenced session.
func (c candidate) awaitTerm(t *testing.T) cluster.Session {
	t.Helper()
	select {
	case fenced := <-c.terms:
		return fenced
	case <-c.done:
		t.Fatalf("the candidate never led: %v", c.err)
		return nil
	}
}

func awaitCount(t *testing.T, states <-chan []cluster.Entry, count int) {
	t.Helper()
	Await(t, states, func(state []cluster.Entry) bool { return len(state) == count })
}

func testElectionOrder(t *testing.T, tr tree) {
	observer := tr.session()
	queue := observer.Watch(t.Context(), "/e/latch")
	var candidates []candidate
	for i := range 4 {
		candidates = append(candidates, campaign(t, cluster.NewElection("/e", strconv.Itoa(i)), tr.session()))
		awaitCount(t, queue, i+1)
	}
	for i, c := range candidates {
		Commit(t, c.awaitTerm(t), cluster.Create("/written/"+strconv.Itoa(i), nil))
		if leader := string(Get(t, observer, "/e/instance").Data); leader != strconv.Itoa(i) {
			t.Fatalf("the instance key names %s in the term of %d", leader, i)
		}
		for _, waiting := range candidates[i+1:] {
			if len(waiting.terms) > 0 {
				t.Fatalf("another leads in the term of %d", i)
			}
		}
		c.stop()
	}
	WantNames(t, observer, "/e", "latch")
	WantNames(t, observer, "/e/latch")
}

func testElectionFencesTheDeposed(t *testing.T, tr tree) {
	observer := tr.session()
	first := campaign(t, cluster.NewElection("/e", "first"), tr.session())
	deposed := first.awaitTerm(t)
	place := List(t, observer, "/e/latch")[0]
	second := campaign(t, cluster.NewElection("/e", "second"), tr.session())

	Commit(t, observer, cluster.Delete("/e/latch/"+place, cluster.AnyVersion))
	WantError(t, deposed.Commit(t.Context(), cluster.Create("/written/first", nil)), cluster.ErrNotFound)
	Commit(t, second.awaitTerm(t), cluster.Create("/written/second", nil))
	WantError(t, first.wait(), cluster.ErrDeposed)
	WantNames(t, observer, "/written", "second")
	if leader := string(Get(t, observer, "/e/instance").Data); leader != "second" {
		t.Fatalf("the instance key names %q", leader)
	}
}

// A candidate that could not resign must not queue behind its own key.
func testElectionReplacesItsStaleKey(t *testing.T, tr tree) {
	election, lingering, fresh := cluster.NewElection("/e", "only"), tr.session(), tr.session()
	first := campaign(t, election, lingering)
	first.awaitTerm(t)
	place := List(t, fresh, "/e/latch")[0]
	first.stop()
	Commit(t, lingering, cluster.CreateSequential("/e/latch/"+strings.TrimRight(place, "0123456789"), nil), cluster.CreateEphemeral("/e/instance", []byte("only")))

	campaign(t, election, fresh).awaitTerm(t)
	wantOwner(t, Get(t, fresh, "/e/instance"), true)
	Await(t, fresh.Watch(t.Context(), "/e/latch"), func(state []cluster.Entry) bool { return len(state) == 1 && state[0].Mine })
}

func hold(t *testing.T, s cluster.Session, data string) *task {
	return start(t, func(ctx context.Context) error { return cluster.Hold(ctx, s, "/d/key", []byte(data)) })
}

func testHoldReplacesAStaleKey(t *testing.T, tr tree) {
	old, s := tr.client(), tr.session()
	Commit(t, Session(t, old), cluster.CreateEphemeral("/d/key", []byte("data")))
	holding, seen := hold(t, s, "data"), s.Watch(t.Context(), "/d")
	Await(t, seen, func(state []cluster.Entry) bool { return len(state) == 1 && state[0].Mine })
	Close(t, old)
	wantOwner(t, Get(t, s, "/d/key"), true)

	Commit(t, s, cluster.Delete("/d/key", cluster.AnyVersion), cluster.Create("/d/mark", nil))
	AwaitState(t, seen, "key=data", "mark=")
	holding.stop()
	WantNames(t, s, "/d", "mark")
}

func testHoldYieldsToALiveRival(t *testing.T, tr tree) {
	first := tr.session()
	a := hold(t, first, "a")
	AwaitState(t, first.Watch(t.Context(), "/d"), "key=a")
	b := hold(t, tr.session(), "b")
	select {
	case <-a.done:
	case <-b.done:
		a = b
	}
	if !strings.Contains(a.err.Error(), "another live process") {
		t.Fatalf("got %v, want it to name the rival", a.err)
	}
}

func keep(t *testing.T, c Client, work func(context.Context, cluster.Session) error) *task {
	return start(t, func(ctx context.Context) error {
		cluster.Keep(ctx, c, zap.NewNop(), work)
		return ctx.Err()
	})
}

func testKeepStartsOverAfterAnError(t *testing.T, tr tree) {
	observer, calls := tr.session(), 0
	keeping := keep(t, tr.client(), func(ctx context.Context, s cluster.Session) error {
		calls++
		if calls < 3 {
			return errors.New("not yet")
		}
		return cluster.Hold(ctx, s, "/d/key", []byte(strconv.Itoa(calls)))
	})
	AwaitState(t, observer.Watch(t.Context(), "/d"), "key=3")
	keeping.stop()
	WantNames(t, observer, "/d")
}

func testKeepLeadsAgainAfterSessionLoss(t *testing.T, tr tree) {
	c, other, election := tr.client(), tr.session(), cluster.NewElection("/e", "first")
	first := candidate{terms: make(chan cluster.Session, 10)}
	first.task = keep(t, c, func(ctx context.Context, s cluster.Session) error {
		return election.Lead(ctx, s, func(ctx context.Context, fenced cluster.Session) error {
			first.terms <- fenced
			<-ctx.Done()
			return nil
		})
	})
	old := first.awaitTerm(t)
	queue := other.Watch(t.Context(), "/e/latch")
	second := campaign(t, cluster.NewElection("/e", "second"), other)
	awaitCount(t, queue, 2)

	c.Isolate()
	second.awaitTerm(t)
	WantError(t, old.Commit(t.Context(), cluster.Create("/written/old", nil)), cluster.ErrLost)
	c.Heal()
	second.stop()
	Commit(t, first.awaitTerm(t), cluster.Create("/written/new", nil))
	WantNames(t, other, "/written", "new")
}

func testCommitAll(t *testing.T, tr tree) {
	s := tr.session()
	var ops []cluster.Op
	for i := range 5 {
		ops = append(ops, cluster.Create("/d/"+strconv.Itoa(i), make([]byte, cluster.MaxCommitBytes/3)))
	}
	must(t, cluster.CommitAll(t.Context(), s, append(ops, cluster.Delete("/d/0", 0))))
	WantNames(t, s, "/d", "1", "2", "3", "4")
}
