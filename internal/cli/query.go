package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/when"
)

// How many points a series has without a step: a screen or two in a table, and as in the API otherwise.
const (
	tablePoints  = 60
	exportPoints = 720
)

// pieceSteps is the longest piece of a range, so that progress shows and no request takes long.
const pieceSteps = 10_000

// Query is the command "muster query".
type Query struct {
	App       string   `arg:"" predictor:"app" help:"The app's name."`
	Resources []string `arg:"" optional:"" name:"resource" help:"Exact names (default: the sum of all)."`
	Machine   string   `placeholder:"IP:PORT" help:"Count only this machine."`
	ByMachine bool     `help:"Give one resource's series on each machine."`
	Top       uint     `placeholder:"N" help:"In place of names: the highest so many resources, up to 100."`
	Sort      string   `short:"s" placeholder:"MEASURE" predictor:"measure" help:"With --top: what counts as highest (default: block)."`
	Where     string   `short:"w" placeholder:"EXPRESSION" help:"With --top: a search expression."`
	Step      string   `placeholder:"LENGTH" predictor:"step" help:"Length of a point, such as 1s, 5m or 1d (default: to suit the range)."`
	Measures  []string `short:"m" default:"pass,block,exception,rt,peak_pass" predictor:"measure" help:"What each point has."`
	QueryFlags
}

func (c *Query) check() error {
	switch {
	case c.Top == 0 && (c.Sort != "" || c.Where != ""):
		return BadUsage.Errorf("--sort and --where go only with --top")
	case c.Top > 100 || c.Top > 0 && len(c.Resources) > 0:
		return BadUsage.Errorf("--top takes up to 100, and stands in place of resources' names")
	case c.ByMachine && (c.Top > 1 || len(c.Resources) > 1):
		return BadUsage.Errorf("--by-machine takes one resource")
	}
	return nil
}

// Run prints the series.
func (c *Query) Run(ctx context.Context, command *kong.Context) error {
	whole, err := c.span(defaultLength)
	columns, unknown := measuresNamed("--measures", c.Measures...)
	if err = cmp.Or(c.check(), err, unknown); err != nil {
		return err
	}
	step, err := c.step(ctx, whole)
	if err != nil {
		return err
	}
	whole, origin := align(whole, step)
	query := parameters("app", c.App, "machine", c.Machine, "measures", strings.Join(columns, ","), "step", fmt.Sprint(int64(step/time.Second), "s"))
	query["resource"] = c.Resources
	if c.ByMachine {
		query.Set("by", "machine")
	}
	if c.Top > 0 {
		if err := c.addTop(ctx, whole, query); err != nil {
			return err
		}
	}

	progress, all := newProgress(command.Stderr, c.Quiet), newChartJoiner()
	err = rangeSplitter{origin, step, pieceSteps, progress}.each(whole, func(piece span) error {
		chart, err := get[api.Chart](ctx, c.Node, "series", piece.addTo(query))
		if err != nil {
			return err
		}
		if !c.CSV {
			return all.add(chart)
		}
		records := chart.Records()
		if !all.To.IsZero() {
			records = records[1:]
		}
		extend(&all.Period, chart.Period)
		all.points += len(chart.Times) * len(chart.Series)
		progress.clear()
		return printCSV(command.Stdout, records)
	})
	switch {
	case err != nil && c.CSV && !all.To.IsZero():
		return fmt.Errorf("%w; the rest is --from %s", err, timeCell(all.To))
	case err == nil && !c.CSV:
		chart := all.finish()
		err = c.print(command.Stdout, chart, func() table { return chartTable(chart, whole.zone()) })
	}
	if err != nil {
		return err
	}
	return c.printCoverage(command, whole.zone(), all.points, all.Period)
}

// step returns --step. Without that it asks the node, which knows what tiers are still kept, with a query that is too
// small to exceed a limit.
func (c *Query) step(ctx context.Context, whole span) (time.Duration, error) {
	if c.Step != "" {
		step, err := when.Length(c.Step)
		if err != nil || step < time.Second || step > longestRange || step%time.Second != 0 {
			return 0, BadUsage.Errorf("--step %.64q is not a length of whole seconds such as 1s, 5m or 1d", c.Step)
		}
		return step, nil
	}
	points := tablePoints
	if c.JSON || c.CSV {
		points = exportPoints
	}
	chart, err := get[api.Chart](ctx, c.Node, "series", whole.addTo(parameters("app", c.App, "measures", "pass", "points", strconv.Itoa(points))))
	return time.Duration(max(1, chart.Step)) * time.Second, err
}

// align returns the range, and where the node will count its points from. It starts
// steps of whole hours on the hour, and those of whole days at the user's midnight.
func align(whole span, step time.Duration) (_ span, origin time.Time) {
	if step%time.Hour != 0 {
		return whole, time.Unix(whole.from.Unix()-whole.from.Unix()%int64(step/time.Second), 0).In(whole.zone())
	}
	if step%day == 0 && !whole.from.Truncate(time.Hour).Equal(whole.from) {
		whole.from = when.Midnight(whole.from)
	}
	whole.from = whole.from.Truncate(time.Hour)
	return whole, whole.from
}

// addTop ranks over the whole range, so that every piece has the same resources.
func (c *Query) addTop(ctx context.Context, whole span, query url.Values) error {
	ranking := parameters("app", c.App, "machine", c.Machine, "q", c.Where, "sort", c.Sort, "limit", fmt.Sprint(c.Top))
	page, err := get[api.ResourcePage](ctx, c.Node, resourcePages.route, whole.addTo(ranking))
	if err != nil {
		return withCaret(c.Where, err)
	}
	if len(page.Resources) == 0 {
		return withCaret(c.Where, coverageError(0, page.Period))
	}
	for _, r := range page.Resources {
		query.Add("resource", r.Resource)
	}
	return nil
}
