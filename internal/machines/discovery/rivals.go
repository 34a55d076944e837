package discovery

import (
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A rivalry is the recent changes of one machine's host name. A restart changes the name once.
// If a name comes back, two processes announce one app, ip and port, as containers on different
// hosts do. Only one of them can be dialled, so the other's calls are missing.
type rivalry struct {
	// since and last are the times of the first and of the latest change.
	since, last time.Time
	// replaced has when each earlier name was last replaced.
	replaced map[string]time.Time
}

// mostRivals bounds the names that are remembered for one address.
const mostRivals = 1000

// change takes a stay that is about to get another host name. It returns the gap, if the name has come back.
func (r *rivalry) change(stay store.Stay, hostname string, now time.Time, timeout time.Duration) (store.Gap, bool) {
	if now.Sub(r.last) > timeout {
		r.since, r.replaced = now, map[string]time.Time{}
	}
	back := now.Sub(r.replaced[hostname]) <= timeout
	if r.last = now; len(r.replaced) < mostRivals || back {
		r.replaced[stay.Hostname] = now
	}
	// The gap reaches to the next heartbeat, which extends it.
	return store.Gap{
		App: stay.App, Address: stay.Address, Cause: store.GapSharedAddress,
		From: metric.WindowAt(r.since.Add(-store.LeadIn)), To: metric.WindowAt(now.Add(store.LeadIn)) + 1,
	}, back
}
