package rules

import (
	"cmp"
	"math"

	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/isolation"
)

const (
	gradeConcurrency = 0
	gradeQPS         = 1

	// Java's controlBehavior is a sum of these.
	warmUp = 1
	queue  = 2

	// Java has fixed values for these, where Go has a setting in each rule.
	flowIntervalMs = 1000
	coldFactor     = 3
)

type flowRule struct {
	subject
	Grade             int32   `json:"grade"`
	Count             float64 `json:"count"`
	Strategy          int32   `json:"strategy"`
	RefResource       string  `json:"refResource,omitempty"`
	ControlBehavior   int32   `json:"controlBehavior"`
	WarmUpPeriodSec   int64   `json:"warmUpPeriodSec"`
	MaxQueueingTimeMs int64   `json:"maxQueueingTimeMs"`
	ClusterMode       bool    `json:"clusterMode"`
}

var flowDefaults = flowRule{Grade: gradeQPS, WarmUpPeriodSec: 10, MaxQueueingTimeMs: 500}

// setFlow fills two of Go's lists: a limit on concurrent calls is an isolation rule there.
func setFlow(data []byte) error {
	var rates []*flow.Rule
	var isolations []*isolation.Rule
	err := decodeEach(data, flowDefaults, func(r flowRule) error {
		if err := cmp.Or(r.check(), refuseIf(r.ClusterMode, "%w", errClusterMode), checkWholeNumber("grade", r.Grade, gradeConcurrency, gradeQPS)); err != nil {
			return err
		}
		if r.Grade == gradeConcurrency {
			rule, err := r.toIsolation()
			isolations = append(isolations, rule)
			return err
		}
		rule, err := r.toRate()
		rates = append(rates, rule)
		return err
	})
	if err != nil {
		return err
	}
	return cmp.Or(load(flow.LoadRules, rates), load(isolation.LoadRules, isolations))
}

func (r flowRule) toIsolation() (*isolation.Rule, error) {
	return &isolation.Rule{ID: r.id(), Resource: r.Resource, Threshold: uint32(r.Count)}, cmp.Or(
		refuseIf(r.Strategy != 0, "strategy %d: sentinel-golang limits concurrent calls by the resource's own only", r.Strategy),
		checkWholeNumber("count", r.Count, 1, math.MaxUint32),
	)
}

func (r flowRule) toRate() (*flow.Rule, error) {
	rule := &flow.Rule{
		ID: r.id(), Resource: r.Resource, Threshold: r.Count, StatIntervalInMs: flowIntervalMs,
		RelationStrategy: flow.RelationStrategy(r.Strategy), RefResource: r.RefResource,
		WarmUpPeriodSec: uint32(r.WarmUpPeriodSec), WarmUpColdFactor: coldFactor, MaxQueueingTimeMs: uint32(r.MaxQueueingTimeMs),
	}
	if r.ControlBehavior&warmUp != 0 {
		rule.TokenCalculateStrategy = flow.WarmUp
	}
	if r.ControlBehavior&queue != 0 {
		rule.ControlBehavior = flow.Throttling
	}
	return rule, cmp.Or(
		refuseIf(r.Count < 0, "count %v is negative", r.Count),
		// Its warm-up would divide by zero, and then let everything pass.
		refuseIf(r.ControlBehavior&warmUp != 0 && r.Count*float64(r.WarmUpPeriodSec) < 2, "count times warmUpPeriodSec is under 2, which sentinel-golang cannot warm up to"),
		refuseIf(r.Strategy == 2, "strategy 2: sentinel-golang has no call chains"),
		checkWholeNumber("strategy", r.Strategy, 0, 1),
		checkWholeNumber("controlBehavior", r.ControlBehavior, 0, warmUp+queue),
		checkWholeNumber("warmUpPeriodSec", r.WarmUpPeriodSec, 0, math.MaxUint32),
		checkWholeNumber("maxQueueingTimeMs", r.MaxQueueingTimeMs, 0, math.MaxUint32),
		flow.IsValidRule(rule),
	)
}

func getFlow() ([]byte, error) {
	var list listing[flowRule]
	for _, rule := range flow.GetRules() {
		list.add(fromRate(rule))
	}
	for _, rule := range isolation.GetRules() {
		r := flowDefaults
		r.subject, r.Grade, r.Count = newSubject(rule.ID, rule.Resource), gradeConcurrency, float64(rule.Threshold)
		list.add(r, nil)
	}
	return list.json()
}

func fromRate(rule flow.Rule) (flowRule, error) {
	r := flowRule{
		subject: newSubject(rule.ID, rule.Resource), Grade: gradeQPS, Count: rule.Threshold,
		Strategy: int32(rule.RelationStrategy), RefResource: rule.RefResource,
		WarmUpPeriodSec: int64(rule.WarmUpPeriodSec), MaxQueueingTimeMs: int64(rule.MaxQueueingTimeMs),
	}
	warms, interval := rule.TokenCalculateStrategy == flow.WarmUp, cmp.Or(rule.StatIntervalInMs, config.MetricStatisticIntervalMs())
	if warms {
		r.ControlBehavior += warmUp
	}
	if rule.ControlBehavior == flow.Throttling {
		r.ControlBehavior += queue
	}
	return r, cmp.Or(
		refuseIf(rule.TokenCalculateStrategy > flow.WarmUp, "tokenCalculateStrategy %d", rule.TokenCalculateStrategy),
		refuseIf(rule.ControlBehavior > flow.Throttling, "controlBehavior %d", rule.ControlBehavior),
		refuseIf(interval != flowIntervalMs, "statIntervalInMs %d", interval),
		refuseIf(warms && rule.WarmUpColdFactor != coldFactor, "warmUpColdFactor %d", rule.WarmUpColdFactor),
	)
}
