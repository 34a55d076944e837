package rule_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

func tryRead(t *testing.T, kind rule.Kind, list string) ([]rule.Rule, error) {
	t.Helper()
	var rules []rule.Rule
	if err := json.Unmarshal([]byte("["+list+"]"), &rules); err != nil {
		t.Fatal(list, err)
	}
	return rule.Read(kind, rules)
}

func read(t *testing.T, kind rule.Kind, list string) []rule.Rule {
	t.Helper()
	rules, err := tryRead(t, kind, list)
	if err != nil {
		t.Fatal(list, err)
	}
	return rules
}

func text[T any](value T) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

func TestWhatAClientWouldDropOrMisreadIsRefusedByField(t *testing.T) {
	check := func(kind rule.Kind, list, want string) {
		t.Helper()
		rules, err := tryRead(t, kind, list)
		if err == nil {
			err = cmp.Or(rule.CheckKnown(kind, rules, nil), rule.Check(kind, rules, nil))
		}
		if got := fmt.Sprint(err); (want == "") != (err == nil) || !strings.Contains(got, want) {
			t.Errorf("%s %s: got %s, want %q", kind, list, got, want)
		}
	}
	flow := func(fields, want string) { t.Helper(); check(rule.Flow, `{"resource":"a","count":1`+fields+`}`, want) }
	flow(``, "")
	flow(`,"grade":2`, "grade: 2 is none of")
	flow(`,"strategy":1`, "refResource")
	flow(`,"controlBehavior":1,"warmUpPeriodSec":0`, "warmUpPeriodSec")
	flow(`,"controlBehavior":3,"maxQueueingTimeMs":0`, "maxQueueingTimeMs")
	flow(`,"controlBehavior":2,"regex":true`, "regex")
	flow(`,"clusterMode":true`, "clusterConfig: clusterMode needs it")
	flow(`,"clusterMode":true,"clusterConfig":{}`, "clusterConfig.flowId")
	flow(`,"clusterMode":true,"clusterConfig":{"flowId":1,"sampleCount":7}`, "multiple of sampleCount")
	flow(`,"clusterMode":true,"clusterConfig":{"flowId":9007199254740993}`, "")
	flow(`,"clusterConfig":{"flowid":1,"thresholdTyp":1}`, `clusterConfig.thresholdTyp: no such field is known; did you mean "thresholdType"?`)
	flow(`,"warmUpPeriodSec":3000000000`, "32 bits")
	flow(`,"Count":2`, "count is given twice")
	flow(`,"@type":"com.example.Gadget"`, "instruction")
	flow(`,"x":[{"$id":1}]`, "x.0.$id")
	flow(`,"grade":null`, "grade: a service reads null as 1")
	flow(`,"x":`+strings.Repeat("[", 20)+strings.Repeat("]", 20), "nested more than 16")
	check(rule.Flow, `{"resource":"a"}`, "count: it is missing")
	check(rule.Flow, `{"resource":"a","cuont":5}`, "cuont: no such field")
	check(rule.Flow, `{"resource":" ","count":1}`, "resource")
	check(rule.Flow, `{"resource":"a","count":-1}`, "0 or more")
	check(rule.Flow, `{"resource":"a","count":"NaN"}`, "not a number")
	check(rule.Flow, `null`, "must be an object")
	check(rule.Flow, `{"resource":"a","count":1},{"resource":"a","count":1.0,"warmUpPeriodSec":3}`, "rule 2: it is the same as rule 1")
	check(rule.Flow, `{"id":4,"resource":"a","count":1},{"id":4,"resource":"b","count":1}`, "rule 2: id")
	clustered := `"count":1,"clusterMode":true,"clusterConfig":{"flowId":7}}`
	check(rule.Flow, `{"resource":"a",`+clustered+`,{"resource":"b",`+clustered, "same clusterConfig.flowId")
	for pattern, want := range map[string]string{
		`/a/\d+`: "", `(?!x)a{2,3}[{]\{\p{L}++\Q{\E`: "", `(a)\1`: "", `/order/{id}`: "for a brace", `/a/**`: "no regular", `(a`: "no regular", `*a`: "no regular",
	} {
		check(rule.Flow, `{"regex":true,"count":1,"resource":`+text(pattern)+`}`, want)
	}
	check(rule.Degrade, `{"resource":"a","count":100,"timeWindow":5}`, "")
	check(rule.Degrade, `{"resource":"a","count":100}`, "timeWindow")
	check(rule.Degrade, `{"resource":"a","grade":1,"count":50,"timeWindow":5}`, "ratio is from 0 to 1")
	check(rule.Degrade, `{"resource":"a","count":5,"timeWindow":5,"slowRatioThreshold":50}`, "slowRatioThreshold")
	check(rule.System, `{"qps":0},{"avgRt":5}`, "")
	check(rule.System, `{"qps":-1}`, "sets no limit")
	check(rule.System, `{"highestCpuUsage":80}`, "from 0 to 1")
	check(rule.Authority, `{"resource":"a"}`, "limitApp")
	check(rule.Authority, `{"resource":"a","limitApp":"x, y"}`, "does not trim")
	check(rule.Authority, `{"resource":"a","limitApp":"x"},{"resource":"a","limitApp":"y"}`, "keeps only the first")
	check(rule.Param, `{"resource":"a","count":1}`, "paramIdx")
	item := func(fields, want string) {
		t.Helper()
		check(rule.Param, `{"resource":"a","count":1,"paramIdx":-1,"paramFlowItemList":[`+fields+`]}`, want)
	}
	item(`{"object":7,"classType":"int","count":0},{"object":"","count":1}`, "")
	item(`{"object":"300","classType":"byte","count":1}`, "paramFlowItemList.0.object: it is no byte")
	item(`{"object":"x"}`, "paramFlowItemList.0.count")
	item(`{"object":"1","classType":"int","count":1},{"object":"01","classType":"java.lang.Integer","count":2}`, "same value")
	check(rule.Gateway, `{"resource":"a","count":1,"intervalSec":0}`, "intervalSec")
	check(rule.Gateway, `{"resource":"a","count":1,"paramItem":{"parseStrategy":2}}`, "paramItem.fieldName")
	check(rule.Gateway, `{"resource":"a","count":1,"paramItem":{"pattern":"x","matchStrategy":1}}`, "paramItem.matchStrategy")
	check(rule.Gateway, `{"resource":"a","count":1,"interval":1,"intervalUnit":4}`, "intervalUnit")
	check(rule.API, `{"apiName":"a","predicateItems":[{"pattern":"/a/**","matchStrategy":1}]}`, "")
	check(rule.API, `{"apiName":"a","predicateItems":[{"pattern":"/a/**","matchStrategy":2}]}`, "predicateItems.0.pattern")
	check(rule.API, `{"apiName":"a"}`, "predicateItems")
}

