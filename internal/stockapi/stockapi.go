// Package stockapi serves the routes of Sentinel's own dashboard, so that services
// and scripts written for it work unchanged.
package stockapi

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/ruleedit"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

// Config is what the routes need.
type Config struct {
	Discovery *discovery.Discovery
	Query     *query.Engine
	Version   string
	Gate      access.Gate
	Vouchers  Vouchers
	Fleet     *relay.Fleet
	Rules     *ruleedit.Editor
	Tokens    tokenserver.Control
	Metrics   prometheus.Registerer
	Log       *zap.Logger
}

// Routes are the stock routes.
type Routes struct {
	Config
	heartbeats *prometheus.CounterVec
}

// New returns the routes.
func New(config Config) *Routes {
	return &Routes{Config: config, heartbeats: promauto.With(config.Metrics).NewCounterVec(
		prometheus.CounterOpts{Name: "muster_heartbeats_total", Help: "Heartbeats received, by result."}, []string{"result"})}
}

// Heartbeat returns the handler of sentinel.HeartbeatPath. It changes things
// whatever the method.
func (s *Routes) Heartbeat() http.Handler { return handleAny(s.heartbeat) }

// A Route is a stock route other than the heartbeat. Its handler must check the policy's role on the app that
// the request is about.
type Route struct {
	Pattern string
	Policy  access.Policy
	Handler http.Handler
	// Changes says that it changes something, perhaps on GET.
	Changes bool
}

func open(pattern string, handler http.Handler) Route {
	return Route{pattern, access.Public, handler, !strings.HasPrefix(pattern, "GET ")}
}

func read(pattern string, handler http.Handler) Route {
	return Route{pattern, access.Viewer.OnApp(), handler, false}
}

func edit(pattern string, handler http.Handler) Route {
	return Route{pattern, access.Editor.OnApp(), handler, true}
}

// All returns the routes other than the heartbeat's.
func (s *Routes) All() []Route {
	return slices.Concat(s.loginRoutes(), s.ruleRoutes(), s.clusterRoutes(), []Route{
		open("GET /version", handle(func(*request) (string, error) { return s.Version, nil })),
		read("GET /app/names.json", handle(s.appNames)),
		read("GET /app/briefinfos.json", handle(s.briefInfos)),
		read("GET /app/{app}/machines.json", handle(s.machines)),
		{"/app/{app}/machine/remove.json", access.Admin.OnApp(), handle(s.removeMachine), true},
		read("/metric/queryTopResourceMetric.json", handle(s.topResources)),
		read("/metric/queryByAppAndResource.json", handle(s.oneResource)),
		read("GET /resource/machineResource.json", handle(s.resources)),
	})
}

// require checks the caller's role on the app. It also refuses an empty app.
func (r *request) require(role access.Role, app string) error {
	if strings.TrimSpace(app) == "" {
		return errors.New("app is missing")
	}
	return access.Require(r.Context(), role, app)
}
