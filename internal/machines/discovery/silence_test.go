package discovery_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
)

func TestSilenceRemovesAnItemAfterTheTimeoutAndNoSooner(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		w.announce("cart", 2)
		w.keepBeating(n, "shop", 1, 3*timeout)
		w.beat(n, "shop", 1)
		advance(timeout - 2*time.Second)
		w.wantItems("shop:1", "cart:2")
		advance(slack)
		w.wantItems("cart:2")
		w.wantStays("shop:1 silent", "cart:2")
	})
}

func TestAnyNodeTakesAnyHeartbeat(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		leader, second, third := w.start(), w.start(), w.start()
		w.keepBeating(third, "shop", 1, 3*timeout)
		since := w.target(leader, "shop").Since

		// What the third has heard dies with it, and the balancer is slow to notice.
		third.stop()
		advance(timeout - slack)
		w.keepBeating(leader, "shop", 1, timeout)
		leader.stop()
		w.keepBeating(second, "shop", 1, 3*timeout)
		if got := w.target(second, "shop").Since; got != since {
			w.Errorf("the item of %v was made again at %v", since, got)
		}
		w.wantStays("shop:1")

		advance(timeout)
		w.wantItems()
	})
}

func TestRollingDeploysLeaveOnlyHistory(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		for port := range uint16(3) {
			w.keepBeating(n, "shop", 1+port, 30*time.Second)
		}
		w.keepBeating(n, "shop", 4, 2*timeout+closing)
		w.wantItems("shop:4")
		shards.wantShards("shop:4")
		w.wantStays("shop:1 silent closed", "shop:2 silent closed", "shop:3 silent closed", "shop:4")
	})
}

func TestOurOwnOutageExpiresNobody(t *testing.T) {
	// Each outage returns its end.
	for name, outage := range map[string]func(w *world, leader, other *node) func(){
		"a node does not answer": func(_ *world, _, other *node) func() {
			other.mute.Store(true)
			return func() { other.mute.Store(false) }
		},
		"a node is not ready": func(_ *world, _, other *node) func() {
			other.missesBeats.Store(true)
			return func() { other.missesBeats.Store(false) }
		},
		"all nodes are down": func(w *world, leader, other *node) func() {
			leader.stop()
			other.stop()
			return func() { w.start() }
		},
		"the coordinator is out of reach": func(_ *world, leader, other *node) func() {
			for _, n := range []*node{leader, other} {
				n.cut.Store(true)
				n.coordinator.Expire()
			}
			return func() { leader.cut.Store(false) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, discovery.Config{}, func(w *world) {
				leader, other := w.start(), w.start()
				w.keepBeating(other, "shop", 1, 2*timeout)
				end := outage(w, leader, other)
				advance(10 * timeout)
				end()
				advance(timeout - slack)
				w.wantItems("shop:1")
				w.wantStays("shop:1")
				advance(3 * slack)
				w.wantItems()
			})
		})
	}
}

func TestABeatCountsThoughItsNodeHasNoCoordinator(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		_, other := w.start(), w.start()
		w.beat(other, "shop", 1)
		other.cut.Store(true)
		other.coordinator.Expire()
		for range 20 {
			if err := other.Beat(w.Context(), heartbeat("shop", 1), loopback); !errors.Is(err, discovery.ErrDeferred) {
				w.Fatalf("got %v", err)
			}
			advance(10 * time.Second)
		}
		w.wantItems("shop:1")
	})
}

func TestAMachineThatChangesAsItExpiresIsSpared(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		var n *node
		// The machine restarts just after a poll has found it silent.
		w.config.Poll = func(ctx context.Context, question discovery.Question) ([]discovery.Answer, error) {
			answers, err := w.poll(ctx, question)
			if youngest := answers[0].Beats["shop@127.0.0.1:1"]; youngest.Age > timeout {
				beat := heartbeat("shop", 1)
				beat.Version = "2.0.0"
				err = n.Beat(ctx, beat, loopback)
			}
			return answers, err
		}
		n = w.start()
		advance(2 * timeout)
		w.keepBeating(n, "shop", 1, timeout/2)
		advance(timeout + slack)
		_, err := n.Remove(w.Context(), "shop", w.target(n, "shop").Address())
		w.must(err)
		advance(slack)
		w.wantStays("shop:1 withdrawn")
	})
}
