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
// Chunks and blocks sort first, by time. So new writes never overlap the files of
// the past, which Pebble then leaves alone, and dropping old ones is one range deletion.
const (
	chunkSpace    = 'a' // start, epoch, app, machine, start: the chunk's data
	blockSpace    = 'b' // partition, epoch, app, machine, window: the marshalled block
	documentSpace = 'd' // collection, id: number, revision, group, body
	formatSpace   = 'f' // nothing: the format; or 'c': the layout's cut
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

// A layout divides the windows of a key space into partitions, which are the first part of its keys.
type layout struct {
	space byte
	// Before cut a partition is an hour, as in formats 1 and 2, and is numbered from the epoch. From there on it is a
	// chunk's span, and has the number of its first window, which is higher than that of any of those hours.
	cut metric.Window
}

var chunkLayout = layout{space: chunkSpace}

// partition returns the windows of the partition that holds w.
func (l layout) partition(w metric.Window) (from, to metric.Window) {
	length := metric.ChunkSpan
	if w < l.cut {
		length = metric.Hour
	}
	return w.Floor(length), w.Floor(length) + length
}

// start returns a key below all of w's partition, and above all of the earlier ones.
func (l layout) start(w metric.Window) []byte {
	number := w.Floor(metric.ChunkSpan)
	if w < l.cut {
		number = w / metric.Hour
	}
	return appendNumber(append(make([]byte, 0, blockKeySize+1), l.space), int64(number))
}

// keyIn returns the key that the series' window has, or would have, in the partition that holds another window.
func (l layout) keyIn(other metric.Window, series metric.Series, w metric.Window) []byte {
	return appendNumber(appendSeries(l.start(other), series), int64(w))
}

func (l layout) key(series metric.Series, w metric.Window) []byte { return l.keyIn(w, series, w) }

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
