package embedded

import (
	"bytes"
	"cmp"
	"context"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// endOfTime is past every window, and leaves room to add a partition's length.
const endOfTime metric.Window = math.MaxInt64 / 2

// Scan implements store.Blocks. It seeks past what does not match, so beyond
// its results it costs a seek or two for each stored partition in the range.
func (s *Store) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	filter.From, filter.To = max(filter.From, 0), min(filter.To, endOfTime)
	return annotate("scan blocks", s.readWith(ctx, onlyWindows(filter.From, filter.To), func(loose *pebble.Iterator) error {
		merged, err := s.scanChunks(ctx, loose, filter, visit)
		if err != nil {
			return err
		}
		return s.scanLoose(ctx, loose, filter, func(b metric.Block) error {
			if len(merged) > 0 && merged[b.ChunkID()] {
				return nil
			}
			return visit(b)
		})
	}))
}

// scanChunks visits the blocks of each matching chunk's span, and returns the chunks that had loose blocks beside them.
func (s *Store) scanChunks(ctx context.Context, loose *pebble.Iterator, filter store.BlockFilter, visit func(metric.Block) error) (merged map[metric.ChunkID]bool, err error) {
	chunks, err := loose.Clone(pebble.CloneOptions{IterOptions: &pebble.IterOptions{}})
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, chunks.Close()) }()
	var unpacker *metric.Unpacker
	merged, starts := map[metric.ChunkID]bool{}, filter
	if filter.From < filter.To {
		starts.From = filter.From.Floor(metric.ChunkSpan)
	}
	return merged, s.walk(ctx, chunks, chunkLayout, starts, func(series metric.Series, start metric.Window, data []byte) error {
		own := store.BlockFilter{Epoch: series.Epoch, App: series.App, Machine: series.Machine, From: max(filter.From, start), To: min(filter.To, start+metric.ChunkSpan)}
		var late []metric.Block
		err := s.scanLoose(ctx, loose, own, func(b metric.Block) error {
			if b.Rows = bytes.Clone(b.Rows); b.Series == series {
				late, merged[b.ChunkID()] = append(late, b), true
			}
			return nil
		})
		if err != nil {
			return err
		}
		if unpacker == nil {
			unpacker = new(metric.Unpacker)
		}
		return store.VisitChunk(unpacker, metric.Chunk{Series: series, Start: start, Data: data}, late, filter, func(b metric.Block) error {
			if err := s.Ping(ctx); err != nil {
				return err
			}
			return visit(b)
		})
	})
}

// scanLoose visits blocks that are not in a chunk, in the order of their keys.
func (s *Store) scanLoose(ctx context.Context, iter *pebble.Iterator, filter store.BlockFilter, visit func(metric.Block) error) error {
	return s.walk(ctx, iter, s.blocks, filter, func(series metric.Series, window metric.Window, value []byte) error {
		block, err := metric.UnmarshalBlock(series, window, value)
		if err != nil {
			return err
		}
		return visit(block)
	})
}

// walk visits the keys of a layout that match the filter.
func (s *Store) walk(ctx context.Context, iter *pebble.Iterator, l layout, filter store.BlockFilter, visit func(metric.Series, metric.Window, []byte) error) error {
	if filter.From >= filter.To {
		return nil
	}
	first := metric.Series{Epoch: filter.Epoch, App: filter.App, Machine: filter.Machine}
	last := metric.Series{Epoch: filter.Epoch, App: cmp.Or(filter.App, math.MaxUint32), Machine: cmp.Or(filter.Machine, math.MaxUint32)}
	iter.SetBounds(l.key(first, filter.From), l.keyIn(filter.To-1, last, filter.To))
	for iter.First(); iter.Valid(); {
		series, window, err := parseBlockKey(iter.Key())
		if err := cmp.Or(err, s.Ping(ctx)); err != nil {
			return err
		}
		switch {
		case series.Compare(first) < 0:
			iter.SeekGE(l.keyIn(window, first, filter.From))
		case series.Compare(last) > 0:
			_, next := l.partition(window)
			iter.SeekGE(l.key(first, next))
		case !filter.Among.Has(series.App):
			series.Machine = math.MaxUint32
			iter.SeekGE(after(l.keyIn(window, series, math.MaxInt64)))
		case window < filter.From:
			iter.SeekGE(l.keyIn(window, series, filter.From))
		case window >= filter.To:
			iter.SeekGE(after(l.keyIn(window, series, math.MaxInt64)))
		default:
			value, err := iter.ValueAndErr()
			if err == nil {
				err = visit(series, window, value)
			}
			if err != nil {
				return err
			}
			iter.Next()
		}
	}
	return iter.Error()
}
