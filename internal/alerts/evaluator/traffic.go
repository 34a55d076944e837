package evaluator

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
)

var infinity = math.Inf(1)

// traffic is one app's calls in a range.
type traffic struct {
	app string
	// from and to are Unix seconds.
	from, to int64
	// totals has the resources that have a sample, and their sum under the empty name.
	totals []query.Total
	// complete is false if more calls may belong to the range. deserted says that the app had no machine at its end.
	complete, deserted bool

	// lastWeek and limits are set only for a condition that needs them. Limits is nil if they could not be read.
	lastWeek weekBefore
	limits   map[string]rule.Rate
}

// weekBefore has each resource's calls a second, passed and blocked, a week earlier.
type weekBefore struct {
	rates    map[string]float64
	complete bool
}

// judge returns the step of a condition on the traffic. A resource without a sample is looked at only if it is
// tracked, is named in the condition, or had calls a week before.
func (t *traffic) judge(c *alertbook.Condition, tracked []string) step {
	v := viewer{traffic: t}
	v.subject.Bounds = v.bounds
	s, byApp := step{at: time.Unix(t.to, 0)}, c.Watch == incident.App
	quiet, overflows, lacking := t.expected(c, tracked), false, false
	look := func(name string, summary *metric.Summary, complete, always bool) {
		// One unknown resource that is not tracked is enough to show that data is lacking.
		if truth := v.decide(c, name, summary, complete); truth == expr.True || always || truth == expr.Unknown && !lacking {
			s.findings = append(s.findings, finding{incident.Subject{Resource: name}, truth, v.facts(c, truth)})
			lacking = lacking || truth == expr.Unknown
		}
	}
	// Any tracked subject gets a finding of its own, so that it does not depend on the rest.
	for _, total := range t.totals {
		overflows = overflows || total.Resource == metric.OverflowName
		if (total.Resource == "") == byApp {
			look(total.Resource, total.Summary, t.complete, quiet[total.Resource])
			delete(quiet, total.Resource)
		}
	}
	for name := range quiet {
		look(name, &metric.Summary{}, t.complete && (byApp || !overflows), true)
	}
	if !t.complete || t.deserted {
		s.rest = expr.Unknown
	}
	slices.SortFunc(s.findings, worstFirst)
	return s
}

// canGlance reports whether a condition could be true for the app while its counts may still grow. If it is for any
// counts, it is for huge ones. With a test of the resource's name that cannot be told, and the answer is yes.
func canGlance(c *alertbook.Condition, app string) bool {
	const huge = 1 << 50
	peaks := metric.Peaks{Pass: huge, Block: huge, Success: huge, Exception: huge, Concurrency: huge}
	v := viewer{traffic: &traffic{app: app, to: 1, limits: map[string]rule.Rate{"": {PerSecond: 1}}}}
	v.subject.Bounds = v.bounds
	all := metric.Summary{Values: metric.Values{Pass: huge, Block: huge, Success: huge, Exception: huge}, Peak: peaks, MachinePeak: peaks}
	return c.Fine() && c.Wait == 0 && (c.Uses("resource") || v.decide(c, "", &all, false) == expr.True)
}

// expected returns the resources to look at even if they have no sample, or nil if there are none.
func (t *traffic) expected(c *alertbook.Condition, tracked []string) (names map[string]bool) {
	if c.Watch == incident.App {
		return map[string]bool{"": true}
	}
	if len(tracked)+len(c.Expression.Resources)+len(t.lastWeek.rates) == 0 {
		return nil
	}
	names = map[string]bool{}
	for _, name := range slices.Concat(tracked, c.Expression.Resources) {
		names[name] = true
	}
	for name := range t.lastWeek.rates {
		names[name] = true
	}
	delete(names, "")
	return names
}

var noCalls incident.Traffic

