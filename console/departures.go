package console

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/store"
)

const (
	// departuresTime is long enough that a crash at night is still listed in the morning.
	departuresTime  = 24 * time.Hour
	departuresShown = 100
)

// A departureReading has all departures since a time, in the order in which they are shown.
type departureReading struct {
	since time.Time
	all   []api.Departure
}

func (c console) departures(ctx context.Context, q *sharedAppQuery) (api.Departures, error) {
	reading, err := c.shared.departures.get(ctx, q.Sharing, q.App, func() (departureReading, error) { return c.readDepartures(ctx, q.App) })
	hidden, list := access.Hides(ctx), api.Departures{Since: reading.since, Machines: []api.Departure{}}
	for _, departure := range reading.all {
		if hidden(departure.App) {
			continue
		}
		if list.Total++; list.Total <= departuresShown {
			list.Machines = append(list.Machines, departure)
		}
	}
	return list, err
}

func (c console) readDepartures(ctx context.Context, app string) (departureReading, error) {
	since := time.Now().Add(-departuresTime).UTC().Truncate(time.Second)
	stays, err := store.AppStays(ctx, c.Documents, app, since)
	byApp := map[string][]store.Stay{}
	for _, stay := range stays {
		if stay.ArrivedBy != store.ArrivalLogFile {
			byApp[stay.App] = append(byApp[stay.App], stay)
		}
	}
	var all []api.Departure
	for _, own := range byApp {
		all = append(all, departuresIn(own)...)
	}
	place := map[bool]int{true: 0, false: 1}
	slices.SortFunc(all, func(a, b api.Departure) int {
		return cmp.Or(place[a.Vanished]-place[b.Vanished], b.Left.Compare(a.Left), strings.Compare(a.App, b.App), strings.Compare(a.Machine, b.Machine))
	})
	return departureReading{since, all}, err
}

// departuresIn returns those of one app's machines whose latest stay has ended.
func departuresIn(stays []store.Stay) (departures []api.Departure) {
	latest, vanished := map[netip.AddrPort]store.Stay{}, map[netip.AddrPort]bool{}
	for _, stay := range stays {
		if stay.Arrived.After(latest[stay.Address].Arrived) {
			latest[stay.Address] = stay
		}
	}
	for _, stay := range discovery.Vanished(stays) {
		vanished[stay.Address] = true
	}
	for address, stay := range latest {
		if stay.Cause != "" {
			departures = append(departures, api.Departure{
				App: stay.App, Machine: address.String(), Hostname: stay.Hostname,
				Left: stay.Departed.UTC().Truncate(time.Second), Cause: string(stay.Cause), Vanished: vanished[address],
			})
		}
	}
	return departures
}
