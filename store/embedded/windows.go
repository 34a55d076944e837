package embedded

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/muster-metrics/muster/metric"
)

// Blocks sort by machine before time, so a scan of a few windows would decompress a part of every machine's partition.
// Each file and each of its parts therefore notes which windows it holds. A file without that note is always read.
const windowsProperty = "muster.windows"

func newWindowsCollector() pebble.BlockPropertyCollector {
	return sstable.NewBlockIntervalCollector(windowsProperty, windowMapper{}, nil)
}

// onlyWindows lets an iterator skip what holds no block of the windows from <= w < to.
func onlyWindows(from, to metric.Window) *pebble.IterOptions {
	filter := sstable.NewBlockIntervalFilter(windowsProperty, uint64(max(from, 0)), uint64(max(to, 1)), nil)
	return &pebble.IterOptions{PointKeyFilters: append(make([]pebble.BlockPropertyFilter, 0, 2), filter)} // Pebble wants room for one more
}

// A windowMapper goes by the key alone, so all versions of a key are skipped or none.
type windowMapper struct{}

func (windowMapper) MapPointKey(key sstable.InternalKey, _ []byte) (sstable.BlockInterval, error) {
	if len(key.UserKey) != blockKeySize || key.UserKey[0] != blockSpace {
		return sstable.BlockInterval{}, nil
	}
	window := uint64(max(readNumber(key.UserKey[blockKeySize-numberSize:]), 0))
	return sstable.BlockInterval{Lower: window, Upper: window + 1}, nil
}

func (windowMapper) MapRangeKeys(sstable.Span) (sstable.BlockInterval, error) {
	return sstable.BlockInterval{}, nil
}
