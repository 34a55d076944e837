package discovery_test

import (
	"errors"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
)

func (w *world) deferBeat(n *node, app string, port uint16) {
	w.Helper()
	began := time.Now()
	if err := n.Beat(w.Context(), heartbeat(app, port), loopback); !errors.Is(err, discovery.ErrDeferred) || time.Since(began) > time.Second/2 {
		w.Fatalf("got %v after %s", err, time.Since(began))
	}
}

func TestHeartbeatsWithoutACoordinatorAreRecordedWhenItReturns(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		advance(time.Minute)
		n.cut.Store(true)
		n.coordinator.Expire()
		first := time.Now()
		w.deferBeat(n, "shop", 1)
		for range 30 {
			w.deferBeat(n, "cart", 2)
			advance(10 * time.Second)
		}
		n.cut.Store(false)
		advance(2 * slack)
		// The first has long been silent, so its address is not dialled.
		w.wantItems("cart:2")
		w.wantStays("shop:1 silent closed", "cart:2")
		w.keepBeating(n, "cart", 2, timeout)
		if since := w.target(n, "cart").Since; since.Sub(first).Abs() > time.Second || w.listenedAt(first.Add(time.Minute)) {
			w.Errorf("it was first heard at %s, and is there since %s", first, since)
		}
	})
}

func TestListeningWaitsForAHeartbeatThatANodeCannotRecord(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		_, other := w.start(), w.start()
		advance(time.Minute)
		other.cut.Store(true)
		other.coordinator.Expire()
		heard := time.Now()
		w.deferBeat(other, "shop", 1)
		advance(20 * time.Second)
		if w.listenedAt(heard.Add(time.Second)) {
			w.Error("time counts as heard before its machine is recorded")
		}
		other.cut.Store(false)
		advance(20 * time.Second)
		w.wantStays("shop:1")
		if w.broken(heard) {
			w.Error("time in which nothing was lost does not count as heard")
		}
	})
}
