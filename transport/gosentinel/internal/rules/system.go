package rules

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/alibaba/sentinel-golang/core/system"
)

// A systemRule has limits, and a negative one is not set. Java blocks above
// avgRt and maxThread, and Go at them, so each is one more in Go.
type systemRule struct {
	ID                *int64  `json:"id,omitempty"`
	HighestSystemLoad float64 `json:"highestSystemLoad"`
	HighestCPUUsage   float64 `json:"highestCpuUsage"`
	QPS               float64 `json:"qps"`
	AvgRT             int64   `json:"avgRt"`
	MaxThread         int64   `json:"maxThread"`
}

var noLimits = systemRule{HighestSystemLoad: -1, HighestCPUUsage: -1, QPS: -1, AvgRT: -1, MaxThread: -1}

func (systemRule) name() string { return "system" }

// sentinel-golang takes a limit of up to 1, and compares it with a percentage.
var errCPU = errors.New("highestCpuUsage: sentinel-golang would read 0.8 as 0.8 % of one core, and block nearly everything")

func setSystem(data []byte) error {
	var rules []*system.Rule
	err := decodeEach(data, noLimits, func(r systemRule) error {
		before := len(rules)
		add := func(metric system.MetricType, limit, shift float64, strategy system.AdaptiveStrategy) {
			if limit >= 0 {
				rules = append(rules, &system.Rule{ID: subject{ID: r.ID}.id(), MetricType: metric, TriggerCount: limit + shift, Strategy: strategy})
			}
		}
		add(system.Load, r.HighestSystemLoad, 0, system.BBR)
		add(system.InboundQPS, r.QPS, 0, system.NoAdaptive)
		add(system.AvgRT, float64(r.AvgRT), 1, system.NoAdaptive)
		add(system.Concurrency, float64(r.MaxThread), 1, system.NoAdaptive)
		return cmp.Or(
			refuseIf(r.HighestCPUUsage >= 0, "%w", errCPU),
			refuseIf(len(rules) == before, "it sets no limit"),
			checkWholeNumber("qps", max(r.QPS, 0), 0, math.MaxInt32),
			checkWholeNumber("avgRt", max(r.AvgRT, 0), 0, math.MaxInt32),
			checkWholeNumber("maxThread", max(r.MaxThread, 0), 0, math.MaxInt32),
		)
	})
	if err != nil {
		return err
	}
	return load(system.LoadRules, rules)
}

// getSystem gives one rule for each limit, as Java does.
func getSystem() ([]byte, error) {
	var list listing[systemRule]
	inForce := system.GetRules()
	for metric := range system.MetricTypeSize {
		for _, rule := range inForce {
			if rule.MetricType == metric {
				list.add(fromSystem(rule))
			}
		}
	}
	return list.json()
}

func fromSystem(rule system.Rule) (systemRule, error) {
	r, limit := noLimits, math.Ceil(rule.TriggerCount)
	r.ID = newSubject(rule.ID, "").ID
	switch rule.MetricType {
	case system.Load:
		r.HighestSystemLoad = rule.TriggerCount
		return r, refuseIf(rule.Strategy != system.BBR, "a load limit without BBR")
	case system.InboundQPS:
		r.QPS = limit
		return r, nil
	case system.AvgRT:
		r.AvgRT = int64(limit) - 1
	case system.Concurrency:
		r.MaxThread = int64(limit) - 1
	default:
		return r, fmt.Errorf("a limit on %s, which is a percentage here", rule.MetricType)
	}
	return r, refuseIf(limit == 0, "a limit of 0 on %s, which blocks everything", rule.MetricType)
}
