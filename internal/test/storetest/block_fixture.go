package storetest

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	hour = metric.Window(time.Hour / metric.WindowLength)
	day  = 24 * hour

	// scanDelay is the contract's "few seconds", with room for a busy machine.
	scanDelay    = 30 * time.Second
	pollInterval = 50 * time.Millisecond
)

var (
	midnight = metric.WindowAt(time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC))
	shop     = metric.Series{Epoch: 7, App: 3, Machine: 5}
)

// block returns a block whose content tells it from any other version.
func block(series metric.Series, window metric.Window, lines uint32) metric.Block {
	return metric.Block{
		Series: series, Window: window, Lines: lines,
		Cursor: metric.Cursor{From: window - 1, Through: window, Anchor: metric.Anchor{Lines: lines}},
		Rows:   fmt.Appendf(nil, "%v %d %d", series, window, lines),
	}
}

func machine(id uint32) metric.Series {
	return metric.Series{Epoch: shop.Epoch, App: shop.App, Machine: id}
}

// allOf selects all that the series' app has.
func allOf(series metric.Series) store.BlockFilter {
	return store.BlockFilter{Epoch: series.Epoch, App: series.App, To: math.MaxInt64}
}

func (f fixture) put(blocks ...metric.Block) {
	f.Helper()
	f.check(f.store.Put(f.Context(), blocks))
}

func (f fixture) scan(filter store.BlockFilter) (blocks []metric.Block) {
	f.Helper()
	f.check(f.store.Scan(f.Context(), filter, func(b metric.Block) error {
		b.Rows = bytes.Clone(b.Rows)
		blocks = append(blocks, b)
		return nil
	}))
	return sorted(blocks)
}

func sorted(blocks []metric.Block) []metric.Block {
	return slices.SortedFunc(slices.Values(blocks), func(a, b metric.Block) int {
		return cmp.Or(cmp.Compare(a.Series.Machine, b.Series.Machine), cmp.Compare(a.Window, b.Window))
	})
}

// wantScan waits until Scan returns just these blocks.
func (f fixture) wantScan(filter store.BlockFilter, want ...metric.Block) {
	f.Helper()
	want = sorted(want)
	deadline := time.After(scanDelay)
	for got := f.scan(filter); !reflect.DeepEqual(want, got); got = f.scan(filter) {
		select {
		case <-deadline:
			f.Fatalf("Scan(%+v) (-want +got):\n%s", filter, gocmp.Diff(want, got))
		case <-time.After(pollInterval):
		}
	}
}

func (f fixture) wantNewest(series []metric.Series, blocks ...metric.Block) {
	f.Helper()
	got, err := f.store.Newest(f.Context(), series)
	f.check(err)
	if len(got) != len(blocks) {
		f.Fatalf("Newest returned %d blocks, want %d", len(got), len(blocks))
	}
	for _, want := range blocks {
		want.Rows = nil
		if !reflect.DeepEqual(want, got[want.Series]) {
			f.Fatalf("Newest (-want +got):\n%s", gocmp.Diff(want, got[want.Series]))
		}
	}
}
