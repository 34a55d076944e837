package console

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

type appsQuery struct {
	api.Ranking
	api.Sharing
}

// An appsReading has every app's sums and coverage in one range.
type appsReading struct {
	period  api.Period
	seconds int64
	sums    map[string]*metric.Summary
	tallies map[string]query.Tally
}

// apps lists the apps that had a machine in the range.
func (c console) apps(ctx context.Context, q *appsQuery) (page api.AppPage, err error) {
	p, err := newRanker(q.Ranking, "name")
	if err != nil {
		return page, err
	}
	sharing := amongViewersOfAll(ctx, q.Shared)
	r, err := c.shared.apps.get(ctx, sharing, [2]int64{p.From, p.To}, func() (appsReading, error) { return c.readApps(ctx, p.scope()) })
	if err != nil {
		return page, err
	}
	apps, paging := pageOf(p, slices.Collect(maps.Keys(r.sums)), func(app string) rank { return p.rank(r.sums[app], r.seconds, app) })
	page = api.AppPage{Period: r.period, Paging: paging, Apps: make([]api.App, len(apps))}
	for i, app := range apps {
		page.Apps[i] = api.App{App: app, Tally: tallyOf(r.tallies[app]), Measures: api.MeasuresOf(r.sums[app], r.seconds)}
	}
	return page, nil
}

func (c console) readApps(ctx context.Context, scope query.Scope) (appsReading, error) {
	reading, err := c.open(ctx, scope, "", "", expr.Expression{})
	if err != nil {
		return appsReading{}, err
	}
	defer reading.Close()
	totals, err := reading.AppTotals(ctx)
	if err != nil {
		return appsReading{}, err
	}
	period, coverage, err := periodOf(ctx, reading)
	if err != nil {
		return appsReading{}, err
	}
	r := appsReading{period: period, seconds: reading.Seconds(), sums: map[string]*metric.Summary{}, tallies: coverage.Apps()}
	for app := range r.tallies {
		r.sums[app] = new(metric.Summary)
	}
	for _, t := range totals {
		r.sums[t.App] = t.Summary
	}
	return r, nil
}

type machinesQuery struct {
	api.Ranking
	App      string `query:"app" required:"true"`
	Resource string `query:"resource" doc:"By default the sum of all"`
}

// machines lists the machines that the app had in the range, even those without any collected data.
func (c console) machines(ctx context.Context, q *machinesQuery) (page api.MachinePage, err error) {
	p, err := newRanker(q.Ranking, "name")
	if err != nil {
		return page, err
	}
	reading, err := c.open(ctx, p.scope(), q.App, "", expr.Expression{})
	if err != nil {
		return page, err
	}
	defer reading.Close()
	series, err := reading.ByMachine(ctx, reading.Whole(), q.Resource)
	if err != nil || series == nil {
		return page, cmp.Or(err, unknownResource(q.App, q.Resource))
	}
	period, coverage, err := periodOf(ctx, reading)
	if err != nil {
		return page, err
	}
	hostnames, err := hostnamesIn(ctx, reading)
	addresses, paging := pageOf(p, coverage.Machines(q.App), func(address string) rank {
		return p.rank(new(series[address].Total()), reading.Seconds(), address)
	})
	page = api.MachinePage{Period: period, Paging: paging, Machines: make([]api.Machine, len(addresses))}
	for i, address := range addresses {
		page.Machines[i] = api.Machine{
			Machine: address, Hostname: hostnames[address], Measures: api.MeasuresOf(new(series[address].Total()), reading.Seconds()),
			State: tallyOf(coverage.MachinePoints(reading.Whole(), q.App, address)[0]).State,
		}
	}
	return page, err
}

// hostnamesIn returns each machine's latest host name in the reading's range, by ip:port.
func hostnamesIn(ctx context.Context, reading *query.Reading) (map[string]string, error) {
	stays, err := reading.Stays(ctx)
	slices.SortFunc(stays, func(a, b store.Stay) int { return a.Arrived.Compare(b.Arrived) })
	hostnames := map[string]string{}
	for _, stay := range stays {
		hostnames[stay.Address.String()] = stay.Hostname
	}
	return hostnames, err
}
