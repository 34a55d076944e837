package discovery_test

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/store"
)

// listenedAt reports whether a stored span holds the time.
func (w *world) listenedAt(at time.Time) bool {
	spans, err := store.Listenings(w.Context(), w.store, time.Time{})
	w.must(err)
	return slices.ContainsFunc(spans, func(l store.Listening) bool { return !at.Before(l.From) && !at.After(l.To) })
}

// broken reports whether any moment since the time, until ten seconds ago, is in no span.
func (w *world) broken(since time.Time) bool {
	for at := since; time.Since(at) > 10*time.Second; at = at.Add(100 * time.Millisecond) {
		if !w.listenedAt(at) {
			return true
		}
	}
	return false
}

// leave stops a node as SIGTERM does: it still answers while the balancer notices.
func (n *node) leave() {
	n.resign()
	advance(discovery.BalancerLag)
	n.stop()
}

func TestListeningBreaksWheneverAHeartbeatMayHaveBeenLost(t *testing.T) {
	storeDown := func(string, store.Collection) error { return errFault }
	for name, c := range map[string]struct {
		breaks   bool
		scenario func(w *world, leader, other *node)
	}{
		"a node joins":     {false, func(w *world, _, _ *node) { w.start() }},
		"a node stops":     {false, func(_ *world, _, other *node) { other.leave() }},
		"the leader stops": {false, func(_ *world, leader, _ *node) { leader.leave() }},
		"a poll fails": {false, func(_ *world, _, other *node) {
			other.mute.Store(true)
			advance(3 * time.Second)
			other.mute.Store(false)
		}},
		"the store is down": {false, func(w *world, _, _ *node) {
			w.store.SetFault(storeDown)
			advance(10 * time.Minute)
			w.store.SetFault(nil)
		}},
		"the leader stops while the store is down": {true, func(w *world, leader, _ *node) {
			w.store.SetFault(storeDown)
			advance(time.Minute)
			leader.leave()
			w.store.SetFault(nil)
		}},
		"a node dies": {true, func(w *world, _, other *node) { w.drop(other) }},
		"a node is paused": {true, func(_ *world, _, other *node) {
			other.mute.Store(true)
			advance(8 * time.Second)
			other.mute.Store(false)
		}},
		"no node is ready": {true, func(w *world, _, _ *node) {
			w.unready.Store(true)
			advance(2 * time.Second)
			w.unready.Store(false)
		}},
		"all nodes restart": {true, func(w *world, leader, other *node) {
			leader.leave()
			other.leave()
			w.start()
		}},
		"a machine is refused for lack of room": {true, func(w *world, leader, _ *node) {
			w.beat(leader, "shop", 1)
			w.wantRefusal(leader, heartbeat("shop", 2), "--max-machines")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, discovery.Config{MaxMachines: 1}, func(w *world) {
				leader, other, began := w.start(), w.start(), time.Now()
				advance(time.Minute + time.Second/2)
				c.scenario(w, leader, other)
				advance(time.Minute)
				if got := w.broken(began); got != c.breaks || w.broken(time.Now().Add(-40*time.Second)) {
					spans, _ := store.Listenings(w.Context(), w.store, time.Time{})
					w.Errorf("the spans are %v", spans)
				}
			})
		})
	}
}

func TestALeaderThatBeginsWithoutTheStoreMissesNoMachine(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		w.store.SetFault(func(string, store.Collection) error { return errFault })
		n := w.start()
		w.announce("shop", 1)()
		w.beat(n, "cart", 2)
		advance(3 * timeout)
		w.store.SetFault(nil)
		advance(slack)
		w.wantStays("shop:1 withdrawn closed", "cart:2 silent closed")
	})
}
