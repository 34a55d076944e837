package storetest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func blockRoundTrip(f fixture) {
	const most = math.MaxUint32
	highest := metric.Series{Epoch: most, App: most, Machine: most}
	idle := metric.Block{Series: highest, Window: midnight}
	full := metric.Block{
		Series: highest, Window: midnight + 1, Lines: most, Final: true, CPU: most, Load: 12,
		Cursor: metric.Cursor{
			From: midnight - 3, Anchor: metric.Anchor{Lines: 9, Digest: most},
			Earlier: midnight - day, Through: midnight, Offset: -17, Seen: midnight + 2,
		},
		Rows: bytes.Repeat([]byte{0, 0xff, '\n', '"', 0x80}, 100_000),
	}
	f.put(idle, full)
	f.wantNewest([]metric.Series{highest}, full)
	f.wantScan(allOf(highest), idle, full)
}

func higherVersionWins(f fixture) {
	idle := metric.Block{Series: shop, Window: midnight}
	two, three := block(shop, midnight, 2), block(shop, midnight, 3)
	finalTwo, otherTwo, otherIdle := two, two, idle
	finalTwo.Final, otherTwo.CPU, otherIdle.CPU = true, 1, 1

	var series []metric.Series
	var winners []metric.Block
	for _, c := range []struct{ first, second, want metric.Block }{
		{two, three, three},
		{three, two, three},
		{two, finalTwo, finalTwo},
		{finalTwo, two, finalTwo},
		{finalTwo, three, three},
		{two, otherTwo, two},
		{idle, two, two},
		{two, idle, two},
		{idle, otherIdle, idle},
	} {
		for _, together := range []bool{false, true} {
			own := machine(uint32(len(series) + 1))
			c.first.Series, c.second.Series, c.want.Series = own, own, own
			if together {
				f.put(c.first, c.second)
			} else {
				f.put(c.first)
				f.put(c.second)
			}
			series, winners = append(series, own), append(winners, c.want)
		}
	}
	f.wantNewest(series, winners...)

	// The rule also holds behind a series' newest block.
	late := machine(100)
	f.put(block(late, midnight+5, 1), block(late, midnight, 2), block(late, midnight+1, 2))
	f.put(block(late, midnight, 1), block(late, midnight+1, 3))
	f.wantScan(allOf(shop), append(winners, block(late, midnight, 2), block(late, midnight+1, 3), block(late, midnight+5, 1))...)
}

func concurrentPuts(f fixture) {
	const writers, windows = 8, 40
	var group errgroup.Group
	for writer := range uint32(writers) {
		group.Go(func() error {
			// Each writer has the best version of some windows.
			var blocks []metric.Block
			for i := range uint32(windows) {
				blocks = append(blocks, block(shop, midnight+metric.Window(i), 1+(writer+i)%writers))
			}
			for part := range slices.Chunk(blocks, 10) {
				if err := f.store.Put(f.Context(), part); err != nil {
					return err
				}
			}
			return nil
		})
	}
	f.check(group.Wait())
	var want []metric.Block
	for i := range metric.Window(windows) {
		want = append(want, block(shop, midnight+i, writers))
	}
	f.wantNewest([]metric.Series{shop}, want[windows-1])
	f.wantScan(allOf(shop), want...)
}

func scanFilters(f fixture) {
	windows := []metric.Window{midnight - 900*day, midnight - 1, midnight, midnight + 1, midnight + hour, midnight + day - 1, midnight + day}
	var all []metric.Block
	for _, series := range []metric.Series{
		machine(4), shop, machine(6), {Epoch: 7, App: 2, Machine: 5}, {Epoch: 7, App: 4, Machine: 5},
		{Epoch: 6, App: 3, Machine: 5}, {Epoch: 8, App: 3, Machine: 5},
	} {
		for i, window := range windows {
			if (i+int(series.Machine+series.App))%4 != 0 { // leave each series different holes
				all = append(all, block(series, window, 1))
			}
		}
	}
	f.put(all...)
	for _, span := range [][2]metric.Window{
		{0, math.MaxInt64}, {math.MinInt64, midnight}, {midnight - 1000*day, midnight + 1000*day},
		{midnight - 1, midnight + 1}, {midnight, midnight + 1}, {midnight + 1, midnight + day},
		{midnight + 2, midnight + hour}, {midnight + day, midnight + 3*day}, {midnight + 5*day, midnight + 6*day},
		{midnight, midnight}, {midnight + 1, midnight - 1},
	} {
		for _, series := range []metric.Series{machine(0), machine(4), shop, machine(9), {Epoch: 8, App: 3}, {Epoch: 7, App: 9}} {
			want := slices.DeleteFunc(slices.Clone(all), func(b metric.Block) bool {
				return b.Series.Epoch != series.Epoch || b.Series.App != series.App ||
					(series.Machine != 0 && b.Series != series) || b.Window < span[0] || b.Window >= span[1]
			})
			f.wantScan(store.BlockFilter{Epoch: series.Epoch, App: series.App, Machine: series.Machine, From: span[0], To: span[1]}, want...)
		}
		for _, among := range []store.AppSet{{2, 4}, {3, 9}, {}} {
			want := slices.DeleteFunc(slices.Clone(all), func(b metric.Block) bool {
				return b.Series.Epoch != 7 || !slices.Contains(among, b.Series.App) || b.Window < span[0] || b.Window >= span[1]
			})
			f.wantScan(store.BlockFilter{Epoch: 7, Among: &among, From: span[0], To: span[1]}, want...)
		}
	}
}

