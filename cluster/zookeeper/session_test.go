package zookeeper

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/go-zookeeper/zk"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

func TestFaultyLink(t *testing.T) {
	onOneServer(t, map[string]func(*testing.T, Config){
		"UnansweredCommitCarriesOver":    testUnansweredCommitCarriesOver,
		"LostCallsNeverApplyLater":       testLostCallsNeverApplyLater,
		"LostThoughTheServerIsHeard":     testLostThoughTheServerIsHeard,
		"CallsAndCloseReturnOnSilence":   testCallsAndCloseReturnOnSilence,
		"FlappingSlowConsumer":           testFlappingLinkWithSlowConsumer,
		"OversizeRequestKeepsTheSession": testOversizeRequestKeepsTheSession,
	})
}

func wantMine(t *testing.T, s cluster.Session, path string) {
	t.Helper()
	if entry := clustertest.Get(t, s, path); !entry.Mine {
		t.Fatalf("%s is %+v, want it to be this session's", path, entry)
	}
}

func testUnansweredCommitCarriesOver(t *testing.T, cfg Config) {
	c, l := openLinked(t, cfg)
	old := clustertest.Session(t, c)
	clustertest.Commit(t, old, cluster.Create("/latch", nil))
	seen := connect(t, cfg).Watch(t.Context(), "/latch")

	l.DropReplies()
	outcome := make(chan error, 1)
	go func() { outcome <- old.Commit(t.Context(), cluster.CreateSequential("/latch/n-", nil)) }()
	name := clustertest.Await(t, seen, func(state []cluster.Entry) bool { return len(state) > 0 })[0].Name
	l.Cut()
	clustertest.WantError(t, <-outcome, cluster.ErrLost)
	if !clustertest.IsLost(old) {
		t.Error("a call reported the loss before Lost did")
	}
	l.Heal()
	fresh := clustertest.Session(t, c)
	clustertest.WantNames(t, fresh, "/latch", name)
	wantMine(t, fresh, "/latch/"+name)
	clustertest.Close(t, c)
	clustertest.AwaitState(t, seen)
}

func testLostCallsNeverApplyLater(t *testing.T, cfg Config) {
	seen := connect(t, cfg).Watch(t.Context(), "/d")
	cfg.SessionTimeout = shortSession
	c, l := openLinked(t, cfg)
	old := clustertest.Session(t, c)
	clustertest.Commit(t, old, cluster.CreateEphemeral("/d/alive", nil))
	clustertest.AwaitState(t, seen, "alive=")

	// These fill the socket, so that some wait in the library's queue.
	l.Blackhole()
	var calls errgroup.Group
	for i := range 64 {
		calls.Go(func() error {
			err := old.Commit(t.Context(), cluster.CreateEphemeral("/d/late"+strconv.Itoa(i), make([]byte, 400<<10)))
			if !errors.Is(err, cluster.ErrLost) {
				t.Errorf("got %v, want ErrLost", err)
			}
			return err
		})
	}
	clustertest.WantError(t, calls.Wait(), cluster.ErrLost)
	clustertest.AwaitState(t, seen)
	l.Heal()
	fresh := clustertest.Session(t, c)
	clustertest.Commit(t, fresh, cluster.CreateEphemeral("/d/alive", nil))
	clustertest.WantNames(t, fresh, "/d", "alive")
}

// Events keep the library's read time-out from firing while the session runs out.
func testLostThoughTheServerIsHeard(t *testing.T, cfg Config) {
	const keys = 100
	other := connect(t, cfg)
	cfg.SessionTimeout = shortSession
	c, l := openLinked(t, cfg)
	s := clustertest.Session(t, c)
	ops := []cluster.Op{cluster.CreateEphemeral("/alive", nil)}
	for i := range keys {
		ops = append(ops, cluster.Create("/d/"+strconv.Itoa(i), nil))
	}
	clustertest.Commit(t, s, ops...)
	clustertest.Await(t, s.Watch(t.Context(), "/d"), func(state []cluster.Entry) bool { return len(state) == keys })

	l.HoldRequests()
	for i := 0; ; i++ {
		select {
		case <-s.Lost():
			wantText(t, s.(*session).Err(), "no answer for")
			return
		case <-time.After(shortSession / 20):
			clustertest.Commit(t, other, cluster.Update("/d/"+strconv.Itoa(i), nil, 0))
		}
		if len(clustertest.List(t, other, "/")) == 1 && !clustertest.IsLost(s) {
			t.Fatal("the key timed out before its owner was told")
		}
	}
}

func testCallsAndCloseReturnOnSilence(t *testing.T, cfg Config) {
	c, l := openLinked(t, cfg)
	s := clustertest.Session(t, c)
	l.Blackhole()
	check := func(call func(context.Context) error) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		clustertest.WantError(t, call(ctx), context.DeadlineExceeded)
	}
	check(func(ctx context.Context) error { _, err := s.Get(ctx, "/d"); return err })
	check(func(ctx context.Context) error { _, err := s.List(ctx, "/d"); return err })
	check(func(ctx context.Context) error { return s.Commit(ctx, cluster.Create("/d", nil)) })
	check(func(ctx context.Context) error { clustertest.AwaitClosed(t, s.Watch(ctx, "/d")); return ctx.Err() })
	if clustertest.IsLost(s) {
		t.Error("a caller's deadline lost the session")
	}
	clustertest.Close(t, c)
	clustertest.AwaitClosed(t, s.Lost())
}

