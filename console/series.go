package console

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/util/when"
	"github.com/muster-metrics/muster/metric"
)

// How many points a chart has by default, and when every machine has a series.
const (
	defaultPoints = 720
	machinePoints = 300
)

type seriesQuery struct {
	api.Question
	api.Sharing
	App       string   `query:"app" required:"true"`
	Machine   string   `query:"machine" doc:"One of the app's, as ip:port. By default their sum"`
	Resources []string `query:"resource,explode" maxItems:"100" nullable:"false" doc:"May be repeated. By default, or if empty, the sum of all"`
	Top       int      `query:"top" minimum:"1" maximum:"100" doc:"In place of resource: so many, the highest by sort"`
	Sort      string   `query:"sort" doc:"With top: a measure. By default block"`
	Filter    string   `query:"q" doc:"With top: a search expression"`
	By        string   `query:"by" enum:"app,machine" default:"app" doc:"machine gives one resource's series on each"`
	Step      string   `query:"step" doc:"Such as 1s, 5m or 1d. By default the shortest round one that gives no more than points"`
	Points    int      `query:"points" minimum:"1" maximum:"100000" doc:"By default 720, or up to 300 by machine"`
	Measures  []string `query:"measures" default:"pass,block,success,exception,rt,peak_pass,peak_block" maxItems:"20" nullable:"false"`
}

func (q *seriesQuery) check() error {
	switch {
	case q.Top == 0 && (q.Sort != "" || q.Filter != ""):
		return badRequest("sort and q go only with top")
	case q.Top > 0 && len(q.Resources) > 0:
		return badRequest("give top or resource, not both")
	case q.By == "machine" && (q.Top > 0 || len(q.Resources) > 1):
		return badRequest("by=machine takes one resource, and no top")
	}
	return nil
}

func (q *seriesQuery) grid(ctx context.Context, reading *query.Reading) (query.Grid, error) {
	if q.Step != "" {
		step, err := when.Length(q.Step)
		if err != nil || step%time.Second != 0 {
			return query.Grid{}, badRequest("step %.64q is not a length of whole seconds such as 1s, 5m or 1d", q.Step)
		}
		return reading.Grid(int64(step / time.Second))
	}
	points := defaultPoints
	if q.By == "machine" {
		stays, err := reading.Stays(ctx)
		if err != nil {
			return query.Grid{}, err
		}
		points = max(1, min(machinePoints, query.MaxPoints/max(1, len(stays))-2))
	}
	return reading.Grid(reading.StepFor(cmp.Or(q.Points, points)))
}

// resources returns the names that are asked for, or else the top ones.
func (q *seriesQuery) resources(ctx context.Context, reading *query.Reading) (names []string, err error) {
	if q.Top == 0 {
		if len(q.Resources) == 0 {
			return []string{""}, nil
		}
		return q.Resources, nil
	}
	p, err := newRanker(api.Ranking{List: api.List{Limit: q.Top}, Sort: q.Sort}, "block")
	if err != nil {
		return nil, err
	}
	filter, err := parseFilter(q.Filter)
	if err != nil {
		return nil, err
	}
	totals, _, err := rankResources(ctx, reading, filter, p)
	for _, t := range totals {
		names = append(names, t.Resource)
	}
	return names, err
}

// maxSharedPoints keeps the answers small that stay in memory.
const maxSharedPoints = 100

// A trend names one short series of all of an app's calls.
type trend struct {
	app, from, to, measures string
	points                  int
}

func (c console) series(ctx context.Context, q *seriesQuery) (api.Chart, error) {
	isTrend := q.Points > 0 && q.Points <= maxSharedPoints && q.Top == 0 && q.By != "machine" && len(q.Resources) <= 1 &&
		q.Machine+q.Step+q.Sort+q.Filter+strings.Join(q.Resources, "") == ""
	key := trend{q.App, q.From, q.To, strings.Join(q.Measures, ","), q.Points}
	return c.shared.trends.get(ctx, amongViewersOfAll(ctx, q.Shared && isTrend), key, func() (api.Chart, error) { return c.readSeries(ctx, q) })
}

