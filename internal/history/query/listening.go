package query

import (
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
