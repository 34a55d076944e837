package discovery_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/metric"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

const (
	timeout = discovery.DefaultTimeout
	// slack covers the leader's loops, which look once a second.
	slack = 3 * time.Second
	// closing is how long a stay remains open after its shard has ended.
	closing = 10*time.Second + slack
)

var (
	errFault = errors.New("injected fault")
	loopback = netip.MustParseAddr("127.0.0.1")
)

// A world is nodes on one coordinator and store, under a fake clock.
type world struct {
	*testing.T
	config  discovery.Config
	tree    *standalone.Coordinator
	session cluster.Session
	store   *memstore.Store
	logs    *observer.ObservedLogs
	writes  atomic.Int64 // commits by nodes
	unready atomic.Bool
	// cursor is the stored cursor of every machine. Nil means that none has a block.
	cursor atomic.Pointer[metric.Cursor]

	mu    sync.Mutex
	nodes []*node
}

type node struct {
	*discovery.Discovery
	coordinator *standalone.Coordinator
	// resign ends its Run, and stop also takes it out of the polls.
	resign, stop func()
	// A mute node answers no poll. missesBeats makes a node say that it gets no heartbeats. A cut node has no coordinator.
	mute, missesBeats, cut atomic.Bool
	// While lagging is set, the node's watch of the items tells it nothing new.
	lagging atomic.Bool
	// itemReads counts its reads and listings of items.
	itemReads atomic.Int64
}

func simulate(t *testing.T, config discovery.Config, scenario func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		core, logs := observer.New(zap.WarnLevel)
		w := &world{T: t, config: config, store: memstore.New(), logs: logs}
		w.config.Documents, w.config.Poll, w.config.Log = w.store, w.poll, zap.New(core)
		w.config.Ready = func() bool { return !w.unready.Load() }
		w.config.NewestBlocks = w.newestBlocks
		var err error
		w.tree, err = standalone.Open("")
		w.must(err)
		t.Cleanup(func() { w.must(w.tree.Close()) })
		w.session, err = w.tree.Session(t.Context())
		w.must(err)
		scenario(w)
	})
}

func (w *world) newestBlocks(_ context.Context, stays []store.Stay) ([]metric.Block, error) {
	var block metric.Block
	if cursor := w.cursor.Load(); cursor != nil {
		block.Cursor = *cursor
	}
	return slices.Repeat([]metric.Block{block}, len(stays)), nil
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// advance moves the fake clock on, and waits until every goroutine is blocked.
func advance(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

// start adds a node. The first one leads.
func (w *world) start() *node {
	n, config := &node{coordinator: w.tree.Connect()}, w.config
	config.Coordinator, config.Node = link{n.coordinator, n, w}, fmt.Sprintf("node-%p", n)
	n.Discovery = discovery.New(config)
	w.mu.Lock()
	w.nodes = append(w.nodes, n)
	w.mu.Unlock()

	ctx, cancel := context.WithCancel(w.Context())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	n.resign = func() { cancel(); running.Wait() }
	support, stopSupport := context.WithCancel(w.Context())
	var mirroring sync.WaitGroup
	mirroring.Go(func() { n.RunMirror(support) })
	n.stop = func() {
		n.resign()
		stopSupport()
		mirroring.Wait()
		w.must(n.coordinator.Close())
		w.drop(n)
	}
	w.Cleanup(n.stop)
	synctest.Wait()
	return n
}

// A link is a node's coordinator, which counts its calls, and can lag or be cut.
type link struct {
	cluster.Coordinator
	node  *node
	world *world
}

func (l link) Session(ctx context.Context) (cluster.Session, error) {
	if l.node.cut.Load() {
		return nil, errFault
	}
	session, err := l.Coordinator.Session(ctx)
	return counted{session, l.node, &l.world.writes}, err
}

type counted struct {
	cluster.Session
	node   *node
	writes *atomic.Int64
}

func (c counted) Get(ctx context.Context, key string) (cluster.Entry, error) {
	if strings.HasPrefix(key, transport.ItemsDir) {
		c.node.itemReads.Add(1)
	}
	return c.Session.Get(ctx, key)
}

func (c counted) List(ctx context.Context, dir string) ([]string, error) {
	if dir == transport.ItemsDir {
		c.node.itemReads.Add(1)
	}
	return c.Session.List(ctx, dir)
}

func (c counted) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	states := c.Session.Watch(ctx, dir)
	if dir != transport.ItemsDir {
		return states
	}
	delayed := make(chan []cluster.Entry)
	go func() {
		defer close(delayed)
		for state := range states {
			for c.node.lagging.Load() && ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			select {
			case delayed <- state:
			case <-ctx.Done():
			}
		}
	}()
	return delayed
}

func (c counted) Commit(ctx context.Context, ops ...cluster.Op) error {
	c.writes.Add(1)
	return c.Session.Commit(ctx, ops...)
}

func (w *world) poll(_ context.Context, question discovery.Question) (answers []discovery.Answer, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, n := range w.nodes {
		if n.mute.Load() {
			err = errFault
			continue
		}
		answer := n.Answer(question)
		answer.MayMissBeats = n.missesBeats.Load()
		answers = append(answers, answer)
	}
	return answers, err
}

func heartbeat(app string, port uint16) sentinel.Heartbeat {
	return sentinel.Heartbeat{App: app, Address: netip.AddrPortFrom(loopback, port), Hostname: "host", Version: "1.8.9", Clock: time.Now()}
}

// beat takes a second, so that no two items are of the same age.
func (w *world) beat(n *node, app string, port uint16) {
	w.Helper()
	w.must(n.Beat(w.Context(), heartbeat(app, port), loopback))
	advance(time.Second)
}

// keepBeating sends a heartbeat every ten seconds for the duration.
func (w *world) keepBeating(n *node, app string, port uint16, duration time.Duration) {
	w.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); advance(9 * time.Second) {
		w.beat(n, app, port)
	}
}

