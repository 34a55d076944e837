package discovery_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
)

func rewriting(t *testing.T, rewrites []string, prefixes ...string) discovery.Config {
	t.Helper()
	routes, err := sentinel.ParseRoutes(rewrites, prefixes)
	if err != nil {
		t.Fatal(err)
	}
	return discovery.Config{Routes: routes}
}

func (f *feed) wantAddress(want string) {
	f.Helper()
	if got := (*f.shards.Load())[0].Address; got.String() != want {
		f.Fatalf("the shard is for workers that reach %s, want %s", got, want)
	}
}

func TestAShardKeepsItsNameAndIsAtTheDialledAddress(t *testing.T) {
	simulate(t, rewriting(t, []string{"127.0.0.1=127.0.0.2"}), func(w *world) {
		n := w.start()
		leave := w.announce("shop", 1)
		f := w.follow(n)
		f.wantShards("shop:1")
		f.wantAddress("127.0.0.2")
		leave()
		f.wantShards("shop:1 draining")
		f.wantAddress("127.0.0.2")
	})
}

func TestOneCommandPortIsPulledForOneMachine(t *testing.T) {
	simulate(t, rewriting(t, []string{"127.0.0.1=127.0.0.2:80"}, "cart=/cart"), func(w *world) {
		n := w.start()
		f := w.follow(n)
		w.beat(n, "shop", 1)
		w.beat(n, "cart", 3)
		w.beat(n, "shop", 2)
		f.wantShards("cart:3", "shop:2")
		w.keepBeating(n, "shop", 2, timeout+10*time.Second)
		w.wantItems("shop:2")
		f.wantShards("cart:3 draining", "shop:2")
	})
}

func TestTheSourceIsStoredOnlyWhereItIsDialled(t *testing.T) {
	simulate(t, rewriting(t, []string{"shop@127.0.0.1=source"}), func(w *world) {
		n := w.start()
		beats := func(app string, port uint16, sources ...string) (writes int64) {
			before := w.writes.Load()
			for _, source := range sources {
				w.must(n.Beat(w.Context(), heartbeat(app, port), netip.MustParseAddr(source)))
			}
			return w.writes.Load() - before
		}
		if writes := beats("shop", 1, "127.0.0.7", "127.0.0.7", "127.0.0.8"); writes != 2 {
			t.Errorf("two sources made %d writes", writes)
		}
		w.follow(n).wantAddress("127.0.0.8")
		if writes := beats("cart", 2, "127.0.0.7", "127.0.0.8"); writes != 1 {
			t.Errorf("a machine that is not rewritten made %d writes", writes)
		}
	})
}
