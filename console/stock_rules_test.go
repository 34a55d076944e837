package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

func stockData[T any](r reply) T {
	r.t.Helper()
	r.has(200, `"success":true`)
	return decode[struct{ Data T }](r).Data
}

func flowOn(port int, resource string, count int) string {
	return fmt.Sprintf(`{"app":"shop","ip":"127.0.0.1","port":%d,"resource":%q,"count":%d,"limitApp":"default","grade":1,"strategy":0,"controlBehavior":0}`, port, resource, count)
}

func TestAStockRouteChangesOneMachineAndKeepsItsOtherRules(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		const old = `{"resource":"a","count":1,"regex":true,"weight":7}`
		first, second := s.service(1, old), s.service(2, old)
		listed := stockData[[]rule.Rule](s.get("/v1/flow/rules" + onMachine))
		s.get("/v2/flow/rules"+onShop).has(200, `"resource":"a"`)
		s.want("writes after listing", fmt.Sprint(first.Writes()+second.Writes()), "0")

		added := stockData[rule.Rule](s.sendJSON("POST", "/v1/flow/rule", flowOn(1, "a+b 100%", 2))).ID()
		s.want("the id of the same rule again", fmt.Sprint(stockData[rule.Rule](s.sendJSON("POST", "/v1/flow/rule", flowOn(1, "a+b 100%", 2))).ID()), fmt.Sprint(added))
		s.holds(0, "a+b 100%=2 a=1; a=1", first, second)

		s.send("PUT", "/v1/flow/save.json", fmt.Sprint("count=5&limitApp=other&id=", listed[0].ID())).has(200, fmt.Sprintf(`"id":%d,`, listed[0].ID()))
		if held := first.Get("flow"); !strings.Contains(held, `"regex":true`) || !strings.Contains(held, `"weight":7`) {
			s.t.Errorf("an edit dropped fields: %s", held)
		}
		s.send("PUT", "/v1/flow/save.json", fmt.Sprint("count=-1&id=", added)).fails(200, -1, "count: it must be 0 or more")
		s.send("DELETE", fmt.Sprint("/v1/flow/delete.json?id=", added), "").hasData(fmt.Sprint(added))
		s.send("DELETE", fmt.Sprint("/v1/flow/delete.json?id=", added), "").hasData("null")
		s.send("PUT", "/v1/flow/save.json", fmt.Sprint("count=1&id=", added)).fails(200, -1, "no rule has this id")
		s.holds(0, "a=5; a=1", first, second)
		s.get("/api/v1/audit?app=shop&limit=1").has(200, `"action":"rules.push","app":"shop","subject":"flow","machine":"127.0.0.1:1"`)

		s.sendJSON("POST", "/v1/flow/rule", flowOn(9, "b", 1)).fails(200, -1, "has none at 127.0.0.1:9")
		s.sendJSON("POST", "/v1/flow/rule", "{").fails(400, -1, "not this route's JSON")
		s.get("/paramFlow/rules"+onMachine).fails(200, 4041, "lacks the module")
		first.OnWrite(func(string, string) (string, string) { return "[]", "success" })
		s.sendJSON("POST", "/v1/flow/rule", flowOn(1, "b", 1)).fails(200, -1, "answered success, but holds other rules")
	})
}

func TestRulesWithOneIdentityKeepTheirIDs(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.service(1, limit("a", 1)+","+limit("a", 2)+","+limit("a", 3))
		listed := stockData[[]rule.Rule](s.get("/v1/flow/rules" + onMachine))
		for range 2 {
			s.send("DELETE", fmt.Sprint("/v1/flow/delete.json?id=", listed[0].ID()), "").has(200, `"success":true`)
		}
		s.send("PUT", "/v1/flow/save.json", fmt.Sprint("count=9&id=", listed[1].ID())).has(200, `"success":true`)
		s.holds(0, "a=3 a=9", machine)
	})
}

func TestAV2WriteReachesEveryMachineAndKeepsWhatEachHas(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		first, second := s.service(1, limit("a", 1)), s.service(2, limit("a", 2)+","+limit("own", 3))
		var adding sync.WaitGroup
		for _, name := range []string{"x", "y", "z"} {
			adding.Go(func() { s.sendJSON("POST", "/v2/flow/rule", flowOn(0, name, 4)).has(200, `"success":true`) })
		}
		adding.Wait()
		s.holds(0, "a=1 x=4 y=4 z=4; a=2 own=3 x=4 y=4 z=4", first, second)
		ids := map[string]int64{}
		for _, r := range stockData[[]rule.Rule](s.get("/v2/flow/rules" + onShop)) {
			ids[rule.FlowOf(r).Resource] = r.ID()
		}
		s.sendJSON("PUT", fmt.Sprint("/v2/flow/rule/", ids["a"]), flowOn(0, "a", 7)).has(200, `"success":true`)
		s.send("DELETE", fmt.Sprint("/v2/flow/rule/", ids["x"]), "").hasData(fmt.Sprint(ids["x"]))
		s.send("DELETE", fmt.Sprint("/v1/flow/delete.json?id=", ids["y"]), "").hasData("null")
		s.holds(0, "a=7 y=4 z=4; a=7 own=3 y=4 z=4", first, second)

		s.services.setDown(1, true)
		s.sendJSON("POST", "/v2/flow/rule", flowOn(0, "late", 1)).fails(200, -1, "1 of 2 machines did not take the change")
		s.want("failures", fmt.Sprint(len(s.audited("action=rules.push_failed"))), "1")
	})
}

