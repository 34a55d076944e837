package judge

import (
	"maps"
	"math"
	"slices"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/metric"
)

// rest stands for the sum of all resources that no changed rule names.
const rest = ""

// A trial is what a canary tries, and where.
type trial struct {
	canary map[string]bool
	// named has the resources of the changed rules, sorted.
	named []string
	// tried and held are the limits on the canary's machines, and on the others.
	tried, held map[string]rule.Rate
}

func trialOf(kind rule.Kind, v rulebook.Version) trial {
	t := trial{canary: map[string]bool{}, tried: rule.Rates(kind, v.Rules), held: rule.Rates(kind, v.Main())}
	for _, machine := range v.Canary.Machines {
		t.canary[machine] = true
	}
	named := map[string]bool{}
	for _, effect := range v.OnTrial(kind) {
		for _, r := range []rule.Rule{effect.Before, effect.After} {
			if subject, isPattern := rule.Target(kind, r); r != nil && kind != rule.System && !isPattern {
				named[rule.Logged(subject)] = true
			}
		}
	}
	t.named = slices.Sorted(maps.Keys(named))
	return t
}

// A tally sums the calls of some machines.
type tally struct {
	metric.Values
	// overTried and overHeld are the calls that replay expects the canary's limit to reject, and the others' limit.
	overTried, overHeld int64
}

func (t *tally) add(other tally) {
	t.Add(other.Values)
	t.overTried, t.overHeld = t.overTried+other.overTried, t.overHeld+other.overHeld
}

func (t tally) calls() int64 { return t.Pass + t.Block }

func share(part, whole int64) float64 { return float64(part) / float64(max(1, whole)) }

// sides is one resource's calls on both groups of machines.
type sides struct{ canary, others tally }

func sum(windows []sides) (total sides) {
	for _, w := range windows {
		total.canary.add(w.canary)
		total.others.add(w.others)
	}
	return total
}

// A record has each named resource and the rest, window by window.
type record struct {
	trial
	from, to   metric.Window
	byResource map[string][]sides
}

func (t trial) newRecord(from, to metric.Window) record {
	r := record{t, from, to, map[string][]sides{rest: make([]sides, to-from)}}
	for _, resource := range t.named {
		r.byResource[resource] = make([]sides, to-from)
	}
	return r
}

func (r record) add(s query.Sample) {
	over := func(rates map[string]rule.Rate) int64 {
		if rate, limited := rates[s.Resource]; limited && !rate.Shared {
			return rule.Limit{PerSecond: int64(min(rate.PerSecond, math.MaxInt32))}.Rejects(s.Pass + s.Block)
		}
		return 0
	}
	w := &r.byResource[s.Resource][metric.WindowOf(s.Second)-r.from]
	side := &w.others
	if r.canary[s.Machine] {
		side = &w.canary
	}
	side.add(tally{*s.Values, over(r.tried), over(r.held)})
}

// keepOnlyDemandBefore forgets what became of the calls before a window. Under other rules, such as those of a
// canary that has just failed, that says nothing of what is usual.
func (r record) keepOnlyDemandBefore(w metric.Window) {
	for _, windows := range r.byResource {
		for i := range min(max(0, w-r.from), r.to-r.from) {
			for _, t := range []*tally{&windows[i].canary, &windows[i].others} {
				*t = tally{Values: metric.Values{Pass: t.calls()}, overTried: t.overTried}
			}
		}
	}
}
