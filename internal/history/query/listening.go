package query

import (
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// stillListening is the age up to which a record of listening is expected to grow.
const stillListening = 30 * time.Second

// listened returns the windows in which every machine that logged has a stay, and the newest ones,
// of which that is yet to be recorded.
//
// Each unbroken time loses store.LeadIn at both ends. A machine that starts just before a break
// has not sent a heartbeat yet, and one that stops just after it does not send another.
func listened(records []store.Listening, now time.Time) (heard, awaited spans) {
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
		if now.Sub(l.To) <= stillListening {
			awaited = append(awaited, span{max(s.from, s.to), metric.WindowAt(now)})
		}
	}
	return heard.joined(), awaited.joined()
}
