package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

const moment = 100 * time.Millisecond

// adopted gives the shop count machines that start with the limit a=1, and adopts their rules.
func (s *site) adopted(count uint16) (machines []*simulator.Rules) {
	s.t.Helper()
	for port := range count {
		machines = append(machines, s.service(1+port, limit("a", 1)))
	}
	s.post("adopt", `{}`).has(200, `"kind":"flow","adopted":true,"version":1,`)
	time.Sleep(moment)
	return machines
}

func TestNothingIsWrittenUntilAskedAndDisagreementNeedsAChoice(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		one, two, three := s.service(1, limit("a", 1)), s.service(2, `{"id":77,"resource":"a","count":1.0}`), s.service(3, limit("a", 2))
		observed := decode[api.RuleObservation](s.get("/api/v1/rules/observed?app=shop")).Kinds
		flow := observed[0].Lists
		s.want("lists", []any{flow[0].Machines, flow[1].Machines, limits(flow[1].Difference.Extra), observed[4].Unsupported},
			"[[127.0.0.1:1 127.0.0.1:2] [127.0.0.1:3] a=2 [127.0.0.1:1 127.0.0.1:2 127.0.0.1:3]]")
		s.get("/api/v1/rules?app=shop").has(200, `"kind":"flow","adopted":false,"version":0`)
		s.get("/api/v1/rules?app=shpo").has(404, "never adopted")
		s.put(0, "", limit("a", 5)).has(409, "adopt them first")
		s.post("adopt", `{}`).has(409, "flow: the machines differ; choose "+flow[0].Digest+" (1 rules on 2 machines")
		s.services.setDown(3, true)
		s.post("adopt", `{"kinds":["Degrade"]}`).has(409, "1 machines cannot be read")
		s.services.setDown(3, false)
		time.Sleep(time.Hour)
		s.want("writes", one.Writes()+two.Writes()+three.Writes(), "0")

		made := decode[api.RuleMade](s.post("adopt", `{"choose":{"flow":"127.0.0.1:2"}}`))
		s.holds(time.Second, "a=1; a=1; a=1", one, two, three) // the third waits for a heartbeat
		s.want("kinds and writes", []int{len(made.Kinds), one.Writes(), two.Writes(), three.Writes()}, "[4 0 0 1]")

		s.post("release", `{}`).has(200, `"adopted":false,"version":2`)
		time.Sleep(moment)
		three.Restart()
		s.holds(time.Hour, "a=2", three)
	})
}

func TestIDsAreStableAndTheSecondEditorGetsAConflict(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(1)[0]
		s.put(1, `,"dryRun":true`, limit("z", 1)).has(200, `"changed":true`)
		s.put(1, `,"reason":"first"`, limit("b", 2), limit("a", 1)).has(200, `"diff":[{"id":2,"subject":"b","after"`)
		s.put(1, "", limit("c", 3)).has(409, `for the reason \"first\". Look at what changed, and try again","currentVersion":2}`)
		s.get("/api/v1/rules/version"+flowOfShop+"&version=2&against=1").has(200, `"diff":[{"id":2,"subject":"b"`)
		s.put(2, "", limit("a", 1), limit("b", 2)).has(200, `"changed":false`)
		s.put(2, "", limit("a", 1)).has(200, `"diff":[{"id":2,"subject":"b","before"`)
		s.put(3, "", limit("a", 7), limit("c", 3)).has(200, `"fields":["count"]},{"id":3,"subject":"c"`)
		s.put(4, "", limit("a", 7), `{"resource":"c","count":3,"later":1}`).has(400, `"rule":2,"field":"later"}`)
		s.sendJSON(http.MethodPut, "/api/v1/rules"+flowOfShop, `{"ifVersion":4}`).has(400, "rules")
		s.sendJSON(http.MethodPut, "/api/v1/rules"+flowOfShop, `{"ifVersion":4,"rules":null}`).has(400, "rules")
		s.holds(moment, "a=7 c=3", machine)

		s.put(4, `,"allowUnknown":true`, limit("a", 7), `{"resource":"c","count":3,"later":1}`).has(200, `"version":5`)
		time.Sleep(moment)
		s.want("an unknown field is sent", strings.Contains(machine.Get("flow"), `"later":1`), "true")
		s.post("rollback", `{"ifVersion":5,"to":2}`).has(200, `"reason":"back to version 2"`)
		s.post("rollback", `{"ifVersion":6,"to":9}`).has(404, "the latest of the flow rules is 6")
		s.holds(moment, "a=1 b=2", machine)
	})
}

