// Package notifier tells receivers of incidents. One elected node does that for the whole installation.
//
// There is no queue. Each incident notes what each receiver was last told, so whatever differs is still to be sent,
// by this node or the next. A message is noted only after it was taken, so a failure can double one, and never loses it.
package notifier

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/store"
)

// ElectionDir is where the nodes elect the one that sends.
const ElectionDir = "/alerting/election"

// A Sender sends one message, as *receiver.Client does.
type Sender interface {
	Send(ctx context.Context, r receiver.Receiver, batch receiver.Batch) (groups int, failure *receiver.Failure)
}

// Config is what a Notifier needs.
type Config struct {
	Book alertbook.Book
	// Coordinator keeps the current incidents, and the receivers' pace and status.
	Coordinator cluster.Coordinator
	Documents   store.Documents
	Sender      Sender
	// Node is this node's ip:port. Console returns the URL that messages link to.
	Node    string
	Console func() string
	Log     *zap.Logger
}

// A Notifier is safe for concurrent use.
type Notifier struct {
	config Config

	mu sync.Mutex
	// changed is closed and replaced after each change of the fields below.
	changed chan struct{}
	state   *alertbook.State
	// incidents is nil while this node does not lead.
	incidents *[]incident.Incident
	// told has what this node has sent and has not seen in the incidents yet. It outlasts a term, so that a
	// coordinator which is lost just after a message does not double that.
	told map[delivery]incident.State
	// evaluated is when the alerts of all apps were last known to be evaluated.
	evaluated time.Time
}

// A delivery is one incident at one receiver.
type delivery struct{ incident, receiver string }

// New returns a notifier. It sends tests at once, and everything else only while Run runs.
func New(config Config) *Notifier {
	config.Log = cmp.Or(config.Log, zap.NewNop())
	return &Notifier{config: config, changed: make(chan struct{}), told: map[delivery]incident.State{}}
}

// Run takes part in the election until ctx ends. A node stands only once it has read the alerts.
func (n *Notifier) Run(ctx context.Context) {
	var following sync.WaitGroup
	defer following.Wait()
	following.Go(func() {
		cluster.Keep(ctx, n.config.Book.Coordinator, n.config.Log, func(ctx context.Context, session cluster.Session) error {
			return alertbook.Follow(ctx, session, func(state *alertbook.State) { n.update(func() { n.state = state }) })
		})
	})
	for v := n.view(); v.state == nil; v = n.view() {
		if !v.await(ctx, time.Hour) {
			return
		}
	}
	election := cluster.NewElection(ElectionDir, n.config.Node)
	cluster.Keep(ctx, n.config.Coordinator, n.config.Log, func(ctx context.Context, session cluster.Session) error {
		return election.Lead(ctx, session, n.lead)
	})
}

func (n *Notifier) lead(ctx context.Context, session cluster.Session) error {
	defer n.update(func() { n.incidents = nil })
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return incident.Follow(ctx, session, n.observe) })
	group.Go(func() error { return n.watchBlindness(ctx, session) })
	group.Go(func() error { return n.sweep(ctx, session) })
	group.Go(func() error {
		running := map[string]chan struct{}{}
		for v := n.view(); ; v = n.view() {
			for _, r := range v.state.Receivers {
				if done := running[r.Name]; done == nil || isClosed(done) {
					done = make(chan struct{})
					running[r.Name] = done
					group.Go(func() error {
						defer n.update(func() { close(done) })
						return (&courier{Notifier: n, session: session, name: r.Name}).run(ctx)
					})
				}
			}
			if !v.await(ctx, time.Hour) {
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

func isClosed(done chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// observe takes the incidents as the coordinator has them now.
func (n *Notifier) observe(incidents []incident.Incident) {
	n.update(func() {
		n.incidents = &incidents
		if len(n.told) == 0 {
			return
		}
		byID := make(map[string]*incident.Incident, len(incidents))
		for i := range incidents {
			byID[incidents[i].ID] = &incidents[i]
		}
		for d, state := range n.told {
			if i := byID[d.incident]; i == nil || i.Told[d.receiver] == state || i.Told[d.receiver] == i.State {
				delete(n.told, d)
			}
		}
	})
}

func (n *Notifier) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
}

// A view is what the notifier knows at one time.
type view struct {
	state     *alertbook.State
	incidents []incident.Incident
	// loaded says that the incidents have been read in this term.
	loaded    bool
	told      map[delivery]incident.State
	evaluated time.Time
	changed   <-chan struct{}
}

func (n *Notifier) view() view {
	n.mu.Lock()
	defer n.mu.Unlock()
	v := view{state: n.state, loaded: n.incidents != nil, told: maps.Clone(n.told), evaluated: n.evaluated, changed: n.changed}
	if v.loaded {
		v.incidents = *n.incidents
	}
	return v
}

// await waits until the view is out of date, or for the given time. It reports false if ctx has ended.
func (v view) await(ctx context.Context, longest time.Duration) bool {
	timer := time.NewTimer(longest)
	defer timer.Stop()
	select {
	case <-v.changed:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
