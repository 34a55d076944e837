package elastic

import (
	"bytes"
	"errors"
	"net/http"
	"slices"

	"github.com/muster-metrics/muster/internal/test/storetest"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var compactionCases = []testCase{
	{"BothFormatsAtOnce", bothFormatsAtOnce},
	{"CompactionCutOffAtEachWrite", compactionCutOffAtEachWrite},
	{"CompactionInTheMiddleOfAScan", compactionInTheMiddleOfAScan},
	{"MoreBlocksThanAreHeld", moreBlocksThanAreHeld},
}

func bothFormatsAtOnce(f fixture) {
	first, second := f.openAsItIs(f.config), f.openAsItIs(f.config)
	model := storetest.NewModel(f.T, first)
	f.check(errors.Join(model.Put(60), second.Ping(f.Context())))
	if packed, err := model.Compact(f.Context()); packed != 0 || err != nil || len(f.indices(".blocks-*")) != len(f.indices("*")) {
		f.Fatalf("before the upgrade %d blocks were packed (%v), and the indices are %v", packed, err, f.indices("*"))
	}
	f.check(errors.Join(first.Upgrade(f.Context()), model.Put(60)))
	model.Check()
	model.WantPacked()

	// A node that has not noticed yet still writes format 1, and reads everything.
	model.Use(second)
	f.check(model.Put(60))
	model.Check()
	f.check(errors.Join(second.Ping(f.Context()), model.Put(60)))
	if packed, err := model.Compact(f.Context()); packed == 0 || err != nil {
		f.Errorf("the other node has written no batch (%v)", err)
	}
	model.Check()

	var found templatesReply
	f.admin(http.MethodGet, "/_index_template/"+first.names.template(blocksKind), "", &found)
	if got := found.Templates[0].Template.Meta.Format; got != chunksFormat {
		f.Errorf("an older node finds format %d, and would not refuse the store", got)
	}
}

func compactionCutOffAtEachWrite(f fixture) {
	s, p := f.openProxied()
	f.check(s.DropBefore(f.Context(), endOfTime))
	model := storetest.NewModel(f.T, s)
	f.check(model.Put(30))
	model.WantPacked()
	const writes = 2 // for each span: the chunks, and the deletion of batches
	for last := range 2 * writes {
		f.check(model.Put(30))
		p.inject("/_bulk", func(e exchange) {
			if e.number <= last {
				e.pass()
				return
			}
			if e.number == last+1 { // its first two lines take effect, which are at least one item
				e.ask(bytes.Join(bytes.SplitAfterN(e.body, []byte("\n"), 3)[:2], nil))
			}
			e.answer(http.StatusBadRequest, nil)
		})
		if _, err := model.Compact(f.Context()); err == nil {
			f.Fatalf("write %d was cut off unnoticed", last+1)
		}
		p.inject("/_bulk", exchange.pass)
		model.Check()
	}
	model.WantPacked()
}

func compactionInTheMiddleOfAScan(f fixture) {
	s, p := f.openProxied()
	other := f.open(f.config)
	for search := 1; search <= 3; search++ { // two pages of batches, and one of chunks
		blocks := manyBlocks(loosePageSize+5, 1)
		for i := range blocks {
			blocks[i].Series.Machine = uint32(10 + search)
		}
		f.check(errors.Join(s.Put(f.Context(), blocks), s.Sync(f.Context())))
		scanning := p.inject("/_search", func(e exchange) {
			if e.number == search {
				_, err := other.Compact(f.Context(), endOfTime)
				f.check(errors.Join(err, other.Sync(f.Context())))
			}
			e.pass()
		})
		count, filter := 0, store.BlockFilter{Epoch: shop.Epoch, App: shop.App, Machine: uint32(10 + search), To: endOfTime}
		f.check(s.Scan(f.Context(), filter, func(metric.Block) error { count++; return nil }))
		if count != len(blocks) || int(scanning.met.Load()) < search {
			f.Errorf("with a compaction before search %d of %d, the scan found %d of %d blocks", search, scanning.met.Load(), count, len(blocks))
		}
	}
}

func moreBlocksThanAreHeld(f fixture) {
	s := f.open(f.config)
	var blocks []metric.Block
	for i := range uint32(heldBlocks * 3 / 2) {
		blocks = append(blocks, metric.Block{Series: metric.Series{Epoch: 1, App: 1 + i/6000, Machine: 1 + i/60}, Window: noon + metric.Window(i%60), Lines: i})
	}
	// Every third block comes in a batch of its own, so batches overlap.
	var parts [2][]metric.Block
	for i, b := range blocks {
		part := min(1, (i+i/60)%3)
		parts[part] = append(parts[part], b)
	}
	for _, part := range parts {
		f.check(errors.Join(s.Put(f.Context(), part), s.Sync(f.Context())))
	}
	for _, want := range []int{len(blocks), 0} {
		seen := make([]int, len(blocks))
		f.check(s.Scan(f.Context(), store.BlockFilter{Epoch: 1, To: endOfTime}, func(b metric.Block) error { seen[b.Lines]++; return nil }))
		if slices.Min(seen) != 1 || slices.Max(seen) != 1 {
			f.Errorf("blocks were visited %d to %d times", slices.Min(seen), slices.Max(seen))
		}
		if packed, err := s.Compact(f.Context(), endOfTime); packed != want || err != nil {
			f.Errorf("packed %d blocks, want %d (%v)", packed, want, err)
		}
	}
}