func TestEachMachineHasItsResultAndStragglersAreRetried(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		m := s.adopted(6)
		s.services.setDown(1, true)
		m[1].OnWrite(func(string, string) (string, string) { return "[]", "success" })
		m[2].OnWrite(func(string, string) (string, string) { return "[]", "refused" })
		m[3].OnWrite(func(_, list string) (string, string) { return list, "partial success" })
		untrusted := s.target("shop", 5)
		untrusted.Unverified = true
		s.own(untrusted)
		s.put(1, "", limit("a", 9)).has(200, `"version":2`)
		time.Sleep(10 * time.Minute)
		s.states("2 of 6 verified; 127.0.0.1:1 unreachable; 127.0.0.1:2 mismatch; 127.0.0.1:3 refused; 127.0.0.1:5 untrusted")
		p := s.publication()
		s.want("details", []any{limits(p.Machines[1].Difference.Missing), strings.Contains(p.Machines[4].Detail, "its own data source")}, "[a=9 true]")
		s.want("writes are spaced", []any{m[1].Writes() < 25, m[4].Writes(), m[5].Writes()}, "[true 0 1]")

		s.services.setDown(1, false)
		m[1].OnWrite(nil)
		m[2].OnWrite(nil)
		s.holds(time.Minute, "a=9; a=9; a=9; a=9; a=1; a=9", m...)
		s.want("drift", s.audited("action=rules.drift"), "[]")
	})
}

func TestNewAndRestartedMachinesAreRepairedWhateverTheDriftPolicy(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(1)[0]
		s.configure(`{"drift":"leave"}`).has(200, "leave")
		s.sendJSON(http.MethodPut, "/api/v1/rules?app=shop&kind=system", `{"ifVersion":1,"rules":[{"qps":5}]}`).has(200, `"version":2`)
		time.Sleep(moment)
		s.put(1, "", limit("a", 9)).has(200, `"version":2`)
		time.Sleep(time.Minute)
		machine.Restart()
		s.holds(4*time.Second, "a=9", machine)
		s.want("the other kind", strings.Contains(machine.Get("system"), `"qps":5`), "true")
		gap := s.publication().Machines[0].Unprotected
		s.want("unprotected", 0 < gap.To.Sub(gap.From) && gap.To.Sub(gap.From) <= 4*time.Second, "true")

		s.services.setDown(1, true)
		time.Sleep(10 * time.Second)
		machine.Set("flow", "["+limit("new build", 1)+"]")
		s.services.setDown(1, false)
		s.holds(2*time.Second, "a=9", machine)
		s.holds(moment, "a=9", s.service(2, limit("a", 1)))
	})
}

func TestDriftIsRecordedAndRepairedOrLeft(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(2)[0]
		for range 3 {
			machine.Set("flow", "["+limit("a", 50)+"]")
			s.holds(10*time.Second, "a=1", machine)
		}
		s.want("put right", s.audited("action=rules.drift"), "[rules.drift "+rulebook.Repaired+"]")
		s.get("/api/v1/audit?action=rules.drift").has(200, `"count":50`)

		s.configure(`{"drift":"leave"}`).has(200, "leave")
		time.Sleep(moment)
		machine.Set("flow", "["+limit("a", 50)+"]")
		s.holds(2*time.Hour, "a=50", machine)
		// Another worker takes the machine over.
		s.services.publisher.Release(s.target("shop", 1).Item())
		s.own(s.target("shop", 1))
		s.holds(time.Minute, "a=50", machine)
		s.states("1 of 2 verified; 127.0.0.1:1 drift")
		s.want("left", s.audited("action=rules.drift"), "[rules.drift "+rulebook.Left+" rules.drift "+rulebook.Repaired+"]")
		s.post("republish", `{"ifVersion":1}`).has(200, `"version":2`)
		s.holds(moment, "a=1", machine)
	})
}

