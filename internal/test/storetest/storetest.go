// Package storetest checks a back end against the contract of package store.
package storetest

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// many is more than the 10,000 hits that a search server returns at once.
const many = 10_500

// Run runs each case as a subtest. open returns an empty store and closes it
// when the subtest ends, which must be harmless if the case has closed it.
func Run(t *testing.T, open func(t *testing.T) store.Store) {
	for _, c := range slices.Concat(blockCases, otherCases) {
		t.Run(c.name, func(t *testing.T) { c.run(fixture{t, open(t)}) })
	}
}

// RunBlocks is Run with only the cases about blocks.
func RunBlocks(t *testing.T, open func(t *testing.T) store.Store) {
	for _, c := range blockCases {
		t.Run(c.name, func(t *testing.T) { c.run(fixture{t, open(t)}) })
	}
}

type testCase struct {
	name string
	run  func(fixture)
}

var (
	blockCases = []testCase{
		{"BlockRoundTrip", blockRoundTrip},
		{"HigherVersionWins", higherVersionWins},
		{"ConcurrentPuts", concurrentPuts},
		{"ScanFilters", scanFilters},
		{"ScanStops", scanStops},
		{"ManyBlocks", manyBlocks},
		{"Newest", newest},
		{"DropBefore", dropBefore},
		{"Weigh", weigh},
		{"WeighManyMinutes", weighManyMinutes},
	}
	otherCases = []testCase{
		{"EmptyStore", emptyStore},
		{"CancelledContext", cancelledContext},
		{"ClosedStore", closedStore},
		{"HigherRollupWins", higherRollupWins},
		{"RollupsInAnyOrder", rollupsInAnyOrder},
		{"RollupFilters", rollupFilters},
		{"ManyRollups", manyRollups},
		{"DropRollupsBefore", dropRollupsBefore},
		{"DocumentRoundTrip", documentRoundTrip},
		{"SwapConflicts", swapConflicts},
		{"Delete", deleteDocuments},
		{"CollectionsAreSeparate", collectionsAreSeparate},
		{"ListFilters", listFilters},
		{"ManyDocuments", manyDocuments},
		{"ConcurrentCreates", concurrentCreates},
		{"ConcurrentIncrements", concurrentIncrements},
		{"ListSeesOwnWrites", listSeesOwnWrites},
	}
)

// A fixture wraps the store's methods so that an error fails the test.
type fixture struct {
	*testing.T
	store store.Store
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// callAll calls every method but Close, and returns the errors by name.
func (f fixture) callAll(ctx context.Context) map[string]error {
	_, newestErr := f.store.Newest(ctx, []metric.Series{shop})
	_, getErr := f.store.Get(ctx, notes, []string{"a"})
	_, swapErr := f.store.Swap(ctx, notes, []store.Document{document("a", "g", 1)})
	_, listErr := f.store.List(ctx, notes, store.DocumentFilter{})
	_, weighErr := f.store.Weigh(ctx, allOf(shop))
	return map[string]error{
		"Weigh": weighErr, "Sync": f.store.Sync(ctx),
		"PutRollups":        f.store.PutRollups(ctx, []store.Rollup{rollup(store.Minutes, 3, 2, midnight, 1)}),
		"ScanRollups":       f.store.ScanRollups(ctx, allRollups(store.Minutes), func(store.Rollup) error { return nil }),
		"DropRollupsBefore": f.store.DropRollupsBefore(ctx, store.Hours, midnight),
		"Newest":            newestErr, "Get": getErr, "Swap": swapErr, "List": listErr,
		"Ping":       f.store.Ping(ctx),
		"Put":        f.store.Put(ctx, []metric.Block{block(shop, midnight, 1)}),
		"Scan":       f.store.Scan(ctx, allOf(shop), func(metric.Block) error { return nil }),
		"DropBefore": f.store.DropBefore(ctx, midnight),
		"Delete":     f.store.Delete(ctx, notes, []string{"a"}),
	}
}

func emptyStore(f fixture) {
	f.check(f.store.Ping(f.Context()))
	f.wantScan(allOf(shop))
	f.wantNewest([]metric.Series{shop})
	f.wantWeights(allOf(shop), nil)
	f.wantRollups(allRollups(store.Hours))
	f.putRollups()
	f.wantGet(store.Document{ID: "a"})
	f.wantList(notes, store.DocumentFilter{})
	f.check(f.store.DropBefore(f.Context(), midnight))
	f.check(f.store.Delete(f.Context(), notes, []string{"a"}))

	f.put()
	f.wantNewest(nil)
	f.wantGet()
	f.write(notes)
	f.check(f.store.Delete(f.Context(), notes, nil))
}

func cancelledContext(f fixture) {
	ctx, cancel := context.WithCancel(f.Context())
	cancel()
	for method, err := range f.callAll(ctx) {
		if !errors.Is(err, context.Canceled) {
			f.Errorf("%s = %v, want context.Canceled", method, err)
		}
	}
	for method, err := range f.callAll(f.Context()) {
		if err != nil {
			f.Errorf("%s after a cancelled call: %v", method, err)
		}
	}
}

func closedStore(f fixture) {
	f.check(f.store.Close())
	for method, err := range f.callAll(f.Context()) {
		if err == nil {
			f.Errorf("%s succeeded after Close", method)
		}
	}
}
