package embedded

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// noHead is the newest window of a series without blocks.
const noHead metric.Window = math.MinInt64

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
	head, err := s.head(batch, block.Series)
	if err != nil {
		return err
	}
	key := blockKey(hourOf(block.Window), block.Series, block.Window)
	if block.Window <= head {
		if superseded, err := isSuperseded(batch, key, block); superseded || err != nil {
			return err
		}
	}
	if err := batch.Set(key, block.Marshal(nil), nil); err != nil {
		return err
	}
	if block.Window < head {
		return nil
	}
	s.heads[block.Series] = block.Window
	block.Rows = nil
	return batch.Set(headKey(block.Series), block.Marshal(appendNumber(nil, int64(block.Window))), nil)
}

func (s *Store) head(batch *pebble.Batch, series metric.Series) (metric.Window, error) {
	if window, cached := s.heads[series]; cached {
		return window, nil
	}
	value, err := get(batch, headKey(series))
	if errors.Is(err, pebble.ErrNotFound) {
		return noHead, nil
	} else if err != nil {
		return 0, err
	}
	head, err := parseHead(series, value)
	return head.Window, err
}

func parseHead(series metric.Series, value []byte) (metric.Block, error) {
	if len(value) < numberSize {
		return metric.Block{}, errCorrupt
	}
	return metric.UnmarshalBlock(series, metric.Window(readNumber(value)), value[numberSize:])
}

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

// Scan implements store.Blocks. It seeks past what does not match, so beyond
// its results it costs a seek or two for each stored hour in the range.
func (s *Store) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	return annotate("scan blocks", s.readWith(ctx, onlyWindows(filter.From, filter.To), func(iter *pebble.Iterator) error {
		if filter.From >= filter.To {
			return nil
		}
		first := metric.Series{Epoch: filter.Epoch, App: filter.App, Machine: filter.Machine}
		startOf := func(hour int64) []byte { return blockKey(hour, first, filter.From) }
		iter.SetBounds(startOf(hourOf(filter.From)), hourKey(hourOf(filter.To-1)+1))
		for iter.First(); iter.Valid(); {
			if err := s.Ping(ctx); err != nil {
				return err
			}
			series, window, err := parseBlockKey(iter.Key())
			if err != nil {
				return err
			}
			switch hour := hourOf(window); {
			case !selects(filter, series):
				if bytes.Compare(iter.Key(), startOf(hour)) > 0 {
					hour++
				}
				iter.SeekGE(startOf(hour))
			case !filter.Among.Has(series.App):
				series.Machine = math.MaxUint32
				iter.SeekGE(after(blockKey(hour, series, math.MaxInt64)))
			case window < filter.From:
				iter.SeekGE(blockKey(hour, series, filter.From))
			case window >= filter.To:
				iter.SeekGE(after(blockKey(hour, series, math.MaxInt64)))
			default:
				if err := visitValue(iter, series, window, visit); err != nil {
					return err
				}
				iter.Next()
			}
		}
		return nil
	}))
}

func selects(filter store.BlockFilter, series metric.Series) bool {
	return series.Epoch == filter.Epoch && (filter.App == 0 || series.App == filter.App) &&
		(filter.Machine == 0 || series.Machine == filter.Machine)
}

func visitValue(iter *pebble.Iterator, series metric.Series, window metric.Window, visit func(metric.Block) error) error {
	value, err := iter.ValueAndErr()
	if err != nil {
		return err
	}
	block, err := metric.UnmarshalBlock(series, window, value)
	if err != nil {
		return err
	}
	return visit(block)
}

// Sync implements store.Blocks. Every write shows at once.
func (s *Store) Sync(ctx context.Context) error { return s.Ping(ctx) }

// Weigh implements store.Blocks.
func (s *Store) Weigh(ctx context.Context, filter store.BlockFilter) (map[store.AppMinute]int64, error) {
	weights := map[store.AppMinute]int64{}
	return weights, s.Scan(ctx, filter, func(block metric.Block) error {
		weights[store.AppMinute{App: block.Series.App, Start: block.Window.Floor(metric.Minute)}] += block.Weight()
		return nil
	})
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
	kept := hourOf(window)
	return annotate("drop old blocks", s.drop(ctx, []byte{blockSpace}, hourKey(kept), func(batch *pebble.Batch) error {
		maps.DeleteFunc(s.heads, func(_ metric.Series, head metric.Window) bool { return hourOf(head) < kept })
		return s.dropHeads(batch, kept)
	}))
}

func (s *Store) dropHeads(batch *pebble.Batch, keptHour int64) (err error) {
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
		head, err := parseHead(metric.Series{}, value)
		if err == nil && hourOf(head.Window) < keptHour {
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
