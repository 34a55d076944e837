package console

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/when"
)

type auditQuery struct {
	api.Output
	App    string `query:"app" doc:"By default all. An admin of all also gets the installation's own entries, and an app's admin those of its tokens"`
	Actor  string `query:"actor" doc:"A whole name, in any letter case. The @ of @anonymous and @muster may be left out"`
	Action string `query:"action" doc:"An action, or its start, such as rules."`
	From   string `query:"from" doc:"RFC 3339, or how long ago. By default the beginning"`
	To     string `query:"to" doc:"Like from, and not included. By default now"`
	Brief  bool   `query:"brief" doc:"Leave out before and after"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Cursor string `query:"cursor" pattern:"^\\d{17}-\\w+$" doc:"The next of the page before"`
}

func (q *auditQuery) selects(e audit.Entry) bool {
	actor := strings.TrimSpace(q.Actor)
	return (actor == "" || strings.EqualFold(e.Actor, actor) || strings.EqualFold(e.Actor, "@"+actor)) && strings.HasPrefix(e.Action, q.Action)
}

func (c console) auditLog(ctx context.Context, q *auditQuery) (page api.AuditPage, err error) {
	hidden, isAdmin := access.Hides(ctx), access.Require(ctx, access.Admin, "") == nil
	filter := audit.Filter{App: q.App, Before: q.Cursor, Limit: q.Limit, WithBodies: !q.Brief, Keep: func(e audit.Entry) bool {
		return !hidden(e.App) && (e.App != "" || isAdmin) && q.selects(e)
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
	if err == nil && q.App == "" && !isAdmin {
		found, err = c.withOwnTokens(ctx, q, filter, found)
	}
	page.Entries = append([]audit.Entry{}, found...)
	if len(found) == q.Limit {
		page.Next = found[len(found)-1].ID
	}
	return page, err
}

// withOwnTokens merges the entries of the tokens that the caller may manage into a page. Those entries belong to no
// app, and only their bodies say which apps a token is for.
func (c console) withOwnTokens(ctx context.Context, q *auditQuery, filter audit.Filter, page []audit.Entry) ([]audit.Entry, error) {
	if !access.CallerOf(ctx).Grants.AllowSome(access.Admin) {
		return page, nil
	}
	if len(page) == q.Limit {
		filter.From = page[len(page)-1].Time
	}
	filter.Installation, filter.WithBodies = true, true
	filter.Keep = func(e audit.Entry) bool { return access.IsTokenEntry(e) && q.selects(e) }
	for own := 0; own < q.Limit; {
		entries, err := c.Rules.Audit.List(ctx, filter)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			filter.Before = e.ID
			if access.ManagesTokenIn(ctx, e) {
				if q.Brief {
					e.Bodies = audit.Bodies{}
				}
				page, own = append(page, e), own+1
			}
		}
		if len(entries) < filter.Limit {
			break
		}
	}
	slices.SortFunc(page, func(a, b audit.Entry) int { return strings.Compare(b.ID, a.ID) })
	return page[:min(len(page), q.Limit)], nil
}
