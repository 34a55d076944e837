package console_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/preflight"
)

func warned(warnings []preflight.Warning) (text string) {
	for _, w := range warnings {
		text += fmt.Sprintf("[%s %s %s]", w.Subject, w.Code, w.Suggestion)
	}
	return text
}

func TestARuleForANameThatNoMachineUsesIsFlaggedEverywhere(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.services.tree.Store(new(`[{"id":"0"},{"id":"1","parentId":"0","resource":"web"},{"id":"2","parentId":"1","resource":"a|b"}]`))
		s.Log("shop", 1, began-90, "a_b", calls(8, 4))
		s.service(1, "")
		s.post("adopt", "{}").has(200, "")
		const want = "[a_b unknown-resource a|b]"
		for _, more := range []string{`,"dryRun":true`, ""} {
			s.want("the warnings", warned(decode[api.RuleOutcome](s.put(1, more, limit("a_b", 1), limit("a|b", 1))).Warnings), want)
		}
		s.want("the status", warned(decode[api.RuleStatus](s.get("/api/v1/rules/status?app=shop")).Warnings), want)
		s.want("an edit of another rule", warned(decode[api.RuleOutcome](s.put(2, "", limit("a_b", 1), limit("a|b", 2))).Warnings), "")

		s.get("/api/v1/rules/resource?app=shop&logged=a_b").has(200, `"resource":"a|b"`)
		s.post("replay", `{"rule":`+limit("a_b", 1)+`}`).has(404, "would reject nothing")
		s.post("replay", `{"rule":`+limit("a|b", 1)+`}`).has(200, "11 of 12 calls rejected")
	})
}

func TestARuleInClusterModeNeedsATokenServerAndHasNoCanary(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.service(1, "")
		s.service(2, "")
		s.post("adopt", "{}").has(200, "")
		const shared = `{"resource":"a","count":5,"clusterMode":true,"clusterConfig":{"flowId":1}}`
		s.put(1, `,"canaryPercent":50`, shared).has(400, "can have no canary")
		s.want("the warnings", warned(decode[api.RuleOutcome](s.put(1, "", shared)).Warnings), "[a no-token-server ]")
	})
}

func TestAChangeThatLeavesAGatewayRuleWithoutItsAPIGroupIsFlagged(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.serviceOf("shop", 1, map[string]string{
			"gateway-api": `[{"apiName":"books","predicateItems":[{"pattern":"/books"}]}]`, "gateway-flow": `[{"resource":"books","resourceMode":1,"count":1}]`,
		})
		s.post("adopt", "{}").has(200, "")
		for kind, rules := range map[string]string{"gateway-api": "", "gateway-flow": `{"resource":"Books","resourceMode":1,"count":1}`} {
			reply := s.sendJSON(http.MethodPut, "/api/v1/rules?app=shop&kind="+kind, `{"ifVersion":1,"dryRun":true,"rules":[`+rules+`]}`)
			reply.has(200, `"code":"no-such-group"`)
		}
	})
}
