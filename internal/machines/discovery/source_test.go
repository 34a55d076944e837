package discovery_test

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/transport"
)

func TestAShardOutlivesItsItemByAMinute(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		shards := w.follow(w.start())
		leave := w.announce("shop", 1)
		advance(5 * timeout)
		shards.wantShards("shop:1")
		before := shards.published.Load()

		leave()
		advance(time.Minute - 2*time.Second)
		shards.wantShards("shop:1 draining")
		w.wantStays("shop:1 withdrawn")
		advance(slack)
		shards.wantShards()
		advance(closing)
		w.wantStays("shop:1 withdrawn closed")
		// Each set makes the job's leader go through the whole fleet.
		if sets := shards.published.Load() - before; sets != 2 {
			w.Errorf("two changes were published in %d sets", sets)
		}
	})
}

func TestAShortLossOfTheSessionIsNoDeparture(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		shards := w.follow(w.start())
		w.announce("shop", 1)()
		advance(timeout / 2)
		w.announce("shop", 1)
		advance(5 * timeout)
		shards.wantShards("shop:1")
		w.wantStays("shop:1")
	})
}

func TestANewJobLeaderFinishesTheDrains(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		old := w.follow(n)
		leaveFirst, leaveSecond := w.announce("shop", 1), w.announce("shop", 2)
		leaveFirst()
		held := *old.shards.Load()
		advance(timeout / 2)
		leaveSecond()

		shards := w.follow(n, held...)
		shards.wantShards("shop:1 draining", "shop:2 draining")
		advance(timeout / 2)
		shards.wantShards("shop:2 draining")
		advance(timeout / 2)
		shards.wantShards()
	})
}

func TestANewcomerOnAnAddressEndsTheOldMachineAtOnce(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		w.beat(n, "shop", 1)
		w.announce("shop", 2)
		w.announce("shop", 3)()
		for port := range uint16(3) {
			w.beat(n, "cart", 1+port)
		}
		shards.wantShards("cart:1", "cart:2", "cart:3")
		w.wantItems("cart:1", "cart:2", "cart:3", "shop:2") // which is its service's to remove
		advance(closing)
		w.wantStays("shop:1 replaced closed", "shop:2 replaced closed", "shop:3 withdrawn", "cart:1", "cart:2", "cart:3")
	})
}

func TestABrokenItemIsReportedOnceAndHarmsNoOther(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		broken := map[string]struct{ data, cause string }{
			"shop@127.0.0.1:1": {"", "no data"},
			"port":             {`{"app":"shop","ip":"127.0.0.1","port":65538}`, "not a machine as JSON"},
			"ip":               {`{"app":"shop","ip":"127.0.0.1:2#","port":2}`, "not a machine as JSON"},
			"blank":            {`{"ip":"127.0.0.1","port":2}`, "app is blank"},
		}
		w.beat(n, "cart", 2)
		for name, item := range broken {
			w.must(w.session.Commit(w.Context(), cluster.Create(transport.ItemsDir+"/"+name, []byte(item.data))))
			advance(time.Second)
		}
		shards.wantShards("cart:2")
		warnings := w.logs.FilterMessage("ignoring an item").All()
		for _, warning := range warnings {
			if fields := warning.ContextMap(); !strings.Contains(fields["error"].(string), broken[fields["item"].(string)].cause) {
				w.Errorf("got %v", fields)
			}
		}
		if len(warnings) != len(broken) {
			w.Errorf("got %d warnings", len(warnings))
		}

		w.beat(n, "shop", 1)
		shards.wantShards("cart:2", "shop:1")
	})
}

func TestAnItemMayHaveAnEncodedNameAndUnknownFields(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		data := `{"app":"shop","ip":"::ffff:127.0.0.1","port":1,"hostname":"host","pid":7,"departed":"2000-01-01T00:00:00Z"}`
		w.must(w.session.Commit(w.Context(), cluster.CreateEphemeral(transport.ItemsDir+"/shop%40127.0.0.1%3A1", []byte(data))))
		advance(time.Second)
		shards.wantShards("shop:1")

		// Its stock heartbeat makes a second item, but no second machine.
		w.beat(n, "shop", 1)
		shards.wantShards("shop:1")
		w.wantStays("shop:1")
		advance(3 * timeout)
		shards.wantShards("shop:1")
		w.wantStays("shop:1")

		if removed, err := n.Remove(w.Context(), "shop", w.target(n, "shop").Address()); !removed {
			w.Errorf("it was not removed: %v", err)
		}
		w.wantItems()
	})
}

func TestItemsPastTheCapsWaitForRoom(t *testing.T) {
	simulate(t, discovery.Config{MaxApps: 1, MaxMachines: 2}, func(w *world) {
		shards := w.follow(w.start())
		leave := w.announce("shop", 3)
		leaveCart := w.announce("cart", 4)
		shards.wantShards("shop:3")
		leaveCart()
		w.announce("shop", 2)
		w.announce("shop", 1)
		shards.wantShards("shop:3", "shop:2")
		leave()
		shards.wantShards("shop:3 draining", "shop:2", "shop:1")
	})
}
