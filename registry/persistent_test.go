package registry

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/store"
)

// flakyStore is one node's link to a shared store. Its calls take random times, so that other nodes get in
// between. With faults, a write may be stored in part or lose its answer. With lostCounters, the counters may
// vanish before a call.
type flakyStore struct {
	*memstore.Store
	faults, lostCounters bool

	mu     sync.Mutex
	random *rand.Rand
}

func (s *flakyStore) draw(n int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.random.IntN(n)
}

func (s *flakyStore) delay() {
	time.Sleep(time.Duration(s.draw(10_000_000)))
	if s.lostCounters && s.draw(6) == 0 {
		s.Drop(registerLock)
	}
}

func (s *flakyStore) Get(ctx context.Context, collection store.Collection, ids []string) ([]store.Document, error) {
	s.delay()
	return s.Store.Get(ctx, collection, ids)
}

func (s *flakyStore) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	s.delay()
	if !s.faults || s.draw(5) != 0 {
		return s.Store.Swap(ctx, collection, documents)
	}
	for i := range documents {
		if s.draw(2) == 0 {
			_, _ = s.Store.Swap(ctx, collection, documents[i:i+1])
		}
	}
	return nil, errFault
}

func TestIDsNeverChangeAndNeverNameTwoThings(t *testing.T) {
	for _, trouble := range []struct{ faults, lostCounters bool }{{false, false}, {true, false}, {false, true}, {true, true}} {
		for seed := range uint64(10) {
			t.Run(fmt.Sprintf("%+v/seed=%d", trouble, seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { race(t, seed, trouble.faults, trouble.lostCounters) })
			})
		}
	}
}

// race has four nodes, each in charge, register the same names in different orders.
func race(t *testing.T, seed uint64, faults, lostCounters bool) {
	documents, keys := memstore.New(), endpoints(2, numbered(30)...)
	answers := make([]map[Key]ID, 4)
	var nodes sync.WaitGroup
	for node := range answers {
		answers[node] = map[Key]ID{}
		link := &flakyStore{Store: documents, faults: faults, lostCounters: lostCounters, random: rand.New(rand.NewPCG(seed, uint64(node)))}
		order := link.random.Perm(len(keys))
		r := New(Config{Documents: link})
		go r.Run(t.Context())
		nodes.Go(func() {
			for tries := 0; len(order) > 0 && tries < 1000; tries++ {
				batch := []Key{keys[order[0]], keys[order[1]], keys[order[2]]}
				d, err := r.Dictionary(t.Context())
				if err != nil {
					continue
				}
				if ids, err := d.Await(t.Context(), batch...); err == nil {
					for i, id := range ids {
						answers[node][batch[i]] = id
					}
					order = order[len(batch):]
				}
			}
		})
	}
	nodes.Wait()

	d := current(t, New(Config{Documents: documents}))
	ids, err := d.Find(t.Context(), keys...)
	if err != nil {
		t.Fatal(err)
	}
	named, err := d.Keys(t.Context(), Endpoint, ids...)
	for i, key := range keys {
		if err != nil || ids[i] < 2 || named[ids[i]] != key {
			t.Fatalf("%s has id %d, which names %q, %v", key.Name, ids[i], named[ids[i]].Name, err)
		}
		for node, got := range answers {
			if got[key] != ids[i] {
				t.Fatalf("%s has id %d, but node %d was told %d", key.Name, ids[i], node, got[key])
			}
		}
	}
}

func TestALostCounterStartsAboveTheHighestID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents := memstore.New()
		_, d := start(t, Config{Documents: documents})
		wantIDs(t, d.Await, endpoints(2, "a", "b", "c"), 2, 3, 4)
		documents.Drop(registerLock)
		wantIDs(t, d.Await, endpoints(3, "d"), 5)
	})
}

func TestAFailedWriteUsesNoRoomUnderTheCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents := memstore.New()
		_, d := start(t, Config{Documents: documents, MaxEndpoints: 1})
		documents.SetFault(func(_ string, collection store.Collection) error {
			if collection == registerLock {
				return errFault
			}
			return nil
		})
		if _, err := d.Await(t.Context(), endpoints(2, "a")...); err == nil {
			t.Fatal("the fault was not reported")
		}
		documents.SetFault(nil)
		wantIDs(t, d.Await, endpoints(2, "a"), 2)
	})
}

func TestPersistTakesOneNameTwice(t *testing.T) {
	r := New(Config{Documents: memstore.New(), MaxEndpoints: 2})
	persist := func(ctx context.Context, keys ...Key) ([]ID, error) {
		return r.Persist(ctx, Batch{Epoch: current(t, r).Epoch(), Kind: Endpoint, Keys: keys})
	}
	wantIDs(t, persist, endpoints(2, "a", "a", "b"), 2, 2, 3)
}
