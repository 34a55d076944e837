package query

import (
	"math"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// listeningMaxAge is how long after its end a stored listening span is still expected to grow.
const listeningMaxAge = 30 * time.Second

// listened returns the windows in which every machine that logged is known to have a stay. It also returns the
// newest windows, for which the leader has yet to store that.
//
// Each unbroken time loses store.LeadIn at both ends. A machine that starts just before a break
// has not sent a heartbeat yet, and one that stops just after it does not send another.
func listened(records []store.Listening, now time.Time) (heard, pending spans) {
	var unbroken []store.Listening
	for _, l := range slices.SortedFunc(slices.Values(records), func(a, b store.Listening) int { return a.From.Compare(b.From) }) {
		if last := len(unbroken) - 1; last < 0 || l.From.After(unbroken[last].To) {
			unbroken = append(unbroken, l)
		} else if l.To.After(unbroken[last].To) {
			unbroken[last].To = l.To
		}
	}
	for _, l := range unbroken {
		s := span{metric.WindowAt(l.From.Add(store.LeadIn + metric.WindowLength - 1)), metric.WindowAt(l.To.Add(-store.LeadIn))}
		heard = append(heard, s)
		if now.Sub(l.To) <= listeningMaxAge {
			pending = append(pending, span{max(s.from, s.to), metric.WindowAt(now)})
		}
	}
	return heard.joined(), pending.joined()
}

// collectedThroughout reports whether a part of a break in listening has machines, and each has a block and no gap in
// every window of it. That includes machines that arrived up to the end of the break, since they may have run for long
// before. So it is false until the break has ended.
func collectedThroughout(records map[machineName]*machineRecord, unheard span, heard spans) (found bool) {
	later := heard.within(span{unheard.to, math.MaxInt64})
	if len(later) == 0 {
		return false
	}
	// A stay begins in the window after its arrival.
	near := span{unheard.from, later[0].from + 2}
	for _, m := range records {
		if slices.ContainsFunc(m.gaps, func(g store.Gap) bool { return g.From < unheard.to && unheard.from < g.To }) {
			return false
		}
		collected := m.collected.within(unheard).joined()
		if slices.Equal(collected, spans{unheard}) {
			found = true
		} else if len(collected) > 0 || len(m.stays.within(near)) > 0 {
			return false
		}
	}
	return found
}
