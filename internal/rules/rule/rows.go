package rule

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// The conditions and messages of the table's rows. First come those that several kinds share.

type protecting interface{ protects() *resourceFields }

var (
	regexTooOld = newRow("old-regex", before187, alone, func(p protecting) *Mistake {
		r := p.protects()
		return require(!r.Regex || !strings.ContainsAny(r.Resource, `\.+*?()|[]{}^$`), "regex",
			"this client takes the pattern for a plain name: upgrade to Sentinel 1.8.7 or later, or write a rule for each resource")
	})
	regexStar = newRow("regex-star", all, alone, func(p protecting) *Mistake {
		return starAfterSlash("resource", p.protects().Regex, p.protects().Resource)
	})
	callerIgnored = newRow("caller-ignored", all, alone, func(p protecting) *Mistake {
		return require(meansAnyCaller(p.protects().LimitApp), "limitApp", `this kind of rule ignores it, and applies to every caller: write "default"`)
	})
)

func meansAnyCaller(limitApp string) bool {
	return blank(limitApp) || strings.EqualFold(strings.TrimSpace(limitApp), anyCaller)
}

func starAfterSlash(field string, regex bool, pattern string) *Mistake {
	return require(!regex || !strings.HasSuffix(pattern, "/*"), field, "in a regular expression /* matches only slashes: write /.* for all that follows")
}

// tolerance is the share by which a client's rate may differ from the written one.
const tolerance = 0.1

func near(actual, written float64) bool { return math.Abs(actual-written) <= written*tolerance }

// fraction is for a limit that a client rounds down. More advice may follow its own.
func fraction(field string, count float64, advice string) *Mistake {
	if 0 < count && count < 1 {
		return require(false, field, "a client counts whole calls, so %v blocks every call: write 1 or more%s", count, advice)
	}
	return require(near(math.Floor(count), count), field, "a client counts whole calls, so %v acts as %v: write a whole number%s", count, math.Floor(count), advice)
}

// rounding is for a queue that keeps a whole number of milliseconds between calls.
func rounding(field string, perSecond float64, round func(float64) float64, fix string) *Mistake {
	gap := round(1000 / perSecond)
	if perSecond == 0 || near(1000/gap, perSecond) {
		return nil
	}
	actual := "every call"
	if gap > 0 {
		actual = fmt.Sprintf("%.0f calls a second", 1000/gap)
	}
	return require(false, field, "this queue spaces calls by whole milliseconds, so it lets through %s, not %.0f a second: %s", actual, perSecond, fix)
}

const rejectInstead = "write controlBehavior 0, or a rate such as 100, 200, 250, 500 or 1000 a second"

// timeCap is for a limit on the response time that is above what an old client records.
func timeCap(field string, above bool) *Mistake {
	return require(!above, field, "unless csp.sentinel.statistic.max.rt is raised, this client records no call as longer than %d ms: write less, or upgrade to Sentinel 1.8.1 or later", maxOldRT)
}

// plainCaller is for one name, which a client compares letter by letter with the caller's.
func plainCaller(name string) *Mistake {
	return cmp.Or(
		require(strings.TrimSpace(name) == name, "limitApp", "a client does not trim origins, so %.64q matches no caller: write %.64q", name, strings.TrimSpace(name)),
		require(!strings.Contains(name, "*"), "limitApp", "a client knows no wildcards in origins, so %.64q matches no caller: write each name in full", name),
	)
}

// wideSeparators are what a Chinese keyboard gives in place of a comma.
const wideSeparators = "，、；"

func oneCaller(limitApp string) *Mistake {
	letters := strings.TrimFunc(width.Fold.String(limitApp), func(c rune) bool {
		return !unicode.IsGraphic(c) || unicode.IsSpace(c) || strings.ContainsRune(`.。"'`, c)
	})
	for _, word := range [...]string{anyCaller, "other"} {
		if limitApp != word && strings.EqualFold(letters, word) {
			return require(false, "limitApp", "a client takes %.64q for the name of one caller: write %q", limitApp, word)
		}
	}
	return cmp.Or(
		require(!strings.ContainsAny(limitApp, ","+wideSeparators), "limitApp", "a client takes the whole list for the name of one caller: write a rule for each"),
		plainCaller(limitApp),
	)
}

