package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A head is the window and the version of a series' newest block.
type head struct {
	window  metric.Window
	version int64
}

// Put implements store.Blocks. It stores all of the blocks or none.
func (s *Store) Put(ctx context.Context, blocks []metric.Block) error {
	return annotate("store blocks", s.write(ctx, func(batch *pebble.Batch) error {
		if err := s.checkFreeSpace(ctx); err != nil {
			return err
		}
		for _, block := range blocks {
			if err := s.put(batch, block); err != nil {
				return err
			}
		}
		return nil
	}))
}

func (s *Store) put(batch *pebble.Batch, block metric.Block) error {
	newest, err := s.head(batch, block.Series)
	if err != nil || block.Window == newest.window && block.Version() <= newest.version {
		return err
	}
	key := s.blocks.key(block.Series, block.Window)
	if block.Window < newest.window {
		if superseded, err := isSuperseded(batch, key, block); superseded || err != nil {
			return err
		}
	}
	s.packing.note(block.Window)
	s.value = block.Marshal(s.value[:0])
	if err := batch.Set(key, s.value, nil); err != nil || block.Window < newest.window {
		return err
	}
	s.heads[block.Series] = head{block.Window, block.Version()}
	block.Rows = nil
	return batch.Set(headKey(block.Series), block.Marshal(appendNumber(s.value[:0], int64(block.Window))), nil)
}

func (s *Store) head(batch *pebble.Batch, series metric.Series) (head, error) {
	if newest, cached := s.heads[series]; cached {
		return newest, nil
	}
	value, err := get(batch, headKey(series))
	if errors.Is(err, pebble.ErrNotFound) {
		return head{window: math.MinInt64}, nil
	} else if err != nil {
		return head{}, err
	}
	block, err := parseHead(series, value)
	return head{block.Window, block.Version()}, err
}

func parseHead(series metric.Series, value []byte) (metric.Block, error) {
	if len(value) < numberSize {
		return metric.Block{}, errCorrupt
	}
	return metric.UnmarshalBlock(series, metric.Window(readNumber(value)), value[numberSize:])
}

// isSuperseded does not look in chunks. A scan prefers the higher version, and compaction drops the other.
func isSuperseded(batch *pebble.Batch, key []byte, block metric.Block) (bool, error) {
	value, err := get(batch, key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	stored, err := metric.UnmarshalBlock(block.Series, block.Window, value)
	return stored.Version() >= block.Version(), err
}

// Sync implements store.Blocks. Every write shows at once.
func (s *Store) Sync(ctx context.Context) error { return s.Ping(ctx) }

// Weigh implements store.Blocks.
func (s *Store) Weigh(ctx context.Context, filter store.BlockFilter) (map[store.AppMinute]int64, error) {
	return store.WeighByScan(ctx, s, filter)
}

// Newest implements store.Blocks.
func (s *Store) Newest(ctx context.Context, series []metric.Series) (map[metric.Series]metric.Block, error) {
	newest := make(map[metric.Series]metric.Block, len(series))
	err := s.read(ctx, func(iter *pebble.Iterator) error {
		for _, one := range series {
			value, err := seek(iter, headKey(one))
			if err == nil {
				newest[one], err = parseHead(one, value)
			}
			if err != nil && !errors.Is(err, pebble.ErrNotFound) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read newest blocks: %w", err)
	}
	return newest, nil
}

// DropBefore implements store.Blocks. It keeps the blocks of the window's own hour.
func (s *Store) DropBefore(ctx context.Context, window metric.Window) error {
	kept := window.Floor(metric.Hour)
	err := s.drop(ctx, []byte{blockSpace}, s.blocks.start(kept), nil)
	if err == nil {
		err = s.drop(ctx, []byte{chunkSpace}, chunkLayout.start(kept), func(batch *pebble.Batch) error {
			maps.DeleteFunc(s.heads, func(_ metric.Series, newest head) bool { return newest.window < kept })
			return s.dropHeads(batch, kept)
		})
	}
	return annotate("drop old blocks", err)
}

func (s *Store) dropHeads(batch *pebble.Batch, kept metric.Window) (err error) {
	iter, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{headSpace}, UpperBound: []byte{headSpace + 1}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, iter.Close()) }()
	for iter.First(); iter.Valid(); iter.Next() {
		value, err := iter.ValueAndErr()
		if err != nil {
			return err
		}
		newest, err := parseHead(metric.Series{}, value)
		if err == nil && newest.Window < kept {
			err = batch.Delete(iter.Key(), nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// annotate names the operation in err, unless it is nil.
func annotate(operation string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", operation, err)
}
