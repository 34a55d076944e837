package rule

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// goRefuses makes the row for what transport/gosentinel cannot express. It refuses the whole list for one such rule.
func goRefuses[F any](find func(F) *Mistake) row { return newRow("go-lacks", golang, spoils, find) }

func goLacks(has bool, field, what string) *Mistake {
	return require(has, field, "sentinel-golang has no %s: remove the rule, or do without it on Go services", what)
}

func goWhole(field string, value float64, least, most int64) *Mistake {
	return require(value == math.Trunc(value) && float64(least) <= value && value <= float64(most), field, "sentinel-golang takes only a whole number from %d to %d", least, most)
}

func goRatio(field string, ratio float64) *Mistake {
	const steps = 1e7
	return require(ratio < 1 && math.Round(ratio*steps)/steps == ratio, field, "sentinel-golang takes only a ratio below 1 with up to 7 decimals, such as 0.99")
}

func goRefusesResource(r resourceFields, clusterMode bool) *Mistake {
	return cmp.Or(goLacks(!r.Regex, "regex", "patterns for resources"), goLacks(r.LimitApp == anyCaller, "limitApp", "callers"), goLacks(!clusterMode, "clusterMode", "token server"))
}

func goRefusesFlow(f *FlowFields) *Mistake {
	mistake := cmp.Or(goRefusesResource(f.resourceFields, f.ClusterMode), goLacks(f.Strategy != strategyChain, "strategy", "call chains"))
	if f.Grade == GradeConcurrency {
		return cmp.Or(mistake, goLacks(f.Strategy == 0, "strategy", "limit by a related resource's concurrent calls"), goWhole("count", *f.Count, 1, math.MaxUint32))
	}
	return cmp.Or(mistake, require(f.ControlBehavior&warmUp == 0 || *f.Count*float64(f.WarmUpPeriodSec) >= 2, "count", "sentinel-golang cannot warm up unless count times warmUpPeriodSec is 2 or more"))
}

func goRefusesDegrade(d *degradeFields) *Mistake {
	mistake := cmp.Or(goRefusesResource(d.resourceFields, false), goWhole("timeWindow", float64(d.TimeWindow), 1, math.MaxUint32/1000))
	if d.Grade == gradeErrorRatio {
		return cmp.Or(mistake, goRatio("count", *d.Count))
	}
	if d.Grade == gradeSlowRatio && d.SlowRatioThreshold != 1 {
		mistake = cmp.Or(mistake, goRatio("slowRatioThreshold", d.SlowRatioThreshold))
	}
	return cmp.Or(mistake, goWhole("count", *d.Count, 0, math.MaxInt32))
}

func goRefusesSystem(s *systemFields) *Mistake {
	return cmp.Or(
		goLacks(s.HighestCPUUsage < 0, "highestCpuUsage", "working limit on the CPU"), goWhole("qps", max(s.QPS, 0), 0, math.MaxInt32),
		goWhole("avgRt", float64(max(s.AvgRT, 0)), 0, math.MaxInt32), goWhole("maxThread", float64(max(s.MaxThread, 0)), 0, math.MaxInt32),
	)
}

func goRefusesAuthority(*authorityFields) *Mistake { return goLacks(false, "", "authority rules") }

func goRefusesParam(p *paramFields) *Mistake {
	char := slices.IndexFunc(p.Items, func(item paramItem) bool { return item.ClassType == "char" })
	return cmp.Or(
		goRefusesResource(p.resourceFields, p.ClusterMode), goWhole("count", *p.Count, 0, math.MaxInt32), goWhole("durationInSec", float64(p.DurationInSec), 1, math.MaxInt32),
		goLacks(char < 0, fmt.Sprint("paramFlowItemList.", char, ".classType"), "type char"),
	)
}
