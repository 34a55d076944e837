package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/store"
)

var errFault = errors.New("injected fault")

// start runs a registry until the synctest bubble's test ends.
func start(t *testing.T, config Config) (*Registry, *Dictionary) {
	t.Helper()
	r := New(config)
	go r.Run(t.Context())
	return r, current(t, r)
}

func current(t *testing.T, r *Registry) *Dictionary {
	t.Helper()
	d, err := r.Dictionary(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func endpoints(service ID, names ...string) []Key {
	keys := make([]Key, len(names))
	for i, name := range names {
		keys[i] = Key{Kind: Endpoint, Service: service, Name: name}
	}
	return keys
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("name-", i)
	}
	return names
}

// wantIDs takes a dictionary's Find, Register or Await.
func wantIDs(t *testing.T, ask func(context.Context, ...Key) ([]ID, error), keys []Key, want ...ID) {
	t.Helper()
	if got, err := ask(t.Context(), keys...); err != nil || !slices.Equal(got, want) {
		t.Fatalf("got ids %v, %v; want %v", got, err, want)
	}
}

func TestEachKindCountsFromTwo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents := memstore.New()
		_, d := start(t, Config{Documents: documents})
		keys := []Key{{Service, None, "a", Plain}, {Instance, 2, "a", Plain}, {Endpoint, 2, "a", Plain}, {Endpoint, 3, "a", Plain}, {Service, None, "b", Plain}}
		wantIDs(t, d.Await, keys, 2, 2, 2, 3, 3)

		_, restarted := start(t, Config{Documents: documents})
		wantIDs(t, restarted.Find, keys, 2, 2, 2, 3, 3)
		if got, err := restarted.Keys(t.Context(), Endpoint, 3, 99); err != nil || len(got) != 1 || got[3] != keys[3] {
			t.Errorf("got keys %v, %v", got, err)
		}
		if got, err := restarted.List(t.Context(), Service, None); err != nil || !slices.Equal(keysOf(got), []Key{keys[4], keys[0]}) {
			t.Errorf("got records %v, %v", got, err)
		}
	})
}

func TestRegisterAnswersNoneAndThenTheID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents := memstore.New()
		_, d := start(t, Config{Documents: documents})
		wantIDs(t, d.Find, endpoints(2, "only looked up"), None)
		wantIDs(t, d.Register, endpoints(2, "a"), None)
		synctest.Wait()
		wantIDs(t, d.Register, endpoints(2, "only looked up", "a"), None, 2)
		synctest.Wait()

		documents.SetFault(func(string, store.Collection) error { return errFault })
		wantIDs(t, d.Register, endpoints(2, "a"), 2)
		if _, err := d.Register(t.Context(), endpoints(2, "b")...); !errors.Is(err, errFault) {
			t.Errorf("with the store down, a new name got %v", err)
		}
	})
}

func TestNamesPastTheCapAreOverCap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := Config{Documents: memstore.New(), MaxEndpoints: 2}
		_, d := start(t, config)
		wantIDs(t, d.Await, endpoints(2, "a", "b", "c"), 2, 3, OverCap)
		wantIDs(t, d.Await, endpoints(3, "c"), 4)
		wantIDs(t, d.Await, []Key{{Instance, 2, "a", Plain}, {Instance, 2, "b", Plain}, {Instance, 2, "c", Plain}}, 2, 3, 4)

		_, restarted := start(t, config)
		wantIDs(t, restarted.Await, endpoints(2, "d", "a"), OverCap, 2)
		config.MaxEndpoints++
		_, raised := start(t, config)
		wantIDs(t, raised.Await, endpoints(2, "c", "d"), 5, OverCap)
	})
}

func TestDeletingTheInventoryStartsAnEpoch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents := memstore.New()
		first, old := start(t, Config{Documents: documents})
		second, _ := start(t, Config{Documents: documents})
		wantIDs(t, old.Await, endpoints(2, "old"), 2)

		documents.SetFault(func(string, store.Collection) error { return errFault })
		time.Sleep(3 * epochCheckInterval)
		if current(t, first) != old {
			t.Fatal("an outage ended the epoch")
		}
		documents.SetFault(nil)
		documents.Drop(inventory)
		time.Sleep(epochCheckInterval + time.Second)

		fresh := current(t, first)
		if fresh.Epoch() == old.Epoch() || fresh.Epoch() != current(t, second).Epoch() {
			t.Fatalf("epoch %d became %d and %d", old.Epoch(), fresh.Epoch(), current(t, second).Epoch())
		}
		wantIDs(t, fresh.Find, endpoints(2, "old"), None)
		wantIDs(t, fresh.Await, endpoints(2, "new"), 2)
		if keys, err := old.Keys(t.Context(), Endpoint, 2); err != nil || keys[2].Name == "new" {
			t.Errorf("an old id reads as %v, %v", keys, err)
		}
		if _, err := old.Await(t.Context(), endpoints(2, "late")...); !errors.Is(err, ErrStale) {
			t.Errorf("the old dictionary answered %v", err)
		}
	})
}

func TestOddNamesComeBackExactly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		long := strings.Repeat("x", MaxNameBytes-1)
		keys := endpoints(2, "", " a ", "a", "订单", "\x00\"<\u2028", long+"1", long+"2")
		_, d := start(t, Config{Documents: memstore.New()})
		ids := []ID{2, 3, 4, 5, 6, 7, 8}
		wantIDs(t, d.Await, keys, ids...)
		got, err := d.Keys(t.Context(), Endpoint, ids...)
		for i, id := range ids {
			if err != nil || got[id] != keys[i] {
				t.Errorf("%.20q became %.20q, %v", keys[i].Name, got[id].Name, err)
			}
		}
	})
}

func TestBadKeysNameTheCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, d := start(t, Config{Documents: memstore.New()})
		for want, key := range map[string]Key{
			"longer than 256 KiB":        {Endpoint, 2, strings.Repeat("x", MaxNameBytes+1), Plain},
			"not UTF-8":                  {Endpoint, 2, "\xff", Plain},
			"unknown kind":               {"colour", 2, "a", Plain},
			"cannot belong to service 0": {Endpoint, None, "a", Plain},
			"cannot belong to service 2": {Service, 2, "a", Plain},
		} {
			_, queued := d.Register(t.Context(), key)
			_, persisted := r.Persist(t.Context(), Batch{Epoch: d.Epoch(), Kind: key.Kind, Keys: []Key{key}})
			for _, err := range []error{queued, persisted} {
				if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 200 {
					t.Errorf("got %.300v, want %s", err, want)
				}
			}
		}
	})
}