func TestUnknownFieldsAreKeptAndKnownOnesNormalized(t *testing.T) {
	rules := read(t, rule.Flow, `{"Resource":404,"limit_app":"","COUNT":" 5 ","grade":1.0,"refResource":null,"later":{"a":[1]},"clusterConfig":{"flowId":9007199254740993,"later":true}}`)
	got := text(rule.Brief(rule.Flow, rules[0]))
	for _, want := range []string{`"count":5,"later":{"a":[1]},"resource":"404"}`, `"flowId":9007199254740993,"later":true`, `"sampleCount":10`} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s in it", got, want)
		}
	}
	if err := rule.CheckKnown(rule.Flow, rules, rules); err != nil {
		t.Error(err)
	}
}

func TestBothShapesMeanTheSameAndRoundTrip(t *testing.T) {
	const entity = `"id":3,"app":"shop","ip":"127.0.0.1","port":8719,"gmtCreate":1,"gmtModified":null,`
	for kind, shapes := range map[rule.Kind][2]string{
		rule.Param:     {`{"id":3,"resource":"a","paramIdx":0,"count":2}`, `{` + entity + `"rule":{"id":null,"resource":"a","paramIdx":0,"count":2.0}}`},
		rule.Authority: {`{"id":3,"resource":"a","limitApp":"x"}`, `{` + entity + `"rule":{"resource":"a","limitApp":"x"}}`},
		rule.Gateway:   {`{"id":3,"resource":"a","count":1,"intervalSec":7200,"paramItem":{"index":4}}`, `{` + entity + `"resource":"a","count":1,"interval":2,"intervalUnit":2,"paramItem":{}}`},
		rule.System:    {`{"id":3,"qps":5}`, `{` + entity + `"qps":5,"avgRt":-1,"maxThread":null}`},
	} {
		want := read(t, kind, shapes[0])
		exported := text(rule.ToDashboard(kind, want[0], 3, rule.Place{App: "shop"}))
		for _, shape := range []string{shapes[1], exported} {
			if got := read(t, kind, shape); text(got) != text(want) {
				t.Errorf("%s:\ngot  %s\nwant %s", shape, text(got), text(want))
			}
		}
		if kind == rule.Gateway && !strings.Contains(exported, `"interval":2,"intervalUnit":2`) || kind == rule.Param && !strings.Contains(exported, `"rule":{`) {
			t.Errorf("the export is %s", exported)
		}
	}
}

