package rule_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// The rows of the table are tested against real services, in internal/test/effects.

func brief(flaws []rule.Flaw) string {
	var all []string
	for _, f := range flaws {
		all = append(all, fmt.Sprint(f.ID, " ", f.Subject, " ", f.Field, " ", f.Code, " ", f.Spoils))
	}
	return strings.Join(all, "; ")
}

func TestFlawsGoByTheAnnouncedVersion(t *testing.T) {
	check := func(kind rule.Kind, list, want string, versions ...string) {
		t.Helper()
		for _, version := range versions {
			if got := brief(rule.Flaws(kind, read(t, kind, list), version)); got != want {
				t.Errorf("%s on %q: got %q, want %q", list, version, got, want)
			}
		}
	}
	const system, slow = `{"id":3,"qps":5}`, `{"id":1,"resource":"a","count":5},{"id":2,"resource":"b","count":0.2,"controlBehavior":2}`
	check(rule.System, system, "3 qps  system-void true", "1.8.6", "1.8.6-SNAPSHOT")
	check(rule.System, system, "3 qps qps late-qps false", "0.2.0", "1.6.3", "1.8.2")
	check(rule.System, system, "", "1.8.3", "1.8.5", "1.8.7", "1.8.60", "1.10.0", "1.0.4-go", "2.0.0-alpha", "", "fork")
	check(rule.Flow, slow, "2 b count slow-queue true", "1.8.7", "1.8.10", "1.9.0")
	check(rule.Flow, slow, "2 b count slow-queue false", "", "fork")
	check(rule.Flow, slow, "2 b count go-slow-queue false", "1.0.4-go", "unknown-go")
	check(rule.Flow, slow, "", "1.8.6")
	check(rule.Flow, `{"id":1,"resource":"a"}`, "1 a count invalid false", "1.8.9", "")
	check(rule.API, `{"id":1,"apiName":"a","predicateItems":[{"pattern":"/a"}]},{"id":2,"apiName":"a","predicateItems":[{"pattern":"b"}]}`, "2 a  clash true", "1.8.9")
}

func TestStoredRulesNeverBlockTheEditOfAnother(t *testing.T) {
	const twins = `{"resource":"a","count":1},{"resource":"a","count":1,"warmUpPeriodSec":3}`
	const stored = twins + `,{"resource":"b","count":0.2,"controlBehavior":2},{"resource":"c","count":1,"limitApp":"DEFAULT"}`
	for list, want := range map[string]string{
		stored + `,{"resource":"d","count":1}`:                       "<nil>",
		stored + `,{"resource":"d","count":0.5}`:                     "rule 5: count",
		stored + `,{"resource":"a","count":1}`:                       "rule 5: it is the same as rule 1",
		`{"resource":"a","count":1,"maxQueueingTimeMs":3},` + stored: "rule 2: it is the same as rule 1",
	} {
		if err := rule.Check(rule.Flow, read(t, rule.Flow, list), read(t, rule.Flow, stored)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", list, err, want)
		}
	}
}

func TestAGatewayRuleNeedsItsGroup(t *testing.T) {
	rules := read(t, rule.Gateway, `{"id":1,"resource":"route"},{"id":2,"resource":"books","resourceMode":1},{"id":3,"resource":"boks","resourceMode":1}`)
	flaws := rule.GroupFlaws(rules, read(t, rule.API, `{"apiName":"books"}`))
	if brief(flaws) != "3 boks resource no-such-group false" || !strings.Contains(flaws[0].Message, `did you mean "books"`) {
		t.Errorf("got %+v", flaws)
	}
}

func TestTheManualHasEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../../docs/rule-checks.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range rule.Kinds() {
		for _, code := range rule.Codes(kind) {
			if !strings.Contains(string(page), "`"+code+"`") {
				t.Errorf("it lacks %s", code)
			}
		}
	}
}

func TestReferencesAreResolvedWithinBounds(t *testing.T) {
	const first = `{"resource":"a","paramIdx":0,"count":1,"paramFlowItemList":[{"object":"x","count":7}],"a.b":{"c":9007199254740993}}`
	check := func(second, want string) {
		t.Helper()
		rules, err := tryRead(t, rule.Param, first+","+second)
		got := fmt.Sprint(err)
		if err == nil {
			got = rule.Encode(rules[1:])
		}
		if !strings.Contains(got, want) || err == nil && strings.Contains(got, "$ref") {
			t.Errorf("%.200s: got %.300s, want %s", second, got, want)
		}
	}
	const items = `"paramFlowItemList":[{"count":7,"object":"x"}]`
	check(`{"$ref":"$[0]"}`, items)
	check(`{"paramFlowItemList":{"$ref":"$[0].paramFlowItemList"}}`, items)
	check(`{"rule":{"paramFlowItemList":[{"$ref":"$[0].paramFlowItemList[0]"}]}}`, items)
	check(`{"x":{"$ref":"$[0].a\\.b"}}`, `"x":{"c":9007199254740993}`)
	check(`{"x":{"$ref":"$[0]['a.b']"},"y":{"$ref":"$[1].x"}}`, `"y":{"c":9007199254740993}`)
	for _, path := range []string{"$", "@", "..", "", "$[2]", "$[0].absent", "$[0][0]", "$.x[0]", "$[99999999999999999999]", "http://127.0.0.1/"} {
		check(`{"x":{"$ref":"`+path+`"}}`, "rule 2: x: $ref")
	}
	check(`{"x":{"$ref":"$[1]"}}`, "has no end")
	check(`{"$ref":"$[0].count"}`, "must lead to a rule")
	check(`{"x":{"$ref":"$[0]","more":1}}`, "instruction")
	bomb := `{"x0":["` + strings.Repeat("x", 10_000) + `"]`
	for i := range 9 {
		bomb += fmt.Sprintf(`,"x%d":[%s0]`, i+1, strings.Repeat(fmt.Sprintf(`{"$ref":"$[1].x%d"},`, i), 10))
	}
	check(bomb+"}", "8 MiB")
	if held, err := rule.ReadReply(rule.Param, []byte(`[`+first+`,{"resource":"b","paramFlowItemList":{"$ref":"$[0].paramFlowItemList"}}]`)); err != nil || !strings.Contains(text(held[1]), items) {
		t.Errorf("a reply gave %s, %v", text(held), err)
	}
}
