package rulefile_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
)

// applied returns the rules of a file's first list as a change would save them, or why it would not.
func applied(text string, only rule.Kind) string {
	lists, err := rulefile.Read([]byte(text), only)
	if err != nil {
		return err.Error()
	}
	list := lists[0]
	if list.Rules, err = rule.Read(list.Kind, list.Rules); err == nil {
		err = errors.Join(rule.CheckKnown(list.Kind, list.Rules, nil), rule.Check(list.Kind, list.Rules, nil))
	}
	if mistake, is := errors.AsType[*rule.Mistake](err); is {
		return fmt.Sprintf("line %d: %v", list.Line(mistake.Rule, mistake.Field), mistake)
	}
	return string(rulefile.JSON(list.App, []rulefile.List{list}))
}

func gives(t *testing.T, text string, only rule.Kind, want string) {
	t.Helper()
	if got := applied(text, only); !strings.Contains(got, want) {
		t.Errorf("%.200q:\ngot  %.400s\nwant %s", text, got, want)
	}
}

func TestFilesFromTheField(t *testing.T) {
	file := func(name string, kind rule.Kind, want string) {
		t.Helper()
		text, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		gives(t, string(text), kind, want)
	}
	file("api-group.json", rule.API, `line 2: rule 1: predicateItems.0.matchStrategy: 0, the default, compares "/books/**" with the path as plain text: write 1`)
	file("slow-queue.json", rule.Flow, "line 3: rule 2: count: Sentinel 1.8.7 and later fail on a queue this slow, and then load none of the flow rules: the least count is 0.5")
	file("system-qps.json", rule.System, `"system":[{"qps":5}]`)
	file("json-comments.json", rule.Flow, `[{"resource":"report","grade":0,"count":2}]`)
	file("fastjson-ref.json", rule.Flow, `{"resource":"refunds","count":5,"clusterConfig":{"acquireRefuseStrategy":0,`)
}

func TestJSONAsServicesReadIt(t *testing.T) {
	const threads = `[{"resource":"http://a/*b*/","grade":0,"count":2}]`
	gives(t, "/* 限流 */ [{\"resource\": \"http://a/*b*/\", /* x */ \"count\": 2, // y\r\n\"grade\": 0,},] // end", rule.Flow, threads)
	gives(t, "[{resource: 'http://a/*b*/', 'count': 2, grade: 0}]", rule.Flow, threads)
	gives(t, "// one\n/* two\n*/[{\"resource\": \"a\",\n\"count\": \"x\",}]", rule.Flow, "line 4: rule 1: count")
	gives(t, "[{'resource': 'a', 'count': 2,\n// two at a time\n'grade': 0}]", rule.Flow, "line 2: ")
	gives(t, "[{'resource': 'a', 'count': 2,\n/* two */ 'grade': 0}]", rule.Flow, "line 2: a comment with // or /* goes only with JSON")
	gives(t, "[\n{\"resource\": \"a\",\n\"count\": 2\n\"grade\": 0}]", rule.Flow, "line 4: it is not JSON at column 1")
	gives(t, "[\n{\"resource\": \"a\",\n", rule.Flow, "line 2: the JSON ends too early")
	gives(t, "[\n\t{\"resource\": \"查询：a\"，\n\t\"count\": 2}]", rule.Flow, `line 2: it has the full-width ，: write ","`)
	gives(t, "[\n{\"resource\": \"a\",\n\"count\"：2}]", rule.Flow, "line 3: it has the full-width ：")
	gives(t, "[\n{“resource”: “a”, “count”: 2}]", rule.Flow, "line 2: it has the typographic quote “")
	gives(t, "[\n\u00a0\u00a0{\"resource\": \"a\", \"count\": 2}]", rule.Flow, "line 2: it has a no-break space")
	gives(t, "```json\n[]\n```", rule.Flow, "Markdown code block")
	for _, caller := range []string{"DEFAULT", "ｄｅｆａｕｌｔ", "default.", "'default'", "default\u200b"} {
		gives(t, `[{"resource":"a","count":2,"limitApp":"`+caller+`"}]`, rule.Flow, `for the name of one caller: write "default"`)
	}
	gives(t, "<List><item/></List>", rule.Flow, "it is XML")
	gives(t, strings.Repeat("[", 200_001), rule.Flow, "200000 lists and objects")
	gives(t, "//\n"+strings.Repeat("[", 10_001)+strings.Repeat("]", 10_001), rule.Flow, "nested 32 deep")
}

func TestANullWithTwoMeaningsIsRefused(t *testing.T) {
	gives(t, "[{\"resource\": \"a\", \"count\": 2,\n\"grade\": null}]", rule.Flow, "line 2: grade: a service reads null as 1 with fastjson, but as 0 with Jackson")
	gives(t, "system:\n- qps: 5\n  maxThread:\n", "", "line 3: maxThread: a service reads null as -1")
	gives(t, `[{"resource":"a","count":2,"strategy":null,"warmUpPeriodSec":null,"maxQueueingTimeMs":null,"clusterConfig":null}]`, rule.Flow, `[{"resource":"a","count":2}]`)
	gives(t, `[{"resource":"a","grade":1,"count":0.5,"timeWindow":5,"slowRatioThreshold":null,"statIntervalMs":null}]`, rule.Degrade, `"timeWindow":5}]`)
	gives(t, `{"success":true,"data":[{"qps":5,"maxThread":null}]}`, rule.System, `[{"qps":5}]`)
}

