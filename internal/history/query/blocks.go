package query

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// blockCacheBytes bounds the blocks that a reading keeps for its next walk.
const blockCacheBytes = 16 << 20

// blockOverhead is the memory that a block takes beside its rows.
const blockOverhead = 128

// readBlocks visits a range from blocks. Unless machines are kept apart, it loads all their blocks for a step of time
// at once, since a peak is computed over all machines in one second.
func (w walk) readBlocks(ctx context.Context, app uint32, from, to int64) error {
	if from >= to {
		return nil
	}
	filter, step := w.filter, metric.ChunkSpan
	filter.App, filter.From, filter.To = app, metric.WindowOf(from), metric.WindowOf(to-1)+1
	switch {
	case w.Machine != "":
		step = 3 * metric.Hour
	case app == 0:
		step = metric.Minute
	}
	occupied, err := w.spansWithBlocks(ctx, filter, 2*step)
	adder := metric.Adder{Only: w.rows}
	for _, s := range occupied {
		for filter.From = s.from; err == nil && filter.From < s.to; filter.From = filter.To {
			filter.To = min(filter.From.Floor(step)+step, s.to)
			err = w.sumStep(ctx, filter, &adder, from, to)
		}
	}
	if err != nil {
		return fmt.Errorf("read blocks: %w", err)
	}
	return nil
}

// spansWithBlocks returns the parts of the filter's range that are worth scanning. If the range is longer than
// long, it leaves out the minutes without blocks.
func (w walk) spansWithBlocks(ctx context.Context, filter store.BlockFilter, long metric.Window) (spans, error) {
	all := span{filter.From, filter.To}
	if all.to-all.from <= long {
		return spans{all}, nil
	}
	filter.Roughly = true
	weights, err := w.store.Weigh(ctx, filter)
	var minutes spans
	for m := range weights {
		minutes = append(minutes, span{m.Start, m.Start + metric.Minute})
	}
	return minutes.joined().within(all), err
}

func (w walk) sumStep(ctx context.Context, filter store.BlockFilter, adder *metric.Adder, from, to int64) error {
	note := func(b metric.Block) {
		if w.found != nil {
			w.found.add(b.Series.App, metric.RunOf(b))
		}
	}
	sum := func(owner uint32, blocks []metric.Block) error {
		if w.sumsOf != nil {
			return adder.Total(blocks, from, to, w.sumsOf(owner).of)
		}
		return adder.Sum(blocks, func(resource metric.Resource, second int64, s *metric.Summary) {
			if from <= second && second < to {
				w.visit(owner, resource, second, s)
			}
		})
	}
	if w.byMachine {
		return w.scanBlocks(ctx, only(filter, w.rows), func(b metric.Block) error {
			note(b)
			return sum(b.Series.Machine, []metric.Block{b})
		})
	}
	blocks, err := w.load(ctx, filter, w.rows)
	if err != nil {
		return err
	}
	byApp, size := map[uint32][]metric.Block{}, map[uint32]int{}
	for _, b := range blocks {
		note(b)
		byApp[b.Series.App] = append(byApp[b.Series.App], b)
		size[b.Series.App] += blockOverhead + len(b.Rows)
	}
	for app, blocks := range byApp {
		if err := cmp.Or(w.backlog.add(ctx, size[app], func() error { return sum(app, blocks) }), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// only lets the store leave out the resources that are not wanted. If wanted is nil, all are.
func only(filter store.BlockFilter, wanted []metric.Resource) store.BlockFilter {
	if wanted != nil && !slices.Contains(wanted, metric.AllResources) {
		filter.Only = new(store.ResourceSet(wanted))
	}
	return filter
}

func (r *Reading) scanBlocks(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	return r.store.Scan(ctx, filter, func(b metric.Block) error {
		if err := r.permit.charge(ctx, len(b.Rows)); err != nil {
			return err
		}
		return visit(b)
	})
}

// load returns blocks that have at least the wanted resources, or all if that is nil.
func (r *Reading) load(ctx context.Context, filter store.BlockFilter, wanted []metric.Resource) ([]metric.Block, error) {
	blocks, cached := r.blocks[filter]
	if cached {
		return blocks, nil
	}
	filter = only(filter, wanted)
	err := r.scanBlocks(ctx, filter, func(b metric.Block) error {
		b.Rows = bytes.Clone(b.Rows)
		blocks, r.blocksBytes = append(blocks, b), r.blocksBytes+blockOverhead+len(b.Rows)
		return nil
	})
	if r.blocksBytes > blockCacheBytes { // a heavy reading may wait long for its turn, and should hold little
		clear(r.blocks)
	} else if err == nil && filter.Only == nil {
		r.blocks[filter] = blocks
	}
	return blocks, err
}
