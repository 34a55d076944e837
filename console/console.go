// Package console is Muster's HTTP surface: health, Prometheus metrics, the API
// and the web console, beside the routes of Sentinel's own dashboard.
//
// Only a Muster node can build its Config.
package console

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/pprof"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/live"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/judge"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/preflight"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/review"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/ruleedit"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/stockapi"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/store"
)

// Config is what the console needs.
type Config struct {
	// BasePath is "" or a prefix such as "/sentinel", made of plain segments.
	BasePath string
	Gate     access.Gate
	// OIDCCallback is by default made from each request's host.
	OIDCCallback string
	Proxies      access.Proxies
	// TLSOnly serves a request without TLS as HeartbeatsOnly does.
	TLSOnly  bool
	Vouchers stockapi.Vouchers
	// HeartbeatsOnly serves only heartbeats, agents, health and Prometheus metrics.
	HeartbeatsOnly bool
	// Profiling serves the runtime's profiles under /debug/pprof/.
	Profiling bool
	Version   string
	// MaxQueries is how many requests one client may have under way, or 0 for the default.
	MaxQueries int

	Coordinator cluster.Coordinator
	Documents   store.Documents
	Discovery   *discovery.Discovery
	Registry    *registry.Registry
	Query       *query.Engine
	Live        *live.Hub
	// FleetMetrics, if set, serves the fleet's counters to Prometheus.
	FleetMetrics http.Handler
	Rules        rulebook.Book
	Fleet        *publish.Fleet
	Centres      *centre.Service
	Plans        plan.Book
	Judge        *judge.Judge
	Reviewer     review.Reviewer
	Alerts       Alerts
	Importer     *logimport.Importer
	// Backup writes the whole installation.
	Backup func(context.Context, io.Writer) error
	// AgentRoutes are the inventory's routes for agents, by pattern.
	AgentRoutes map[string]http.Handler
	// AgentsHaveToken says that those routes check a token themselves.
	AgentsHaveToken bool
	// Node is this node's ip:port.
	Node string
	// Ready returns nil, or the reason why a load balancer should skip this node.
	Ready func() error
	// Degraded, if set, says which back end a node that is ready cannot reach, or nil.
	Degraded func() error
	// Diagnoses asks all workers. It returns what came in time, by worker, and
	// an error if any did not answer.
	Diagnoses func(ctx context.Context, app string) (map[string][]fetcher.Diagnosis, error)
	// JobResults asks all workers for an idempotent job's last runs, in the same way.
	JobResults func(context.Context, api.ShardQuery) (map[string][]scheduler.Result, error)

	Metrics *prometheus.Registry
	Log     *zap.Logger
}

type console struct {
	Config
	stock     *stockapi.Routes
	relay     *relay.Fleet
	preflight *preflight.Checker
	policies  map[string]access.Policy
	shared    *sharedReadings
}

// New returns the handler of all routes. Heartbeats, agents, health and Prometheus
// metrics are served at the root as well as under the base path.
func New(config Config) http.Handler { return newConsole(config).handler() }

func newConsole(config Config) console {
	config.Log, config.Gate.BasePath = cmp.Or(config.Log, zap.NewNop()), config.BasePath
	c := console{Config: config, policies: map[string]access.Policy{}, shared: &sharedReadings{}}
	var tokens tokenserver.Control
	if c.Fleet != nil {
		c.relay, tokens = c.Fleet.Fleet, c.Fleet.Tokens
	}
	c.preflight = &preflight.Checker{Fleet: c.relay, Book: c.Rules}
	c.stock = stockapi.New(stockapi.Config{
		Discovery: c.Discovery, Query: c.Query, Version: c.Version, Gate: c.Gate, Vouchers: c.Vouchers,
		Fleet: c.relay, Tokens: tokens, Rules: ruleedit.New(c.Rules, c.Fleet, c.Node), Metrics: c.Metrics, Log: c.Log,
	})
	return c
}

func (c console) handler() http.Handler {
	all, basics := c.underBasePath(!c.HeartbeatsOnly), c.underBasePath(false)
	return c.Proxies.Unwrap(c.protect(keepSemicolons(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if c.TLSOnly && r.TLS == nil {
			basics.ServeHTTP(w, r)
		} else {
			all.ServeHTTP(w, r)
		}
	}))))
}

func (c console) underBasePath(whole bool) http.Handler {
	inner := c.basics()
	if whole {
		c.addConsole(inner)
	}
	if c.BasePath == "" {
		return inner.mux
	}
	outer := c.basics().mux
	outer.Handle(c.BasePath+"/", http.StripPrefix(c.BasePath, inner.mux))
	return outer
}

// basics are the routes that every node has.
func (c console) basics() router {
	rt := c.newRouter()
	rt.handle(sentinel.HeartbeatPath, access.Public, refuseCrossSite(c.stock.Heartbeat()))
	rt.handle(sentinel.HeartbeatPath+"/{token}", access.Public, refuseCrossSite(c.stock.Heartbeat()))
	agents := access.Editor.OnAll()
	if c.AgentsHaveToken {
		agents = access.Public
	}
	for pattern, handler := range c.AgentRoutes {
		rt.handle(pattern, agents, refuseCrossSite(handler))
	}
	rt.handle("GET /healthz", access.Public, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }))
	rt.handle("GET /readyz", access.Public, http.HandlerFunc(c.readyz))
	rt.handle("GET /metrics", access.Public, promhttp.HandlerFor(c.Metrics, promhttp.HandlerOpts{}))
	if c.Profiling {
		rt.handle("GET /debug/pprof/", fleetAdmin, http.HandlerFunc(pprof.Index))
		rt.handle("GET /debug/pprof/profile", fleetAdmin, http.HandlerFunc(pprof.Profile))
	}
	return rt
}

func (c console) addConsole(rt router) {
	registerPage(rt)
	c.registerOIDC(rt)
	throttle := newThrottle(cmp.Or(c.MaxQueries, DefaultMaxQueries))
	v1 := c.api()
	rt.mux.Handle(apiPrefix+"/", throttle.wrap(v1))
	// Streams are counted apart, since they last and would leave no room for queries.
	rt.mux.Handle(apiPrefix+livePath, newThrottle(throttle.limit).wrap(v1))
	for _, route := range c.stock.All() {
		if route.Changes {
			route.Handler = refuseCrossSite(route.Handler)
		}
		rt.add(route.Pattern, route.Policy, throttle.wrap(route.Handler), stockapi.Refuse)
	}
	rt.handle("GET /backup", fleetAdmin, throttle.wrap(refuseCrossSite(http.HandlerFunc(c.backup))))
	if c.FleetMetrics != nil {
		rt.handle("GET /metrics/fleet", appViewer, throttle.wrap(c.FleetMetrics))
	}
}

func (c console) readyz(w http.ResponseWriter, _ *http.Request) {
	if err := c.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if c.Degraded != nil {
		if err := c.Degraded(); err != nil {
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			fmt.Fprintln(w, "ready, but", err)
			return
		}
	}
	fmt.Fprintln(w, "ready")
}