func scanStops(f fixture) {
	blocks := []metric.Block{block(shop, midnight, 1), block(shop, midnight+1, 1), block(shop, midnight+2, 1)}
	f.put(blocks...)
	f.wantScan(allOf(shop), blocks...)

	enough, visits := errors.New("enough"), 0
	err := f.store.Scan(f.Context(), allOf(shop), func(metric.Block) error {
		visits++
		// A scan in progress must not hold up a writer.
		return errors.Join(f.store.Put(f.Context(), blocks), enough)
	})
	if !errors.Is(err, enough) || visits != 1 {
		f.Errorf("Scan = %v after %d visits, want the first visit's error", err, visits)
	}

	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	err = f.store.Scan(ctx, allOf(shop), func(metric.Block) error { cancel(); return nil })
	if !errors.Is(err, context.Canceled) {
		f.Errorf("Scan cancelled midway = %v, want context.Canceled", err)
	}
}

// manyBlocks puts more blocks in one window than fit in a page of results.
func manyBlocks(f fixture) {
	if testing.Short() {
		f.Skip("it fills several pages")
	}
	var series []metric.Series
	var blocks []metric.Block
	for id := range uint32(many) {
		series = append(series, machine(id+1))
		blocks = append(blocks, block(machine(id+1), midnight, 1))
	}
	earlier := block(shop, midnight-1, 1)
	f.put(append(blocks, earlier)...)
	f.wantNewest(series, blocks...)
	f.wantScan(allOf(shop), append(blocks, earlier)...)
}

func newest(f fixture) {
	otherEpoch, otherApp := metric.Series{Epoch: 8, App: 3, Machine: 5}, metric.Series{Epoch: 7, App: 4, Machine: 5}
	gone, unknown := machine(6), machine(7)
	asked := []metric.Series{shop, otherEpoch, otherApp, gone, unknown, shop}
	others := []metric.Block{block(otherEpoch, midnight+9, 1), block(otherApp, midnight-2, 1), block(gone, midnight-400*day, 1)}
	f.put(append(others, block(machine(8), midnight+day, 1))...)
	f.wantNewest(asked, others...)
	for _, step := range []struct{ put, want metric.Block }{
		{block(shop, midnight-1, 5), block(shop, midnight-1, 5)},
		{block(shop, midnight, 1), block(shop, midnight, 1)},
		{block(shop, midnight-1, 9), block(shop, midnight, 1)},
		{block(shop, midnight, 2), block(shop, midnight, 2)},
		{block(shop, midnight+hour, 1), block(shop, midnight+hour, 1)},
		{block(shop, midnight+1, 7), block(shop, midnight+hour, 1)},
	} {
		f.put(step.put)
		f.wantNewest(asked, append(others, step.want)...)
	}
}

func dropBefore(f fixture) {
	gone, otherEpoch := machine(6), metric.Series{Epoch: 8, App: 3, Machine: 5}
	cut := midnight + 5*hour + 7
	kept := []metric.Block{block(shop, cut, 1), block(shop, midnight+day, 1)}
	old := []metric.Block{block(shop, midnight-1, 1), block(shop, midnight-30*day, 1), block(gone, midnight-1, 9)}
	f.put(slices.Concat(kept, old, []metric.Block{block(otherEpoch, midnight-1, 1)})...)
	note := f.write(notes, document("a", "g", 1))
	f.wantScan(allOf(shop), slices.Concat(kept, old)...)

	for range 2 {
		f.check(f.store.DropBefore(f.Context(), cut))
		f.wantNewest([]metric.Series{shop, gone, otherEpoch}, kept[1])
		f.wantScan(allOf(shop), kept...)
		f.wantScan(allOf(otherEpoch))
	}
	f.wantGet(note...)

	// A late block is stored even if a higher version of it was dropped.
	late := block(gone, midnight-1, 1)
	f.put(late)
	f.wantNewest([]metric.Series{gone}, late)
	f.wantScan(allOf(shop), append(kept, late)...)
}
