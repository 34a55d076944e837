package storetest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// rollup returns a roll-up whose content differs from that of any other.
func rollup(tier store.Tier, app uint32, row metric.Resource, start metric.Window, version int64) store.Rollup {
	key := store.RollupKey{Tier: tier, Epoch: shop.Epoch, App: app, Row: row, Start: start}
	return store.Rollup{RollupKey: key, Version: version, Data: fmt.Appendf([]byte{0, 0xff}, "%v %d", key, version)}
}

func allRollups(tier store.Tier) store.RollupFilter {
	return store.RollupFilter{Tier: tier, Epoch: shop.Epoch, To: math.MaxInt64}
}

func (f fixture) putRollups(rollups ...store.Rollup) {
	f.Helper()
	f.check(f.store.PutRollups(f.Context(), rollups))
}

// wantRollups does not wait: a write shows at once.
func (f fixture) wantRollups(filter store.RollupFilter, want ...store.Rollup) {
	f.Helper()
	var got []store.Rollup
	f.check(f.store.ScanRollups(f.Context(), filter, func(r store.Rollup) error {
		r.Data = bytes.Clone(r.Data)
		got = append(got, r)
		return nil
	}))
	byKey := func(a, b store.Rollup) int {
		return cmp.Or(cmp.Compare(a.App, b.App), cmp.Compare(a.Row, b.Row), cmp.Compare(a.Start, b.Start))
	}
	slices.SortFunc(got, byKey)
	want = slices.SortedFunc(slices.Values(want), byKey)
	if !reflect.DeepEqual(want, got) {
		f.Fatalf("ScanRollups(%+v) (-want +got):\n%s", filter, gocmp.Diff(want, got))
	}
}

func (f fixture) wantWeights(filter store.BlockFilter, want map[store.AppMinute]int64) {
	f.Helper()
	f.check(f.store.Sync(f.Context()))
	got, err := f.store.Weigh(f.Context(), filter)
	f.check(err)
	if !maps.Equal(want, got) {
		f.Fatalf("Weigh(%+v) (-want +got):\n%s", filter, gocmp.Diff(want, got))
	}
}

func weigh(f fixture) {
	cart, otherEpoch := metric.Series{Epoch: shop.Epoch, App: 4, Machine: 1}, metric.Series{Epoch: 8, App: shop.App, Machine: 1}
	blocks := []metric.Block{
		block(shop, midnight-1, 0), block(shop, midnight, 2), block(shop, midnight+11, 10), block(machine(6), midnight+3, math.MaxUint32),
		block(cart, midnight+12, 7),
	}
	f.put(append([]metric.Block{block(otherEpoch, midnight, 99), block(shop, midnight, 1)}, blocks...)...)
	before, first := store.AppMinute{App: shop.App, Start: midnight - metric.Minute}, store.AppMinute{App: shop.App, Start: midnight}
	everyApp := store.BlockFilter{Epoch: shop.Epoch, To: math.MaxInt64}
	f.wantWeights(everyApp, map[store.AppMinute]int64{before: 1, first: 15 + math.MaxUint32, {App: cart.App, Start: midnight + 12}: 8})
	if got := f.scan(everyApp); !reflect.DeepEqual(got, sorted(blocks)) {
		f.Errorf("after Sync, Scan of every app gave %v", got)
	}
	f.wantWeights(store.BlockFilter{Epoch: shop.Epoch, App: shop.App, From: midnight, To: midnight + 3}, map[store.AppMinute]int64{first: 3})
}

func weighManyMinutes(f fixture) {
	var blocks []metric.Block
	want := map[store.AppMinute]int64{}
	for i := range uint32(4200) {
		b := block(metric.Series{Epoch: shop.Epoch, App: 2 + i%7, Machine: 2}, midnight+metric.Window(i/7)*metric.Minute, i)
		blocks, want[store.AppMinute{App: b.Series.App, Start: b.Window}] = append(blocks, b), int64(i)+1
	}
	f.put(blocks...)
	f.wantWeights(store.BlockFilter{Epoch: shop.Epoch, From: midnight, To: midnight + day}, want)
}