func worstFirst(a, b finding) int {
	x, y := cmp.Or(a.facts.Traffic, &noCalls), cmp.Or(b.facts.Traffic, &noCalls)
	return cmp.Or(cmp.Compare(y.Block, x.Block), cmp.Compare(y.Exception, x.Exception), cmp.Compare(y.Pass, x.Pass), cmp.Compare(a.Resource, b.Resource))
}

// A viewer shows one resource of the traffic after another to an expression.
type viewer struct {
	*traffic
	subject  expr.Subject
	summary  *metric.Summary
	complete bool
}

func (v *viewer) decide(c *alertbook.Condition, resource string, summary *metric.Summary, complete bool) expr.Truth {
	v.subject, v.summary, v.complete = expr.Subject{App: v.app, Resource: resource, Bounds: v.subject.Bounds}, summary, complete
	truth := c.Expression.Decide(&v.subject)
	// Machines that have all gone silent may be cut off, and not well. So their silence ends no incident as recovered.
	if truth == expr.False && v.deserted {
		return expr.Unknown
	}
	return truth
}

// bounds returns what a measure can be once all calls are in.
func (v *viewer) bounds(m metric.Measure) (low, high float64) {
	s, seconds := v.summary, v.to-v.from
	switch m.Name {
	case alertbook.LastWeekQPS:
		return atLeast(v.lastWeek.rates[v.subject.Resource], v.lastWeek.complete)
	case alertbook.WeekRatio:
		low, high = atLeast(float64(s.Pass+s.Block)/float64(seconds), v.complete)
		lowBefore, highBefore := atLeast(v.lastWeek.rates[v.subject.Resource], v.lastWeek.complete)
		if high == 0 && highBefore == 0 {
			return 1, 1
		}
		return quotient(low, highBefore, 0), quotient(high, lowBefore, infinity)
	case alertbook.LimitRatio:
		return v.limitRatio()
	}
	value := m.Of(s, seconds)
	switch {
	case v.complete:
		return value, value
	case m.Name == "rt" || m.Name == "peak_rt":
		return 0, infinity
	case m.Name == "block_ratio" || m.Name == "exception_ratio":
		return min(value, math.SmallestNonzeroFloat64), infinity // more calls can make it small, but not 0
	}
	return value, infinity
}

func (v *viewer) limitRatio() (low, high float64) {
	limit, limited := v.limits[v.subject.Resource]
	switch {
	case v.limits == nil:
		return 0, infinity
	case !limited:
		return 0, 0
	case limit.PerSecond == 0: // it lets nothing through, so every call is past it
		return atLeast(min(1, float64(v.summary.Block)), v.complete)
	case limit.Shared:
		return atLeast(float64(v.summary.Peak.Pass)/limit.PerSecond, v.complete)
	}
	return atLeast(float64(v.summary.MachinePeak.Pass)/limit.PerSecond, v.complete)
}

func atLeast(value float64, exact bool) (low, high float64) {
	if exact {
		return value, value
	}
	return value, infinity
}

// quotient returns undefined in place of NaN.
func quotient(a, b, undefined float64) float64 {
	if q := a / b; !math.IsNaN(q) {
		return q
	}
	return undefined
}

func (v *viewer) facts(c *alertbook.Condition, truth expr.Truth) incident.Facts {
	if truth != expr.True {
		return incident.Facts{}
	}
	s := v.summary
	t := &incident.Traffic{
		From: time.Unix(v.from, 0).UTC(), To: time.Unix(v.to, 0).UTC(), Partial: !v.complete,
		Pass: s.Pass, Block: s.Block, Exception: s.Exception, RT: math.Round(s.RT()*10) / 10, MachinePeakPass: s.MachinePeak.Pass,
	}
	if c.UsesLastWeek() && v.lastWeek.complete {
		t.LastWeek = new(int64(math.Round(v.lastWeek.rates[v.subject.Resource] * float64(v.to-v.from))))
	}
	return incident.Facts{Traffic: t}
}
