package discovery_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/store"
)

func TestAMachineThatReturnsAfterItsStayClosedBeginsAnother(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		w.beat(n, "shop", 1)
		advance(2*timeout + closing)
		w.beat(n, "shop", 1)
		w.wantStays("shop:1 silent closed", "shop:1")

		_, err := n.Remove(w.Context(), "shop", w.target(n, "shop").Address())
		w.must(err)
		advance(slack)
		w.wantStays("shop:1 silent closed", "shop:1 withdrawn")
	})
}

func TestChangesWaitWhileTheStoreIsDown(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		w.beat(n, "shop", 1)
		w.store.SetFault(func(string, store.Collection) error { return errFault })
		w.announce("shop", 2)()
		w.keepBeating(n, "cart", 3, 3*timeout)
		shards.wantShards("cart:3")

		w.store.SetFault(nil)
		advance(slack)
		w.wantStays("shop:1 silent closed", "shop:2 withdrawn closed", "cart:3")
		for app, want := range map[string]store.ArrivalCause{"shop": store.ArrivalOwnItem, "cart": store.ArrivalHeartbeat} {
			stays, err := store.AppStays(w.Context(), w.store, app, time.Time{})
			w.must(err)
			if !slices.ContainsFunc(stays, func(s store.Stay) bool { return s.ArrivedBy == want }) {
				w.Errorf("none of %+v arrived by %s", stays, want)
			}
		}
		if warnings := w.logs.FilterMessageSnippet("cannot record").Len(); warnings != 1 {
			w.Errorf("one outage made %d warnings", warnings)
		}
	})
}

func TestANewLeaderRecordsWhatItMissed(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		old := w.start()
		leaveBefore, leaveBetween := w.announce("shop", 1), w.announce("shop", 2)
		leaveBefore()
		old.stop()
		leaveBetween()
		w.announce("cart", 3)

		w.store.SetFault(func(string, store.Collection) error { return errFault })
		w.start()
		advance(slack)
		w.store.SetFault(nil)
		advance(store.LeadIn + timeout + closing) // a machine whose item has vanished may run until its next heartbeat
		w.wantStays("shop:1 withdrawn closed", "shop:2 withdrawn closed", "cart:3")
	})
}

func TestTwoHostsThatAnnounceOneAddressAreAGapButARestartIsNot(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		beatFrom := func(hostnames ...string) []store.Gap {
			for _, hostname := range hostnames {
				beat := heartbeat("shop", 1)
				beat.Hostname = hostname
				w.must(n.Beat(w.Context(), beat, loopback))
				advance(5 * time.Second)
			}
			gaps, err := store.Gaps(w.Context(), w.store, "shop", 0, math.MaxInt32)
			w.must(err)
			return gaps
		}
		if gaps := beatFrom(slices.Concat([]string{"a", "b"}, slices.Repeat([]string{"c"}, 20))...); len(gaps) > 0 {
			w.Errorf("restarts made the gaps %v", gaps)
		}
		began := time.Now()
		gaps := beatFrom(slices.Repeat([]string{"a", "c"}, 30)...)
		if len(gaps) != 1 || gaps[0].Cause != store.GapSharedAddress || gaps[0].From.Time().After(began) || gaps[0].To.Time().Before(time.Now()) {
			w.Errorf("the gaps are %v, want one from %s until now", gaps, began)
		}
	})
}
