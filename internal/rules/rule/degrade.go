package rule

import (
	"cmp"
	"fmt"
)

const (
	gradeSlowRatio = iota
	gradeErrorRatio
	gradeErrorCount
)

type degradeFields struct {
	resourceFields
	Grade              int32    `json:"grade"`
	Count              *float64 `json:"count,omitempty"`
	SlowRatioThreshold float64  `json:"slowRatioThreshold"`
	TimeWindow         int32    `json:"timeWindow"`
	MinRequestAmount   int32    `json:"minRequestAmount"`
	StatIntervalMs     int32    `json:"statIntervalMs"`
}

func (d *degradeFields) identity() string { return fmt.Sprintf("%q %d", d.Resource, d.Grade) }

func (d *degradeFields) check() *Mistake {
	return cmp.Or(
		d.checkResource(), oneOf("grade", d.Grade, "slow-call ratio", "error ratio", "error count"), checkCount(d.Count),
		require(d.Grade != gradeErrorRatio || d.Count == nil || *d.Count <= 1, "count", "an error ratio is from 0 to 1"),
		require(d.Grade != gradeSlowRatio || 0 <= d.SlowRatioThreshold && d.SlowRatioThreshold <= 1, "slowRatioThreshold", "it must be from 0 to 1"),
		require(d.TimeWindow > 0, "timeWindow", "it must be 1 or more: the seconds for which the breaker stays open"),
		positive("minRequestAmount", d.MinRequestAmount), positive("statIntervalMs", d.StatIntervalMs),
	)
}

func (d *degradeFields) canonicalize() {
	if d.Grade != gradeSlowRatio {
		d.SlowRatioThreshold = 0
	}
}
