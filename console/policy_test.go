package console_test

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/history/exporter"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/registry/skywalking"
)

const (
	onShop     = "?app=shop"
	onMachine  = "?app=shop&ip=127.0.0.1&port=1"
	shopsAlert = `{"name":"a","when":"app = shop and block > 0"}`
	machineIn  = `"app":"shop","ip":"127.0.0.1","port":1`
)

// A routeCase is a request about the app "shop". It needs a role on "shop", on "all" apps, or on "any". In the
// query and the body, ID is replaced by the id of a rule from the route in ids.
type routeCase struct{ role, on, query, body, ids string }

// routeCases repeats the routes' policies by hand, so that a mistake in either place fails the test.
var routeCases = map[string]routeCase{
	"GET /{$}": {}, "GET /assets/{name}": {}, "GET /healthz": {}, "GET /readyz": {}, "GET /metrics": {}, "GET /version": {}, "GET /api/v1/openapi.json": {},
	"/registry/machine": {}, "/registry/machine/{token}": {}, "GET /auth/oidc/login": {}, "GET /auth/oidc/callback": {},
	"POST /auth/login": {}, "POST /auth/logout": {}, "GET /api/v1/session": {}, "POST /api/v1/session": {}, "DELETE /api/v1/session": {},
	"POST /api/v1/messages": {},

	"GET /debug/pprof/": {role: "admin", on: "all"}, "GET /debug/pprof/profile": {role: "admin", on: "all"},
	"POST /application/register": {role: "editor", on: "all"}, "POST /instance/register": {role: "editor", on: "all"},
	"POST /instance/heartbeat": {role: "editor", on: "all"}, "POST /networkAddress/register": {role: "editor", on: "all"},
	"POST /servicename/discovery": {role: "editor", on: "all"},
	"GET /backup":                 {role: "admin", on: "all"},
	"GET /metrics/fleet":          {role: "viewer", on: "any"},

	"PUT /api/v1/session/password": {role: "viewer", on: "any"}, "/auth/check": {role: "viewer", on: "any"},
	"GET /api/v1/users": {role: "admin", on: "all"}, "POST /api/v1/users": {role: "admin", on: "all"},
	"PUT /api/v1/users/{name}": {role: "admin", on: "all"}, "DELETE /api/v1/users/{name}": {role: "admin", on: "all"},
	"GET /api/v1/tokens": {role: "admin", on: "any"}, "DELETE /api/v1/tokens/{name}": {role: "admin", on: "any"},
	"POST /api/v1/tokens": {role: "admin", on: "shop", body: `{"name":"t","roles":[{"role":"viewer","app":"shop"}]}`},

	"GET /api/v1/apps": {role: "viewer", on: "any"}, "GET /api/v1/resources": {role: "viewer", on: "shop", query: "?q=app%3Dshop"},
	"GET /api/v1/machines": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/series": {role: "viewer", on: "shop", query: onShop},
	"GET /api/v1/compare": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/gaps": {role: "viewer", on: "shop", query: onShop},
	"GET /api/v1/presence": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/targets": {role: "viewer", on: "shop", query: onShop},
	"GET /api/v1/audit": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/tree": {role: "viewer", on: "shop", query: onShop + "&machine=127.0.0.1:1"},
	"GET /api/v1/targets/apps": {role: "viewer", on: "shop", query: onShop},
	"GET /api/v1/departures":   {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/connection": {role: "viewer", on: "any"},
	"GET /api/v1/live":      {role: "viewer", on: "shop", query: onShop},
	"POST /api/v1/import":   {role: "admin", on: "shop", query: onShop},
	"GET /api/v1/inventory": {role: "viewer", on: "all"}, "GET /api/v1/nodes": {role: "viewer", on: "all"},

	"GET /api/v1/alerts": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/alerts/incidents": {role: "viewer", on: "shop", query: onShop},
	"PUT /api/v1/alerts": {role: "editor", on: "shop", body: `{"alerts":[` + shopsAlert + `]}`}, "POST /api/v1/alerts/preview": {role: "viewer", on: "shop", body: shopsAlert},
	"POST /api/v1/alerts/silences":          {role: "editor", on: "shop", body: `{"app":"shop","for":"1h","reason":"r"}`},
	"DELETE /api/v1/alerts/silences/{name}": {role: "editor", on: "any"}, "POST /api/v1/alerts/receivers/{name}/test": {role: "admin", on: "all"},

	"GET /api/v1/jobs": {role: "viewer", on: "all"}, "GET /api/v1/jobs/{job}": {role: "viewer", on: "all"}, "GET /api/v1/jobs/{job}/shards": {role: "viewer", on: "all"},
	"POST /api/v1/jobs/{job}/trigger": {role: "admin", on: "all"}, "POST /api/v1/jobs/{job}/pause": {role: "admin", on: "all"},
	"POST /api/v1/jobs/{job}/resume":                   {role: "admin", on: "all"},
	"POST /api/v1/jobs/{job}/workers/{worker}/drain":   {role: "admin", on: "all"},
	"POST /api/v1/jobs/{job}/workers/{worker}/undrain": {role: "admin", on: "all"},

	"GET /api/v1/rules": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/rules/status": {role: "viewer", on: "shop", query: onShop},
	"GET /api/v1/rules/sources":  {role: "viewer", on: "shop", query: onShop},
	"GET /api/v1/rules/resource": {role: "viewer", on: "shop", query: onShop + "&logged=a"},
	"GET /api/v1/rules/observed": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/rules/history": {role: "viewer", on: "shop", query: flowOfShop},
	"GET /api/v1/rules/version": {role: "viewer", on: "shop", query: flowOfShop}, "POST /api/v1/rules/replay": {role: "viewer", on: "shop", query: flowOfShop},
	"PUT /api/v1/rules": {role: "editor", on: "shop", query: flowOfShop}, "POST /api/v1/rules/rollback": {role: "editor", on: "shop", query: flowOfShop},
	"POST /api/v1/rules/promote": {role: "editor", on: "shop", query: flowOfShop}, "POST /api/v1/rules/abort": {role: "editor", on: "shop", query: flowOfShop},
	"POST /api/v1/rules/keep": {role: "editor", on: "shop", query: flowOfShop}, "POST /api/v1/rules/republish": {role: "editor", on: "shop", query: flowOfShop},
	"POST /api/v1/rules/adopt": {role: "admin", on: "shop", query: onShop, body: "{}"}, "POST /api/v1/rules/release": {role: "admin", on: "shop", query: onShop, body: "{}"},
	"POST /api/v1/rules/push": {role: "editor", on: "shop", query: flowOfShop}, "POST /api/v1/rules/unbind": {role: "admin", on: "shop", query: flowOfShop},
	"PUT /api/v1/rules/source":   {role: "admin", query: flowOfShop},
	"PUT /api/v1/rules/settings": {role: "admin", on: "shop", query: onShop, body: `{"drift":"leave"}`},
	"GET /api/v1/rules/review":   {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/rules/suggestion": {role: "viewer", on: "shop", query: onShop + "&resource=a"},
	"GET /api/v1/rules/plans": {role: "viewer", on: "shop", query: onShop}, "GET /api/v1/rules/plan": {role: "viewer", on: "any", query: "?name=p"},
	"PUT /api/v1/rules/plan":       {role: "editor", on: "shop", body: `{"parts":[{"app":"shop","kind":"flow"}]}`},
	"POST /api/v1/rules/plan/move": {role: "editor", on: "any", query: "?name=p", body: "{}"}, "POST /api/v1/rules/plan/undo": {role: "editor", on: "any", query: "?name=p", body: "{}"},
	"GET /api/v1/token-servers": {role: "viewer", on: "shop", query: onShop}, "POST /api/v1/token-servers": {role: "editor", on: "shop", query: onShop, body: "{}"},

	"GET /app/names.json": {role: "viewer", on: "any"}, "GET /app/briefinfos.json": {role: "viewer", on: "any"},
	"GET /app/{app}/machines.json":        {role: "viewer", on: "shop"},
	"/app/{app}/machine/remove.json":      {role: "admin", on: "shop", query: onMachine},
	"/metric/queryTopResourceMetric.json": {role: "viewer", on: "shop", query: onShop},
	"/metric/queryByAppAndResource.json":  {role: "viewer", on: "shop", query: onShop + "&identity=a"},
	"GET /resource/machineResource.json":  {role: "viewer", on: "shop", query: onMachine},

	"GET /cluster/state_single": {role: "viewer", on: "shop", query: onMachine}, "GET /cluster/state/{app}": {role: "viewer", on: "shop"},
	"GET /cluster/server_state/{app}": {role: "viewer", on: "shop"}, "GET /cluster/client_state/{app}": {role: "viewer", on: "shop"},
	"POST /cluster/config/modify_single":       {role: "editor", on: "shop", body: `{` + machineIn + `,"mode":-1}`},
	"POST /cluster/assign/all_server/{app}":    {role: "editor", on: "shop", body: `{"clusterMap":[]}`},
	"POST /cluster/assign/single_server/{app}": {role: "editor", on: "shop", body: `{"clusterMap":{}}`},
	"POST /cluster/assign/unbind_server/{app}": {role: "editor", on: "shop", body: `[]`},

	"PUT /v1/flow/save.json":      {"editor", "shop", "?id=ID&count=3", "", "/v1/flow/rules"},
	"DELETE /v1/flow/delete.json": {"editor", "shop", "?id=ID", "", "/v1/flow/rules"},
	"/system/new.json":            {role: "editor", on: "shop", query: onMachine + "&avgRt=3"},
	"GET /system/save.json":       {"editor", "shop", "?id=ID&qps=3", "", "/system/rules.json"},
	"/system/delete.json":         {"editor", "shop", "?id=ID", "", "/system/rules.json"},
}

func init() {
	added := routeCase{role: "editor", on: "shop", body: `{` + machineIn + `,"resource":"new","count":1}`}
	routeCases["GET /v1/flow/rules"], routeCases["POST /v1/flow/rule"] = routeCase{role: "viewer", on: "shop", query: onMachine}, added
	routeCases["GET /system/rules.json"] = routeCases["GET /v1/flow/rules"]
	for _, list := range []string{"/v2/flow/rules", "/degrade/rules.json", "/authority/rules", "/paramFlow/rules"} {
		base, _, _ := strings.Cut(list, "/rules")
		routeCases["GET "+list], routeCases["POST "+base+"/rule"] = routeCases["GET /v1/flow/rules"], added
		routeCases["PUT "+base+"/rule/{id}"], routeCases["DELETE "+base+"/rule/{id}"] = routeCase{"editor", "shop", "", "{}", list}, routeCase{"editor", "shop", "", "", list}
	}
	for _, base := range []string{"/gateway/flow/", "/gateway/api/"} {
		routeCases["GET "+base+"list.json"], routeCases["POST "+base+"new.json"] = routeCases["GET /v1/flow/rules"], added
		routeCases["POST "+base+"save.json"] = routeCase{"editor", "shop", "", `{"id":ID}`, base + "list.json"}
		routeCases["POST "+base+"delete.json"] = routeCase{"editor", "shop", "?id=ID", "", base + "list.json"}
	}
}

var everyKind = map[string]string{
	"flow": `[{"resource":"a","count":1}]`, "degrade": `[{"resource":"a","count":1,"timeWindow":5}]`, "system": `[{"qps":9}]`,
	"authority": `[{"resource":"a","limitApp":"x"}]`, "param-flow": `[{"resource":"a","count":1,"paramIdx":0}]`,
	"gateway-flow": `[{"resource":"a","count":1}]`, "gateway-api": `[{"apiName":"a","predicateItems":[{"pattern":"/a"}]}]`,
}

func withEveryRoute() console.Config {
	routes := new(skywalking.Server).Routes()
	for pattern := range routes {
		routes[pattern] = http.NotFoundHandler()
	}
	return console.Config{Gate: access.Gate{Mode: access.Always}, Profiling: true, AgentRoutes: routes, FleetMetrics: exporter.Exporter{}}
}

func (v routeCase) admits(grant string) bool {
	role, app, _ := strings.Cut(grant, ":")
	roles := []string{"", "viewer", "editor", "admin"}
	return slices.Index(roles, role) >= slices.Index(roles, v.role) && (v.role == "" || app == "" || v.on == "any" || v.on == app)
}

func TestEveryRouteAdmitsExactlyItsRoles(t *testing.T) {
	if testing.Short() {
		t.Skip("it visits every route with every role")
	}
	policies := console.Policies(withEveryRoute())
	for pattern := range routeCases {
		if _, served := policies[pattern]; !served {
			t.Errorf("%s is not served", pattern)
		}
	}
	check := func(patterns ...string) {
		withSite(t, withEveryRoute(), func(s *site) {
			s.shop()
			machine := s.serviceOf("shop", 1, everyKind)
			for _, pattern := range patterns {
				s.checkRoles(pattern, routeCases[pattern], machine)
			}
		})
	}
	// A site is slow to build, so the routes that cannot change the shop share one.
	var harmless []string
	for _, pattern := range slices.Sorted(maps.Keys(policies)) {
		switch v, listed := routeCases[pattern]; {
		case !listed || policies[pattern] == (access.Policy{}):
			t.Errorf("%s must declare a policy, and be among this test's cases", pattern)
		case v.on == "shop" && v.role != "viewer":
			check(pattern)
		default:
			harmless = append(harmless, pattern)
		}
	}
	check(harmless...)
}

func (s *site) checkRoles(pattern string, v routeCase, machine *simulator.Rules) {
	id := ""
	if v.ids != "" {
		id = fmt.Sprint(stockData[[]rule.Rule](s.get(v.ids+onMachine, s.token("admin")))[0].ID())
	}
	method, path, has := strings.Cut(pattern, " ")
	if !has {
		method, path = http.MethodGet, pattern
	}
	fill := strings.NewReplacer("{$}", "", "{app}", "shop", "{id}", id, "ID", id, "{job}", "fetch", "{worker}", "w", "{name}", "nobody", "{token}", "t")
	var admitted []string
	send := func(credentials string) reply {
		return s.send(method, fill.Replace(path+v.query), fill.Replace(v.body), "Content-Type: application/json", credentials)
	}
	for _, grant := range []string{"", "viewer:other", "admin:other", "viewer:shop", "editor:shop", "admin:shop", "viewer", "editor", "admin"} {
		credentials, want := "Authorization: Bearer muster_forged", http.StatusUnauthorized
		if grant != "" {
			credentials, want = s.token(grant), http.StatusForbidden
		}
		if v.admits(grant) {
			admitted = append(admitted, credentials)
		} else if r := send(credentials); r.Code != want {
			s.t.Errorf("%s as %s: got %d %.200s, want %d", pattern, cmp.Or(grant, "nobody"), r.Code, r.Body, want)
		}
	}
	if r := send("Accept: */*"); v.role != "" && r.Code != http.StatusUnauthorized {
		s.t.Errorf("%s without a login: got %d", pattern, r.Code)
	}
	if changes := s.get("/api/v1/audit"+onShop, s.token("admin")); machine.Writes() > 0 || strings.Contains(changes.Body.String(), "action") {
		s.t.Errorf("%s changed something for one who may not: %s", pattern, changes.Body)
	}
	if strings.HasSuffix(pattern, "/profile") {
		return // it would wait on the real clock
	}
	for _, credentials := range admitted {
		if r := send(credentials); r.Code == http.StatusUnauthorized || r.Code == http.StatusForbidden {
			s.t.Errorf("%s refuses one who has the role: %d %s", pattern, r.Code, r.Body)
		}
	}
}

func TestListsSearchesAndExportsShowOnlyTheCallersApps(t *testing.T) {
	withSite(t, withEveryRoute(), func(s *site) {
		admin, viewer := s.token("admin"), s.token("viewer:shop")
		for i, app := range []string{"shop", "shop-secret"} {
			s.Stay(app, i+1, began-120, 0)
			s.Log(app, i+1, began-60, "GET:/a", calls(1, 1))
			s.addGap(app, i+1)
			s.serviceOf(app, uint16(i+1), nil)
			s.send("POST", "/api/v1/rules/adopt?app="+app, "{}", "Content-Type: application/json", admin).has(200, "")
		}
		for _, target := range []string{
			"/api/v1/apps", "/api/v1/resources", "/api/v1/resources?q=GET", "/api/v1/resources?format=csv", "/api/v1/resources?q=app~%22s*%22",
			"/api/v1/compare?offset=1m", "/api/v1/gaps", "/api/v1/presence", "/api/v1/targets", "/api/v1/targets/apps", "/api/v1/audit", "/api/v1/audit?format=csv",
			"/app/names.json", "/app/briefinfos.json", "/metrics/fleet",
		} {
			s.get(target, admin).has(200, "shop-secret")
			r := s.get(target, viewer)
			r.has(200, "shop")
			if strings.Contains(r.Body.String(), "secret") || strings.Contains(r.Body.String(), "127.0.0.1:2") || strings.Contains(r.Body.String(), "tokens.add") {
				s.t.Errorf("%s shows another app: %s", target, r.Body)
			}
		}
		s.get("/api/v1/series?app=shop-secre", admin).has(404, "shop-secret")
		if r := s.get("/api/v1/series?app=shop-secre", s.token("viewer:shop-secre")); r.Code != 404 || strings.Contains(r.Body.String(), "secret") {
			s.t.Errorf("a suggestion names another app: %d %s", r.Code, r.Body)
		}
		s.get("/api/v1/gaps?app=shop&app=shop-secret", viewer).has(400, "give app once")
		s.get("/api/v1/gaps?%61pp=shop-secret", viewer).has(403, "viewer")
		s.get("/api/v1/rules?app=", viewer).has(400, "app")

		owner := s.token("admin:shop")
		s.send("PUT", "/api/v1/rules/settings"+onShop, `{"znodes":{"flow":"/rules/other"}}`, "Content-Type: application/json", owner).has(403, "on all apps")
		s.send("POST", "/api/v1/import?file=shop-secret-metrics.log", logLine, textType, owner).has(403, "give --app")
		s.send("POST", "/api/v1/tokens", `{"name":"more","roles":[{"role":"viewer"}]}`, "Content-Type: application/json", owner).has(403, "on all apps")
		s.send("DELETE", "/api/v1/tokens/admin", "", owner).has(404, "not found")
	})
}