func listedCallers(a *authorityFields) *Mistake {
	mistake := require(!strings.ContainsAny(a.LimitApp, wideSeparators), "limitApp", `a client splits the list only at ",", and this has a full-width mark: write ","`)
	for name := range strings.SplitSeq(a.LimitApp, ",") {
		mistake = cmp.Or(mistake, plainCaller(name))
	}
	return mistake
}

// Flow rules.

// coldFactor is by how much a cold resource's limit is lower, unless the service sets another.
const coldFactor = 3

// behavior returns the controlBehavior in effect. Consoles hide it for a limit on concurrent calls, which has none.
func (f *FlowFields) behavior() int32 {
	if f.Grade != GradeQPS {
		return 0
	}
	return f.ControlBehavior
}

func slowQueue(f *FlowFields) *Mistake {
	return require(f.behavior() != queue || *f.Count == 0 || *f.Count >= 0.5, "count",
		"Sentinel 1.8.7 and later fail on a queue this slow, and then load none of the flow rules: the least count is 0.5")
}

func goSlowQueue(f *FlowFields) *Mistake {
	return cmp.Or(
		require(f.behavior() != queue || *f.Count == 0 || *f.Count >= 1, "count", "sentinel-golang blocks every call in a queue this slow: write 1 or more"),
		require(f.behavior() != warmUp|queue || *f.Count >= coldFactor, "count", "sentinel-golang blocks every call in a queue that starts below 1 a second: write %d or more", coldFactor),
	)
}

func relatedQueue(f *FlowFields) *Mistake {
	return require(f.Strategy != strategyRelated || f.behavior()&queue == 0, "controlBehavior",
		"a queue spaces the resource's own calls, whatever the related resource does: write controlBehavior 0, or strategy 0")
}

func coldStart(f *FlowFields) *Mistake {
	return require(f.behavior() != warmUp || *f.Count == 0 || *f.Count >= coldFactor, "count",
		"a warm-up starts at a third of it, which is less than one call, so every call is blocked for ever: write %d or more, or controlBehavior 0", coldFactor)
}

func warmQueueUnlimited(f *FlowFields) *Mistake {
	return require(f.behavior() != warmUp|queue || *f.Count*float64(f.WarmUpPeriodSec) >= 2, "count",
		"count times warmUpPeriodSec is under 2, so a client divides by zero and lets every call through: raise one of them, or write controlBehavior 0")
}

func flowFraction(f *FlowFields) *Mistake {
	switch {
	case f.ClusterMode || f.behavior()&queue != 0:
		return nil
	case f.Grade == GradeQPS:
		return fraction("count", *f.Count, ", or queue with controlBehavior 2, which takes any count from 0.5")
	}
	return fraction("count", *f.Count, "")
}

func flowRounding(f *FlowFields, behavior int32, fix string) *Mistake {
	if f.behavior() != behavior {
		return nil
	}
	return rounding("count", *f.Count, math.Round, fix+", or a count such as 100, 200, 250, 500 or 1000")
}

// ignoredInCluster is for a field that a token server does not read.
func ignoredInCluster(plain bool, field, value string) *Mistake {
	return require(plain, field, "a token server ignores it, and limits the calls a second of all callers: write %s, or turn clusterMode off", value)
}

func flowInCluster(f *FlowFields) *Mistake {
	if !f.ClusterMode {
		return nil
	}
	return cmp.Or(
		ignoredInCluster(f.Grade == GradeQPS, "grade", "1"), ignoredInCluster(f.LimitApp == anyCaller, "limitApp", `"default"`),
		ignoredInCluster(f.Strategy == 0, "strategy", "0"), ignoredInCluster(f.ControlBehavior == 0, "controlBehavior", "0"),
	)
}

func flowTokenRate(f *FlowFields) *Mistake {
	if !f.ClusterMode {
		return nil
	}
	return f.ClusterConfig.checkRate(*f.Count)
}

// checkRate follows a token server, which grants a call while the window's mean rate plus 1 is within the count.
// A count for each client is multiplied by their number, so only its lower bound is known.
func (t *tokenFields) checkRate(count float64) *Mistake {
	if count < 1 {
		return require(count == 0, "count", "a token server blocks every call while its limit is under 1, and so does a machine that cannot reach it: write 1 or more")
	}
	seconds := float64(t.WindowIntervalMs) / 1000
	actual := (math.Floor((count-1)*seconds) + 1) / seconds
	return require(t.ThresholdType == 0 || near(actual, count), "count",
		"a token server lets through %.3g calls a second for it: write a whole number, with clusterConfig.windowIntervalMs 1000", actual)
}

