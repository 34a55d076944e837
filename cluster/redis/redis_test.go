package redis

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, cfg Config) *Coordinator {
	t.Helper()
	c, err := Open(cfg, zap.NewNop())
	must(t, err)
	t.Cleanup(func() { clustertest.Close(t, c) })
	return c
}

func connect(t *testing.T, cfg Config) cluster.Session {
	t.Helper()
	return clustertest.Session(t, open(t, cfg))
}

func openLinked(t *testing.T, cfg Config) (*Coordinator, *link.Link) {
	t.Helper()
	u, err := url.Parse(cfg.URL)
	must(t, err)
	l := link.New(t, u.Host)
	u.Host = l.Addr()
	cfg.URL = u.String()
	return open(t, cfg), l
}

// start returns a server of the test's own, the settings for it, and a plain client.
func start(t *testing.T) (*redisserver.Server, Config, *goredis.Client) {
	t.Helper()
	server := redisserver.New(t)
	admin := goredis.NewClient(&goredis.Options{Addr: server.Addr(), Protocol: 2})
	t.Cleanup(func() { admin.Close() })
	return server, Config{URL: server.URL(), Root: "muster"}, admin
}

func TestContract(t *testing.T) {
	serverURL := redisserver.URL(t)
	clustertest.Run(t, func(t *testing.T) func() clustertest.Client {
		cfg := Config{URL: serverURL, Root: "test-" + rand.Text(), SessionTimeout: 5 * time.Second}
		return func() clustertest.Client {
			c, l := openLinked(t, cfg)
			return clustertest.Client{Coordinator: c, Isolate: l.Blackhole, Heal: l.Heal}
		}
	})
}

func TestRecoversFromRestartAndFlush(t *testing.T) {
	server, cfg, admin := start(t)
	server.Kill()
	c := open(t, cfg)
	must(t, server.Restart(t.Context()))
	check := func(fault func(), want ...string) {
		t.Helper()
		old := clustertest.Session(t, c)
		clustertest.Commit(t, old, cluster.Create("/d/key", nil))
		states := old.Watch(t.Context(), "/d")
		clustertest.AwaitState(t, states, "key=")
		fault()
		clustertest.AwaitClosed(t, old.Lost())
		clustertest.AwaitClosed(t, states)
		clustertest.WantNames(t, clustertest.Session(t, c), "/d", want...)
	}
	check(func() { must(t, admin.FlushAll(t.Context()).Err()) })
	check(func() { must(t, server.Wipe()); must(t, server.Restart(t.Context())) })
	check(func() { server.Kill(); must(t, server.Restart(t.Context())) }, "key")
}

func TestASessionNeverReadsFromASnapshotOfItsOwnPast(t *testing.T) {
	server := redisserver.NewStock(t)
	c := open(t, Config{URL: server.URL(), Root: "muster", SessionTimeout: 10 * time.Minute})
	old := clustertest.Session(t, c)
	must(t, server.Snapshot())
	clustertest.Commit(t, old, cluster.Create("/key", nil))
	server.Kill()
	must(t, server.Restart(t.Context()))
	_, err := old.Get(t.Context(), "/key")
	clustertest.WantError(t, err, cluster.ErrLost)
	if before := old.(cluster.Volatile).Incarnation(); clustertest.Session(t, c).(cluster.Volatile).Incarnation() == before {
		t.Errorf("the incarnation is %q before and after", before)
	}
}

func TestUnansweredCommitAppliesOnceAndCarriesOver(t *testing.T) {
	_, cfg, _ := start(t)
	cfg.SessionTimeout = 40 * time.Second
	c, l := openLinked(t, cfg)
	old := clustertest.Session(t, c)
	clustertest.WantNames(t, old, "/latch") // leaves a connection in the pool
	seen := connect(t, cfg).Watch(t.Context(), "/latch")

	l.DropReplies()
	outcome := make(chan error, 1)
	go func() { outcome <- old.Commit(t.Context(), cluster.CreateSequential("/latch/n-", nil)) }()
	clustertest.Await(t, seen, func(state []cluster.Entry) bool { return len(state) > 0 })
	l.Cut()
	clustertest.WantError(t, <-outcome, cluster.ErrLost)
	l.Heal()
	if state := <-clustertest.Session(t, c).Watch(t.Context(), "/latch"); len(state) != 1 || !state[0].Mine {
		t.Errorf("got %+v, want one key of this session", state)
	}
}

func TestServerRefusesALateCallOfAnEarlierSession(t *testing.T) {
	_, cfg, _ := start(t)
	d, err := newDialer(cfg, zap.NewNop())
	must(t, err)
	old, err := d.connect(t.Context())
	must(t, err)
	defer old.End()
	fresh, err := d.connect(t.Context())
	must(t, err)
	defer fresh.End()
	clustertest.WantError(t, old.Commit(t.Context(), cluster.Create("/late", nil)), cluster.ErrLost)
	clustertest.WantNames(t, fresh, "/")
}

