package metric

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
)

var errBadChunk = fmt.Errorf("%w: bad chunk", ErrCorrupt)

// An Unpacker reads chunks. The zero value is ready to use. It is not safe for concurrent use.
type Unpacker struct {
	blocks  []Block
	columns [chunkColumns][chunkSeconds]uint64
	// rows has each window's packed rows so far, and previous the resource of the last.
	rows     [ChunkSpan][]byte
	previous [ChunkSpan]Resource
}

// Unpack returns the chunk's blocks in the windows from <= w < to, ascending. Unless only is nil, it may leave the
// other resources out of their Rows. The blocks are valid until the next call, and may alias the chunk. It
// returns ErrCorrupt or ErrFormat.
func (u *Unpacker) Unpack(chunk Chunk, from, to Window, only []Resource) ([]Block, error) {
	in := decoder{rest: chunk.Data}
	if format := in.byte(); !in.failed && format != chunkFormat {
		return nil, fmt.Errorf("%w %d of a chunk: this release reads format %d, so upgrade Muster", ErrFormat, format, chunkFormat)
	}
	wanted := u.readHeads(&in, chunk, from, to)
	var resource Resource
	for !in.failed && len(in.rest) > 0 && wanted != 0 && (only == nil || len(only) > 0) {
		resource += Resource(in.uvarint())
		if section := in.take(in.uvarint()); only == nil || slices.Contains(only, resource) {
			in.failed = in.failed || !u.readResource(bitReader{bytes: section}, resource, wanted)
		}
	}
	if in.failed {
		return nil, errBadChunk
	}
	for i := range u.blocks {
		if rows := u.rows[u.blocks[i].Window-chunk.Start]; len(rows) > 0 {
			u.blocks[i].Rows = rows
		}
	}
	return u.blocks, nil
}

// readHeads sets the blocks, and returns a bit for each of their windows whose rows are in the columns.
func (u *Unpacker) readHeads(in *decoder, chunk Chunk, from, to Window) (wanted uint64) {
	section := bitReader{bytes: in.take(in.uvarint())}
	windows := section.number()
	var head headFields
	for field := range head {
		section.column(u.columns[field][:bits.OnesCount64(windows)])
	}
	u.blocks, in.failed = u.blocks[:0], in.failed || section.failed() || windows>>ChunkSpan != 0
	for i := 0; windows != 0 && !in.failed; i, windows = i+1, windows&(windows-1) {
		for field := range head {
			head[field] = u.columns[field][i]
		}
		at := bits.TrailingZeros64(windows)
		block := head.block(chunk.Series, chunk.Start+Window(at))
		block.Rows = in.take(head[len(head)-1])
		if block.Window < from || block.Window >= to {
			continue
		}
		if u.blocks, u.rows[at], u.previous[at] = append(u.blocks, block), u.rows[at][:0], 0; block.Rows == nil {
			wanted |= 1 << at
		}
	}
	return wanted
}

// readResource adds the resource's row to each wanted window, and reports whether the section is whole.
func (u *Unpacker) readResource(in bitReader, resource Resource, wanted uint64) bool {
	count, used := in.upTo(chunkSeconds), in.read(chunkColumns)
	clear(u.columns[columnClass][:count])
	clear(u.columns[columnSkipped][:count])
	for rest := used; rest != 0; rest &= rest - 1 {
		in.column(u.columns[bits.TrailingZeros64(rest)][:count])
	}
	seconds, next := u.columns[columnSkipped][:count], uint64(0)
	for i, skipped := range seconds {
		if skipped >= uint64(chunkSeconds)-next {
			return false
		}
		seconds[i], next = next+skipped, next+skipped+1
	}
	for first, end := 0, 0; first < count; first = end {
		window := seconds[first] / WindowSeconds
		var present byte
		for start := window * WindowSeconds; end < count && seconds[end]-start < WindowSeconds; end++ {
			present |= 1 << (seconds[end] - start)
		}
		if wanted>>window&1 == 1 {
			row := binary.AppendUvarint(u.rows[window], uint64(resource-u.previous[window]))
			u.rows[window], u.previous[window] = u.appendRow(row, first, end, present, used&(1<<columnCount-1)), resource
		}
	}
	return !in.failed()
}

// appendRow packs the samples first <= i < end of the columns, as the function appendRow does.
func (u *Unpacker) appendRow(dst []byte, first, end int, seconds byte, used uint64) []byte {
	for rest := used; rest != 0; rest &= rest - 1 {
		var all uint64
		for _, value := range u.columns[bits.TrailingZeros64(rest)][first:end] {
			all |= value
		}
		if all == 0 {
			used &^= rest & -rest
		}
	}
	for dst = appendRowHead(dst, uint8(u.columns[columnClass][first]), seconds, used); used != 0; used &= used - 1 {
		for _, value := range u.columns[bits.TrailingZeros64(used)][first:end] {
			dst = binary.AppendUvarint(dst, value)
		}
	}
	return dst
}