func TestListsAreComparedByTheirEffect(t *testing.T) {
	check := func(kind rule.Kind, wanted, held string, missing, extra int) {
		t.Helper()
		if d := rule.Compare(kind, read(t, kind, wanted), read(t, kind, held)); len(d.Missing) != missing || len(d.Extra) != extra {
			t.Errorf("%s against %s: got %s", wanted, held, text(d))
		}
	}
	const a, b = `{"resource":"a","count":1`, `{"resource":"b","count":1`
	check(rule.Flow, a+`,"id":1},`+b+`}`, b+`.0,"limitApp":"default","warmUpPeriodSec":9},`+a+`}`, 0, 0)
	check(rule.Flow, a+`}`, a+`.5}`, 1, 1)
	check(rule.Flow, a+`,"regex":true}`, a+`}`, 1, 1)
	check(rule.Flow, a+`,"later":1}`, a+`}`, 0, 0)
	check(rule.Flow, a+`,"later":1}`, a+`,"later":1.0,"more":2}`, 0, 0)
	check(rule.Flow, a+`,"later":1}`, a+`,"later":2}`, 1, 1)
	check(rule.Degrade, a+`},`+a+`}`, a+`,"passCount":7}`, 1, 0)
	check(rule.System, `{"qps":9,"avgRt":5},{"qps":7}`, `{"avgRt":5},{"qps":7.0}`, 0, 0)
	check(rule.System, `{"qps":0}`, ``, 1, 0)
	check(rule.Param, a+`,"paramIdx":-1}`, a+`,"paramIdx":2}`, 0, 0)
	check(rule.Param, a+`,"paramIdx":1}`, a+`,"paramIdx":2}`, 1, 1)
	check(rule.Param, a+`,"paramIdx":0,"paramFlowItemList":[{"object":"x","count":1},{"object":"1.0","classType":"java.lang.Double","count":2}]}`,
		a+`,"paramIdx":0,"paramFlowItemList":[{"object":"1","classType":"double","count":2},{"object":"x","classType":"java.lang.String","count":1}]}`, 0, 0)
	check(rule.API, `{"apiName":"a","predicateItems":[{"pattern":"x"},{"pattern":"y"}]}`, `{"apiName":"a","predicateItems":[{"pattern":"y"},{"pattern":"x"}]}`, 0, 0)
}

func TestRulesWithoutIDsKeepThoseOfTheRulesTheyStandFor(t *testing.T) {
	earlier := read(t, rule.Flow, `{"id":1,"resource":"a","count":1},{"id":2,"resource":"a","count":2},{"id":3,"resource":"b","count":1}`)
	rules, last := rule.Number(rule.Flow, read(t, rule.Flow, `{"resource":"c","count":1},{"resource":"a","count":9},{"resource":"a","count":1}`), earlier, 7)
	var got []string
	for _, c := range rule.Diff(rule.Flow, earlier, rules) {
		got = append(got, fmt.Sprint(c.ID, c.Subject, c.Before != nil, c.After != nil, c.Fields))
	}
	if want := "8 [8cfalse true [] 2atrue true [count] 3btrue false []]"; fmt.Sprint(last, got) != want {
		t.Errorf("got %v %v, want %s", last, got, want)
	}
}

func TestAListSurvivesASecondDecodingAndAnyCharset(t *testing.T) {
	rules := read(t, rule.Flow, `{"resource":"a+b 100% \\d+ \"+\" \\ 查询订单 🙂","count":1e21}`)
	encoded := rule.Encode(rules)
	decoded, err := url.QueryUnescape(encoded)
	if err != nil || decoded != encoded || strings.ContainsFunc(encoded, func(c rune) bool { return c > 127 }) {
		t.Fatalf("%s became %s (%v)", encoded, decoded, err)
	}
	if back, err := rule.ReadReply(rule.Flow, []byte(encoded)); err != nil || text(back) != text(rules) {
		t.Errorf("got %s (%v), want %s", text(back), err, text(rules))
	}
}

func TestAnotherServersReplyIsNeverShown(t *testing.T) {
	for _, reply := range []string{`SECRET`, `[{"password":"SECRET"}]`, `[{"resource":"a","count":"SECRET"}]`, `{"resource":"SECRET"}`} {
		if rules, err := rule.ReadReply(rule.Flow, []byte(reply)); err == nil || strings.Contains(fmt.Sprint(rules, err), "SECRET") {
			t.Errorf("%s: got %s and %v", reply, text(rules), err)
		}
	}
}