func TestCallsObeyTheirContextOnASilentLink(t *testing.T) {
	_, cfg, _ := start(t)
	cfg.SessionTimeout = 40 * time.Second
	c, l := openLinked(t, cfg)
	s := clustertest.Session(t, c)
	l.Blackhole()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	states := s.Watch(ctx, "/d")
	clustertest.WantError(t, s.Commit(ctx, cluster.Check("/d", 0)), context.DeadlineExceeded)
	clustertest.AwaitClosed(t, states)
	l.Heal()
	clustertest.WantNames(t, s, "/")
}

func TestWatchPollsWithoutChannels(t *testing.T) {
	server, cfg, admin := start(t)
	must(t, admin.Do(t.Context(), "ACL", "SETUSER", "deaf", "on", ">secret", "~muster:*", "+@all", "resetchannels").Err())
	cfg.URL = "redis://deaf:secret@" + server.Addr()
	s := connect(t, cfg)
	states := s.Watch(t.Context(), "/d")
	clustertest.AwaitState(t, states)
	clustertest.Commit(t, s, cluster.Create("/d/key", nil))
	clustertest.AwaitState(t, states, "key=")
}

func TestAnnouncementWakesAWatch(t *testing.T) {
	_, cfg, _ := start(t)
	s := connect(t, cfg).(*session)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	subscription := s.client.Subscribe(ctx)
	defer subscription.Close()
	unpolled := &mirror{session: s, dir: "/d", stale: make(chan struct{}, 1)}
	s.Go(func() { unpolled.listen(ctx, subscription) })
	for i := range 2 {
		select {
		case <-unpolled.Stale():
		case <-clustertest.Context(t).Done():
			t.Fatalf("no signal after %d commits", i)
		}
		clustertest.Commit(t, s, cluster.CreateSequential("/d/n-", nil))
	}
}

func TestWatchCatchesUpPastTheEndOfTheLog(t *testing.T) {
	const batches, batchSize = 11, 1000
	_, cfg, admin := start(t)
	s := connect(t, cfg).(*session)
	clustertest.Commit(t, s, cluster.Create("/d/old", nil))
	m := newMirror(s, "/d")
	defer m.Close()
	_, err := m.Refresh(t.Context())
	must(t, err)

	clustertest.Commit(t, s, cluster.Delete("/d/old", 0))
	for batch := range batches {
		var ops []cluster.Op
		for i := range batchSize {
			ops = append(ops, cluster.Create(fmt.Sprintf("/d/%d-%d", batch, i), nil))
		}
		clustertest.Commit(t, s, ops...)
	}
	if logged := admin.ZCard(t.Context(), "muster:log:/d").Val(); logged >= batches*batchSize {
		t.Fatalf("the log has grown to %d", logged)
	}
	state, err := m.Refresh(t.Context())
	must(t, err)
	if len(state) != batches*batchSize || state[len(state)-1].Name == "old" {
		t.Errorf("got %d entries, want only the %d new ones", len(state), batches*batchSize)
	}
}

func TestDeletedKeysAndClosedSessionsLeaveOnlyCounters(t *testing.T) {
	_, cfg, admin := start(t)
	c := open(t, cfg)
	clustertest.Commit(t, clustertest.Session(t, c), cluster.CreateSequential("/n-", nil), cluster.Create("/d/key", nil))
	clustertest.Commit(t, clustertest.Session(t, c), cluster.Delete("/d/key", 0), cluster.Delete("/d", 0))
	clustertest.Close(t, c)
	if keys := admin.Keys(t.Context(), "*").Val(); len(keys) != 2 {
		t.Errorf("got %q, want the two counters", keys)
	}
}

func TestErrorsNameTheCauseAndHideThePassword(t *testing.T) {
	check := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no password", err, want)
		}
	}
	refused := func(cfg Config) error { _, err := Open(cfg, zap.NewNop()); return err }
	check(refused(Config{URL: "redis://:hunter2%zz@127.0.0.1", Root: "muster"}), "invalid URL")
	check(refused(Config{URL: "redis://127.0.0.1", Root: "a:b"}), "invalid installation name")
	check(refused(Config{URL: "redis://127.0.0.1", Root: "muster", SessionTimeout: -1}), "invalid session time-out")

	server, cfg, _ := start(t)
	cfg.URL = "redis://nobody:hunter2@" + server.Addr()
	d, err := newDialer(cfg, zap.NewNop())
	must(t, err)
	_, err = d.connect(t.Context())
	check(err, "check the user and password")
}