func TestAChangeExpiresRuleByRule(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(1)[0]
		s.put(1, "", limit("a", 1), limit("gone", 1), limit("kept", 1)).has(200, `"version":2`)
		s.put(2, `,"expiresIn":"30m"`, limit("a", 2), limit("new", 1), limit("kept", 2)).has(200, `"reverts":[{"id":1,"at":"2000-01-01T00:30:00`)
		s.put(3, `,"expiresIn":"1h"`, limit("a", 3), limit("new", 1), limit("kept", 2)).has(200, `"version":4`)
		s.put(4, `,"expiry":"ends"`, limit("a", 3), limit("new", 1), limit("kept", 3), limit("lasting", 1)).has(200, `"version":5`)
		s.post("release", `{}`).has(409, "end that first")
		s.holds(29*time.Minute, "a=3 kept=3 lasting=1 new=1", machine)
		s.holds(time.Minute+moment, "a=3 gone=1 kept=3 lasting=1", machine)
		s.holds(30*time.Minute, "a=1 gone=1 kept=3 lasting=1", machine)

		s.put(7, `,"expiresIn":"1m"`, limit("a", 4)).has(200, `"version":8`)
		s.post("keep", `{"ifVersion":8}`).has(200, `"version":9`)
		s.holds(time.Hour, "a=4", machine)
		s.put(9, `,"expiresIn":"1m"`).has(200, `"version":10`)
		s.put(10, "", limit("a", 4)).has(200, `"version":11`)
		s.holds(time.Hour, "a=4", machine)
		s.put(11, `,"expiresIn":"0s"`).has(400, "expiresIn")
	})
}

func TestACanaryGoesToAShareFirst(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		m := s.adopted(10)
		count := func(want string) {
			s.t.Helper()
			time.Sleep(moment)
			changed := 0
			for _, machine := range m {
				changed += strings.Count(machine.Get("flow"), `"count":9`)
			}
			s.want("machines with the change", changed, want)
		}
		first := decode[rulebook.Outcome](s.put(1, `,"canaryPercent":15`, limit("a", 9))).Canary.Machines
		m = append(m, s.service(11, limit("other", 1)))
		count("2")
		s.holds(0, "a=1", m[10])
		s.states("11 of 11 verified")
		s.put(2, "", limit("a", 9), limit("b", 1)).has(409, "promote or abort it first")
		wider := fmt.Sprint(decode[rulebook.Outcome](s.put(2, `,"canaryPercent":50`, limit("a", 9))).Canary.Machines, " ")
		s.want("the first stay", strings.Contains(wider, first[0]) && strings.Contains(wider, first[1]), "true")
		count("6")
		s.post("abort", `{"ifVersion":3}`).has(200, `"version":4`)
		count("0")
		s.put(4, `,"canaryPercent":1,"expiresIn":"5m"`, limit("a", 9)).has(200, `"version":5`)
		count("1")
		time.Sleep(5 * time.Minute)
		count("0")
		s.post("promote", `{"ifVersion":6}`).has(409, "no canary")
		s.put(6, `,"canaryPercent":99`, limit("a", 9)).has(200, `"version":7`)
		count("10")
		s.post("promote", `{"ifVersion":7}`).has(200, `"version":8`)
		count("11")
	})
}

