package cli

import (
	"context"
	"math"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
)

// Compare is the command "muster compare".
type Compare struct {
	Selection
	Offset  string `short:"o" default:"7d" help:"How much earlier the other period is."`
	Measure string `short:"m" default:"pass" predictor:"measure" help:"The measure to compare."`
	Sort    string `short:"s" default:"change" enum:"change,ratio" help:"What puts a resource first: change or ratio."`
	Reverse bool   `short:"r" help:"Put what fell most first."`
	Listing
}

var comparisonPages = pager[api.ComparisonPage, api.Comparison]{"compare", func(p *api.ComparisonPage) parts[api.Comparison] {
	return parts[api.Comparison]{&p.Resources, &p.Next, &p.Total, &p.Period}
}}

// Run prints each resource in both periods.
func (c *Compare) Run(ctx context.Context, command *kong.Context) error {
	whole, err := c.span(defaultLength)
	if err != nil {
		return err
	}
	query := parameters("app", c.App, "q", c.expression(), "offset", c.Offset, "measure", c.Measure, "sort", c.Sort, "order", order(!c.Reverse))
	page, err := comparisonPages.read(ctx, c.Node, whole.addTo(query), c.limit(), newProgress(command.Stderr, c.Quiet))
	if err != nil {
		return withCaret(c.expression(), err)
	}
	if err := c.print(command.Stdout, page, func() table { return comparisonTable(page) }); err != nil {
		return err
	}
	defer noteMore(command, len(page.Resources), page.Total, page.Next)
	return withCaret(c.expression(), c.printCoverage(command, whole.zone(), len(page.Resources), page.Earlier, page.Period))
}

func comparisonTable(page api.ComparisonPage) table {
	rows := table{{"APP", "RESOURCE", "EARLIER", strings.ToUpper(page.Measure), "CHANGE", "RATIO"}}
	lackedBefore, lacksNow := appLacksData(page.Earlier.Coverage), appLacksData(page.Coverage)
	for _, r := range page.Resources {
		before, after := measureCell(page.Measure, r.Earlier[page.Measure], lackedBefore(r.App)), measureCell(page.Measure, r.Measures[page.Measure], lacksNow(r.App))
		change, ratio := measureCell(page.Measure, math.Abs(r.Change), false), ""
		switch {
		case r.Change > 0:
			change, ratio = "+"+change, "new"
		case r.Change < 0:
			change = "-" + change
		}
		if r.Ratio != nil {
			ratio = grouped.Sprintf("%.2fx", *r.Ratio)
		}
		if before == "?" || after == "?" {
			change, ratio = "?", "?"
		} else if lackedBefore(r.App) || lacksNow(r.App) {
			change = "~" + change
			if r.Ratio != nil {
				ratio = "~" + ratio
			}
		}
		rows.add(r.App, r.Resource, before, after, change, ratio)
	}
	return rows
}
