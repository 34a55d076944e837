package discovery_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

func TestSteadyHeartbeatsAndListingsTouchOnlyMemory(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		leader, other := w.start(), w.start()
		w.beat(leader, "订单", 1)
		for _, n := range []*node{leader, other} {
			before := n.itemReads.Load()
			w.keepBeating(n, "订单", 1, 2*timeout)
			w.target(n, "订单")
			w.target(n, "")
			if apps, err := n.Apps(w.Context()); len(apps) != 1 || apps[0] != "订单" {
				w.Errorf("got %q, %v", apps, err)
			}
			if reads := n.itemReads.Load() - before; reads != 0 {
				w.Errorf("%d reads of the coordinator", reads)
			}
			ctx, beat := w.Context(), heartbeat("订单", 1)
			if allocations := testing.AllocsPerRun(100, func() { _ = n.Beat(ctx, beat, loopback) }); allocations != 0 {
				w.Errorf("a heartbeat makes %v allocations", allocations)
			}
		}
	})
}

func (w *world) deleteShopsItem() {
	w.Helper()
	w.must(w.session.Commit(w.Context(), cluster.Delete(transport.ItemsDir+"/shop@127.0.0.1:1", cluster.AnyVersion)))
	advance(time.Second)
}

func TestAHeartbeatBringsBackAnItemThatIsGone(t *testing.T) {
	for name, lose := range map[string]func(*world, *node){
		"deleted elsewhere": func(w *world, _ *node) { w.deleteShopsItem() },
		"removed by this node, whose mirror lags": func(w *world, n *node) {
			n.lagging.Store(true)
			_, err := n.Remove(w.Context(), "shop", netip.AddrPortFrom(loopback, 1))
			w.must(err)
		},
		"wiped, and the next session's watch is slow": func(w *world, n *node) {
			n.lagging.Store(true)
			w.deleteShopsItem()
			n.coordinator.Expire()
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, discovery.Config{}, func(w *world) {
				_, n := w.start(), w.start()
				w.keepBeating(n, "shop", 1, timeout)
				lose(w, n)
				w.wantItems()
				w.beat(n, "shop", 1)
				w.wantItems("shop:1")
			})
		})
	}
}

func TestWithoutACoordinatorTheMirrorAnswersNothing(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		_, n := w.start(), w.start()
		w.keepBeating(n, "shop", 1, timeout)
		n.cut.Store(true)
		n.coordinator.Expire()
		w.deferBeat(n, "shop", 1)
		if targets, err := n.Targets(w.Context(), ""); err == nil {
			w.Errorf("got %v", targets)
		}
		w.deleteShopsItem()
		n.cut.Store(false)
		advance(slack)
		w.wantItems("shop:1")
	})
}

func TestAMachineThatOnlyALaggingMirrorKnowsIsStillExpected(t *testing.T) {
	for name, lose := range map[string]func(w *world, leader *node){
		"silent":  func(*world, *node) { advance(timeout + slack) },
		"deleted": func(w *world, _ *node) { w.deleteShopsItem() },
		"deleted under the last leader": func(w *world, leader *node) {
			w.deleteShopsItem()
			leader.resign()
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, discovery.Config{}, func(w *world) {
				leader, _, n := w.start(), w.start(), w.start()
				w.keepBeating(n, "shop", 1, timeout)
				n.lagging.Store(true)
				lose(w, leader)
				w.keepBeating(n, "shop", 1, 3*timeout)
				w.wantItems()
				nextDue := time.Now()
				advance(timeout + closing)
				gaps, err := store.Gaps(w.Context(), w.store, "shop", 0, 1<<40)
				if err != nil || len(gaps) != 1 || gaps[0].To.Time().Before(nextDue) {
					w.Errorf("it may have run until %s, but the gaps are %+v (%v)", nextDue, gaps, err)
				}
				n.lagging.Store(false)
			})
		})
	}
}

func TestALaggingMirrorLetsNoUnverifiedHeartbeatSpeakForAVerifiedMachine(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		a, b := w.start(), w.start()
		beat := heartbeat("shop", 1)
		beat.Address = netip.MustParseAddrPort("127.0.0.7:1")
		w.must(b.Beat(w.Context(), beat, loopback))
		advance(time.Second)
		b.lagging.Store(true)
		w.must(a.Beat(w.Context(), beat, beat.Address.Addr()))
		advance(time.Second)
		w.wantRefusal(b, beat, "the machine is verified")
		b.lagging.Store(false)
	})
}

func TestAChangeIsUndoneAtOnceThoughTheMirrorStillShowsTheStateBefore(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		a, b := w.start(), w.start()
		w.beat(b, "shop", 1)
		b.lagging.Store(true)
		changed := heartbeat("shop", 1)
		changed.Hostname = "another"
		w.must(b.Beat(w.Context(), changed, loopback))
		w.beat(b, "shop", 1)
		if got := w.target(a, "shop").Hostname; got != "host" {
			w.Errorf("the host name is %s", got)
		}
		b.lagging.Store(false)
	})
}

func TestAListingShowsTheNodesOwnWritesAtOnce(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		_, n := w.start(), w.start()
		for port, app := range []string{"shop", ""} {
			n.lagging.Store(true)
			time.AfterFunc(time.Second/2, func() { n.lagging.Store(false) })
			w.must(n.Beat(w.Context(), heartbeat("shop", uint16(1+port)), loopback))
			if targets, err := n.Targets(w.Context(), app); len(targets) != 1+port {
				w.Errorf("app %q has %v, %v", app, targets, err)
			}
			advance(time.Second)
		}
	})
}