func TestRulesChangeWhileTheStoreIsDownAndTheAuditLogMissesNone(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(1)[0]
		s.breakStore()
		for version := 1; version <= 30; version++ {
			time.Sleep(time.Minute)
			s.put(version, `,"reason":"=cmd()"`, limit("a", version+1)).has(200, `"changed":true`)
		}
		s.post("rollback", `{"ifVersion":31,"to":25}`).has(200, `"version":32`)
		s.holds(moment, "a=25", machine)
		s.get("/api/v1/rules/history"+flowOfShop).has(200, `"next":13}`)
		s.post("rollback", `{"ifVersion":32,"to":2}`).has(503, "only the last 20 versions")
		s.get("/api/v1/audit").has(503, "it is down")

		s.Store.SetFault(nil)
		time.Sleep(time.Minute)
		s.want("changes", len(s.audited("app=shop&action=rules.change")), "30")
		s.get("/api/v1/audit?format=csv&limit=2").has(200, `,'@anonymous,rules.change,shop,flow,,31,'=cmd(),"{""version"":30,`)
		older := decode[api.RuleHistory](s.get("/api/v1/rules/history" + flowOfShop + "&below=15"))
		s.want("older", []any{len(older.Versions), older.Versions[13].Action, older.Next}, "[14 adopt 0]")
		for at, want := range map[string]string{"2000-01-01T00:03:07Z": "a=4", "2000-01-01T00:27:07Z": "a=28", "1999-12-31T00:00:00Z": ""} {
			s.want(at, limits(decode[api.Rules](s.get("/api/v1/rules" + flowOfShop + "&at=" + at)).Kinds[0].Rules), want)
		}
		s.post("rollback", `{"ifVersion":32,"to":2}`).has(200, `"version":33`)
		session, err := s.tree.Session(s.t.Context())
		s.Must(err)
		kept, err := session.List(s.t.Context(), "/rules/shop/flow")
		s.want("versions in the coordinator", []any{len(kept), err}, "[20 <nil>]")
	})
}

func TestServicesThatReadAZnodeGetNoPush(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(2)[0]
		for path, cause := range map[string]string{"/muster/rules/x": "Muster's", "/shop": "two or more deep", "/a/../b": "not the path"} {
			s.configure(`{"znodes":{"flow":"`+path+`"}}`).has(400, cause)
		}
		s.configure(`{"znodes":{"flow":"/config/shop","degrade":"/config/shop"}}`).has(400, "already holds the flow rules")
		s.configure(`{"znodes":{"flow":"/config/shop"}}`).has(200, "/config/shop")
		s.put(1, `,"canaryPercent":50`, limit("查询", 9)).has(400, "no canary")
		s.put(1, "", limit("查询", 9)).has(200, `"version":2`)
		time.Sleep(moment)
		s.states("0 of 2 verified; 127.0.0.1:1 pending; 127.0.0.1:2 pending")
		session, err := s.services.znodes.Session(s.t.Context())
		s.Must(err)
		written, err := session.Get(s.t.Context(), "/shop")
		s.Must(err)
		machine.Set("flow", string(written.Data))
		s.holds(time.Minute, "查询=9", machine)
		s.states("1 of 2 verified; 127.0.0.1:2 mismatch")

		s.Must(session.Commit(s.t.Context(), cluster.Update("/shop", []byte("[]"), cluster.AnyVersion)))
		time.Sleep(6 * time.Second)
		repaired, err := session.Get(s.t.Context(), "/shop")
		s.want("repair", []any{string(repaired.Data) == string(written.Data), err, machine.Writes(), len(s.audited("action=rules.drift"))}, "[true <nil> 0 1]")
		s.configure(`{"drift":"leave"}`).has(200, "/config/shop")
		s.Must(session.Commit(s.t.Context(), cluster.Delete("/shop", cluster.AnyVersion)))
		time.Sleep(6 * time.Second)
		s.want("problem", strings.Contains(s.publication().Problem, "set to leave"), "true")
	})
}
