package discovery

import (
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/store"
)

// surgeTime is how long before a machine's removal its replacement may have arrived, as in a rolling deploy.
const surgeTime = 10 * time.Minute

// Vanished returns those of one app's stays that ended by themselves, and whose place no other machine took. The latest is first.
// Such a machine was scaled away, has crashed, or runs again without announcing itself. Nothing tells these apart.
func Vanished(stays []store.Stay) (vanished []store.Stay) {
	stays = slices.DeleteFunc(slices.Clone(stays), func(s store.Stay) bool { return s.ArrivedBy == store.ArrivalLogFile })
	slices.SortFunc(stays, func(a, b store.Stay) int { return b.Arrived.Compare(a.Arrived) })
	// A machine that comes back at its address replaces itself, and no other.
	var departures []store.Stay
	firstArrivals := map[netip.AddrPort]time.Time{}
	for _, stay := range stays {
		if _, cameBack := firstArrivals[stay.Address]; !cameBack && stay.Cause != "" {
			departures = append(departures, stay)
		}
		firstArrivals[stay.Address] = stay.Arrived
	}
	stays = slices.DeleteFunc(stays, func(s store.Stay) bool { return s.Arrived.After(firstArrivals[s.Address]) })

	// Each other arrival replaces at most one machine. The departure that has the fewest candidates chooses first.
	slices.SortFunc(departures, func(a, b store.Stay) int { return replaceableAfter(b).Compare(replaceableAfter(a)) })
	for _, gone := range departures {
		switch {
		case len(stays) > 0 && stays[0].Arrived.After(replaceableAfter(gone)):
			stays = stays[1:]
		case gone.Cause == store.DepartureSilent, gone.Cause == store.DepartureWithdrawn && gone.ArrivedBy == store.ArrivalOwnItem:
			vanished = append(vanished, gone)
		}
	}
	slices.SortFunc(vanished, func(a, b store.Stay) int { return b.Departed.Compare(a.Departed) })
	return vanished
}

// replaceableAfter returns the time after which an arrival may be the replacement of a stay that has ended.
// A machine that arrived in the first half of a short stay was started together with it.
func replaceableAfter(gone store.Stay) time.Time {
	return gone.Departed.Add(-min(surgeTime, gone.Departed.Sub(gone.Arrived)/2))
}