// https://github.com/samuel/go-zookeeper/issues/153: a consumer that fell six
// events behind missed the rest.
func testFlappingLinkWithSlowConsumer(t *testing.T, cfg Config) {
	const flaps, keys = 7, 20
	c, l := openLinked(t, cfg)
	other := connect(t, cfg)
	var unread []<-chan []cluster.Entry
	clustertest.Commit(t, clustertest.Session(t, c), cluster.CreateEphemeral("/item", nil))
	for range flaps {
		s := clustertest.Session(t, c)
		unread = append(unread, s.Watch(t.Context(), "/d"))
		l.Cut()
		clustertest.AwaitClosed(t, s.Lost())
		l.Heal()
	}
	s := clustertest.Session(t, c)
	wantMine(t, s, "/item")
	for _, states := range unread {
		clustertest.AwaitClosed(t, states)
	}

	var creates, updates []cluster.Op
	for i := range keys {
		creates = append(creates, cluster.Create("/d/"+strconv.Itoa(i), nil))
		updates = append(updates, cluster.Update("/d/"+strconv.Itoa(i), nil, 0))
	}
	states := s.Watch(t.Context(), "/d")
	for version, ops := range [][]cluster.Op{creates, updates} {
		clustertest.Commit(t, other, ops...)
		clustertest.Await(t, states, func(state []cluster.Entry) bool {
			current := 0
			for _, entry := range state {
				if int(entry.Version) == version {
					current++
				}
			}
			return current == keys
		})
	}
}

func testOversizeRequestKeepsTheSession(t *testing.T, cfg Config) {
	cfg.Root += strings.Repeat("x", 1000)
	s := connect(t, cfg)
	var ops []cluster.Op
	for i := range 1900 {
		ops = append(ops, cluster.Create("/"+strconv.Itoa(i), nil))
	}
	clustertest.WantError(t, s.Commit(t.Context(), ops...), cluster.ErrTooLarge)
	clustertest.WantNames(t, s, "/")
}

func TestDeletingTheInstallationsZnodeEndsTheSession(t *testing.T) {
	cfg := newTree(zkserver.Addrs(t)...)
	cfg.OpenDirs = []string{"/open"}
	cfg.Digest = "muster:secret"
	c, raw := open(t, cfg), connectRaw(t, cfg.Servers)
	old := clustertest.Session(t, c)
	must(t, raw.AddAuth("digest", []byte(cfg.Digest)))
	_, err := raw.Multi(&zk.DeleteRequest{Path: "/" + cfg.Root + "/open", Version: -1}, &zk.DeleteRequest{Path: "/" + cfg.Root, Version: -1})
	must(t, err)
	clustertest.AwaitClosed(t, old.Lost())
	clustertest.WantNames(t, clustertest.Session(t, c), "/", "open")
}

func TestServerGoesDown(t *testing.T) {
	server := zkserver.New(t, zkserver.Options{})
	server.Kill()
	c := open(t, newTree(server.Addrs()...))
	must(t, server.Restart(t.Context()))
	s := clustertest.Session(t, c)
	clustertest.Commit(t, s, cluster.CreateEphemeral("/d/item", nil))

	t.Run("RestartKeepsTheSession", func(t *testing.T) {
		server.Kill()
		clustertest.AwaitClosed(t, s.Lost())
		must(t, server.Restart(t.Context()))
		s = clustertest.Session(t, c)
		wantMine(t, s, "/d/item")
	})
	// https://github.com/go-zookeeper/zk/issues/36: clients that had seen a
	// higher zxid than the new server's were turned away for ever.
	t.Run("WipeUnderLiveClients", func(t *testing.T) {
		for range 50 {
			clustertest.Commit(t, s, cluster.Update("/d/item", nil, cluster.AnyVersion))
		}
		must(t, server.Wipe())
		clustertest.AwaitClosed(t, s.Lost())
		must(t, server.Restart(t.Context()))
		s = clustertest.Session(t, c)
		clustertest.WantNames(t, s, "/")
		clustertest.Commit(t, s, cluster.CreateEphemeral("/d/item", nil))
		wantMine(t, s, "/d/item")
	})
}

func TestSessionSurvivesTheEnsemblesLeader(t *testing.T) {
	ensemble := zkserver.New(t, zkserver.Options{Size: 3})
	c := open(t, newTree(ensemble.Addrs()...))
	old := clustertest.Session(t, c)
	clustertest.Commit(t, old, cluster.CreateEphemeral("/d/item", nil))
	leader, err := ensemble.Leader(t.Context())
	must(t, err)

	leader.Kill()
	clustertest.AwaitClosed(t, old.Lost())
	successor, err := ensemble.Leader(t.Context())
	must(t, err)
	if successor == leader {
		t.Fatal("the dead server still leads")
	}
	s := clustertest.Session(t, c)
	wantMine(t, s, "/d/item")
	states := s.Watch(t.Context(), "/d")
	clustertest.Commit(t, s, cluster.Update("/d/item", []byte("new"), 0))
	clustertest.AwaitState(t, states, "item=new")
}
