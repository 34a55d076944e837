package discovery_test

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
)

func TestSteadyHeartbeatsWriteNothing(t *testing.T) {
	for name, clock := range map[string]func(beat int) time.Time{
		"none":       func(int) time.Time { return time.Time{} },
		"jittery":    func(beat int) time.Time { return time.Now().Add(20*time.Minute + time.Duration(beat%3)*time.Second) },
		"in seconds": func(int) time.Time { return time.UnixMilli(time.Now().Unix()) },
	} {
		simulate(t, discovery.Config{}, func(w *world) {
			nodes := []*node{w.start(), w.start()}
			before := w.writes.Load()
			for i := range 30 {
				beat := heartbeat("shop", 1)
				beat.Clock = clock(i)
				w.must(nodes[i%2].Beat(w.Context(), beat, loopback))
				advance(10 * time.Second)
			}
			if writes := w.writes.Load() - before; writes != 1 {
				w.Errorf("clock %s: 30 beats made %d writes", name, writes)
			}
		})
	}
}

func TestAnItemFollowsItsLatestHeartbeat(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		w.beat(n, "shop", 1)
		first, beat := w.target(n, "shop"), heartbeat("shop", 1)
		beat.AppType, beat.Version, beat.Clock = 1, "2.0.0", time.Now().Add(-20*time.Minute)
		w.must(n.Beat(w.Context(), beat, loopback))
		if got := w.target(n, "shop"); got.AppType != 1 || got.Version != "2.0.0" || got.SkewMillis != -1_200_000 || got.Since != first.Since {
			w.Errorf("%+v became %+v", first, got)
		}
	})
}

func TestAHeartbeatLeavesAServicesOwnItemAlone(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		w.announce("shop", 1)
		own := w.target(n, "shop")
		w.beat(n, "shop", 1)
		if got := w.target(n, "shop"); got != own || !got.Ephemeral {
			w.Errorf("%+v became %+v", own, got)
		}
	})
}

func (w *world) wantRefusal(n *node, beat sentinel.Heartbeat, cause string) {
	w.Helper()
	if err := n.Beat(w.Context(), beat, loopback); !errors.Is(err, discovery.ErrRefused) || !strings.Contains(err.Error(), cause) || len(err.Error()) > 200 {
		w.Errorf("got %.300v, want %s", err, cause)
	}
}

func TestHeartbeatsPastALimitAreRefusedWithTheCause(t *testing.T) {
	simulate(t, discovery.Config{MaxApps: 2, MaxMachines: 3}, func(w *world) {
		n := w.start()
		w.wantRefusal(n, heartbeat(strings.Repeat("x", 4<<20), 9), "app is too long")
		w.beat(n, "shop", 1)
		w.beat(n, "cart", 2)
		w.wantRefusal(n, heartbeat("third", 9), "--max-apps")
		w.must(n.Beat(w.Context(), heartbeat("shop", 3), loopback))
		w.wantRefusal(n, heartbeat("shop", 4), "--max-machines")
		w.wantItems("shop:1", "cart:2", "shop:3")

		// A known machine is still heard, and those that expire make room.
		w.keepBeating(n, "shop", 1, timeout+slack)
		w.beat(n, "third", 9)
		w.wantItems("shop:1", "third:9")
	})
}

func TestOddAppNamesComeBackExactly(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n, apps := w.start(), []string{" a b ", "%", "..", "a+b%41", "a/b", "a@127.0.0.1:1", "订单"}
		for i, app := range apps {
			w.beat(n, app, uint16(1+i))
			w.beat(n, app, uint16(100+i))
		}
		if got, err := n.Apps(w.Context()); !slices.Equal(got, apps) {
			w.Errorf("got %q, %v", got, err)
		}
		for i, app := range apps {
			for _, want := range []bool{true, false} {
				if removed, err := n.Remove(w.Context(), app, netip.AddrPortFrom(loopback, uint16(1+i))); removed != want || err != nil {
					w.Errorf("%q: removed is %v, %v", app, removed, err)
				}
			}
			if got := w.target(n, app); got.App != app || int(got.Port) != 100+i {
				w.Errorf("%q is left with %+v", app, got)
			}
		}
	})
}

func TestLastBeatsAreTheYoungestOfAllNodes(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		a, b := w.start(), w.start()
		w.beat(a, "shop", 1)
		latest, proxy := heartbeat("shop", 1), netip.MustParseAddr("127.0.0.9")
		latest.Vouched = true
		w.must(b.Beat(w.Context(), latest, proxy))
		target := w.target(a, "shop")
		last := func() discovery.Beat {
			return a.LastBeats(w.Context(), discovery.Listed{Target: &target, Name: target.Item()})[target.Item()]
		}

		advance(timeout / 2)
		if want := (discovery.Beat{Age: timeout / 2, Source: proxy, Clock: latest.Clock}); last() != want || !a.Healthy(target, last()) {
			w.Errorf("got %+v", last())
		}
		b.mute.Store(true)
		advance(timeout / 2)
		if last().Source != loopback || a.Healthy(target, last()) || a.Healthy(target, discovery.Beat{}) {
			w.Errorf("got %+v, and it counts as healthy or is not the first beat", last())
		}
	})
}

func TestVouchNeedsASignOfLifeAfterTheGivenTime(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		a, b := w.start(), w.start()
		w.announce("cart", 2)
		w.beat(b, "shop", 1)
		beating, own, since := w.target(a, "shop"), w.target(a, "cart"), time.Now()
		check := func(target discovery.Target, want bool, when string) {
			w.Helper()
			if got := a.Vouch(w.Context(), target, since); got != want {
				w.Errorf("%s: Vouch is %v", when, got)
			}
		}
		check(beating, false, "with only an earlier beat")
		w.beat(b, "shop", 1)
		advance(5 * time.Second)
		check(beating, false, "with a beat that may have been under way")
		w.beat(b, "shop", 1)
		check(beating, true, "with a later beat on another node")

		check(own, false, "with an item that may belong to a dead session")
		advance(timeout)
		check(own, true, "with an item that has lasted")
		own.Departed = time.Now()
		check(own, false, "after the item has gone")
	})
}
