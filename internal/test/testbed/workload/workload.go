// Package workload has machines come and go around a cluster, remembers what every machine
// logs, and checks against that whatever the nodes call complete.
package workload

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/transport"
)

// Config says how machines reach the cluster.
type Config struct {
	// Connect opens a session of a machine's own with the coordinator.
	Connect func() (cluster.Coordinator, error)
	// Balancer returns the ip:port that heartbeats go to.
	Balancer          func() (string, error)
	HeartbeatInterval time.Duration
	// Network, if set, returns a host's view of a network that replaces the system's.
	Network func(netip.Addr) simulator.Network
	// Seed chooses how long the random visitors live.
	Seed uint64
	Logf func(format string, args ...any)
}

// A Workload is safe for concurrent use, apart from WatchCompleteness and CheckAll.
type Workload struct {
	config   Config
	visitors atomic.Int64
	// checkedPoints counts the points with traffic that said "complete", since watchedSince.
	checkedPoints atomic.Int64
	watchedSince  int64

	mu sync.Mutex
	// traffic has that of every machine that there has been, by app.
	traffic map[string][]simulator.Traffic
}

// New returns a workload without machines.
func New(config Config) *Workload {
	return &Workload{config: config, traffic: map[string][]simulator.Traffic{}}
}

// Expect adds a machine's traffic to what its app has logged.
func (w *Workload) Expect(app string, traffic simulator.Traffic) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traffic[app] = append(w.traffic[app], traffic)
}

func (w *Workload) apps() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.traffic))
}

// Logged returns what all of an app's machines have logged in the range.
func (w *Workload) Logged(app string, seconds oracle.Range) oracle.Samples {
	w.mu.Lock()
	traffic := w.traffic[app]
	w.mu.Unlock()
	return oracle.OfTraffic(seconds, traffic...)
}

// HoldItem announces a machine by an ephemeral item, until ctx ends.
func (w *Workload) HoldItem(ctx context.Context, m *simulator.Machine) error {
	coordinator, err := w.config.Connect()
	if err != nil {
		return err
	}
	item := transport.Machine{App: m.App, IP: m.Address.Addr(), Port: m.Address.Port(), Hostname: m.Hostname}
	return errors.Join(transport.Announce(ctx, coordinator, item, zap.NewNop()), coordinator.Close())
}
