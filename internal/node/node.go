// Package node wires the parts of one Muster node over a coordinator and a
// store. It does not know which back ends those are.
package node

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/live"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/datasource/apollo"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/store"
)

// Config is a node's settings and what it runs on. Zero limits mean the defaults.
type Config struct {
	Listener net.Listener
	// HeartbeatListener, if set, is for services that do not speak TLS.
	HeartbeatListener net.Listener
	// GRPCListener, if set, is for SkyWalking agents.
	GRPCListener net.Listener
	// Dial, if set, reaches machines and other nodes in place of the system's network.
	Dial        sentinel.Dialer
	Coordinator cluster.Coordinator
	Store       store.Store
	// SharedStore says that other nodes can open the same store.
	SharedStore bool
	Appname     string
	// OpenRuleZnodes connects to the ZooKeeper from which services load their rules.
	OpenRuleZnodes func(root string) (cluster.Coordinator, error)
	// Nacos and Apollo, if set, are config centres from which services load their rules.
	Nacos  *nacos.Source
	Apollo *apollo.Source

	Advertise netip.AddrPort
	WorkerID  string
	Roles     []peer.Role
	BasePath  string
	// ConsoleURL, if set, is where people reach the console, without a slash at its end.
	ConsoleURL   string
	Access       Access
	Profiling    bool
	AgentToken   string
	CommandToken string

	AllowTargets []netip.Prefix
	Routes       sentinel.Routes
	// Dashboard, if set, lists the machines of a stock dashboard to follow.
	Dashboard func(context.Context) (stockdashboard.Listing, error)
	// Reserved, if set, reports addresses besides the nodes' that are never dialled.
	Reserved         func(netip.AddrPort) bool
	Backfill         time.Duration
	HeartbeatTimeout time.Duration
	Keep             rollup.Retention
	CompactAfter     time.Duration

	MaxApps, MaxMachines, MaxResources, MaxQueries int
	// PrometheusResources is how many of each app's resources get series. Here 0 means none.
	PrometheusResources int

	Log *zap.Logger
}

type node struct {
	Config
	metrics   *prometheus.Registry
	health    *health
	clock     *wallclock.Judge
	network   *peer.Network
	names     *registry.Registry
	agents    *skywalking.Server
	discovery *discovery.Discovery
	fetcher   *fetcher.Fetcher
	live      *live.Hub
	scheduler *scheduler.Scheduler
	rules     rules
	alerts    alerts
	// diagnoses asks all workers, as console.Config.Diagnoses does.
	diagnoses func(ctx context.Context, app string) (map[string][]fetcher.Diagnosis, error)
	gate      access.Gate
}

func (n *node) has(role peer.Role) bool { return slices.Contains(n.Roles, role) }

func wire(config Config) (*node, error) {
	n := &node{
		Config: config, metrics: prometheus.NewRegistry(), clock: wallclock.New(),
		network: peer.New(config.Advertise.String(), config.Roles, config.Log.Named("nodes")),
	}
	n.network.UseDialer(config.Dial)
	n.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	n.health = newHealth(config, n.network, n.metrics)
	n.wireAccess()
	n.wireRegistry()
	n.wireDiscovery()
	return n, n.wireJobs()
}
