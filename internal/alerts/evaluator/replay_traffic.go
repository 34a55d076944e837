package evaluator

import (
	"context"
	"maps"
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

const (
	hourSeconds = 3600
	// A replay goes back only as far as these many totals of hours, and these many minutes of single resources, take it.
	maxScreened = 3_000_000
	maxReplayed = query.MaxReads
)

// An hourPlan has the resources of each app for which the condition may hold in one hour, or in the part of it that is replayed.
type hourPlan struct {
	from, to   int64
	candidates map[string][]string
}

// traffic reads seconds only where an hour's totals leave it open whether the condition held.
func (r *replay) traffic(ctx context.Context) error {
	plans, err := r.plan(ctx)
	limits := map[string]map[string]rule.Rate{}
	for _, plan := range plans {
		for app, m := range r.monitors {
			if len(m.tracks) > 0 {
				plan.candidates[app] = append(plan.candidates[app], m.resources()...)
			}
		}
		for app, names := range plan.candidates {
			if _, asked := limits[app]; !asked && r.condition.Uses(alertbook.LimitRatio) {
				limits[app], _, _ = r.Fleet.Rates(ctx, app, "") // limits that cannot be read are unknown
			}
			slices.Sort(names)
			if err == nil {
				err = r.replayHour(ctx, plan, traffic{app: app, limits: limits[app]}, slices.Compact(names))
			}
		}
	}
	return err
}

type resourceKey struct{ app, resource string }

// plan screens the hours from the newest back, and moves r.from to where it must stop. It returns the oldest first.
func (r *replay) plan(ctx context.Context) (plans []hourPlan, err error) {
	lead := int64(r.condition.Range / time.Second)
	screened, replayed, start := 0, 0, (r.to-1)/hourSeconds*hourSeconds
	own, kept, err := r.hourTotals(ctx, start, r.from-lead)
	for ; err == nil && kept && start+hourSeconds > r.from; start -= hourSeconds {
		var before map[resourceKey]*metric.Summary
		if before, kept, err = r.hourTotals(ctx, start-hourSeconds, r.from-lead); err != nil {
			return nil, err
		}
		plan := hourPlan{max(start, r.from), min(start+hourSeconds, r.to), r.candidates(own, before)}
		if !kept { // the first ranges would reach into time without seconds
			plan.from = max(plan.from, start+lead)
		}
		for _, names := range plan.candidates {
			replayed += len(names) * int(plan.to-plan.from+lead) / 60
		}
		if screened += len(own); len(plans) > 0 && (screened > maxScreened || replayed > maxReplayed) || plan.from >= plan.to {
			break
		}
		plans, own = append(plans, plan), before
	}
	if r.from = r.to; len(plans) > 0 {
		r.from = plans[len(plans)-1].from
	}
	slices.Reverse(plans)
	return plans, err
}

// hourTotals reads the part of an hour that lies between earliest and the replay's end. Kept is false if its seconds are no longer kept.
func (r *replay) hourTotals(ctx context.Context, start, earliest int64) (_ map[resourceKey]*metric.Summary, kept bool, err error) {
	from, to := max(start, earliest/60*60), min(start+hourSeconds, r.to)
	if from >= to {
		return nil, true, nil
	}
	reading, err := r.open(ctx, r.app, from, to)
	if err != nil {
		return nil, false, err
	}
	defer reading.Close()
	if reading.StepFor(math.MaxInt32) >= hourSeconds {
		return nil, false, nil
	}
	totals, err := totalsFor(ctx, reading, r.condition)
	byKey := make(map[resourceKey]*metric.Summary, len(totals))
	for _, t := range totals {
		byKey[resourceKey{t.App, t.Resource}] = t.Summary
	}
	return byKey, true, err
}

// candidates takes the totals of an hour and of the one before, since a range can reach into that.
func (r *replay) candidates(own, before map[resourceKey]*metric.Summary) map[string][]string {
	keys := map[resourceKey]bool{}
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(own)), maps.Keys(before)) {
		keys[key] = true
	}
	if r.app != "" && r.condition.Watch == incident.App {
		keys[resourceKey{r.app, ""}] = true
	}
	for _, name := range r.condition.Expression.Resources {
		keys[resourceKey{r.app, name}] = r.app != "" || keys[resourceKey{r.app, name}]
	}
	var both metric.Summary
	bounds := func(m metric.Measure) (low, high float64) { return 0, mostInAPart(m, &both) }
	candidates := map[string][]string{}
	for key, looked := range keys {
		both = metric.Summary{}
		for _, part := range [...]*metric.Summary{own[key], before[key]} {
			if part != nil {
				both.Merge(part)
			}
		}
		if looked && r.condition.Expression.Decide(&expr.Subject{App: key.app, Resource: key.resource, Bounds: bounds}) != expr.False {
			candidates[key.app] = append(candidates[key.app], key.resource)
		}
	}
	return candidates
}

