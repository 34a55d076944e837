package registry

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/store"
)

func TestDuplicatesMergeAndABatchReservesItsIDsInOneWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents, counterWrites := memstore.New(), 0
		documents.SetFault(func(method string, collection store.Collection) error {
			if method == "Swap" && collection == registerLock {
				counterWrites++
			}
			return nil
		})
		inCharge, gate := New(Config{Documents: documents}), make(chan struct{})
		var sizes []int
		_, d := start(t, Config{Documents: documents, Remote: func(ctx context.Context, batch Batch) ([]ID, error) {
			<-gate
			sizes = append(sizes, len(batch.Keys))
			return inCharge.Persist(ctx, batch)
		}})

		// While the first name is under way, ten callers ask for it and three more.
		wantIDs(t, d.Register, endpoints(2, "a"), None)
		synctest.Wait()
		var callers sync.WaitGroup
		for range 10 {
			callers.Go(func() {
				if ids, err := d.Await(t.Context(), endpoints(2, "a", "b", "c", "b", "d")...); !slices.Equal(ids, []ID{2, 3, 4, 3, 5}) {
					t.Error(ids, err)
				}
			})
		}
		synctest.Wait()
		close(gate)
		callers.Wait()
		if !slices.Equal(sizes, []int{1, 3}) || counterWrites != 2 {
			t.Errorf("batches of %v made %d writes to the counter", sizes, counterWrites)
		}
	})
}

func TestAFailedBatchIsReportedAndCanBeAskedForAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids []ID
		var failure error
		_, d := start(t, Config{Documents: memstore.New(), Remote: func(context.Context, Batch) ([]ID, error) { return ids, failure }})
		if _, err := d.Await(t.Context(), endpoints(2, "a")...); err == nil || !strings.Contains(err.Error(), "1 names with 0 ids") {
			t.Errorf("got %v", err)
		}
		failure = errFault
		if _, err := d.Await(t.Context(), endpoints(2, "a")...); !errors.Is(err, errFault) {
			t.Errorf("got %v", err)
		}
		ids, failure = []ID{7}, nil
		wantIDs(t, d.Await, endpoints(2, "a"), 7)
	})
}

func TestBatchesAreBoundedInKeysAndBytes(t *testing.T) {
	d := current(t, New(Config{Documents: memstore.New()}))
	check := func(names []string, want ...int) {
		t.Helper()
		q := newQueue(0, d.metrics)
		for _, key := range endpoints(2, names...) {
			if _, err := q.add(d, key, Details{}); err != nil {
				t.Fatal(err)
			}
		}
		var sizes []int
		for range q.length() {
			sizes = append(sizes, len(q.take().Keys))
		}
		if !slices.Equal(sizes, want) {
			t.Errorf("got batches of %v, want %v", sizes, want)
		}
	}
	check(numbered(maxBatchKeys+1), maxBatchKeys, 1)
	long := strings.Repeat("x", MaxNameBytes-1)
	check([]string{long + "1", long + "2", long + "3", long + "4", "5"}, 4, 1)
}

func TestAFullQueueRefusesNewNamesUntilItDrains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := New(Config{Documents: memstore.New(), Remote: func(context.Context, Batch) ([]ID, error) { return nil, errFault }})
		d, keys := current(t, r), endpoints(2, numbered(maxBatches*maxBatchKeys)...)
		for _, key := range keys {
			if _, err := r.queues[Endpoint].add(d, key, Details{}); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := d.Register(t.Context(), endpoints(2, "one more")...); !errors.Is(err, ErrQueueFull) {
			t.Fatalf("got %v", err)
		}
		wantIDs(t, d.Register, []Key{keys[0], {Service, None, "another kind", Plain}}, None, None)
		go r.Run(t.Context())
		synctest.Wait()
		wantIDs(t, d.Register, endpoints(2, "one more"), None)
	})
}