func (c console) readSeries(ctx context.Context, q *seriesQuery) (_ api.Chart, err error) {
	p := plotter{chart: api.Chart{App: q.App, Series: []api.Series{}}}
	scope, err := pastRangeOf(q.Question, defaultRange)
	if err = cmp.Or(err, q.check()); err != nil {
		return p.chart, err
	}
	for _, name := range q.Measures {
		measure, err := measureNamed("measures", strings.ToLower(strings.TrimSpace(name)))
		if err != nil {
			return p.chart, err
		}
		p.measures, p.chart.Measures = append(p.measures, measure), append(p.chart.Measures, measure.Name)
	}
	if p.reading, err = c.open(ctx, scope, q.App, q.Machine, expr.Expression{}); err != nil {
		return p.chart, err
	}
	defer p.reading.Close()
	if p.grid, err = q.grid(ctx, p.reading); err != nil {
		return p.chart, err
	}
	resources, err := q.resources(ctx, p.reading)
	switch {
	case err != nil:
	case q.By == "machine":
		err = p.plotMachines(ctx, resources[0])
	default:
		err = p.plotResources(ctx, resources)
	}
	return p.chart, err
}

// A plotter fills in a chart.
type plotter struct {
	chart    api.Chart
	reading  *query.Reading
	grid     query.Grid
	measures []metric.Measure
}

func (p *plotter) plotResources(ctx context.Context, resources []string) error {
	series, err := p.reading.Series(ctx, p.grid, resources...)
	if err != nil {
		return err
	}
	coverage, err := p.fillAxes(ctx)
	if err != nil {
		return err
	}
	tallies := coverage.Points(p.grid)
	for i, resource := range resources {
		if series[i] == nil {
			return unknownResource(p.reading.App, resource)
		}
		p.chart.Series = append(p.chart.Series, p.plot(resource, p.reading.Machine, series[i], tallies))
	}
	return nil
}

func (p *plotter) plotMachines(ctx context.Context, resource string) error {
	series, err := p.reading.ByMachine(ctx, p.grid, resource)
	if err != nil || series == nil {
		return cmp.Or(err, unknownResource(p.reading.App, resource))
	}
	coverage, err := p.fillAxes(ctx)
	if err != nil {
		return err
	}
	addresses := coverage.Machines(p.reading.App)
	if err := p.grid.Check(len(addresses)); err != nil {
		return err
	}
	hostnames, err := hostnamesIn(ctx, p.reading)
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if series[address] == nil {
			series[address] = make(query.Series, p.grid.Len())
		}
		tallies := coverage.MachinePoints(p.grid, p.reading.App, address)
		plotted := p.plot(resource, address, series[address], tallies)
		plotted.Hostname = hostnames[address]
		for _, t := range tallies {
			plotted.States = append(plotted.States, tallyOf(t).State)
		}
		p.chart.Series = append(p.chart.Series, plotted)
	}
	return nil
}

// fillAxes fills in all of the chart except its series.
func (p *plotter) fillAxes(ctx context.Context) (coverage *query.Coverage, err error) {
	if p.chart.Period, coverage, err = periodOf(ctx, p.reading); err != nil {
		return nil, err
	}
	p.chart.Step = p.grid.Step
	for i, t := range coverage.Points(p.grid) {
		start, _ := p.grid.Point(i)
		p.chart.Times, p.chart.Points = append(p.chart.Times, start), append(p.chart.Points, tallyOf(t))
	}
	return coverage, nil
}

// plot makes one series. A point without samples is 0 if at least some machines are known to have had no
// traffic, and null otherwise.
func (p *plotter) plot(resource, machine string, series query.Series, tallies []query.Tally) api.Series {
	plotted := api.Series{
		Resource: resource, Machine: machine, Total: api.MeasuresOf(new(series.Total()), p.reading.Seconds()), Values: map[string]api.Points{},
	}
	for _, measure := range p.measures {
		values, numbers := make([]*float64, len(series)), make([]float64, len(series))
		for i, t := range tallies {
			if series[i].Lines != 0 || t.State == query.Complete || t.State == query.Incomplete && t.Collected > 0 {
				_, seconds := p.grid.Point(i)
				numbers[i], values[i] = measure.Of(&series[i], seconds), &numbers[i]
			}
		}
		plotted.Values[measure.Name] = values
	}
	return plotted
}