// mostInAPart returns the most that a measure can be in any part of the time of a summary.
func mostInAPart(m metric.Measure, s *metric.Summary) float64 {
	switch {
	case m.Of == nil, m.Name == "block_ratio" && s.Block > 0, m.Name == "exception_ratio" && s.Exception > 0:
		return infinity
	case m.Name == "qps":
		return float64(s.Peak.Pass)
	case m.Name == "rt":
		return float64(s.Peak.RTMicros+1) / 1000 // the peak is rounded
	}
	return m.Of(s, 1)
}

// points are some resources' summaries on a grid, with the coverage of each point.
type points struct {
	grid    query.Grid
	series  []query.Series
	tallies []query.Tally
}

// readPoints takes a longer step where only hours are kept.
func (r *replay) readPoints(ctx context.Context, app string, from, to int64, names []string) (p points, err error) {
	reading, err := r.open(ctx, app, from, to)
	if err != nil {
		return p, err
	}
	defer reading.Close()
	if p.grid, err = reading.Grid(max(r.length, reading.StepFor(math.MaxInt32))); err != nil {
		return p, err
	}
	for chunk := range slices.Chunk(names, query.MaxPoints/p.grid.Len()) {
		series, err := reading.Series(ctx, p.grid, chunk...)
		if err != nil {
			return p, err
		}
		p.series = append(p.series, series...)
	}
	coverage, err := reading.Coverage(ctx)
	if err == nil {
		p.tallies = coverage.Points(p.grid)
	}
	return p, err
}

// sum merges the points that touch a range into one summary for each resource.
func (p points) sum(from, to int64, sums []metric.Summary) (complete, deserted bool, seconds int64) {
	origin, _ := p.grid.Point(0)
	first, last := int((from-origin)/p.grid.Step), int((to-1-origin)/p.grid.Step)
	for i, series := range p.series {
		sums[i] = metric.Summary{}
		for at := first; series != nil && at <= last; at++ {
			sums[i].Merge(&series[at])
		}
	}
	complete = !slices.ContainsFunc(p.tallies[first:last+1], func(t query.Tally) bool { return t.State != query.Complete })
	return complete, p.tallies[last].Expected == 0, int64(last-first+1) * p.grid.Step
}

func (r *replay) replayHour(ctx context.Context, plan hourPlan, t traffic, names []string) error {
	c, m, lead := r.condition, r.monitor(t.app), int64(r.condition.Range/time.Second)
	now, err := r.readPoints(ctx, t.app, plan.from-lead, plan.to, names)
	var before points
	if err == nil && c.UsesLastWeek() {
		before, err = r.readPoints(ctx, t.app, plan.from-lead-weekSeconds, plan.to-weekSeconds, names)
	}
	sums := make([]metric.Summary, len(names))
	for t.to = plan.from + r.length; err == nil && t.to <= plan.to; t.to += r.length {
		if t.from = t.to - lead; c.UsesLastWeek() {
			complete, deserted, seconds := before.sum(t.from-weekSeconds, t.to-weekSeconds, sums)
			t.lastWeek = weekBefore{map[string]float64{}, complete && !deserted}
			for i, name := range names {
				if sums[i].Lines > 0 {
					t.lastWeek.rates[name] = float64(sums[i].Pass+sums[i].Block) / float64(seconds)
				}
			}
		}
		t.complete, t.deserted, _ = now.sum(t.from, t.to, sums)
		t.totals = t.totals[:0]
		for i, name := range names {
			if sums[i].Lines > 0 {
				t.totals = append(t.totals, query.Total{App: t.app, Resource: name, Summary: &sums[i]})
			}
		}
		s := t.judge(c, m.resources())
		// Any other resource was screened out, and was not read. So it must not be taken for one without calls.
		s.findings = slices.DeleteFunc(s.findings, func(f finding) bool {
			_, read := slices.BinarySearch(names, f.Resource)
			return !read
		})
		m.advance(s)
	}
	return err
}
