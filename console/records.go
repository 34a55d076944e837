package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// recordsQuery asks for gaps, or for arrivals and departures.
type recordsQuery struct {
	api.List
	App string `query:"app" doc:"By default all"`
}

const defaultRecordsRange = 24 * time.Hour

func (c console) gaps(ctx context.Context, q *recordsQuery) (page api.GapPage, err error) {
	p, err := newPager(q.List, defaultRecordsRange, "gaps", false)
	if err != nil {
		return page, err
	}
	found, err := store.Gaps(ctx, c.Documents, q.App, metric.WindowOf(p.From), metric.WindowOf(p.To)+1)
	hidden := access.Hides(ctx)
	// Nearly every start of a service leaves a first-second gap. Coverage shows it as unknown and not as lost, so it is not listed.
	found = slices.DeleteFunc(found, func(g store.Gap) bool { return hidden(g.App) || g.Cause == store.GapFirstSecond })
	found, paging := pageOf(p, found, func(g store.Gap) rank {
		return rankOf(float64(g.From), float64(g.To), g.App, fmt.Sprint(g.Address, g.Cause))
	})
	page = api.GapPage{Gaps: make([]api.Gap, len(found)), Next: paging.Next}
	for i, g := range found {
		ip, _ := g.Address.Addr().MarshalText() // never fails
		page.Gaps[i] = api.Gap{App: g.App, IP: string(ip), Port: g.Address.Port(), From: g.From.Time(), To: g.To.Time(), Cause: string(g.Cause)}
	}
	return page, err
}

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
