package discovery_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

// readInterval covers one read of the dashboard, and what follows from it.
const readInterval = timeout/6 + slack

// A dashboard remembers every machine that it has heard, as the stock one does.
type dashboard struct {
	mu       sync.Mutex
	machines map[string]stockdashboard.Machine
	beating  map[string]bool
	down     bool
}

func following(t *testing.T, config discovery.Config, scenario func(*world, *dashboard)) {
	t.Helper()
	d := &dashboard{machines: map[string]stockdashboard.Machine{}, beating: map[string]bool{}}
	config.Dashboard = d.list
	simulate(t, config, func(w *world) { scenario(w, d) })
}

func (d *dashboard) list(context.Context) (stockdashboard.Listing, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.down {
		return stockdashboard.Listing{}, errFault
	}
	for name, m := range d.machines {
		if d.beating[name] {
			m.LastHeartbeat, m.SkewMillis = time.Now().Add(-time.Second), 1+time.Now().Unix()%900
		}
		m.Alive = m.Alive && time.Since(m.LastHeartbeat) < time.Minute
		d.machines[name] = m
	}
	return stockdashboard.Listing{Machines: slices.Collect(maps.Values(d.machines))}, nil
}

// hear starts or stops a machine's heartbeats.
func (d *dashboard) hear(app string, port uint16, beating bool, changes ...func(*stockdashboard.Machine)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	m := stockdashboard.Machine{
		Machine: transport.Machine{App: app, IP: loopback, Port: port, Hostname: "host", Version: "1.8.9"}, LastHeartbeat: time.Now().Add(-2 * time.Second), Alive: true,
	}
	for _, change := range changes {
		change(&m)
	}
	d.machines[m.Item()], d.beating[m.Item()] = m, beating
}

// setDown also empties the list, as a restart does.
func (d *dashboard) setDown(down bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down = down
	clear(d.machines)
}

func (w *world) wantShop(n *node, imported bool) discovery.Target {
	w.Helper()
	target := w.target(n, "shop")
	last := n.LastBeats(w.Context(), discovery.Listed{Target: &target, Name: target.Item()})[target.Item()]
	if target.Imported != imported || target.Verified() == imported || !n.Healthy(target, last) {
		w.Fatalf("got %+v with the beat %+v, want imported=%t", target, last, imported)
	}
	return target
}

func TestTheDashboardsLivingMachinesAreFollowedWithOneWriteEach(t *testing.T) {
	following(t, discovery.Config{}, func(w *world, d *dashboard) {
		d.hear("shop", 1, true)
		d.hear("cart", 2, true)
		d.hear("cart", 3, true, func(m *stockdashboard.Machine) { m.Alive = false })
		n := w.start()
		w.start()
		advance(readInterval)
		w.wantItems("shop:1", "cart:2")
		before := w.writes.Load()
		advance(5 * timeout)
		if writes := w.writes.Load() - before; writes != 0 {
			t.Errorf("a steady fleet made %d writes", writes)
		}
		if target := w.wantShop(n, true); !n.Vouch(w.Context(), target, time.Now().Add(-readInterval)) || n.Vouch(w.Context(), target, time.Now()) {
			t.Error("the dashboard's heartbeats do not vouch for exactly the time before them")
		}
		if stays, err := store.OpenStays(w.Context(), w.store); err != nil || stays[0].ArrivedBy != store.ArrivalDashboard {
			t.Errorf("got %+v, %v", stays, err)
		}

		d.hear("cart", 2, false)
		advance(timeout + slack)
		w.wantItems("shop:1")
		advance(2 * timeout)
		if writes := w.writes.Load() - before; writes != 1 {
			t.Errorf("one departure made %d writes", writes)
		}
	})
}

func TestTheFleetOutlastsAnOutageOfTheDashboardAndOfTheLeader(t *testing.T) {
	following(t, discovery.Config{}, func(w *world, d *dashboard) {
		d.hear("shop", 1, true)
		leader := w.start()
		w.beat(leader, "cart", 2)
		d.setDown(true)
		leader.stop()
		n := w.start()
		advance(10 * timeout)
		w.wantItems("shop:1")
		if got := n.DashboardError(w.Context()); got != errFault.Error() {
			t.Errorf("the dashboard's error is %q", got)
		}

		d.setDown(false)
		advance(timeout / 2)
		d.hear("shop", 1, true)
		advance(3 * timeout)
		w.wantStays("shop:1", "cart:2 silent closed")
		if got := n.DashboardError(w.Context()); got != "" {
			t.Errorf("the dashboard's error is still %q", got)
		}

		d.setDown(true)
		advance(discovery.OutageHold - timeout)
		w.wantItems("shop:1")
		advance(2*timeout + slack)
		w.wantItems()
	})
}

func TestOneNodeThatSeesTheDashboardIsEnough(t *testing.T) {
	following(t, discovery.Config{}, func(w *world, d *dashboard) {
		d.hear("shop", 1, true)
		d.hear("cart", 2, false)
		for _, list := range []func(context.Context) (stockdashboard.Listing, error){nil, (&dashboard{down: true}).list, d.list} {
			w.config.Dashboard = list
			w.start()
		}
		advance(readInterval)
		w.wantItems("shop:1", "cart:2")
		advance(2 * timeout)
		w.wantItems("shop:1")
	})
}

func TestARedirectedHeartbeatTakesOverAndCanGoBack(t *testing.T) {
	following(t, discovery.Config{}, func(w *world, d *dashboard) {
		d.hear("shop", 1, true)
		n, other := w.start(), w.start()
		advance(readInterval)
		first, before := w.wantShop(n, true), w.writes.Load()

		d.hear("shop", 1, false)
		w.keepBeating(other, "shop", 1, 3*timeout)
		if target := w.wantShop(n, false); target.Since != first.Since || w.writes.Load()-before != 1 {
			t.Errorf("got %+v after %d writes, from %+v", target, w.writes.Load()-before, first)
		}

		d.hear("shop", 1, true) // a proxy copies its heartbeats to both
		w.keepBeating(other, "shop", 1, 3*timeout)
		if writes := w.writes.Load() - before; writes != 1 {
			t.Errorf("heartbeats to both made %d writes", writes-1)
		}
		advance(3 * timeout)
		w.wantShop(n, true)
		w.wantStays("shop:1")
	})
}

func TestAStaleEntryDoesNotTakeItsAddressBack(t *testing.T) {
	following(t, discovery.Config{}, func(w *world, d *dashboard) {
		d.hear("cart", 1, true)
		d.hear("cart", 2, true)
		n := w.start()
		advance(readInterval)
		d.hear("cart", 1, false)
		d.hear("cart", 2, false)
		d.hear("shop", 2, true)
		w.keepBeating(n, "shop", 1, 3*timeout)
		w.wantStays("cart:1 replaced closed", "cart:2 replaced closed", "shop:1", "shop:2")
	})
}

func TestImportedMachinesObeyTheCaps(t *testing.T) {
	following(t, discovery.Config{MaxMachines: 1}, func(w *world, d *dashboard) {
		d.hear("shop", 1, true)
		w.start()
		d.hear("shop", 2, true)
		advance(timeout)
		w.wantItems("shop:1")
		if warnings := w.logs.FilterMessageSnippet("not all of the dashboard's").Len(); warnings != 1 {
			t.Errorf("got %d warnings", warnings)
		}
	})
}
