package rulefile_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
)

func summary(text string, only rule.Kind) string {
	lists, err := rulefile.Read([]byte(text), only)
	if err != nil {
		return err.Error()
	}
	var all []string
	for _, list := range lists {
		rules, err := rule.Read(list.Kind, list.Rules)
		if err != nil {
			return err.Error()
		}
		list.Rules = rules
		all = append(all, string(rulefile.JSON(list.App, []rulefile.List{list})))
	}
	return strings.Join(all, " ")
}

func TestRead(t *testing.T) {
	reads := func(text string, only rule.Kind, want string) {
		t.Helper()
		if got := summary(text, only); !strings.Contains(got, want) {
			t.Errorf("%.200q:\ngot  %.300s\nwant %s", text, got, want)
		}
	}
	const shop = `{"app":"shop","flow":[{"resource":"007","count":10}]}`
	reads("app: shop\nflow:\n- resource: 007\n  count: 10\n", "", shop)
	reads("App: ' shop '\r\nFLOW:\r\n  - {Resource: '007', count: '10'}  \r\ndegrade: []\r\n", rule.Flow, shop)
	reads("{\n\t\"app\": \"shop\",\n\t\"flow\": [{\"resource\": \"\\u00307\", \"count\": 1e1}]\n}", "", `"resource":"07","count":10`)
	reads(`[{"resource":"\ud83d\ude00\/","count":1}]`, rule.Flow, `"resource":"😀/"`)
	reads(`{"success":true,"data":[{"id":3,"app":"x","rule":{"resource":"a","limitApp":"b"}}]}`, rule.Authority, `[{"resource":"a","limitApp":"b"}]`)
	reads("flow:\n- &a {resource: 1.10, count: 1}\n- {<<: *a, count: 2}", "", `[{"resource":"1.10","count":1},{"resource":"1.10","count":2}]`)
	reads(`[{"resource":"a","refResource":null,"own":[1,1.5,true,"1"]}]`, rule.Flow, `{"resource":"a","own":[1,1.5,true,"1"]}`)
	reads("app: a\nversions: {flow: 3}\nflow: []\n---\napp: b\nparam_flow: []\n---\n", "", `{"app":"a","versions":{"flow":3},"flow":[]} {"app":"b","param-flow":[]}`)

	for _, empty := range []string{"", "\n", "# nothing\n", "null", "{}", "---\n", "app: shop"} {
		reads(empty, "", "no list of rules, so nothing is changed")
	}
	reads("app: shop\nflow:\n", "", "line 2: a list of rules must come here")
	reads("app: shop\nflows: []", "", `line 2: there is no kind of rules "flows"; did you mean "flow"?`)
	reads("flow: []\nFlow: []", "", "line 2: flow is given twice")
	reads("[\n{\"count\":1,\n\"count\":2}]", rule.Flow, `line 3: "count" is given twice`)
	reads("flow:\n- a", "", "line 2: a rule must have fields")
	reads("[]", "", "give --kind")
	reads(`{"success":false,"data":null}`, rule.Flow, "a list of rules must come here")
	reads("flow:\n\t- a", "", "2")
	reads("flow: [{a: "+strings.Repeat("[", 40)+strings.Repeat("]", 40)+"}]", "", "nested 32 deep")
	reads("flow:\n- &a {x: *a}", "", "nested 32 deep")
}

func TestAFieldHasItsLine(t *testing.T) {
	lists, err := rulefile.Read([]byte("gateway-api:\n- apiName: a\n- apiName: b\n  predicateItems:\n  - pattern: x\n  - pattern: y\n    MatchStrategy: 9\n"), "")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(lists[0].Line(2, "predicateItems.1.matchStrategy"), lists[0].Line(2, "absent"), lists[0].Line(1, "")); got != "7 3 2" {
		t.Errorf("got the lines %s", got)
	}
}

func TestAnyNameComesBackFromAFile(t *testing.T) {
	names := rapid.OneOf(rapid.StringN(1, 20, -1), rapid.SampledFrom([]string{"null", "yes", "~", "1e3", " a ", "a: b", "#", "<<", "0x10", `\d+`, "查询订单", "2026-01-31", "“a”", "a\u00a0", "a // b"}))
	rapid.Check(t, func(t *rapid.T) {
		rules, err := rule.Read(rule.Flow, []rule.Rule{rule.LimitRule(names.Draw(t, "name"), 1.5)})
		if err != nil {
			t.Fatal(err)
		}
		lists := []rulefile.List{{Kind: rule.Flow, Rules: rules, Version: 2}}
		text, err := rulefile.YAML("123", lists)
		if want := string(rulefile.JSON("123", lists)); err != nil || summary(string(text), "") != want || summary(want, "") != want {
			t.Fatalf("%s (%v) is read as %s, want %s", text, err, summary(string(text), ""), want)
		}
	})
}
