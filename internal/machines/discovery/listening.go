package discovery

import (
	"time"

	"github.com/muster-metrics/muster/store"
)

const (
	// maxLeaderlessTime is how long there may be no leader without a break in listening. An item made by a
	// heartbeat outlasts this time, so only a service that holds its own item more briefly could be missed.
	maxLeaderlessTime = 4 * time.Second
	// newTreeAge is maxLeaderlessTime, with room for the difference between the coordinator's clock and a node's.
	newTreeAge = maxLeaderlessTime + 5*time.Second
	// BalancerLag is how long a load balancer may take to follow a change of /readyz.
	BalancerLag = 5 * time.Second
)

// A listeningWatch finds, from the leader's polls, the spans of time in which every heartbeat was received and
// recorded. A load balancer sends some heartbeats to each node, so a span ends when any node vanishes without
// notice.
type listeningWatch struct {
	// since is the earliest that the next span can begin.
	since time.Time
	// dashboardLag is how long a heartbeat to a stock dashboard may take to reach us.
	dashboardLag time.Duration

	// from is the start of the current span, or zero during a break.
	from time.Time
	// mayLeave has the ReceiverStatus.ID of each node that has answered. The value says that the node can stop
	// without losing a heartbeat.
	mayLeave map[string]bool
}

// newListeningWatch is given the times at which the leader's term began, and the coordinator's tree was made.
// The first span may join the last leader's, unless a wipe has taken the items of the time in between.
func newListeningWatch(now, treeCreated time.Time, dashboardLag time.Duration) *listeningWatch {
	since := now.Add(-maxLeaderlessTime)
	if now.Sub(treeCreated).Abs() < newTreeAge {
		since = now
	}
	return &listeningWatch{since: since, dashboardLag: dashboardLag, mayLeave: map[string]bool{}}
}

// span takes the answers to a poll that was sent at the given time. Complete says that all nodes answered. It
// returns the current span, and whether the answers extend it.
func (w *listeningWatch) span(answers []Answer, complete bool, asked time.Time) (store.Listening, bool) {
	var ready, backlog time.Duration
	answered := map[string]bool{}
	for _, answer := range answers {
		// A node of the first release sends no status, and records its own spans.
		if h := answer.Receiver; h.ID != "" {
			ready, backlog = max(ready, h.Ready), max(backlog, h.Backlog)
			answered[h.ID], w.mayLeave[h.ID] = true, h.Leaving && h.Backlog == 0
		}
	}
	if !complete {
		w.since = asked // a node that a new leader has never heard from may be dead
		return store.Listening{}, false
	}
	broken := ready == 0 || dashboardIsUnreachable(answers)
	for id, mayLeave := range w.mayLeave {
		if !answered[id] {
			broken = broken || !mayLeave
			delete(w.mayLeave, id)
		}
	}
	if broken {
		w.since, w.from = asked, time.Time{}
		return store.Listening{}, false
	}
	if w.from.IsZero() {
		w.from = w.since
		if reached := asked.Add(BalancerLag - ready); reached.After(w.from) {
			w.from = reached
		}
	}
	if anyReports(answers, DashboardReachable) {
		backlog += w.dashboardLag
	}
	span := store.Listening{From: w.from.UTC(), To: asked.Add(-backlog).UTC()}
	return span, span.To.After(span.From)
}
