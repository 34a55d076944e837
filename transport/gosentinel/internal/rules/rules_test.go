package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	sentinel "github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/system"
	"github.com/alibaba/sentinel-golang/logging"
	"github.com/alibaba/sentinel-golang/util"
	"github.com/google/go-cmp/cmp"
)

// The clock stands still, so that all of a test's calls fall in one window.
func TestMain(m *testing.M) {
	logging.ResetGlobalLoggerLevel(logging.ErrorLevel)
	util.SetClock(util.NewMockClock())
	os.Exit(m.Run())
}

func set(t *testing.T, kind Kind, data string) {
	t.Helper()
	if err := kind.Set([]byte(data)); err != nil {
		t.Fatalf("%s: %v", data, err)
	}
	t.Cleanup(func() { _ = kind.Set([]byte("[]")) })
}

func get(t *testing.T, kind Kind) string {
	t.Helper()
	data, err := kind.Get()
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestRulesReadBackAsTheyWereWritten(t *testing.T) {
	same := func(kind Kind, rule string) {
		t.Helper()
		set(t, kind, "[]")
		set(t, kind, "["+rule+"]")
		var want, got []map[string]any
		back := get(t, kind)
		if err := errors.Join(json.Unmarshal([]byte("["+rule+"]"), &want), json.Unmarshal([]byte(back), &got)); err != nil || len(got) != len(want) {
			t.Fatalf("%s reads back as %s (%v)", rule, back, err)
		}
		for i := range want {
			for field, value := range want[i] {
				if !cmp.Equal(value, got[i][field]) {
					t.Errorf("%s reads back with %s = %v", rule, field, got[i][field])
				}
			}
		}
		set(t, kind, back)
		if get(t, kind) != back {
			t.Errorf("%s changes when it is written again: %s", back, get(t, kind))
		}
	}
	same(Flow, `{"id":7,"resource":"100% + 查询","limitApp":"default","grade":1,"count":2.5,"strategy":1,"refResource":"b"}`)
	same(Flow, `{"resource":"a","grade":0,"count":3},{"resource":"b","grade":1,"count":0}`)
	for behaviour := range 4 {
		same(Flow, fmt.Sprintf(`{"resource":"a","count":9,"controlBehavior":%d,"warmUpPeriodSec":20,"maxQueueingTimeMs":70}`, behaviour))
	}
	same(Degrade, `{"id":1,"resource":"a","grade":0,"count":250,"slowRatioThreshold":0.3,"timeWindow":10,"minRequestAmount":2,"statIntervalMs":5000}`)
	same(Degrade, `{"resource":"a","grade":0,"count":0,"slowRatioThreshold":1,"timeWindow":1}`)
	same(Degrade, `{"resource":"a","grade":2,"count":0,"timeWindow":1}`)
	for _, ratio := range []string{"0", "0.0000001", "0.1", "0.29", "0.3333333", "0.57", "0.9999999"} {
		same(Degrade, `{"resource":"a","grade":1,"timeWindow":1,"count":`+ratio+`}`)
	}
	same(System, `{"highestSystemLoad":2.5,"qps":-1},{"avgRt":0,"highestCpuUsage":-1},{"id":3,"maxThread":8},{"qps":100}`)
	same(Parameter, `{"id":2,"resource":"a","paramIdx":-1,"grade":1,"count":5,"durationInSec":3,"controlBehavior":2,"burstCount":1,"maxQueueingTimeMs":9}`)
	same(Parameter, `{"resource":"a","paramIdx":0,"grade":0,"count":5,"paramFlowItemList":[{"object":"1.1","classType":"float","count":0},`+
		`{"object":"7","classType":"int","count":1},{"object":"7","classType":"java.lang.String","count":2},{"object":"7","classType":"long","count":3},`+
		`{"object":"true","classType":"boolean","count":4}]}`)
	same(Authority, ``)
}

func TestRefusalsNameTheRuleAndTheFieldAndChangeNothing(t *testing.T) {
	var kind Kind
	var good string
	refused := func(rule, cause string) {
		t.Helper()
		set(t, kind, "["+good+"]")
		before := get(t, kind)
		err := kind.Set([]byte("[" + strings.Replace(good, "5", "6", 1) + `,{"resource":"odd",` + rule + "}]"))
		if err == nil || !strings.HasPrefix(err.Error(), "rule 2 (") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", rule, err, cause)
		}
		if after := get(t, kind); after != before {
			t.Errorf("%s changed the rules to %s", rule, after)
		}
	}
	kind, good = Flow, `{"resource":"a","count":5}`
	refused(`"limitApp":"billing"`, `("odd") is refused: limitApp "billing"`)
	refused(`"limitApp":"other"`, "limitApp")
	refused(`"regex":true`, "regex")
	refused(`"clusterMode":true`, "clusterMode")
	refused(`"strategy":2,"refResource":"entrance"`, "call chains")
	refused(`"strategy":1`, "RefResource")
	refused(`"count":-1`, "count -1")
	refused(`"count":"many"`, "count")
	refused(`"grade":2`, "grade 2")
	refused(`"controlBehavior":4`, "controlBehavior 4")
	refused(`"controlBehavior":1,"count":0`, "warm up")
	refused(`"maxQueueingTimeMs":-1`, "maxQueueingTimeMs")
	refused(`"grade":0,"count":0`, "count 0")
	refused(`"grade":0,"count":1.5`, "count 1.5")
	refused(`"grade":0,"count":1,"strategy":1,"refResource":"b"`, "strategy 1")
	refused(`"resource":" "`, "resource is blank")
	kind, good = Degrade, `{"resource":"a","count":5,"timeWindow":1}`
	refused(`"count":1`, "timeWindow 0")
	refused(`"timeWindow":4294968`, "timeWindow")
	refused(`"timeWindow":1,"grade":1,"count":1`, "count 1")
	refused(`"timeWindow":1,"slowRatioThreshold":0.12345678`, "slowRatioThreshold")
	refused(`"timeWindow":1,"grade":3`, "grade 3")
	refused(`"timeWindow":1,"regex":true`, "regex")
	kind, good = System, `{"qps":5}`
	refused(`"highestCpuUsage":0.8`, "highestCpuUsage")
	refused(`"qps":2.5`, "qps 2.5")
	refused(`"qps":-1`, "no limit")
	kind, good = Parameter, `{"resource":"a","paramIdx":0,"count":5}`
	refused(`"count":1`, "paramIdx")
	refused(`"paramIdx":0,"count":0.5`, "count 0.5")
	refused(`"paramIdx":0,"controlBehavior":1`, "controlBehavior 1")
	refused(`"paramIdx":0,"clusterMode":true`, "clusterMode")
	refused(`"paramIdx":0,"paramFlowItemList":[{"object":"x","classType":"char","count":1}]`, "char")
	refused(`"paramIdx":0,"paramFlowItemList":[{"object":"300","classType":"byte","count":1}]`, `"300"`)
	refused(`"paramIdx":0,"paramFlowItemList":[{"object":"x"}]`, "count")

	for data, cause := range map[string]string{``: "JSON array", `{}`: "JSON array", `null`: "send []", `[{"resource":"a","limitApp":"b"}]`: "no authority rules"} {
		if err := Authority.Set([]byte(data)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", data, err, cause)
		}
	}
}

