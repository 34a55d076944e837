package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
)

// Apps is the command "muster apps".
type Apps struct{ Ranking }

var appPages = pager[api.AppPage, api.App]{"apps", func(p *api.AppPage) parts[api.App] {
	return parts[api.App]{&p.Apps, &p.Next, &p.Total, &p.Period}
}}

func machinesCell(t api.Tally) string { return fmt.Sprintf("%d/%d", t.Collected, t.Expected) }

// Run prints each app's sums.
func (c *Apps) Run(ctx context.Context, command *kong.Context) error {
	return ranker[api.AppPage, api.App]{
		pager: appPages, defaultSort: "name", unit: time.Hour,
		name:     func(a api.App) [2]string { return [2]string{a.App} },
		measures: func(a *api.App) *api.Measures { return &a.Measures },
		merge:    func(into *api.App, later api.App) { into.Tally = worseTally(into.Tally, later.Tally) },
		table: func(page api.AppPage, columns measureColumns) table {
			rows := columns.header("APP", "STATE", "MACHINES")
			for _, a := range page.Apps {
				rows.add(columns.cells(a.Measures, lacksData(a.State), a.App, string(a.State), machinesCell(a.Tally))...)
			}
			return rows
		},
	}.run(ctx, command, c.Ranking, parameters())
}

// Machines is the command "muster machines".
type Machines struct {
	App      string `arg:"" predictor:"app" help:"The app's name."`
	Resource string `arg:"" optional:"" help:"A resource's exact name (default: the sum of all)."`
	Ranking
}

var machinePages = pager[api.MachinePage, api.Machine]{"machines", func(p *api.MachinePage) parts[api.Machine] {
	return parts[api.Machine]{&p.Machines, &p.Next, &p.Total, &p.Period}
}}

// Run prints each machine's sums.
func (c *Machines) Run(ctx context.Context, command *kong.Context) error {
	return ranker[api.MachinePage, api.Machine]{
		pager: machinePages, defaultSort: "name", unit: time.Minute,
		name:     func(m api.Machine) [2]string { return [2]string{m.Machine} },
		measures: func(m *api.Machine) *api.Measures { return &m.Measures },
		merge: func(into *api.Machine, later api.Machine) {
			into.State, into.Hostname = worseState(into.State, later.State), cmp.Or(later.Hostname, into.Hostname)
		},
		table: func(page api.MachinePage, columns measureColumns) table {
			rows := columns.header("MACHINE", "HOST", "STATE")
			for _, m := range page.Machines {
				rows.add(columns.cells(m.Measures, lacksData(m.State), m.Machine, m.Hostname, string(m.State))...)
			}
			return rows
		},
	}.run(ctx, command, c.Ranking, parameters("app", c.App, "resource", c.Resource))
}
