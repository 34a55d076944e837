package discovery

import (
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// hostnameChanges are the recent changes of one machine's host name. A restart changes the name once. If a name
// comes back, two processes announce one app, ip and port, as containers on different hosts can. Only one of
// them can be dialled, so the other's calls are missing.
type hostnameChanges struct {
	// since and last are the times of the first and of the latest change.
	since, last time.Time
	// replaced has when each earlier name was last replaced.
	replaced map[string]time.Time
}

// maxHostnames bounds the names that are remembered for one address.
const maxHostnames = 1000

// change notes that the stay is about to get another host name. It returns a gap, and true if that must be
// stored because the name has come back.
func (r *hostnameChanges) change(stay store.Stay, hostname string, now time.Time, timeout time.Duration) (store.Gap, bool) {
	if now.Sub(r.last) > timeout {
		r.since, r.replaced = now, map[string]time.Time{}
	}
	back := now.Sub(r.replaced[hostname]) <= timeout
	r.last = now
	if len(r.replaced) < maxHostnames || back {
		r.replaced[stay.Hostname] = now
	}
	// The gap reaches to the next heartbeat, which extends it.
	return store.Gap{
		App: stay.App, Address: stay.Address, Cause: store.GapSharedAddress,
		From: metric.WindowAt(r.since.Add(-store.LeadIn)), To: metric.WindowAt(now.Add(store.LeadIn)) + 1,
	}, back
}
