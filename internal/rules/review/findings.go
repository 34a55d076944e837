package review

import (
	"cmp"
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/preflight"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
)

// A Kind is what a finding says.
type Kind string

// The kinds, from the worst on.
const (
	Blocks      Kind = "blocks"
	Uneven      Kind = "uneven"
	Soon        Kind = "soon"
	Unprotected Kind = "unprotected"
	TooHigh     Kind = "too_high"
	Unused      Kind = "unused"
)

const (
	// Growth is judged on that many days, must have added that share over them, and is followed that far ahead.
	growthDays, leastGrowth, horizonDays = 14, 0.1, 30
	// A limit protects nothing if it is that many times the highest demand, and that many calls above it.
	uselessFactor, uselessMargin = 10, 100
	// busyDemand is the ordinary peak from which a resource should have a rule.
	busyDemand = 50
	// maxSearches bounds the near names that are looked for in one app.
	maxSearches = 100
)

// A Finding is something that is wrong with a limit.
type Finding struct {
	Kind     Kind      `json:"kind" enum:"blocks,uneven,soon,unprotected,too_high,unused"`
	App      string    `json:"app"`
	Resource string    `json:"resource"`
	RuleKind rule.Kind `json:"ruleKind,omitempty" doc:"Of an unused rule"`
	Message  string    `json:"message" doc:"The finding and its evidence, in words"`
	Link     string    `json:"link" example:"#/resource?app=shop&resource=..." doc:"A page of the console"`
	Peak
	Limit    *float64 `json:"limit,omitempty"`
	Ordinary int64    `json:"ordinary,omitempty" doc:"The demand that a quarter of the usable days or hours reached"`
	Over     int      `json:"over,omitempty" doc:"In how many of them the demand was over the limit"`
	Others   float64  `json:"others,omitempty" doc:"With uneven: what the other machines had at most, on average, in the busiest machine's peak"`
	DaysLeft int      `json:"daysLeft,omitempty" doc:"With soon: until the demand reaches the limit"`
	Near     string   `json:"near,omitempty" doc:"With unused: a resource with calls and a near name"`
	Data     Data     `json:"data"`

	// weight orders the findings of one rank.
	weight float64
}

// rank puts a rule that misses its resource by a slip above those that are only left over.
func (f Finding) rank() int {
	switch {
	case f.Kind == Blocks || f.Kind == Uneven:
		return 0
	case f.Kind == Soon:
		return 1
	case f.Near != "":
		return 2
	}
	return 3 + slices.Index([]Kind{Unprotected, TooHigh, Unused}, f.Kind)
}

func (h history) findings(app string, loads []query.Load, limits limits) (all []Finding) {
	if !h.enough() {
		return nil
	}
	called := map[string]bool{}
	for _, load := range loads {
		called[load.Resource] = true
		f := Finding{App: app, Resource: load.Resource, Peak: peakOf(load.Demand), Data: h.Data}
		if rate, limited := limits.rates[load.Resource]; limited {
			h.judgeLimit(&f, load, rate, limits.temporary[load.Resource])
		} else if load.Resource != metric.OverflowName && load.Demand.Machine.Least >= busyDemand && !limits.protects(load.Resource) {
			h.judgeBare(&f, load)
		}
		if f.Kind != "" {
			f.Link = h.link(f)
			all = append(all, f)
		}
	}
	if !called[metric.OverflowName] { // any resource's calls may be in that row
		all = append(all, h.unused(app, called, limits)...)
	}
	slices.SortFunc(all, WorstFirst)
	return all
}

// peaks returns the least that the demand was in each usable point.
func (h history) peaks(load query.Load, rate rule.Rate) []float64 {
	peaks := make([]float64, len(h.usable))
	for i, point := range h.usable {
		peaks[i] = least(rate, load.Points[point])
	}
	return peaks
}

// least is the lower bound, except that passes at the limit together with blocks count as a demand over it.
// Older data shows no more than that of a limit that has blocked a few calls.
func least(rate rule.Rate, d metric.Demand) float64 {
	b := against(rate, d)
	if !b.Exact() && b.Least == int64(rate.PerSecond) {
		return float64(b.Least + 1)
	}
	return float64(b.Least)
}

func (h history) often(count int) string {
	if h.byDays() {
		return fmt.Sprintf("on %d of %d days", count, h.Usable)
	}
	return fmt.Sprintf("in %d of %d hours", count, h.Usable)
}

func number(n float64) string { return strconv.FormatFloat(math.Round(n*100)/100, 'f', -1, 64) }

func countOver(peaks []float64, limit float64) (count int) {
	for _, peak := range peaks {
		if peak > limit {
			count++
		}
	}
	return count
}