func TestOnAnAdoptedAppTheStockRoutesEditTheWantedRules(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		first, second := s.service(1, ""), s.service(2, "")
		early := stockData[rule.Rule](s.sendJSON("POST", "/v1/flow/rule", flowOn(1, "a", 1))).ID()
		s.post("adopt", `{"choose":{"flow":"127.0.0.1:1"}}`).has(200, "")
		added := stockData[rule.Rule](s.sendJSON("POST", "/v1/flow/rule", flowOn(2, "b", 2))).ID()
		s.holds(0, "a=1 b=2; a=1 b=2", first, second)
		s.send("PUT", "/v1/flow/save.json", fmt.Sprint("count=3&id=", early)).has(200, `"success":true`)
		s.send("PUT", "/v1/flow/save.json", fmt.Sprint("resource=c&id=", added)).has(200, fmt.Sprintf(`"id":%d,`, added))
		first.Restart()
		s.holds(10*time.Second, "a=3 c=2; a=3 c=2", first, second)
		s.get("/api/v1/rules"+flowOfShop).has(200, `"version":4`)
		s.send("DELETE", fmt.Sprint("/v2/flow/rule/", added), "").hasData(fmt.Sprint(added))
		s.holds(0, "a=3; a=3", first, second)
	})
}

func TestStockShapesAreConvertedToTheClientsShape(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.serviceOf("shop", 1, map[string]string{"param-flow": "[]", "gateway-flow": "[]", "gateway-api": "[]"})
		holds := func(kind, text string) {
			s.t.Helper()
			if held := machine.Get(kind); !strings.Contains(held, text) || strings.Contains(held, `"rule"`) || strings.Contains(held, `"port"`) {
				s.t.Errorf("the machine holds %s, want %s", held, text)
			}
		}
		param := stockData[rule.Rule](s.sendJSON("POST", "/paramFlow/rule", `{`+machineIn+`,"rule":{"resource":"a","paramIdx":1,"count":2,"clusterMode":true,"clusterConfig":{}}}`))
		var inner struct{ ClusterConfig struct{ FlowID int64 } }
		s.Must(json.Unmarshal(param["rule"], &inner))
		s.sendJSON("PUT", fmt.Sprint("/paramFlow/rule/", param.ID()), `{`+machineIn+`,"rule":{"resource":"b","count":3,"clusterConfig":{}}}`).has(200, `"paramIdx":1`)
		holds("param-flow", `"count":3`)
		holds("param-flow", fmt.Sprintf(`"flowId":%d`, max(1, inner.ClusterConfig.FlowID)))

		gateway := stockData[rule.Rule](s.sendJSON("POST", "/gateway/flow/new.json", `{`+machineIn+`,"resource":"r","count":1,"interval":2,"intervalUnit":1}`)).ID()
		holds("gateway-flow", `"intervalSec":120`)
		s.sendJSON("POST", "/gateway/flow/save.json", fmt.Sprintf(`{"id":%d,"app":"shop","interval":3}`, gateway)).has(200, `"interval":3,"intervalUnit":1`)
		holds("gateway-flow", `"intervalSec":180`)

		s.get("/system/new.json"+onMachine+"&qps=5&avgRt=3").fails(200, -1, "only one of")
		system := stockData[rule.Rule](s.get("/system/new.json" + onMachine + "&qps=5")).ID()
		s.get(fmt.Sprint("/system/save.json?qps=6&id=", system), "Sec-Fetch-Site: cross-site").has(403, "another site")
		s.get(fmt.Sprint("/system/save.json?qps=7&id=", system)).has(200, `"qps":7`)
		holds("system", `"qps":7`)
	})
}

func TestReplayEstimatesWhatALimitWouldHaveRejected(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.Listen(began-3600, began)
		s.Log("shop", 1, began-90, "a_b", calls(8, 4))
		s.Log("shop", 1, began-89, "a_b", calls(10, 0))
		s.Log("shop", 1, began-88, "a_b", calls(11, 0))
		s.Log("shop", 2, began-90, "a_b", calls(9, 0))
		s.Log("shop", 2, began-90, "other", calls(99, 0))
		replay := func(kind, fields string) reply {
			return s.sendJSON("POST", "/api/v1/rules/replay?app=shop&kind="+kind, `{"rule":{"resource":"a|b","count":10.9`+fields+`}}`)
		}
		replay("flow", "").has(200, `"limit":10,"summary":"an estimate: 3 of 42 calls rejected, on 1 of 2 machines",`+
			`"total":{"calls":42,"blocked":4,"rejected":3,"secondsOver":2,"peak":12},"machines":[`+
			`{"machine":"127.0.0.1:1","calls":33,"blocked":4,"rejected":3,"secondsOver":2,"peak":12},{"machine":"127.0.0.1:2","calls":9,`)
		replay("degrade", "").has(400, "only a flow rule")
		for _, field := range []string{`"grade":0`, `"limitApp":"x"`, `"controlBehavior":2`, `"regex":true`, `"strategy":1,"refResource":"c"`, `"clusterMode":true,"clusterConfig":{"flowId":1}`} {
			replay("flow", ","+field).has(400, "cannot be replayed")
		}
		replay("flow", `,"resource":"nope"`).has(404, "never logged")
	})
}
