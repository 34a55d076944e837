package console

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/util/when"
	"github.com/muster-metrics/muster/metric"
)

type compareQuery struct {
	api.List
	App     string `query:"app" doc:"By default all"`
	Filter  string `query:"q" doc:"A search expression, which must hold in at least one of the periods"`
	Offset  string `query:"offset" default:"7d" doc:"How much earlier the other period is"`
	Measure string `query:"measure" default:"pass" doc:"The measure whose change is shown"`
	Sort    string `query:"sort" enum:"change,ratio" default:"change" doc:"By ratio, a resource that is new counts as highest"`
	Order   string `query:"order" enum:"asc,desc" default:"desc"`
}

// A periodTotals has the resources' totals in one of the two periods.
type periodTotals struct {
	api.Period
	scope  query.Scope
	totals []query.Total
}

func (c console) readPeriod(ctx context.Context, scope query.Scope, app string, filter expr.Expression) (s periodTotals, err error) {
	reading, err := c.open(ctx, scope, app, "", filter)
	if err != nil {
		return s, err
	}
	defer reading.Close()
	s.scope = reading.Scope
	s.totals, err = reading.Totals(ctx)
	if err == nil {
		s.Period, _, err = periodOf(ctx, reading)
	}
	return s, err
}

// readPeriods reads both periods. Old data is coarser, so the earlier period may be widened. The later one is
// then widened to the same length, but not into the future.
func (c console) readPeriods(ctx context.Context, scope query.Scope, q *compareQuery, filter expr.Expression) (earlier, later periodTotals, err error) {
	offset, err := when.Length(q.Offset)
	if err != nil || offset < time.Second {
		return earlier, later, badRequest("offset %.64q is not a length of time such as 1h or 7d", q.Offset)
	}
	shift := int64(offset / time.Second)
	earlier, err = c.readPeriod(ctx, query.Scope{From: scope.From - shift, To: scope.To - shift}, q.App, filter)
	if err == nil {
		later, err = c.readPeriod(ctx, query.Scope{From: earlier.scope.From + shift, To: min(earlier.scope.To+shift, time.Now().Unix())}, q.App, filter)
	}
	return earlier, later, err
}

// A pair is a resource in both periods.
type pair struct {
	app, resource  string
	earlier, later *metric.Summary
}

func pairUp(earlier, later periodTotals, filter expr.Expression) (pairs []*pair) {
	all, chosen, none := map[[2]string]*pair{}, map[*pair]bool{}, new(metric.Summary)
	add := func(s periodTotals, set func(*pair, *metric.Summary)) {
		matches := matcher(filter, s.scope.Seconds())
		for _, t := range s.totals {
			p := all[[2]string{t.App, t.Resource}]
			if p == nil {
				p = &pair{t.App, t.Resource, none, none}
				all[[2]string{t.App, t.Resource}] = p
			}
			set(p, t.Summary)
			if !chosen[p] && matches(t) {
				chosen[p], pairs = true, append(pairs, p)
			}
		}
	}
	add(earlier, func(p *pair, s *metric.Summary) { p.earlier = s })
	add(later, func(p *pair, s *metric.Summary) { p.later = s })
	return pairs
}

func (c console) compare(ctx context.Context, q *compareQuery) (page api.ComparisonPage, err error) {
	measure, err := measureNamed("measure", strings.ToLower(q.Measure))
	if err != nil {
		return page, err
	}
	p, err := newMetricsPager(q.List, measure.Name+q.Sort+q.Order, q.Order == "desc")
	if err != nil {
		return page, err
	}
	filter, err := parseFilter(q.Filter)
	if err != nil {
		return page, err
	}
	earlier, later, err := c.readPeriods(ctx, p.scope(), q, filter)
	if err != nil {
		return page, err
	}
	changeOf := func(r *pair) (change float64, ratio *float64) {
		before, after := measure.Of(r.earlier, earlier.scope.Seconds()), measure.Of(r.later, later.scope.Seconds())
		if before != 0 {
			ratio = new(after / before)
		}
		return after - before, ratio
	}
	p.measure, p.byNumber = measure.Of, true
	pairs, paging := pageOf(p, pairUp(earlier, later, filter), func(r *pair) rank {
		switch change, ratio := changeOf(r); {
		case q.Sort == "change":
			return rankOf(change, 0, r.app, r.resource)
		case ratio != nil:
			return rankOf(*ratio, change, r.app, r.resource)
		case change == 0:
			return rankOf(1, 0, r.app, r.resource)
		default:
			return rankOf(math.MaxFloat64, change, r.app, r.resource)
		}
	})
	page = api.ComparisonPage{Period: later.Period, Earlier: earlier.Period, Paging: paging, Measure: measure.Name, Resources: make([]api.Comparison, len(pairs))}
	for i, r := range pairs {
		change, ratio := changeOf(r)
		page.Resources[i] = api.Comparison{
			App: r.app, Resource: r.resource, Change: change, Ratio: ratio,
			Measures: api.MeasuresOf(r.later, later.scope.Seconds()), Earlier: api.MeasuresOf(r.earlier, earlier.scope.Seconds()),
		}
	}
	return page, nil
}
