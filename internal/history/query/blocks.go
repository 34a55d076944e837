package query

import (
	"bytes"
	"context"
	"fmt"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// blockCacheBytes bounds the blocks that a reading keeps for its next walk.
const blockCacheBytes = 16 << 20

// readBlocks visits a range from blocks. It loads all machines' blocks for a chunk of time at once, since a peak
// is computed over all machines in one second.
func (w walk) readBlocks(ctx context.Context, app uint32, from, to int64) error {
	if from >= to {
		return nil
	}
	filter, chunk := w.filter, 2*metric.Minute
	filter.App, filter.From, filter.To = app, metric.WindowOf(from), metric.WindowOf(to-1)+1
	switch {
	case w.Machine != "":
		chunk = 3 * metric.Hour
	case app == 0:
		chunk = metric.Minute / 2
	}
	occupied, err := w.spansWithBlocks(ctx, filter, 4*chunk)
	adder := metric.Adder{Only: w.rows}
	for _, s := range occupied {
		for filter.From = s.from; err == nil && filter.From < s.to; filter.From += chunk {
			filter.To = min(filter.From+chunk, s.to)
			err = w.sumChunk(ctx, filter, &adder, from, to)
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
	weights, err := w.store.Weigh(ctx, filter)
	var minutes spans
	for m := range weights {
		minutes = append(minutes, span{m.Start, m.Start + metric.Minute})
	}
	return minutes.joined().within(all), err
}

func (w walk) sumChunk(ctx context.Context, filter store.BlockFilter, adder *metric.Adder, from, to int64) error {
	blocks, err := w.load(ctx, filter)
	if err != nil {
		return err
	}
	byOwner := map[uint32][]metric.Block{}
	for _, b := range blocks {
		owner := b.Series.App
		if w.byMachine {
			owner = b.Series.Machine
		}
		byOwner[owner] = append(byOwner[owner], b)
		if w.found != nil {
			w.found.add(b.Series.App, metric.RunOf(b))
		}
	}
	for owner, blocks := range byOwner {
		if err := ctx.Err(); err != nil {
			return err
		}
		err := adder.Sum(blocks, func(resource metric.Resource, second int64, s *metric.Summary) {
			if from <= second && second < to {
				w.visit(owner, resource, second, s)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reading) load(ctx context.Context, filter store.BlockFilter) ([]metric.Block, error) {
	blocks, cached := r.blocks[filter]
	if cached {
		return blocks, nil
	}
	const overhead = 128
	err := r.store.Scan(ctx, filter, func(b metric.Block) error {
		b.Rows = bytes.Clone(b.Rows)
		blocks, r.blocksBytes = append(blocks, b), r.blocksBytes+overhead+len(b.Rows)
		return r.permit.charge(ctx, len(b.Rows))
	})
	if err == nil && r.blocksBytes <= blockCacheBytes {
		r.blocks[filter] = blocks
	}
	return blocks, err
}
