package rule

import (
	"math"
)

// A row is a value, or a combination, that some clients accept and then do not enforce as written.
// internal/test/effects shows each row on real services, and docs/rule-checks.md explains it.
type row struct {
	code string
	on   clients
	harm harm
	// find gets a rule that has passed its own check.
	find func(typedFields) *Mistake
}

// harm is what a flawed rule does to the other rules of the machine.
type harm int

const (
	alone harm = iota
	// spoils is for a rule that most clients need, so that only the others must go without it.
	spoils
	spoilsAndRefused
)

// table has every row. Check refuses a rule whose rows cover all clients.
var table = map[Kind][]row{
	Flow: {
		newRow("slow-queue", since187, spoilsAndRefused, slowQueue),
		newRow("no-such-caller", all, alone, func(f *FlowFields) *Mistake { return oneCaller(f.LimitApp) }),
		newRow("cluster-ignores", java, alone, flowInCluster),
		newRow("cluster-rate", java, alone, flowTokenRate),
		newRow("related-queue", all, alone, relatedQueue),
		newRow("cold-start", all, alone, coldStart),
		newRow("warm-queue-unlimited", java, alone, warmQueueUnlimited),
		newRow("fraction", all, alone, flowFraction),
		newRow("queue-rounding", before187, alone, func(f *FlowFields) *Mistake { return flowRounding(f, queue, "upgrade to Sentinel 1.8.7 or later") }),
		newRow("warm-queue-rounding", java, alone, func(f *FlowFields) *Mistake { return flowRounding(f, warmUp|queue, "write controlBehavior 1") }),
		newRow("go-slow-queue", golang, alone, goSlowQueue),
		regexTooOld, regexStar, goRefuses(goRefusesFlow),
	},
	Degrade: {
		callerIgnored,
		newRow("error-ratio-one", java&^before180&^java1810, alone, errorRatioOne),
		newRow("slow-ratio-one", java180, alone, slowRatioOne),
		newRow("long-break", java&^before180, alone, longBreak),
		newRow("old-breaker", before180, alone, oldBreaker),
		newRow("old-min-requests", java160, alone, oldMinRequests),
		newRow("time-cap", before180, alone, func(d *degradeFields) *Mistake {
			return timeCap("count", d.Grade == gradeSlowRatio && *d.Count > maxOldRT)
		}),
		regexTooOld, regexStar, goRefuses(goRefusesDegrade),
	},
	System: {
		newRow("no-limit", all, spoilsAndRefused, noLimit),
		newRow("cpu-percent", all&^java160, spoilsAndRefused, cpuPercent),
		newRow("cpu-percent", java160, alone, cpuPercent),
		newRow("system-void", java186, spoils, systemVoid),
		newRow("system-scope", all, alone, systemScope),
		newRow("fraction", java&^before183, alone, func(s *systemFields) *Mistake { return fraction("qps", max(s.QPS, 0), "") }),
		newRow("late-qps", before183, alone, lateQPS),
		newRow("time-cap", before180, alone, func(s *systemFields) *Mistake { return timeCap("avgRt", s.AvgRT >= maxOldRT) }),
		goRefuses(goRefusesSystem),
	},
	Authority: {
		newRow("no-such-caller", all, alone, listedCallers),
		regexTooOld, regexStar, goRefuses(goRefusesAuthority),
	},
	Param: {
		callerIgnored,
		newRow("cluster-ignores", java, alone, paramInCluster),
		newRow("cluster-rate", java, alone, paramTokenRate),
		newRow("item-type", all, alone, itemType),
		newRow("fraction", all, alone, paramFraction),
		newRow("queue-rounding", java, alone, func(p *paramFields) *Mistake { return paramRounding(p, math.Round) }),
		newRow("go-queue-rounding", golang, alone, func(p *paramFields) *Mistake { return paramRounding(p, math.Floor) }),
		regexTooOld, regexStar, goRefuses(goRefusesParam),
	},
	Gateway: {
		newRow("fraction", java, alone, func(g *gatewayFields) *Mistake { return fraction("count", *g.Count, ", with a longer intervalSec") }),
		newRow("queue-rounding", java, alone, gatewayRounding),
		newRow("literal-pattern", java, alone, literalAddress),
		newRow("old-cookie", before180, alone, oldCookie),
	},
	API: {
		newRow("not-a-path", java, alone, eachItem(notAPath)),
		newRow("literal-pattern", java, alone, eachItem(literalPath)),
		newRow("plain-prefix", java, alone, eachItem(plainPrefix)),
		newRow("regex-star", java, alone, eachItem(func(item apiItem) *Mistake {
			return starAfterSlash("pattern", item.MatchStrategy == matchRegex, item.Pattern)
		})),
	},
}

func newRow[F any](code string, on clients, harm harm, find func(F) *Mistake) row {
	return row{code, on, harm, func(fields typedFields) *Mistake { return find(fields.(F)) }}
}