// Circuit breakers.

const (
	// maxOldRT is the longest response time in ms that a client before 1.8.0 records, unless the service sets another.
	maxOldRT = 4900
	// oldMinimum is how many calls a client before 1.8.0 waits for, where it has no field for that.
	oldMinimum = 5
)

func errorRatioOne(d *degradeFields) *Mistake {
	return require(d.Grade != gradeErrorRatio || *d.Count < 1, "count",
		"this client opens only above the ratio, and none is above 1: write 0.99, or upgrade to Sentinel 1.8.10 or later")
}

func slowRatioOne(d *degradeFields) *Mistake {
	return require(d.Grade != gradeSlowRatio || d.SlowRatioThreshold < 1, "slowRatioThreshold",
		"Sentinel 1.8.0 opens only above the ratio, and none is above 1: write 0.99, or upgrade to Sentinel 1.8.1 or later")
}

func longBreak(d *degradeFields) *Mistake {
	const longest = math.MaxInt32 / 1000
	return require(d.TimeWindow <= longest, "timeWindow", "its milliseconds overflow in this client, which may then close the breaker at once: write %d or less", longest)
}

func oldBreaker(d *degradeFields) *Mistake {
	const upgrade = ", or upgrade to Sentinel 1.8.1 or later"
	interval, minimumHolds := int32(1000), d.Grade == gradeErrorRatio || d.MinRequestAmount == oldMinimum
	if d.Grade == gradeErrorCount {
		interval, minimumHolds = 60_000, minimumHolds || float64(d.MinRequestAmount) <= *d.Count+1
	}
	return cmp.Or(
		require(d.Grade != gradeSlowRatio || d.SlowRatioThreshold == 1, "slowRatioThreshold", "this client has no ratio of slow calls, and opens by their mean time: write 1"+upgrade),
		require(d.StatIntervalMs == interval, "statIntervalMs", "this client always counts over %d ms for this grade: write that"+upgrade, interval),
		require(minimumHolds, "minRequestAmount", "this client ignores it for this grade: write %d"+upgrade, oldMinimum),
		require(d.Grade == gradeSlowRatio || *d.Count > 0, "count", "this client opens at the count and not above it, so 0 opens without any error: write more than 0"+upgrade),
	)
}

func oldMinRequests(d *degradeFields) *Mistake {
	return require(d.Grade != gradeErrorRatio || d.MinRequestAmount == oldMinimum, "minRequestAmount", "this client always takes %d: write that, or upgrade to Sentinel 1.7.0 or later", oldMinimum)
}

// System rules.

func noLimit(s *systemFields) *Mistake {
	return require(len(s.limits()) > 0, "", "it sets no limit, which can turn all others off: give highestSystemLoad, highestCpuUsage, qps, avgRt or maxThread")
}

func cpuPercent(s *systemFields) *Mistake {
	return require(s.HighestCPUUsage <= 1, "highestCpuUsage", "it must be from 0 to 1, or else it sets no limit, which can turn all others off")
}

func systemVoid(*systemFields) *Mistake {
	return require(false, "", "Sentinel 1.8.6 fails as it logs a call that a system rule blocks, and lets that call through, past its flow rules too: upgrade to Sentinel 1.8.7 or later")
}

func systemScope(s *systemFields) *Mistake {
	const reason = "a system rule ignores it, and limits all inbound calls together: leave it out, or write a flow rule"
	return cmp.Or(require(blank(s.Resource), "resource", reason), require(meansAnyCaller(s.LimitApp), "limitApp", reason))
}

func lateQPS(s *systemFields) *Mistake {
	return require(s.QPS < 0, "qps", "this client counts a call only when it ends, so any number of slow calls get in: upgrade to Sentinel 1.8.3 or later, but not 1.8.6")
}

// Hot parameter rules.

func paramInCluster(p *paramFields) *Mistake {
	switch {
	case !p.ClusterMode:
		return nil
	case p.Grade == GradeConcurrency:
		return require(p.ClusterConfig.ThresholdType == 0, "grade", "each machine limits concurrent calls by itself, and asks no token server: write 1, or turn clusterMode off")
	}
	return cmp.Or(
		ignoredInCluster(p.DurationInSec == 1, "durationInSec", "1"), ignoredInCluster(p.BurstCount == 0, "burstCount", "0"),
		ignoredInCluster(p.ControlBehavior == 0, "controlBehavior", "0"),
	)
}

