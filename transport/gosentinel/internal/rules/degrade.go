package rules

import (
	"cmp"
	"fmt"
	"math"

	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
)

// Java opens a breaker when the value is above the threshold, and Go when it reaches the threshold (within 1e-8). To
// match Java, Go's threshold is higher by 1 for a count, and by half of 1/ratioSteps for a ratio.
const ratioSteps = 1e7

type degradeRule struct {
	subject
	Grade              int32   `json:"grade"`
	Count              float64 `json:"count"`
	TimeWindow         int64   `json:"timeWindow"`
	MinRequestAmount   int64   `json:"minRequestAmount"`
	SlowRatioThreshold float64 `json:"slowRatioThreshold"`
	StatIntervalMs     int64   `json:"statIntervalMs"`
}

func setDegrade(data []byte) error {
	return setEach(data, degradeRule{MinRequestAmount: 5, SlowRatioThreshold: 1, StatIntervalMs: 1000}, degradeRule.toGo, circuitbreaker.LoadRules)
}

func (r degradeRule) toGo() (rule *circuitbreaker.Rule, err error) {
	rule = &circuitbreaker.Rule{
		Id: r.id(), Resource: r.Resource, Strategy: circuitbreaker.Strategy(r.Grade), RetryTimeoutMs: uint32(r.TimeWindow * 1000),
		MinRequestAmount: uint64(r.MinRequestAmount), StatIntervalMs: uint32(r.StatIntervalMs),
	}
	switch rule.Strategy {
	case circuitbreaker.SlowRequestRatio:
		rule.MaxAllowedRtMs, rule.Threshold = uint64(r.Count), 1 // at 1 both open when every call is slow
		if r.SlowRatioThreshold != 1 {
			rule.Threshold, err = ratioToGo("slowRatioThreshold", r.SlowRatioThreshold)
		}
		err = cmp.Or(err, checkWholeNumber("count", r.Count, 0, math.MaxInt32))
	case circuitbreaker.ErrorRatio:
		rule.Threshold, err = ratioToGo("count", r.Count)
	default:
		rule.Threshold, err = r.Count+1, checkWholeNumber("count", r.Count, 0, math.MaxInt32)
	}
	return rule, cmp.Or(
		r.check(), checkWholeNumber("grade", r.Grade, 0, int64(circuitbreaker.ErrorCount)), err,
		checkWholeNumber("timeWindow", r.TimeWindow, 1, math.MaxUint32/1000),
		checkWholeNumber("minRequestAmount", r.MinRequestAmount, 0, math.MaxInt32),
		checkWholeNumber("statIntervalMs", r.StatIntervalMs, 1, math.MaxInt32),
		circuitbreaker.IsValidRule(rule),
	)
}

func ratioToGo(field string, ratio float64) (float64, error) {
	steps := math.Round(ratio * ratioSteps)
	if ratio < 0 || ratio >= 1 || steps/ratioSteps != ratio {
		return 0, fmt.Errorf("%s %v: sentinel-golang can open only above a ratio from 0 to below 1, with up to 7 decimals", field, ratio)
	}
	return (steps + 0.5) / ratioSteps, nil
}

// ratioFromGo returns the highest step at which Go's breaker stays closed.
func ratioFromGo(threshold float64) float64 {
	return (math.Ceil(threshold*ratioSteps-0.25) - 1) / ratioSteps
}

func getDegrade() ([]byte, error) {
	var list listing[degradeRule]
	for _, rule := range circuitbreaker.GetRules() {
		list.add(fromBreaker(rule))
	}
	return list.json()
}

func fromBreaker(rule circuitbreaker.Rule) (degradeRule, error) {
	r := degradeRule{
		subject: newSubject(rule.Id, rule.Resource), Grade: int32(rule.Strategy), TimeWindow: int64(rule.RetryTimeoutMs / 1000),
		MinRequestAmount: int64(rule.MinRequestAmount), SlowRatioThreshold: 1, StatIntervalMs: int64(rule.StatIntervalMs),
	}
	switch rule.Strategy {
	case circuitbreaker.SlowRequestRatio:
		r.Count = float64(rule.MaxAllowedRtMs)
		if rule.Threshold != 1 {
			r.SlowRatioThreshold = ratioFromGo(rule.Threshold)
		}
	case circuitbreaker.ErrorRatio:
		r.Count = ratioFromGo(rule.Threshold)
	case circuitbreaker.ErrorCount:
		r.Count = math.Floor(rule.Threshold) - 1
	default:
		return r, fmt.Errorf("strategy %d", rule.Strategy)
	}
	return r, cmp.Or(
		refuseIf(r.Count < 0 || r.SlowRatioThreshold < 0, "threshold %v, which opens without a fault", rule.Threshold),
		refuseIf(rule.RetryTimeoutMs%1000 != 0, "retryTimeoutMs %d, which is not whole seconds", rule.RetryTimeoutMs),
		refuseIf(rule.StatSlidingWindowBucketCount > 1, "statSlidingWindowBucketCount %d", rule.StatSlidingWindowBucketCount),
		refuseIf(rule.ProbeNum > 0, "probeNum %d", rule.ProbeNum),
	)
}
