package embedded

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/internal/util/datadir"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A key's first byte says what follows it, and what its value is.
//
// Blocks sort first, by hour. So new writes never overlap the files of past
// hours, which compaction then leaves alone, and retention is one range deletion.
const (
	blockSpace    = 'b' // hour, epoch, app, machine, window: the marshalled block
	documentSpace = 'd' // collection, id: number, revision, group, body
	formatSpace   = 'f' // nothing: the format
	headSpace     = 'h' // epoch, app, machine: the newest window, and its block without rows
	indexSpace    = 'i' // collection, group or "" for all, number descending, id: nothing
	rollupSpace   = 'r' // tier, partition, epoch, app, row, start: version, data
)

const (
	numberSize   = 8
	seriesSize   = 12
	blockKeySize = 1 + numberSize + seriesSize + numberSize
)

var errCorrupt = fmt.Errorf("%w (a record is malformed)", datadir.ErrDamaged)

// appendNumber encodes n so that byte order is numeric order.
func appendNumber(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n^math.MinInt64))
}

func readNumber(src []byte) int64 { return int64(binary.BigEndian.Uint64(src)) ^ math.MinInt64 }

// appendString puts the length first, so that no encoding is a prefix of another.
func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func cutString(src []byte) (s string, rest []byte, ok bool) {
	length, size := binary.Uvarint(src)
	if size <= 0 || length > uint64(len(src)-size) {
		return "", nil, false
	}
	return string(src[size:][:length]), src[size:][length:], true
}

func appendSeries(dst []byte, series metric.Series) []byte {
	dst = binary.BigEndian.AppendUint32(dst, series.Epoch)
	dst = binary.BigEndian.AppendUint32(dst, series.App)
	return binary.BigEndian.AppendUint32(dst, series.Machine)
}

func hourOf(window metric.Window) int64 { return int64(window / metric.Hour) }

func hourKey(hour int64) []byte {
	return appendNumber(append(make([]byte, 0, blockKeySize), blockSpace), hour)
}

func blockKey(hour int64, series metric.Series, window metric.Window) []byte {
	return appendNumber(appendSeries(hourKey(hour), series), int64(window))
}

func parseBlockKey(key []byte) (metric.Series, metric.Window, error) {
	if len(key) != blockKeySize {
		return metric.Series{}, 0, errCorrupt
	}
	key = key[1+numberSize:]
	return metric.Series{
		Epoch:   binary.BigEndian.Uint32(key),
		App:     binary.BigEndian.Uint32(key[4:]),
		Machine: binary.BigEndian.Uint32(key[8:]),
	}, metric.Window(readNumber(key[seriesSize:])), nil
}

func headKey(series metric.Series) []byte { return appendSeries([]byte{headSpace}, series) }

func documentKey(collection store.Collection, id string) []byte {
	return append(appendString([]byte{documentSpace}, string(collection)), id...)
}

func indexPrefix(collection store.Collection, group string) []byte {
	return appendString(appendString([]byte{indexSpace}, string(collection)), group)
}

func indexKey(collection store.Collection, group string, number int64, id string) []byte {
	return append(appendNumber(indexPrefix(collection, group), ^number), id...)
}

// after returns a key above all that extend prefix with UTF-8 text.
func after(prefix []byte) []byte { return append(prefix, 0xff) }

// get returns a copy of the key's value, or pebble.ErrNotFound.
func get(from pebble.Reader, key []byte) ([]byte, error) {
	value, closer, err := from.Get(key)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return bytes.Clone(value), nil
}

// seek is get for an iterator.
func seek(iter *pebble.Iterator, key []byte) ([]byte, error) {
	if iter.SeekPrefixGE(key) {
		value, err := iter.ValueAndErr()
		return bytes.Clone(value), err
	}
	if err := iter.Error(); err != nil {
		return nil, err
	}
	return nil, pebble.ErrNotFound
}
