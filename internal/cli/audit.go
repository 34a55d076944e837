package cli

import (
	"context"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
)

// Audit is the command "muster audit".
type Audit struct {
	App string `arg:"" optional:"" predictor:"app" help:"Only this app's."`
	Listing
	Actor  string `help:"Only this user's, or token:NAME's."`
	Action string `help:"Only actions that start so, such as rules."`
}

// auditPageRows is small, since an entry can hold two whole lists of rules.
const auditPageRows = 20

// Run prints the entries, the latest first. JSON and CSV have the states before and after.
func (c *Audit) Run(ctx context.Context, command *kong.Context) error {
	whole, err := c.span(7 * day)
	if err != nil {
		return err
	}
	query, size := whole.addTo(parameters("app", c.App, "actor", c.Actor, "action", c.Action)), auditPageRows
	if !c.JSON && !c.CSV {
		query.Set("brief", "true")
		size = 1000
	}
	if c.To == "" && c.On == "" {
		query.Del("to") // which is rounded down to a second
	}
	all, progress := api.AuditPage{Entries: []audit.Entry{}}, newProgress(command.Stderr, c.Quiet)
	for more := true; more; more = all.Next != "" && (c.limit() == 0 || len(all.Entries) < c.limit()) {
		if c.limit() > 0 {
			size = min(size, c.limit()-len(all.Entries))
		}
		query.Set("limit", fmt.Sprint(size))
		page, err := get[api.AuditPage](ctx, c.Node, "audit", query)
		if err != nil {
			return err
		}
		all.Entries, all.Next = append(all.Entries, page.Entries...), page.Next
		query.Set("cursor", page.Next)
		progress.report(0, 0, fmt.Sprint(len(all.Entries), " entries"))
	}
	progress.clear()
	err = c.print(command.Stdout, all, func() table {
		rows := table{{"TIME", "ACTOR", "ACTION", "APP", "SUBJECT", "MACHINE", "REASON"}}
		for _, e := range all.Entries {
			if e.Version != 0 {
				e.Subject += fmt.Sprint(" v", e.Version)
			}
			const layout = "2006-01-02 15:04:05 -07:00"
			if e.Count != 0 {
				e.Reason += fmt.Sprintf(" (%d times, the last at %s)", e.Count, e.Last.In(whole.zone()).Format(layout))
			}
			rows.add(e.Time.In(whole.zone()).Format(layout), e.Actor, e.Action, e.App, e.Subject, e.Machine, e.Reason)
		}
		return rows
	})
	noteMore(command, len(all.Entries), 0, all.Next)
	if err == nil && len(all.Entries) == 0 {
		return NotFound.Errorf("nothing found from %s", whole)
	}
	return err
}
