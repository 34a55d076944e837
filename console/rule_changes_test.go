package console_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// groupsText sums groups up as "canary 1: a 1>9 until 00:30; others:".
func groupsText(groups []rulebook.Group) string {
	var all []string
	for _, g := range groups {
		text := strings.TrimSuffix(fmt.Sprint(g.Name, " ", len(g.Machines)), " 0") + ":"
		for _, e := range g.Changes {
			text += fmt.Sprintf(" %s %s>%s", e.Subject, e.Before["count"], e.After["count"])
			if e.ExpiryAfter != nil {
				text += e.ExpiryAfter.At.Format(" until 15:04")
			} else if e.ExpiryBefore != nil {
				text += " for good"
			}
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func (s *site) shows(r reply, want string) {
	s.t.Helper()
	s.want(r.request, groupsText(decode[rulebook.Outcome](r).Groups), want)
}

func TestEachStepOfACanaryShowsEachGroupOfMachines(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		m := s.adopted(4)
		s.shows(s.put(1, `,"canaryPercent":25`, limit("a", 900)), "canary 1: a 1>900; others:")
		s.shows(s.put(2, `,"canaryPercent":75,"expiresIn":"30m"`, limit("a", 900)), "canary 1: a 900>900 until 00:30; joining 2: a 1>900 until 00:30; others:")
		s.shows(s.post("rollback", `{"ifVersion":3,"to":1,"dryRun":true}`), "canary 3: a 900>1 for good; others:")
		s.shows(s.post("promote", `{"ifVersion":3,"dryRun":true}`), "canary 3:; others: a 1>900 until 00:30")
		s.put(3, "", limit("a", 900)).has(409, "promote or abort it first")
		s.put(3, `,"outsideCanary":true,"expiry":"stays"`, limit("a", 5)).has(409, "is in a canary")
		s.shows(s.put(3, `,"outsideCanary":true`, limit("a", 900), limit("b", 2)), "canary 3: b >2; others: b >2")
		s.post("promote", `{"ifVersion":3}`).has(409, `"currentVersion":4`)
		s.shows(s.post("abort", `{"ifVersion":4}`), "canary 3: a 900>1 for good; others:")
		s.holds(moment, "a=1 b=2; a=1 b=2; a=1 b=2; a=1 b=2", m...)

		s.put(5, `,"canaryPercent":25`, limit("a", 7), limit("b", 2)).has(200, `"version":6`)
		s.put(6, `,"canaryPercent":100`, limit("a", 7), limit("b", 2)).has(200, `"action":"promote"`)
		s.holds(moment, "a=7 b=2; a=7 b=2; a=7 b=2; a=7 b=2", m...)
		s.shows(s.get("/api/v1/rules/version"+flowOfShop+"&version=7"), "canary 1:; others: a 1>7")
		s.get("/api/v1/rules/history"+flowOfShop).has(200, `"summary":{"rules":1,"subjects":["a"],"until":"2000-01-01T00:30:00.101Z","canaryPercent":75}`)
	})
}

func TestATemporaryRuleNeverBecomesPermanentUnasked(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(1)[0]
		s.put(1, `,"expiresIn":"30m"`, limit("a", 2), limit("b", 2)).has(200, `"version":2`)
		s.put(2, "", limit("a", 3), limit("b", 2)).has(409, `"field":"expiry"`)
		s.put(2, `,"expiry":"stays","expiresIn":"1h"`, limit("a", 3)).has(400, "only one of")
		s.shows(s.put(2, `,"expiry":"ends","dryRun":true`, limit("a", 3), limit("b", 2)), "all: a 2>3 for good")
		s.shows(s.put(2, `,"expiry":"stays"`, limit("a", 3), limit("b", 2)), "all: a 2>3 until 00:30")
		s.shows(s.put(3, `,"expiresIn":"1h","retime":[1]`, limit("a", 3), limit("b", 2)), "all: a 3>3 until 01:00")
		s.holds(59*time.Minute, "a=3", machine)
		s.holds(2*time.Minute, "a=1", machine)

		s.post("rollback", `{"ifVersion":6,"to":2}`).has(409, "was temporary in that version")
		s.post("rollback", `{"ifVersion":6,"to":2,"expiry":"stays"}`).has(409, "expired at 2000-01-01T00:30:00Z")
		s.shows(s.post("rollback", `{"ifVersion":6,"to":2,"expiresIn":"10m"}`), "all: a 1>2 until 01:11 b >2 until 01:11")
		s.shows(s.post("rollback", `{"ifVersion":7,"to":1}`), "all: a 2>1 for good b 2> for good")
	})
}

