package cli

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
)

// Records holds the flags of a list of events. Its range is the last day by default.
type Records struct {
	App string `arg:"" optional:"" predictor:"app" help:"Only this app's."`
	Listing
}

func listRecords[Page api.Table, Row any](ctx context.Context, command *kong.Context, flags Records, pages pager[Page, Row],
	header []string, cells func(Row, *time.Location) []string,
) error {
	whole, err := flags.span(day)
	if err != nil {
		return err
	}
	page, err := pages.read(ctx, flags.Node, whole.addTo(parameters("app", flags.App)), flags.limit(), newProgress(command.Stderr, flags.Quiet))
	if err != nil {
		return err
	}
	found := *pages.parts(&page).rows
	err = flags.print(command.Stdout, page, func() table {
		rows := table{header}
		for _, row := range found {
			rows.add(cells(row, whole.zone())...)
		}
		return rows
	})
	noteMore(command, len(found), 0, *pages.parts(&page).next)
	if err == nil && len(found) == 0 {
		return NotFound.Errorf("nothing found from %s", whole)
	}
	return err
}

// Gaps is the command "muster gaps".
type Gaps struct{ Records }

// Run prints the gaps, the oldest first.
func (c *Gaps) Run(ctx context.Context, command *kong.Context) error {
	pages := pager[api.GapPage, api.Gap]{"gaps", func(p *api.GapPage) parts[api.Gap] {
		return parts[api.Gap]{rows: &p.Gaps, next: &p.Next}
	}}
	return listRecords(ctx, command, c.Records, pages, []string{"RANGE", "LENGTH", "APP", "MACHINE", "CAUSE"}, func(g api.Gap, zone *time.Location) []string {
		lost, machine := span{g.From, g.To}.in(zone), "all"
		if g.IP != "" {
			machine = net.JoinHostPort(g.IP, strconv.Itoa(int(g.Port)))
		}
		return []string{lost.String(), lost.length().String(), g.App, machine, g.Cause}
	})
}

// Presence is the command "muster presence".
type Presence struct{ Records }

// Run prints arrivals and departures, the latest first.
func (c *Presence) Run(ctx context.Context, command *kong.Context) error {
	pages := pager[api.EventPage, api.Event]{"presence", func(p *api.EventPage) parts[api.Event] {
		return parts[api.Event]{rows: &p.Events, next: &p.Next, total: &p.Total}
	}}
	return listRecords(ctx, command, c.Records, pages, []string{"TIME", "EVENT", "APP", "MACHINE", "HOST", "CAUSE"}, func(e api.Event, zone *time.Location) []string {
		return []string{e.Time.In(zone).Format(time.DateTime + " -07:00"), e.Event, e.App, e.Machine, e.Hostname, e.Cause}
	})
}
