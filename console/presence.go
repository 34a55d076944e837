package console

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/store"
)

func (c console) presence(ctx context.Context, q *recordsQuery) (page api.EventPage, err error) {
	p, err := newPager(q.List, defaultRecordsRange, "presence", true)
	if err != nil {
		return page, err
	}
	stays, err := store.AppStays(ctx, c.Documents, q.App, instant(p.From))
	hidden := access.Hides(ctx)
	stays = slices.DeleteFunc(stays, func(s store.Stay) bool { return hidden(s.App) })
	var events []api.Event
	for _, stay := range stays {
		add := func(at time.Time, event, cause string) {
			if p.From <= at.Unix() && at.Unix() <= p.To {
				events = append(events, api.Event{
					Time: at.UTC().Truncate(time.Millisecond), Event: event, App: stay.App, Machine: stay.Address.String(), Hostname: stay.Hostname, Cause: cause,
				})
			}
		}
		add(stay.Arrived, "arrived", string(stay.ArrivedBy))
		add(stay.Departed, "departed", string(stay.Cause))
	}
	page.Events, page.Paging = pageOf(p, events, func(e api.Event) rank { return rankOf(float64(e.Time.UnixMilli()), 0, e.App, e.Machine+e.Event) })
	return page, err
}