func TestARepeatSavesNothingAndAnotherEditorsRulesMerge(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.adopted(1)[0]
		s.put(1, "", limit("a", 1), limit("b", 2)).has(200, `"changed":true`)
		s.put(2, `,"baseVersion":1`, limit("a", 5)).has(200, `"version":3`)
		again := decode[rulebook.Outcome](s.put(1, `,"reason":"again"`, limit("a", 1), limit("b", 2)))
		s.want("the repeat", []any{again.Repeated, again.Changed, again.Number, again.Latest, groupsText(again.Groups)}, "[true false 2 3 all: b >2]")
		s.put(1, `,"expiresIn":"1h"`, limit("a", 1), limit("b", 2)).has(409, `"currentVersion":3`)

		clash := decode[rulebook.Outcome](s.put(3, `,"baseVersion":1,"dryRun":true`, limit("a", 6))).Clashes[0]
		s.want("the clash", limits([]rule.Rule{clash.Base, clash.Theirs, clash.Yours}), "a=1 a=5 a=6")
		s.put(3, `,"baseVersion":1`, limit("a", 6)).has(409, "choose between theirs and yours")
		s.put(3, `,"baseVersion":9`, limit("a", 6)).has(404, "no such version")
		s.holds(moment, "a=5 b=2", machine)
	})
}

func TestAdoptingRepublishingAndReleasingActOnWhatWasShown(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		one, two := s.service(1, limit("a", 1)), s.service(2, limit("a", 2))
		confirming := func(members string, preview api.RuleMade) string {
			shown, err := json.Marshal(preview.Shown)
			s.Must(err)
			return "{" + members + string(shown[1:])
		}
		const choice = `"choose":{"flow":"127.0.0.1:1"},`
		preview := decode[api.RuleMade](s.post("adopt", "{"+choice+`"kinds":["flow"],"dryRun":true}`))
		s.want("preview", strings.Contains(groupsText(preview.Groups[rule.Flow]), "holding 1: a 2>1"), "true")
		two.Set("flow", "["+limit("a", 3)+"]")
		s.post("adopt", confirming(choice, preview)).has(409, "no longer those that you saw")
		two.Set("flow", "["+limit("a", 2)+"]")
		s.post("adopt", confirming(choice, preview)).has(200, `"version":1`)
		s.holds(moment, "a=1; a=1", one, two)
		s.post("adopt", confirming(choice, preview)).has(200, `"repeated":true`)
		s.post("adopt", confirming(`"choose":{"flow":"none"},`, preview)).has(409, "adopted already")

		s.configure(`{"drift":"leave","ifSettings":{"drift":"repair"}}`).has(200, `"settingsVersion":1`)
		s.configure(`{"drift":"repair","ifSettings":{"drift":"repair"}}`).has(409, "changed after you read them")
		time.Sleep(moment)
		two.Set("flow", "["+limit("a", 50)+"]")
		s.want("republishing", strings.Contains(groupsText(decode[rulebook.Outcome](s.post("republish", `{"ifVersion":1,"dryRun":true}`)).Groups), "holding 1: a 50>1"), "true")

		preview = decode[api.RuleMade](s.post("release", `{"dryRun":true}`))
		s.put(1, "", limit("a", 4)).has(200, `"version":2`)
		s.post("release", confirming("", preview)).has(409, `"currentVersion":2`)
		s.post("release", `{"ifVersions":{"flow":2}}`).has(200, `"adopted":false,"version":3`)
		s.post("release", `{"ifVersions":{"flow":2}}`).has(200, `"repeated":true`)
	})
}

func TestStockRoutesLeaveCanariesAndExpiriesAlone(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		m := s.adopted(2)
		s.put(1, "", limit("a", 1), limit("b", 1), limit("c", 1), limit("d", 1)).has(200, `"version":2`)
		s.put(2, `,"expiresIn":"1h"`, limit("a", 1), limit("b", 2), limit("c", 1), limit("d", 1)).has(200, `"version":3`)
		canary := decode[rulebook.Outcome](s.put(3, `,"canaryPercent":50`, limit("a", 9), limit("b", 2), limit("c", 1))).Canary.Machines[0]
		other := map[string]string{"127.0.0.1:1": "2", "127.0.0.1:2": "1"}[canary]
		listed := stockData[[]rule.Rule](s.get("/v1/flow/rules?app=shop&ip=127.0.0.1&port=" + other))
		s.want("a machine outside the canary", limits(listed), "a=1 b=2 c=1 d=1")
		save := func(i int) reply {
			return s.send("PUT", "/v1/flow/save.json", fmt.Sprint("count=5&id=", listed[i].ID()))
		}
		for words, r := range map[string]reply{
			`\"a\" is in a canary`: save(0), "is temporary": save(1), "the rule is temporary": s.sendJSON("POST", "/v1/flow/rule", flowOn(1, "b", 2)),
			`\"d\" is in a canary`: s.send("DELETE", fmt.Sprint("/v2/flow/rule/", listed[3].ID()), ""),
		} {
			s.want(r.Body.String(), strings.Contains(r.Body.String(), words) && strings.Contains(r.Body.String(), `"success":false`), "true")
		}
		save(2).has(200, `"success":true`)
		s.post("abort", `{"ifVersion":5}`).has(200, `"version":6`)
		s.holds(time.Hour+moment, "a=1 b=1 c=5 d=1; a=1 b=1 c=5 d=1", m...)
	})
}