func (h history) judgeLimit(f *Finding, load query.Load, rate rule.Rate, temporary bool) {
	limit, peaks := rate.PerSecond, h.peaks(load, rate)
	ordinary, most := highest(peaks, quarter(len(peaks))), float64(against(rate, load.Demand).Most)
	f.Limit, f.Ordinary, f.Over = &limit, int64(ordinary), countOver(peaks, limit)
	latest := peaks // so that a cause which has ended, or has only just begun, counts as it is now
	if h.byDays() {
		latest = peaks[max(0, len(peaks)-week):]
	}
	switch {
	case limit == 0: // the resource is shut off on purpose
	case ordinary > limit && countOver(latest, limit) > 0 || median(latest) > limit:
		f.Kind, f.weight = Blocks, max(ordinary, median(latest))/limit
		f.Message = fmt.Sprintf("the limit of %s blocks ordinary traffic: the demand was over it %s", number(limit), h.often(f.Over))
		if others, uneven := h.uneven(load, rate); uneven {
			f.Kind, f.Others = Uneven, math.Ceil(others)
			f.Message = fmt.Sprintf("one machine blocks while the others idle: it was over the limit of %s %s, when the others had at most %s calls a second on average",
				number(limit), h.often(f.Over), number(f.Others))
		}
	case h.hasWeek() && !temporary && limit >= uselessFactor*most && limit >= most+uselessMargin:
		f.Kind, f.weight = TooHigh, limit/max(1, most)
		f.Message = fmt.Sprintf("the limit of %s protects nothing: the demand was never over %s in %d days", number(limit), number(most), h.Usable)
	default:
		if level, slope := h.trend(peaks); slope > 0 && limit-level <= slope*horizonDays {
			f.Kind, f.DaysLeft = Soon, max(1, int(math.Ceil((limit-level)/slope)))
			f.weight = -float64(f.DaysLeft)
			f.Message = fmt.Sprintf("the limit of %s will block in about %d days: the daily peak is near %s, and grows by %s a week",
				number(limit), f.DaysLeft, number(math.Round(level)), number(math.Round(slope*week*10)/10))
		}
	}
}

// uneven reports whether the others were idle in most of the points in which a machine was over the limit, and
// returns their usual load then. Their sum cannot have been more than the app's peak less that machine's.
func (h history) uneven(load query.Load, rate rule.Rate) (others float64, is bool) {
	var idle []float64
	over := 0
	for _, point := range h.usable {
		d := load.Points[point]
		if busiest := least(rate, d); busiest > rate.PerSecond {
			over++
			machines := math.Round(h.machinesAt(d.At))
			if each := float64(d.App.Most-d.Machine.Most) / (machines - 1); machines > 1 && each <= min(rate.PerSecond/2, busiest/3) {
				idle = append(idle, each)
			}
		}
	}
	if rate.Shared || 2*len(idle) <= over {
		return 0, false
	}
	return median(idle), true
}

// trend returns today's daily peak and its growth in a day, or no growth if that is too slight or unsteady to tell.
// It is the Theil-Sen line through days that are whole weeks apart, so neither a weekend nor a sale moves it.
func (h history) trend(peaks []float64) (level, slope float64) {
	const longest = 8 * week // the present growth is that of the latest weeks
	if !h.byDays() || len(peaks) < growthDays {
		return 0, 0
	}
	days, last := h.usable[max(0, len(peaks)-longest):], h.grid.Len()-1
	peaks = peaks[len(peaks)-len(days):]
	var slopes, levels []float64
	for i := range days {
		for k := i + 1; k < len(days); k++ {
			if apart := days[k] - days[i]; apart%week == 0 {
				slopes = append(slopes, (peaks[k]-peaks[i])/float64(apart))
			}
		}
	}
	if len(slopes) < week || 5*countOver(slopes, 0) < 4*len(slopes) {
		return 0, 0
	}
	slope = median(slopes)
	for i, point := range days {
		levels = append(levels, peaks[i]+slope*float64(last-point))
	}
	if level = highest(levels, quarter(len(levels))); slope*float64(days[len(days)-1]-days[0]) < leastGrowth*level {
		return 0, 0
	}
	return level, slope
}

func (h history) judgeBare(f *Finding, load query.Load) {
	peaks := h.peaks(load, rule.Rate{})
	if ordinary := highest(peaks, quarter(len(peaks))); ordinary >= busyDemand {
		f.Kind, f.Ordinary, f.weight = Unprotected, int64(ordinary), ordinary
		f.Message = fmt.Sprintf("it is busy and has no rule: a machine had %d calls a second or more %s", f.Ordinary, h.often(countOver(peaks, ordinary-1)))
	}
}

func (h history) unused(app string, called map[string]bool, limits limits) (all []Finding) {
	if len(called) == 0 { // an app without any call says nothing of single rules
		return nil
	}
	searches, bare := 0, map[rule.Kind]map[string]bool{}
	for _, u := range limits.named {
		if called[u.logged] || limits.temporary[u.logged] {
			continue
		}
		f := Finding{Kind: Unused, App: app, Resource: u.logged, RuleKind: u.kind, Data: h.Data}
		f.Link = "#/rules?" + url.Values{"app": {app}, "kind": {string(u.kind)}}.Encode()
		if searches++; searches <= maxSearches {
			if bare[u.kind] == nil {
				bare[u.kind] = limits.without(u.kind, called)
			}
			f.Near = preflight.Nearest(u.logged, bare[u.kind])
		}
		switch {
		case f.Near != "":
			f.Message = fmt.Sprintf("its %s rule has had no call, and %.200q has calls and no such rule: is that the name that was meant?", u.kind, f.Near)
		case h.hasWeek():
			f.Message = fmt.Sprintf("its %s rule has had no call in %d days", u.kind, h.Usable)
		default:
			continue
		}
		all = append(all, f)
	}
	return all
}

// link leads to the resource over the whole range, or to its machines around the peak if they are uneven.
func (h history) link(f Finding) string {
	from, to := time.Unix(h.grid.From, 0), time.Unix(h.grid.To, 0)
	if f.Kind == Uneven {
		const margin = 5 * time.Minute
		from, to = f.At.Add(-margin), slices.MinFunc([]time.Time{to, f.At.Add(time.Duration(cmp.Or(f.WithinSeconds, 1))*time.Second + margin)}, time.Time.Compare)
	}
	return "#/resource?" + url.Values{"app": {f.App}, "resource": {f.Resource}, "from": {from.UTC().Format(time.RFC3339)}, "to": {to.UTC().Format(time.RFC3339)}}.Encode()
}