func TestGoRulesWithoutAJavaFormAreNamed(t *testing.T) {
	named := func(kind Kind, loaded error, cause string) {
		t.Helper()
		if data, err := kind.Get(); loaded != nil || err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %s, %v and %v; want %q", data, loaded, err, cause)
		}
		set(t, kind, "[]")
	}
	named(Flow, load(flow.LoadRules, []*flow.Rule{{Resource: "a", Threshold: 1, StatIntervalInMs: 5000}}), `"a" has no Java form: statIntervalInMs 5000`)
	named(Degrade, load(circuitbreaker.LoadRules, []*circuitbreaker.Rule{{Resource: "a", Threshold: 1, RetryTimeoutMs: 1500, StatIntervalMs: 1}}), "retryTimeoutMs 1500")
	named(System, load(system.LoadRules, []*system.Rule{{MetricType: system.CpuUsage, TriggerCount: 1}}), "cpuUsage")
	named(Parameter, load(hotspot.LoadRules, []*hotspot.Rule{{Resource: "a", ParamKey: "user"}}), `paramKey "user"`)
	named(Parameter, load(hotspot.LoadRules, []*hotspot.Rule{{Resource: "a", SpecificItems: map[any]int64{uint(1): 1}}}), "type uint")
}

var resources atomic.Int64

// The numbers wanted are those of Java's checks, read from its source.
func TestTranslatedRulesLetThroughWhatJavaWould(t *testing.T) {
	// Each letter of calls is one: o succeeds, x fails, and h is held open.
	passes := func(kind Kind, rule, calls string, want int, args ...any) {
		t.Helper()
		resource := fmt.Sprint("resource ", resources.Add(1))
		set(t, kind, `[{"resource":"`+resource+`",`+rule+`}]`)
		defer set(t, kind, "[]")
		got := 0
		for _, call := range calls {
			entry, blocked := sentinel.Entry(resource, sentinel.WithArgs(args...), sentinel.WithTrafficType(base.Inbound))
			if blocked != nil {
				continue
			}
			got++
			switch call {
			case 'h':
				defer entry.Exit()
			case 'x':
				entry.Exit(base.WithError(errors.New("failed")))
			default:
				entry.Exit()
			}
		}
		if got != want {
			t.Errorf("%s lets %d of %s through, want %d", rule, got, calls, want)
		}
	}
	passes(Flow, `"count":3`, "oooooo", 3)
	passes(Flow, `"grade":0,"count":2`, "ooohhhh", 5)
	passes(Degrade, `"grade":2,"count":2,"timeWindow":9,"minRequestAmount":1`, "xxxxxx", 3)
	passes(Degrade, `"grade":1,"count":0.5,"timeWindow":9,"minRequestAmount":2`, "oxoxxooo", 5)
	passes(Degrade, `"grade":1,"count":0,"timeWindow":9,"minRequestAmount":1`, "oooxoo", 4)
	passes(Degrade, `"grade":0,"count":100,"slowRatioThreshold":0,"timeWindow":9,"minRequestAmount":1`, "oooo", 4)
	passes(System, `"maxThread":2`, "hhhhhh", 3)
	passes(System, `"avgRt":0`, "ooo", 3)
	const items = `"paramIdx":0,"count":1,"paramFlowItemList":[{"object":"7","classType":"java.lang.Long","count":4}]`
	passes(Parameter, items, "oooooo", 4, int64(7))
	passes(Parameter, items, "oooooo", 1, int64(8))
}
