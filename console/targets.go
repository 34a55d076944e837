package console

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
)

type appQuery struct {
	App string `query:"app" doc:"By default all"`
}

type sharedAppQuery struct {
	App string `query:"app" doc:"By default all"`
	api.Sharing
}

type targetsQuery struct {
	App string `query:"app" doc:"By default all"`
	api.Sharing
	Text    string `query:"q" doc:"Part of the app, host name, address, worker or error code, in any letter case"`
	Trouble bool   `query:"trouble" doc:"Only those that are failing, silent or catching up, or have a warning"`
	Sort    string `query:"sort" enum:"app,name,address,worker,version,health,heartbeat,lag,skew" doc:"Ties go by app and host name. By default by app and address"`
	Order   string `query:"order" enum:"asc,desc" doc:"By default the worst first for health, heartbeat, lag and skew, and otherwise asc"`
	Limit   int    `query:"limit" minimum:"1" maximum:"10000" doc:"Rows on a page. By default all, and the answer has no total and no counts"`
	Cursor  string `query:"cursor" doc:"The next of the page before"`
}

func (c console) targets(ctx context.Context, q *targetsQuery) (list api.TargetList, err error) {
	order := targetOrders[q.Sort]
	p := pager{cursor: cursor{Order: "targets:" + q.Sort + q.Order}, byNumber: order.number != nil}
	p.descending = q.Order == "desc" || q.Order == "" && p.byNumber
	if err := p.resume(q.Cursor); err != nil {
		return list, err
	}
	reading, err := c.readTargets(ctx, q.App, q.Sharing)
	if err != nil {
		return list, err
	}
	hidden, text := access.Hides(ctx), strings.ToLower(strings.TrimSpace(q.Text))
	var counts api.TargetCounts
	var rows []*targetRow
	for i := range reading.rows {
		if row := &reading.rows[i]; !hidden(row.App) {
			reading.count(&counts, row)
			if (!q.Trouble || reading.severity(row) > 0) && reading.mentions(row, text) {
				rows = append(rows, row)
			}
		}
	}
	list.DashboardError = reading.dashboardError
	if hidden("") && list.DashboardError != "" {
		list.DashboardError = "the stock dashboard cannot be read: a viewer of all apps is told why" // the cause has its URL and user
	}
	if q.App != "" || !hidden("") { // a broken item belongs to no app, so only a viewer of all apps sees it
		list.Ignored = reading.ignored
	}
	var paging api.Paging
	if q.Limit > 0 || q.Sort+q.Order+q.Cursor != "" {
		p.limit = cmp.Or(q.Limit, len(rows))
		rows, paging = pageOf(p, rows, func(row *targetRow) rank { return order.rank(reading, row) })
	}
	if q.Limit > 0 {
		shown := min(len(list.Ignored), q.Limit)
		list.Total, list.Next, list.Counts = &paging.Total, paging.Next, &counts
		list.Ignored, list.IgnoredOmitted = list.Ignored[:shown], len(list.Ignored)-shown
	}
	list.Targets = make([]api.Target, len(rows))
	for i, row := range rows {
		list.Targets[i] = reading.describe(row, hidden)
	}
	return list, nil
}

// mentions takes text in lower case.
func (r *targetReading) mentions(row *targetRow, text string) bool {
	if text == "" {
		return true
	}
	fields := []string{row.App, row.Hostname, row.Address().String(), row.worker, ""}
	if failure := r.failure(row); failure != nil {
		fields[4] = failure.Code
	}
	return strings.Contains(strings.ToLower(strings.Join(fields, " ")), text)
}

func (r *targetReading) count(counts *api.TargetCounts, row *targetRow) {
	counts.Machines++
	if r.failure(row) != nil {
		counts.Failing++
	}
	if r.severity(row) > 0 {
		counts.Trouble++
	}
}

// targetApps counts each app's machines.
func (c console) targetApps(ctx context.Context, q *sharedAppQuery) (api.TargetApps, error) {
	reading, err := c.readTargets(ctx, q.App, q.Sharing)
	if err != nil {
		return api.TargetApps{}, err
	}
	hidden, apps := access.Hides(ctx), []api.TargetApp{}
	for i := range reading.rows {
		row := &reading.rows[i]
		if hidden(row.App) {
			continue
		}
		if len(apps) == 0 || apps[len(apps)-1].App != row.App {
			apps = append(apps, api.TargetApp{App: row.App})
		}
		app := &apps[len(apps)-1]
		reading.count(&app.TargetCounts, row)
		if !slices.Contains(app.AppTypes, row.AppType) {
			app.AppTypes = append(app.AppTypes, row.AppType)
		}
	}
	return api.TargetApps{Apps: apps, Paused: reading.job.Paused}, nil
}
