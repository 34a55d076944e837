package rule

import (
	"cmp"
	"encoding/json"
	"fmt"
)

const anyCaller = "default"

// The grades of flow, parameter and gateway rules.
const (
	GradeConcurrency = 0
	GradeQPS         = 1
)

// A controlBehavior is a bit set of these.
const (
	warmUp = 1
	queue  = 2
)

// The strategies of a flow rule, besides 0 for the resource's own calls.
const (
	strategyRelated = 1
	strategyChain   = 2
)

// resourceFields are common to all rules that protect one resource.
type resourceFields struct {
	Resource string `json:"resource"`
	Regex    bool   `json:"regex"`
	LimitApp string `json:"limitApp"`
}

func (g *resourceFields) subject() string { return g.Resource }

func (g *resourceFields) protects() *resourceFields { return g }

func (g *resourceFields) fillCaller() {
	if blank(g.LimitApp) {
		g.LimitApp = anyCaller
	}
}

func (g *resourceFields) checkResource() *Mistake {
	if g.Regex && !blank(g.Resource) {
		return checkPattern("resource", g.Resource)
	}
	return require(!blank(g.Resource), "resource", "it is missing")
}

// checkCount requires a count, since a client reads a missing one as 0.
func checkCount(count *float64) *Mistake {
	if count == nil {
		return require(false, "count", "it is missing, and a client would take 0")
	}
	return require(*count >= 0, "count", "it must be 0 or more")
}

// oneOf checks an enumeration. meanings[i] describes the value i, and is "" if that value is invalid.
func oneOf(field string, value int32, meanings ...string) *Mistake {
	var choices []string
	for i, meaning := range meanings {
		if meaning != "" {
			choices = append(choices, fmt.Sprint(i, " ", meaning))
		}
	}
	return require(0 <= value && int(value) < len(meanings) && meanings[value] != "", field, "%d is none of %q", value, choices)
}

func checkGrade(grade int32) *Mistake { return oneOf("grade", grade, "concurrent calls", "QPS") }

func positive[N int32 | int64](field string, value N) *Mistake {
	return require(value > 0, field, "it must be 1 or more")
}

func notNegative(field string, value int32) *Mistake {
	return require(value >= 0, field, "it must be 0 or more")
}

// FlowFields are the known fields of a flow rule.
type FlowFields struct {
	resourceFields
	Grade             int32        `json:"grade"`
	Count             *float64     `json:"count,omitempty"`
	Strategy          int32        `json:"strategy"`
	RefResource       string       `json:"refResource,omitempty"`
	ControlBehavior   int32        `json:"controlBehavior"`
	WarmUpPeriodSec   int32        `json:"warmUpPeriodSec"`
	MaxQueueingTimeMs int32        `json:"maxQueueingTimeMs"`
	ClusterMode       bool         `json:"clusterMode"`
	ClusterConfig     *flowCluster `json:"clusterConfig,omitempty"`
}

func (f *FlowFields) identity() string {
	return fmt.Sprintf("%q %q %d %d %q", f.Resource, f.LimitApp, f.Grade, f.Strategy, f.RefResource)
}

func (f *FlowFields) check() *Mistake {
	qps := f.Grade == GradeQPS
	mistake := cmp.Or(
		f.checkResource(), checkGrade(f.Grade), checkCount(f.Count),
		oneOf("strategy", f.Strategy, "direct", "related resource", "call chain"),
		require(f.Strategy == 0 || !blank(f.RefResource), "refResource", "strategy %d needs it", f.Strategy),
		oneOf("controlBehavior", f.ControlBehavior, "reject", "warm up", "queue", "warm up and queue"),
		require(!qps || f.ControlBehavior&warmUp == 0 || f.WarmUpPeriodSec > 0, "warmUpPeriodSec", "it must be 1 or more"),
		require(!qps || f.ControlBehavior&queue == 0 || f.MaxQueueingTimeMs > 0, "maxQueueingTimeMs", "it must be 1 or more"),
		checkRegexUse(f.Regex, f.ClusterMode, f.ControlBehavior),
		require(!f.ClusterMode || f.ClusterConfig != nil, "clusterConfig", "clusterMode needs it"),
	)
	if mistake != nil || !f.ClusterMode {
		return mistake
	}
	c := f.ClusterConfig
	if qps {
		return cmp.Or(c.check(), oneOf("clusterConfig.strategy", c.Strategy, "normal"))
	}
	return cmp.Or(
		c.check(), positive("clusterConfig.resourceTimeout", c.ResourceTimeout), positive("clusterConfig.clientOfflineTime", c.ClientOfflineTime),
		oneOf("clusterConfig.resourceTimeoutStrategy", c.ResourceTimeoutStrategy, "default", "release", "keep"),
		oneOf("clusterConfig.acquireRefuseStrategy", c.AcquireRefuseStrategy, "default", "retry", "retry until granted"),
	)
}

func checkRegexUse(regex, clusterMode bool, behavior int32) *Mistake {
	return require(!regex || !clusterMode && behavior == 0, "regex", "it goes with neither clusterMode nor a controlBehavior other than 0")
}

func (f *FlowFields) canonicalize() {
	if f.Grade != GradeQPS {
		f.ControlBehavior = 0
	}
	if f.ControlBehavior&warmUp == 0 {
		f.WarmUpPeriodSec = 0
	}
	if f.ControlBehavior&queue == 0 {
		f.MaxQueueingTimeMs = 0
	}
	if f.Strategy == 0 {
		f.RefResource = ""
	}
	if !f.ClusterMode {
		f.ClusterConfig = nil
	}
}

func (f *FlowFields) flowID() int64 {
	if f.ClusterConfig == nil {
		return 0
	}
	return f.ClusterConfig.FlowID
}

// tokenFields say how a token server counts for a rule.
type tokenFields struct {
	FlowID                  int64 `json:"flowId,omitempty"`
	ThresholdType           int32 `json:"thresholdType"`
	FallbackToLocalWhenFail bool  `json:"fallbackToLocalWhenFail"`
	SampleCount             int32 `json:"sampleCount"`
	WindowIntervalMs        int32 `json:"windowIntervalMs"`
}

func (t *tokenFields) check() *Mistake {
	return cmp.Or(
		require(t.FlowID > 0, "clusterConfig.flowId", "it must be a number from 1 that no other rule on the token server has"),
		oneOf("clusterConfig.thresholdType", t.ThresholdType, "for each client", "for all together"),
		positive("clusterConfig.sampleCount", t.SampleCount),
		require(t.WindowIntervalMs > 0 && t.WindowIntervalMs%max(1, t.SampleCount) == 0, "clusterConfig.windowIntervalMs", "it must be a multiple of sampleCount"),
	)
}

type flowCluster struct {
	tokenFields
	Strategy                int32 `json:"strategy"`
	ResourceTimeout         int64 `json:"resourceTimeout"`
	ResourceTimeoutStrategy int32 `json:"resourceTimeoutStrategy"`
	AcquireRefuseStrategy   int32 `json:"acquireRefuseStrategy"`
	ClientOfflineTime       int64 `json:"clientOfflineTime"`
}

func (c *flowCluster) UnmarshalJSON(text []byte) error {
	type plain flowCluster
	*c = flowCluster{tokenFields: tokenFields{FallbackToLocalWhenFail: true, SampleCount: 10, WindowIntervalMs: 1000}, ResourceTimeout: 2000, ClientOfflineTime: 2000}
	return json.Unmarshal(text, (*plain)(c))
}
