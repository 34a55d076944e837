package console

import (
	"context"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
)

type resourcesQuery struct {
	api.Ranking
	api.Sharing
	App     string `query:"app" doc:"By default all"`
	Machine string `query:"machine" doc:"One of the app's, as ip:port"`
	Filter  string `query:"q" doc:"A search expression" example:"resource ~ \"GET:/order/*\" and block > 0"`
}

// A firstPage names the start of one ranking of all resources.
type firstPage struct {
	cursor
	limit int
}

func (c console) resources(ctx context.Context, q *resourcesQuery) (api.ResourcePage, error) {
	p, err := newRanker(q.Ranking, "block")
	if err != nil {
		return api.ResourcePage{}, err
	}
	sharing := amongViewersOfAll(ctx, q.Shared && q.App+q.Machine+q.Filter+q.Cursor == "")
	return c.shared.resources.get(ctx, sharing, firstPage{p.cursor, p.limit}, func() (api.ResourcePage, error) { return c.readResources(ctx, q, p) })
}

func (c console) readResources(ctx context.Context, q *resourcesQuery, p pager) (page api.ResourcePage, err error) {
	filter, err := parseFilter(q.Filter)
	if err != nil {
		return page, err
	}
	reading, err := c.open(ctx, p.scope(), q.App, q.Machine, filter)
	if err != nil {
		return page, err
	}
	defer reading.Close()
	totals, paging, err := rankResources(ctx, reading, filter, p)
	if err != nil {
		return page, err
	}
	busiest := make([]uint32, len(totals))
	for i, t := range totals {
		busiest[i] = t.Busiest
	}
	machines, err := reading.MachineNames(ctx, busiest...)
	if err != nil {
		return page, err
	}
	page.Paging, page.Resources = paging, make([]api.Resource, len(totals))
	for i, t := range totals {
		page.Resources[i] = api.Resource{App: t.App, Resource: t.Resource, Measures: api.MeasuresOf(t.Summary, reading.Seconds()), BusiestMachine: machines[t.Busiest]}
	}
	if paging.Total == 0 {
		page.ReadAs = filter.Reading
	}
	page.Period, _, err = periodOf(ctx, reading)
	return page, err
}

func rankResources(ctx context.Context, reading *query.Reading, filter expr.Expression, p pager) ([]query.Total, api.Paging, error) {
	totals, err := reading.Totals(ctx)
	totals = reading.Search(totals, matcher(filter, reading.Seconds()))
	totals, paging := pageOf(p, totals, func(t query.Total) rank { return p.rank(t.Summary, reading.Seconds(), t.App, t.Resource) })
	return totals, paging, err
}

func matcher(filter expr.Expression, seconds int64) func(query.Total) bool {
	var subject expr.Subject
	return func(t query.Total) bool {
		subject = expr.Subject{App: t.App, Resource: t.Resource, Summary: t.Summary, Seconds: seconds}
		return filter.Matches(&subject)
	}
}
