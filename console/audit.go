package console

import (
	"context"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/when"
)

type auditQuery struct {
	api.Output
	App    string `query:"app" doc:"By default all. An admin of all also gets the installation's own entries"`
	Actor  string `query:"actor"`
	Action string `query:"action" doc:"An action, or its start, such as rules."`
	From   string `query:"from" doc:"RFC 3339, or how long ago. By default the beginning"`
	To     string `query:"to" doc:"Like from, and not included. By default now"`
	Brief  bool   `query:"brief" doc:"Leave out before and after"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Cursor string `query:"cursor" pattern:"^\\d{17}-\\w+$" doc:"The next of the page before"`
}

func (c console) auditLog(ctx context.Context, q *auditQuery) (page api.AuditPage, err error) {
	hidden, isAdmin := access.Hides(ctx), access.Require(ctx, access.Admin, "") == nil
	filter := audit.Filter{App: q.App, Before: q.Cursor, Limit: q.Limit, WithBodies: !q.Brief, Keep: func(e audit.Entry) bool {
		if hidden(e.App) || e.App == "" && !isAdmin {
			return false
		}
		return (q.Actor == "" || e.Actor == q.Actor) && strings.HasPrefix(e.Action, q.Action)
	}}
	for _, end := range [...]struct {
		name, text string
		time       *time.Time
	}{{"from", q.From, &filter.From}, {"to", q.To, &filter.To}} {
		if end.text == "" {
			continue
		}
		if *end.time, err = when.Time(end.text, time.Now()); err != nil {
			return page, badRequest("%s: %w (write + as %%2B)", end.name, err)
		}
	}
	found, err := c.Rules.Audit.List(ctx, filter)
	page.Entries = append([]audit.Entry{}, found...)
	if len(found) == q.Limit {
		page.Next = found[len(found)-1].ID
	}
	return page, err
}
