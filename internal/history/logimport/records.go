package logimport

import (
	"cmp"
	"math"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

// spansOf joins windows that follow one another.
func spansOf(windows []metric.Window) (spans []span) {
	for _, w := range slices.Sorted(slices.Values(windows)) {
		if last := len(spans) - 1; last >= 0 && w <= spans[last].to {
			spans[last].to = w + 1
		} else {
			spans = append(spans, span{w, w + 1})
		}
	}
	return spans
}

func gapsFor(machine transport.Machine, broken []metric.Window) (gaps []store.Gap) {
	for _, s := range spansOf(broken) {
		gaps = append(gaps, store.Gap{App: machine.App, Address: machine.Address(), From: s.from, To: s.to, Cause: store.GapBrokenLine})
	}
	return gaps
}

// staysFor returns the closed stays to save so that the machine has one in each of
// the windows. An imported stay that ends where one is missing is made longer.
func staysFor(machine transport.Machine, present []metric.Window, known []store.Stay) (stays []store.Stay) {
	var covered []span
	endingAt := map[metric.Window]store.Stay{}
	for _, stay := range known {
		if stay.Address != machine.Address() {
			continue
		}
		s := span{metric.WindowAt(stay.Arrived), math.MaxInt64}
		if !stay.Departed.IsZero() {
			s.to = metric.WindowAt(stay.Departed)
		}
		covered = append(covered, s)
		if isImported(stay) {
			endingAt[s.to] = stay
		}
	}
	missing := slices.DeleteFunc(slices.Clone(present), func(w metric.Window) bool {
		return slices.ContainsFunc(covered, func(s span) bool { return s.from <= w && w < s.to })
	})
	for _, s := range spansOf(missing) {
		stay := cmp.Or(endingAt[s.from], store.Stay{
			App: machine.App, Address: machine.Address(), Hostname: machine.Hostname,
			Arrived: s.from.Time(), ArrivedBy: store.ArrivalLogFile, Cause: store.DepartureLogEnded, Closed: true,
		})
		stay.Departed = s.to.Time()
		stays = append(stays, stay)
	}
	return stays
}