func higherRollupWins(f fixture) {
	for _, tier := range []store.Tier{store.Minutes, store.Hours} {
		low, high := rollup(tier, 3, 2, midnight, 5), rollup(tier, 3, 2, midnight, 1<<40)
		same := high
		same.Data = []byte("other")
		low.Plain = &store.Plain{App: "店", Resource: string(bytes.Repeat([]byte("查"), 80_000))}
		f.putRollups(low)
		low.Plain = nil
		f.wantRollups(allRollups(tier), low)
		f.putRollups(high, low)
		f.putRollups(same)
		f.wantRollups(allRollups(tier), high)
	}
}

func rollupsInAnyOrder(f fixture) {
	at := func(row metric.Resource, version int64) store.Rollup {
		return rollup(store.Hours, 3, row, midnight, version)
	}
	twin := at(5, 2)
	twin.Data = []byte("other")
	f.putRollups(at(2, 9), at(4, 1))
	f.putRollups(at(5, 1), at(4, 2), at(5, 2), at(3, 3), at(2, 8), twin, at(3, 2))
	f.wantRollups(allRollups(store.Hours), at(2, 9), at(3, 3), at(4, 2), at(5, 2))
}

func rollupFilters(f fixture) {
	var all []store.Rollup
	for _, tier := range []store.Tier{store.Minutes, store.Hours} {
		for app := uint32(2); app < 5; app++ {
			for _, row := range []metric.Resource{metric.InboundTotal, 2, 10, store.TotalsRow, metric.AllResources} {
				for _, start := range []metric.Window{midnight - hour, midnight, midnight + hour, midnight + 40*day} {
					all = append(all, rollup(tier, app, row, start, 1))
				}
			}
		}
	}
	otherEpoch := all[0]
	otherEpoch.Epoch++
	f.putRollups(append([]store.Rollup{otherEpoch}, all...)...)
	for _, tier := range []store.Tier{store.Minutes, store.Hours} {
		for _, app := range []uint32{0, 3, 9} {
			for _, rows := range [][]metric.Resource{nil, {metric.AllResources}, {10, 3, metric.InboundTotal}} {
				for _, span := range [][2]metric.Window{{0, math.MaxInt64}, {midnight - hour + 1, midnight + hour}, {midnight, midnight}} {
					filter := store.RollupFilter{Tier: tier, Epoch: shop.Epoch, App: app, Rows: rows, From: span[0], To: span[1]}
					f.wantRollups(filter, slices.DeleteFunc(slices.Clone(all), func(r store.Rollup) bool {
						return r.Tier != tier || app != 0 && r.App != app || rows != nil && !slices.Contains(rows, r.Row) || r.Start < span[0] || r.Start >= span[1]
					})...)
				}
			}
		}
	}
}

func manyRollups(f fixture) {
	var rollups []store.Rollup
	for i := range 4200 {
		rollups = append(rollups, rollup(store.Minutes, 3, metric.Resource(i/3), midnight+metric.Window(i%3)*metric.Minute, 1))
	}
	f.putRollups(rollups...)
	f.wantRollups(allRollups(store.Minutes), rollups...)
}

// dropRollupsBefore cuts at the first of a month, where every back end drops exactly.
func dropRollupsBefore(f fixture) {
	minute, oldHour, newHour := rollup(store.Minutes, 3, 2, midnight, 1), rollup(store.Hours, 3, 2, midnight-hour, 1), rollup(store.Hours, 3, 2, midnight, 1)
	f.putRollups(rollup(store.Minutes, 3, 2, midnight-metric.Minute, 1), minute, oldHour, newHour)
	f.check(f.store.DropRollupsBefore(f.Context(), store.Minutes, midnight))
	f.wantRollups(allRollups(store.Minutes), minute)
	f.wantRollups(allRollups(store.Hours), oldHour, newHour)
	f.check(f.store.DropRollupsBefore(f.Context(), store.Hours, midnight))
	f.wantRollups(allRollups(store.Hours), newHour)
}
