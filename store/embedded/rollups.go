package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const rollupKeySize = 2 + numberSize + seriesSize + numberSize

// partitionOf returns the hour (for minutes) or the day (for hours) that holds the window. Within a partition,
// the roll-ups of one row have adjacent keys.
func partitionOf(tier store.Tier, window metric.Window) int64 {
	if tier == store.Minutes {
		return int64(window / metric.Hour)
	}
	return int64(window / metric.Day)
}

func partitionKey(tier store.Tier, partition int64) []byte {
	return appendNumber(append(make([]byte, 0, rollupKeySize+1), rollupSpace, byte(tier)), partition)
}

func rollupKey(partition int64, k store.RollupKey) []byte {
	row := metric.Series{Epoch: k.Epoch, App: k.App, Machine: uint32(k.Row)}
	return appendNumber(appendSeries(partitionKey(k.Tier, partition), row), int64(k.Start))
}

func parseRollupKey(key []byte) (store.RollupKey, error) {
	if len(key) != rollupKeySize {
		return store.RollupKey{}, errCorrupt
	}
	row, start, err := parseBlockKey(key[1:]) // past the tier, it has a block's shape
	return store.RollupKey{Tier: store.Tier(key[1]), Epoch: row.Epoch, App: row.App, Row: metric.Resource(row.Machine), Start: start}, err
}

// PutRollups implements store.Rollups. It stores all or none.
func (s *Store) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	keyed := highestVersions(rollups)
	return annotate("store roll-ups", s.write(ctx, func(batch *pebble.Batch) (err error) {
		if err := s.checkFreeSpace(ctx); err != nil {
			return err
		}
		// One iterator that moves forward opens each table once. A Get opens it for each key.
		iter, err := s.db.NewIter(nil)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, iter.Close()) }()
		for _, o := range keyed {
			stored, err := seek(iter, o.key)
			if version, _ := binary.Uvarint(stored); errors.Is(err, pebble.ErrNotFound) || err == nil && int64(version) < o.Version {
				err = batch.Set(o.key, append(binary.AppendUvarint(nil, uint64(o.Version)), o.Data...), nil)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

// A keyedRollup is a roll-up to write, with its key.
type keyedRollup struct {
	*store.Rollup
	key []byte
}

// highestVersions returns one roll-up for each key, sorted by key: the first with the highest version.
func highestVersions(rollups []store.Rollup) []keyedRollup {
	keyed := make([]keyedRollup, len(rollups))
	for i, r := range rollups {
		keyed[i] = keyedRollup{&rollups[i], rollupKey(partitionOf(r.Tier, r.Start), r.RollupKey)}
	}
	slices.SortStableFunc(keyed, func(a, b keyedRollup) int {
		return cmp.Or(bytes.Compare(a.key, b.key), cmp.Compare(b.Version, a.Version))
	})
	return slices.CompactFunc(keyed, func(a, b keyedRollup) bool { return bytes.Equal(a.key, b.key) })
}

// ScanRollups implements store.Rollups. Like Scan, it seeks past what does not match.
func (s *Store) ScanRollups(ctx context.Context, filter store.RollupFilter, visit func(store.Rollup) error) error {
	filter.Rows = slices.Sorted(slices.Values(filter.Rows))
	return annotate("scan roll-ups", s.read(ctx, func(iter *pebble.Iterator) error {
		if filter.From >= filter.To {
			return nil
		}
		iter.SetBounds(partitionKey(filter.Tier, partitionOf(filter.Tier, filter.From)), partitionKey(filter.Tier, partitionOf(filter.Tier, filter.To-1)+1))
		for iter.First(); iter.Valid(); {
			key, err := parseRollupKey(iter.Key())
			if err := errors.Join(err, s.Ping(ctx)); err != nil {
				return err
			}
			if next := skipTo(filter, key); next != nil {
				iter.SeekGE(next)
				continue
			}
			value, err := iter.ValueAndErr()
			if err != nil {
				return err
			}
			version, size := binary.Uvarint(value)
			if size <= 0 {
				return errCorrupt
			}
			if err := visit(store.Rollup{RollupKey: key, Version: int64(version), Data: value[size:]}); err != nil {
				return err
			}
			iter.Next()
		}
		return nil
	}))
}

// skipTo returns nil if the key matches the filter. Otherwise it returns the next key that could match.
func skipTo(filter store.RollupFilter, key store.RollupKey) []byte {
	partition := partitionOf(key.Tier, key.Start)
	at, wanted := slices.BinarySearch(filter.Rows, key.Row)
	switch {
	case key.Epoch != filter.Epoch || filter.App != 0 && key.App != filter.App:
		first := store.RollupKey{Tier: key.Tier, Epoch: filter.Epoch, App: filter.App}
		if next := rollupKey(partition, first); bytes.Compare(next, rollupKey(partition, key)) > 0 {
			return next
		}
		return rollupKey(partition+1, first)
	case !wanted && at < len(filter.Rows):
		key.Row, key.Start = filter.Rows[at], filter.From
	case !wanted && len(filter.Rows) > 0:
		key.Row, key.Start = math.MaxUint32, math.MaxInt64
	case key.Start < filter.From:
		key.Start = filter.From
	case key.Start >= filter.To:
		key.Start = math.MaxInt64
	default:
		return nil
	}
	return rollupKey(partition, key)
}

// DropRollupsBefore implements store.Rollups. It spares the minutes of the same
// hour, and the hours of the same day.
func (s *Store) DropRollupsBefore(ctx context.Context, tier store.Tier, window metric.Window) error {
	return annotate("drop old roll-ups", s.drop(ctx, []byte{rollupSpace, byte(tier)}, partitionKey(tier, partitionOf(tier, window)), nil))
}
