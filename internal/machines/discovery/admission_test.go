package discovery_test

import (
	"encoding/json"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
)

// beatUnverified sends an unverified heartbeat every ten seconds, and calls meanwhile in between.
func (w *world) beatUnverified(n *node, app string, port uint16, duration time.Duration, meanwhile func()) {
	w.Helper()
	for end := time.Now().Add(duration); time.Now().Before(end); advance(9 * time.Second) {
		w.must(n.Beat(w.Context(), heartbeat(app, port), netip.MustParseAddr("127.0.0.9")))
		advance(time.Second)
		meanwhile()
	}
}

func TestAnUnverifiedMachineNeitherEndsAVerifiedMachineNorGetsItsMetrics(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		w.beat(n, "shop", 1)
		w.beatUnverified(n, "cart", 1, 3*timeout, func() {
			shards.wantShards("shop:1")
			w.wantStays("shop:1", "cart:1")
			w.beat(n, "shop", 1)
		})
		advance(timeout / 2)
		w.keepBeating(n, "shop", 1, 2*timeout)
		w.wantItems("shop:1")

		// The unverified machine does not get the address when a verified one loses its session either.
		leave := w.announce("shop", 2)
		w.beatUnverified(n, "cart", 2, 10*time.Second, leave)
		shards.wantShards("shop:1", "shop:2 draining")
	})
}

func TestAnUnverifiedSuccessorTakesOverOnceTheOldMachineIsGone(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		advance(timeout)
		w.beat(n, "shop", 1)
		w.beatUnverified(n, "cart", 1, 2*timeout+closing, func() {})
		shards.wantShards("cart:1")
		w.wantStays("shop:1 silent closed", "cart:1")

		// Between two that are not verified, the newer wins at once.
		w.beatUnverified(n, "shop", 1, time.Second, func() { shards.wantShards("shop:1") })
	})
}

func TestAShardNamesTheLatestOlderSiblingsOfItsAppOnItsHost(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		n := w.start()
		shards := w.follow(n)
		w.beat(n, "cart", 20)
		for port := range uint16(9) {
			w.beat(n, "shop", 1+port)
		}
		want := map[string][]uint16{"cart@127.0.0.1:20": nil, "shop@127.0.0.1:1": nil, "shop@127.0.0.1:2": {1}, "shop@127.0.0.1:9": {3, 4, 5, 6, 7, 8}}
		for _, s := range *shards.shards.Load() {
			var config discovery.ShardConfig
			w.must(json.Unmarshal(s.Config, &config))
			var got []uint16
			for _, sibling := range config.OlderSiblings {
				got = append(got, sibling.Endpoint.Address.Port())
			}
			if ports, checked := want[s.Name]; checked && slices.Equal(got, ports) {
				delete(want, s.Name)
			}
		}
		if len(want) > 0 {
			w.Errorf("these lack their older siblings: %v", want)
		}
	})
}
