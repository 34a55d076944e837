package simulation

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/node"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/test/testbed/memnet"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	nodeCount       = 3
	balancerAddress = "127.0.0.100:8080"
	// probeInterval is how often the balancer asks each node whether it is ready.
	probeInterval = 2 * time.Second
	day           = 24 * time.Hour
)

// A world is a cluster with default settings, and all that it talks to.
type world struct {
	*workload.Workload
	t           *testing.T
	log         *zap.Logger
	network     memnet.Network
	coordinator *coordinatorServer
	store       *storeServer
	nodes       [nodeCount]slot
	// turn chooses among the ready nodes.
	turn    atomic.Uint32
	started int
	wiped   bool
	running sync.WaitGroup
}

// A slot is the address of a node, and the process that runs there.
type slot struct {
	client muster.Client
	ready  atomic.Bool
	*process
}

type process struct {
	host        *memnet.Host
	listener    net.Listener
	coordinator *coordinatorClient
	store       *storeClient
	terminate   context.CancelFunc
	ended       chan struct{}
}

// newWorld starts the nodes. Everything stops with the test.
func newWorld(t *testing.T, seed uint64) *world {
	w := &world{t: t, log: zaptest.NewLogger(t, zaptest.Level(zap.InfoLevel)), coordinator: newCoordinatorServer(), store: &storeServer{Store: memstore.New()}}
	t.Cleanup(w.running.Wait)
	w.Workload = workload.New(workload.Config{
		Connect:  func() (cluster.Coordinator, error) { return w.coordinator.connect(), nil },
		Balancer: func() (string, error) { return balancerAddress, nil }, HeartbeatInterval: simulator.HeartbeatInterval,
		Network: w.serviceHost, Seed: seed, Logf: t.Logf,
	})
	transport := &http.Transport{DialContext: w.network.Host(netip.MustParseAddr("127.0.0.1")).DialContext}
	t.Cleanup(transport.CloseIdleConnections)
	for i := range w.nodes {
		s := &w.nodes[i]
		s.client = muster.Client{Addr: fmt.Sprintf("127.1.0.%d:8080", i+1), HTTP: &http.Client{Transport: transport, Timeout: time.Minute}}
		w.start(s)
		w.running.Go(func() {
			for sleep.For(t.Context(), probeInterval) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				s.ready.Store(s.client.Ready(ctx) == nil)
				cancel()
			}
		})
	}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// start runs a new process in the slot, whose last one has ended or been killed.
func (w *world) start(s *slot) {
	address := netip.MustParseAddrPort(s.client.Addr)
	p := &process{host: w.network.Host(address.Addr()), coordinator: w.coordinator.connect(), store: &storeClient{server: w.store}, ended: make(chan struct{})}
	listener, err := p.host.Listen(w.t.Context(), "tcp", s.client.Addr)
	w.must(err)
	ctx, terminate := context.WithCancel(w.t.Context())
	p.listener, p.terminate, s.process = listener, terminate, p
	w.started++
	config := node.Config{
		Listener: listener, Dial: p.host.DialContext, Coordinator: p.coordinator, Store: p.store, SharedStore: true, Appname: "muster",
		Advertise: address, WorkerID: fmt.Sprintf("%s@-@%d", address.Addr(), w.started), Roles: peer.Roles(), Access: node.Access{Mode: access.Never},
		AllowTargets: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, Backfill: 10 * time.Minute,
		Keep: rollup.Retention{Blocks: 7 * day, Minutes: 35 * day, Hours: 400 * day}, Log: w.log.Named(fmt.Sprint("process-", w.started)),
	}
	w.running.Go(func() {
		defer close(p.ended)
		defer p.coordinator.Close()
		if err := node.Run(ctx, config); err != nil && ctx.Err() == nil {
			w.t.Errorf("node %s has ended: %v", address, err)
		}
	})
}

// setCut cuts the process off from everything, or joins it again.
func (p *process) setCut(cut bool) {
	p.host.SetCut(cut)
	p.coordinator.setCut(cut)
	p.store.cut.Store(cut)
}

// kill is kill -9: what the process does as it stops reaches nothing.
func (p *process) kill() {
	p.setCut(true)
	p.terminate()
	_ = p.listener.Close()
}

// stop is SIGTERM.
func (p *process) stop() {
	p.terminate()
	<-p.ended
}

// A serviceHost reaches the nodes through a balancer that follows /readyz, and tries no second node.
type serviceHost struct {
	*memnet.Host
	world *world
}

func (w *world) serviceHost(ip netip.Addr) simulator.Network {
	return serviceHost{w.network.Host(ip), w}
}

func (h serviceHost) DialContext(ctx context.Context, network, _ string) (net.Conn, error) {
	var ready []string
	for i := range h.world.nodes {
		if s := &h.world.nodes[i]; s.ready.Load() {
			ready = append(ready, s.client.Addr)
		}
	}
	if len(ready) == 0 {
		return nil, syscall.ECONNREFUSED
	}
	return h.Host.DialContext(ctx, network, ready[int(h.world.turn.Add(1))%len(ready)])
}
