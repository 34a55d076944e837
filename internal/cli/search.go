package cli

import (
	"context"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
)

// Selection holds the flags that choose resources.
type Selection struct {
	Expression []string `arg:"" optional:"" help:"Such as 'resource ~ \"GET:/order/*\" and block > 0', or a word of the name (default: all)."`
	App        string   `short:"a" predictor:"app" help:"Only this app's resources."`
}

func (s Selection) expression() string { return strings.Join(s.Expression, " ") }

// Search is the command "muster search".
type Search struct {
	Selection
	Machine string `placeholder:"IP:PORT" help:"Count only this machine of the app."`
	Ranking
}

var resourcePages = pager[api.ResourcePage, api.Resource]{"resources", func(p *api.ResourcePage) parts[api.Resource] {
	return parts[api.Resource]{&p.Resources, &p.Next, &p.Total, &p.Period}
}}

// Run prints the resources that match.
func (c *Search) Run(ctx context.Context, command *kong.Context) error {
	filter, mistake := expr.Parse(c.expression())
	if c.Machine != "" && c.App == "" && filter.App == "" && mistake == nil {
		return BadUsage.Errorf("--machine needs --app")
	}
	return withCaret(c.expression(), ranker[api.ResourcePage, api.Resource]{
		pager: resourcePages, defaultSort: "block", unit: time.Hour,
		name:     func(r api.Resource) [2]string { return [2]string{r.App, r.Resource} },
		measures: func(r *api.Resource) *api.Measures { return &r.Measures },
		merge: func(into *api.Resource, later api.Resource) {
			if later.Measures["machine_peak_pass"] > into.Measures["machine_peak_pass"] {
				into.BusiestMachine = later.BusiestMachine
			}
		},
		keep: func(r api.Resource, period api.Period) bool {
			// If the expression has a mistake, the node has reported that before it refuses the range.
			return mistake == nil && filter.Matches(&expr.Subject{App: r.App, Resource: r.Resource, Summary: summaryOf(r.Measures), Seconds: secondsOf(period)})
		},
		table: func(page api.ResourcePage, columns measureColumns) table {
			rows, lacks := columns.header("APP", "RESOURCE"), appLacksData(page.Coverage)
			for _, r := range page.Resources {
				rows.add(columns.cells(r.Measures, lacks(r.App), r.App, r.Resource)...)
			}
			return rows
		},
	}.run(ctx, command, c.Ranking, parameters("app", c.App, "machine", c.Machine, "q", c.expression())))
}