func paramTokenRate(p *paramFields) *Mistake {
	if !p.ClusterMode || p.Grade != GradeQPS {
		return nil
	}
	return (*tokenFields)(p.ClusterConfig).checkRate(*p.Count)
}

func itemType(p *paramFields) *Mistake {
	for i, item := range p.Items {
		class := strings.ToLower(strings.TrimSpace(item.ClassType))
		if value, _ := item.value(); strings.HasPrefix(value, "text ") && !slices.Contains([]string{"", "string", "java.lang.string"}, class) {
			return require(false, fmt.Sprint("paramFlowItemList.", i, ".classType"),
				"a client does not know %.64q, and matches the item only with text: write int, long, short, byte, double, float, boolean, char or java.lang.String", item.ClassType)
		}
	}
	return nil
}

func paramFraction(p *paramFields) *Mistake {
	if p.ClusterMode && p.Grade == GradeQPS {
		return nil
	}
	return fraction("count", *p.Count, ", with a longer durationInSec")
}

func paramRounding(p *paramFields, round func(float64) float64) *Mistake {
	if p.Grade != GradeQPS || p.ControlBehavior != queue {
		return nil
	}
	seconds := float64(p.DurationInSec)
	mistake := rounding("count", math.Floor(*p.Count)/seconds, round, rejectInstead)
	for i, item := range p.Items {
		mistake = cmp.Or(mistake, rounding(fmt.Sprint("paramFlowItemList.", i, ".count"), float64(*item.Count)/seconds, round, rejectInstead))
	}
	return mistake
}

// Gateway rules and API groups.

func gatewayRounding(g *gatewayFields) *Mistake {
	if g.Grade != GradeQPS || g.ControlBehavior != queue {
		return nil
	}
	return rounding("count", math.Floor(*g.Count)/float64(g.IntervalSec), math.Round, rejectInstead)
}

func literalAddress(g *gatewayFields) *Mistake {
	p := g.ParamItem
	return require(p == nil || p.ParseStrategy > parseHost || p.MatchStrategy == matchRegex || !strings.ContainsAny(p.Pattern, "*/"), "paramItem.pattern",
		`it is compared as plain text, and no address or host has * or / in it: write a regular expression such as 10\.1\..* with matchStrategy 2`)
}

func oldCookie(g *gatewayFields) *Mistake {
	return require(g.ParamItem == nil || g.ParamItem.ParseStrategy != parseCookie, "paramItem.parseStrategy",
		"this version's adapter for Spring Cloud Gateway looks for the cookie in the response, and never finds it: upgrade to Sentinel 1.8.0 or later")
}

func eachItem(find func(apiItem) *Mistake) func(*apiFields) *Mistake {
	return func(a *apiFields) *Mistake {
		for i, item := range a.Items {
			if mistake := find(item); mistake != nil {
				mistake.Field = fmt.Sprint("predicateItems.", i, ".", mistake.Field)
				return mistake
			}
		}
		return nil
	}
}

func notAPath(item apiItem) *Mistake {
	return cmp.Or(
		require(strings.TrimSpace(item.Pattern) == item.Pattern, "pattern", "a gateway does not trim it, so it matches no request: remove the space round it"),
		require(item.MatchStrategy == matchRegex || strings.HasPrefix(item.Pattern, "/"), "pattern", "it is compared with a request's path, so it must start with /"),
		require(item.MatchStrategy != matchExact || !strings.Contains(item.Pattern, "?"), "pattern", "it is compared with a request's path, which has no query: leave out the ? and what follows"),
	)
}

func literalPath(item apiItem) *Mistake {
	return require(item.MatchStrategy != matchExact || !strings.ContainsAny(item.Pattern, "*{"), "matchStrategy",
		"0, the default, compares %.64q with the path as plain text: write 1 for a pattern such as /books/**, or 2 for a regular expression", item.Pattern)
}

func plainPrefix(item apiItem) *Mistake {
	return require(item.MatchStrategy != matchPrefix || strings.ContainsAny(item.Pattern, "*?{"), "pattern",
		"matchStrategy 1 needs a wildcard, and without one matches no request: write %.70q, or matchStrategy 0 for this path alone", strings.TrimSuffix(item.Pattern, "/")+"/**")
}