func TestTheShapesOfForksAndTemplates(t *testing.T) {
	const inner = `"rule":{"resource":"a","paramIdx":0,"count":2,"durationInSec":60}`
	gives(t, `[{"id":1,"resource":"a","paramIdx":0,"count":2.0,"durationInSec":60,`+inner+`}]`, rule.Param, `"count":2,"durationInSec":60}]`)
	gives(t, `[{"id":1,"resource":"a","paramIdx":0,"count":2.0,`+inner+`}]`, rule.Param, `durationInSec: it is 60 inside "rule", but a service reads only the outer fields, and gets 1`)
	gives(t, `[{"resource":"a","count":2,"interval":1,"intervalUnit":1,"intervalSec":60}]`, rule.Gateway, `"intervalSec":60}]`)
	gives(t, `[{"resource":"a","count":2,"interval":1,"intervalUnit":1,"intervalSec":1}]`, rule.Gateway, "interval and intervalUnit make 60 seconds")
	gives(t, "gw-flow: [{resource: a, count: 5, limitApp: default, strategy: 0}]", "", `"gateway-flow":[{"resource":"a","count":5`)
	gives(t, "gw-flow: [{resource: a, count: 5, limitApp: web}]", "", "limitApp: no such field")
	gives(t, "GW_API_GROUP: []", "", `"gateway-api":[]`)
	gives(t, "param-rules: []", "", `"param-flow":[]`)
	gives(t, "flowRules: []", "", `"flow":[]`)
	const shared = `[{"resource":"a","count":1,"clusterConfig":{"flowId":7}},{"resource":"b","count":1,"clusterConfig":{"$ref":"%s[0].clusterConfig"}}]`
	const resolved = `"resource":"b","count":1,"clusterConfig":{"acquireRefuseStrategy":0,"clientOfflineTime":2000,"fallbackToLocalWhenFail":true,"flowId":7`
	gives(t, fmt.Sprintf(`{"success":true,"data":`+shared+`}`, "$.data"), rule.Flow, resolved)
	gives(t, fmt.Sprintf(`{"flow-rules":`+shared+`}`, `$.flow\\-rules`), "", resolved)
	gives(t, fmt.Sprintf("flow: "+shared, "$"), "", resolved)
	gives(t, fmt.Sprintf("\nflow: "+shared, "$.degrade"), "", "line 2: rule 2: clusterConfig: $ref")
}

func TestYAMLAsPeopleTypeIt(t *testing.T) {
	gives(t, "flow:\n- resource: a\n\tcount: 2\n", "", "line 3: YAML takes no tab here")
	gives(t, "flow:\n\t- resource: a\n", "", "line 2: YAML takes no tab here")
	gives(t, "flow:\n\u00a0\u00a0- resource: a\n\u00a0\u00a0\u00a0\u00a0count: 2\n", "", "line 2: it has a no-break space")
	gives(t, "flow:\n- resource: a\n  count:\u00a02\n", "", "line 3: it has a no-break space")
	gives(t, "flow:\n-\u00a0resource: a\n  count: 2\n", "", "line 2: it has a no-break space")
	gives(t, "flow:\n- resource: a\u00a0\n  count: 2\n", "", "line 2: it has a no-break space")
	gives(t, "flow:\n- resource: a\n\u3000count: 2\n", "", "line 3: it has a wide or invisible space (U+3000)")
	gives(t, "flow:\n- resource: 查询：a\n  count：2\n  grade: 0\n", "", "line 3: it has the full-width ：")
	gives(t, "flow:\n- resource：a\n  count：2\n", "", "line 2: it has the full-width ：")
	gives(t, "app：shop\nflow: []\n", "", "line 1: it has the full-width ：")
	gives(t, "flow:\n- resource: “a”\n  count: 2\n", "", "line 2: it has the typographic quote “")
	gives(t, "flow:\n- resource: a // the shop\n  count: 2\n", "", "line 2: a comment with //")
	gives(t, "flow:\n- resource: 查询：a，b\n count: 2\n", "", "line 3: it is not YAML")
	gives(t, "flow:\n- resource: GET /*  # 说明：“a”\n  count:\t2\n- {resource: '“a” // b', count: 2}", "", `[{"resource":"GET /*","count":2},{"resource":"“a” // b","count":2}]`)
	gives(t, "flow:\n- resource: a\n  count: 2\n  limitApp: ' default '", "", `line 4: rule 1: limitApp: a client takes " default " for the name of one caller: write "default"`)
}
