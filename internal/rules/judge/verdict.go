package judge

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/metric"
)

const (
	// streak is how many windows in a row must be harmful to end a trial in its first minute. Later it takes
	// lateStreak, since harm that begins only then is more often a surge of calls.
	streak, lateStreak = 3, 6
	maxFigures         = 10
)

// A comparison is one resource during a trial, and before it.
type comparison struct {
	resource     string
	earlier, now []sides
	before       sides
}

func compare(before, now record) (all []comparison) {
	for _, resource := range append(slices.Clip(now.named), rest) {
		all = append(all, comparison{resource, before.byResource[resource], now.byResource[resource], sum(before.byResource[resource])})
	}
	return all
}

// harm says how the calls are harmful by a measure, or returns "". The margin raises the threshold.
func (c comparison) harm(m measure, now sides, margin float64) string {
	value, calls := m.of(now.canary)
	expected := m.expected(c.before, now)
	// Without calls on the others, or before, there is nothing to compare with.
	if calls == 0 || now.others.calls()+c.before.canary.calls() == 0 || value < m.harmful(expected)+margin {
		return ""
	}
	return m.describe(value, expected)
}

func shutsOff(now sides) string {
	if blocked := share(now.canary.Block, now.canary.calls()); blocked > shutOff && unavoidable(now) < shutOff/2 {
		return fmt.Sprintf("the canary blocked %s of the calls, and no rule that blocks nearly all is promoted unwatched", percent(blocked))
	}
	return ""
}

// usualWorst returns the highest value that the canary's machines kept up for a streak before the trial.
func (c comparison) usualWorst(m measure) (worst float64) {
	for end := streak; end <= len(c.earlier); end++ {
		least := math.Inf(1)
		for _, w := range c.earlier[end-streak : end] {
			least = min(least, m.usual(w.canary))
		}
		worst = max(worst, least)
	}
	return worst
}

// lately returns what harm says of the latest windows together, if it finds some in each of enough of them. It also
// returns the first of those windows.
func (c comparison) lately(harm func(sides) string, certain func(tally) bool) (cause string, first int) {
	count, needed := 0, streak
	if len(c.now) >= int(metric.Minute) {
		needed = lateStreak
	}
	for first = len(c.now); first > 0 && (c.now[first-1].canary.calls() == 0 || harm(c.now[first-1]) != ""); first-- {
		count += int(min(1, c.now[first-1].canary.calls()))
	}
	if total := sum(c.now[first:]); count >= needed && certain(total.canary) {
		return harm(total), first
	}
	return "", 0
}

// early returns a verdict of Failed if the latest windows leave no doubt, and otherwise nil. They need not be complete.
func early(before, now record) *rulebook.Verdict {
	all := compare(before, now)
	for at, c := range all {
		cause, first := c.lately(shutsOff, blocks.certain)
		for i := 0; cause == "" && i < len(measures); i++ {
			m := measures[i]
			floor := sync.OnceValue(func() float64 { return 1.25 * c.usualWorst(m) })
			cause, first = c.lately(func(now sides) string {
				if value, _ := m.of(now.canary); c.harm(m, now, m.margin) == "" || value < floor() {
					return ""
				}
				return c.harm(m, now, m.margin)
			}, m.certain)
		}
		if cause != "" {
			for i := range all {
				all[i].now = all[i].now[first:]
			}
			return new(verdictOf(rulebook.Failed, cause, all, at, now.from+metric.Window(first), now.to))
		}
	}
	return nil
}

// final returns the verdict on a whole trial. Lack, if set, says why the record does not show all that the canary did.
func final(before, now record, lack string) rulebook.Verdict {
	all := compare(before, now)
	decided := func(result rulebook.Result, cause string, at int) rulebook.Verdict {
		return verdictOf(result, cause, all, at, now.from, now.to)
	}
	for at, c := range all {
		if cause := c.failure(); cause != "" {
			return decided(rulebook.Failed, cause, at)
		}
	}
	if lack != "" {
		return decided(rulebook.Inconclusive, lack, -1)
	}
	for at, c := range all {
		if cause := c.doubt(c.resource != rest || len(all) == 1); cause != "" {
			return decided(rulebook.Inconclusive, cause, at)
		}
	}
	return decided(rulebook.Passed, "the canary's blocks, failures and response time were as expected", -1)
}

func (c comparison) failure() string {
	total := sum(c.now)
	if cause := shutsOff(total); cause != "" && blocks.certain(total.canary) {
		return cause
	}
	for _, m := range measures {
		var busy, harmful int64
		for _, w := range c.now {
			if busy += min(1, w.canary.calls()); c.harm(m, w, 0) != "" {
				harmful++
			}
		}
		if cause := c.harm(m, total, 0); cause != "" && m.certain(total.canary) && share(harmful, busy) >= m.lasting {
			return cause
		}
	}
	return ""
}

// doubt says why the resource does not pass, or returns "". Unless it is needed, it passes without traffic.
func (c comparison) doubt(needed bool) string {
	total := sum(c.now)
	if total.canary.calls() < leastCalls || total.others.calls() < leastCalls {
		if !needed {
			return ""
		}
		return fmt.Sprintf("too little traffic: the canary had %d calls and the other machines %d, and each side needs %d", total.canary.calls(), total.others.calls(), leastCalls)
	}
	for _, m := range measures {
		if value, calls := m.of(total.canary); value > m.harmless(m.expected(c.before, total), calls) {
			return fmt.Sprintf("too much to pass, and too little or too brief to fail: %s", m.describe(value, m.expected(c.before, total)))
		}
	}
	return ""
}

// verdictOf names the comparison that decided, unless that is negative, and puts its figures first.
func verdictOf(result rulebook.Result, cause string, all []comparison, decided int, from, to metric.Window) rulebook.Verdict {
	switch {
	case decided < 0:
	case all[decided].resource == rest:
		cause = fmt.Sprintf("on the resources that no changed rule names: %s", cause)
	default:
		cause = fmt.Sprintf("on %.200q: %s", all[decided].resource, cause)
	}
	if decided > 0 {
		all = slices.Concat(all[decided:decided+1], all[:decided], all[decided+1:])
	}
	v := rulebook.Verdict{Result: result, Cause: cause, From: from.Time(), To: to.Time()}
	for _, c := range all {
		if total := sum(c.now); len(v.Figures) < maxFigures && (c.resource != rest || total.canary.calls() > 0) {
			v.Figures = append(v.Figures, c.figures(total))
		}
	}
	return v
}

func (c comparison) figures(total sides) rulebook.Figures {
	tenths := func(ms float64) float64 { return math.Round(ms*10) / 10 }
	conduct := func(t tally) rulebook.Conduct {
		return rulebook.Conduct{Calls: t.calls(), Blocked: t.Block, Failed: t.Exception, RT: tenths(t.RT())}
	}
	count := func(m measure) int64 {
		_, calls := m.of(total.canary)
		return int64(math.Round(m.expected(c.before, total) * float64(calls)))
	}
	return rulebook.Figures{
		Resource: fmt.Sprintf("%.500s", c.resource), Canary: conduct(total.canary), Others: conduct(total.others),
		Expected: rulebook.Conduct{Calls: total.canary.calls(), Blocked: count(blocks), Failed: count(failures), RT: tenths(slowness.expected(c.before, total))},
	}
}