// announce writes an ephemeral item as a service would, and returns the end of its session.
func (w *world) announce(app string, port uint16) (leave func()) {
	w.Helper()
	machine := transport.Machine{App: app, IP: loopback, Port: port, Hostname: "host"}
	data, err := json.Marshal(machine)
	w.must(err)
	service := w.tree.Connect()
	session, err := service.Session(w.Context())
	w.must(err)
	w.must(session.Commit(w.Context(), cluster.CreateEphemeral(transport.ItemsDir+"/"+machine.Item(), data)))
	advance(time.Second)
	leave = func() { w.must(service.Close()); advance(time.Second) }
	w.Cleanup(leave)
	return leave
}

func (w *world) target(n *node, app string) discovery.Target {
	w.Helper()
	targets, err := n.Targets(w.Context(), app)
	if err != nil || len(targets) != 1 {
		w.Fatalf("got %v, %v", targets, err)
	}
	return targets[0]
}

// want compares sets, in which a machine is written "app:port".
func (w *world) want(what string, got, want []string) {
	w.Helper()
	for i := range got {
		got[i] = strings.Replace(got[i], "@127.0.0.1", "", 1)
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		w.Fatalf("the %s are %q, want %q", what, got, want)
	}
}

func (w *world) wantItems(want ...string) {
	w.Helper()
	names, err := w.session.List(w.Context(), transport.ItemsDir)
	w.must(err)
	w.want("items", names, want)
}

// wantStays takes "app:port", then the cause if it has left, then "closed".
func (w *world) wantStays(want ...string) {
	w.Helper()
	var got []string
	for _, app := range []string{"cart", "shop"} {
		stays, err := store.HostStays(w.Context(), w.store, app, "host", time.Time{})
		w.must(err)
		for _, stay := range stays {
			text := fmt.Sprintf("%s:%d %s", stay.App, stay.Address.Port(), stay.Cause)
			if stay.Closed {
				text += " closed"
			}
			got = append(got, strings.TrimSpace(text))
		}
	}
	w.want("stays", got, want)
}

// A feed is what a job's leader learns from Shards.
type feed struct {
	*world
	shards    atomic.Pointer[[]shard.Shard]
	published atomic.Int64
}

func (w *world) follow(n *node, held ...shard.Shard) *feed {
	f := &feed{world: w}
	go func() {
		_ = n.Shards(w.Context(), w.session, held, func(shards []shard.Shard) { f.shards.Store(&shards); f.published.Add(1) })
	}()
	advance(time.Second)
	return f
}

// wantShards takes "app:port", then "draining" if it has left.
func (f *feed) wantShards(want ...string) {
	f.Helper()
	var got []string
	for _, s := range *f.shards.Load() {
		var target discovery.Target
		if err := json.Unmarshal(s.Config, &target); err != nil || target.Item() != s.Name || target.Endpoint().Address.Addr() != s.Address {
			f.Fatalf("shard %s at %s has config %s: %v", s.Name, s.Address, s.Config, err)
		}
		if !target.Departed.IsZero() {
			s.Name += " draining"
		}
		got = append(got, s.Name)
	}
	f.want("shards", got, want)
}

func (w *world) drop(n *node) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.nodes = slices.DeleteFunc(w.nodes, func(other *node) bool { return other == n })
}
