package metric

import (
	"bytes"
	"encoding/binary"
	"errors"
	"maps"
	"math/bits"
	"slices"
)

// A Packer makes chunks. The zero value is ready to use. It is not safe for concurrent use.
type Packer struct {
	unpacker   Unpacker
	out        columnWriter
	byResource map[Resource]*resourceColumns
	spare      []*resourceColumns
}

// resourceColumns are one resource's samples. A column ends after its last row with a value that is not 0.
type resourceColumns struct {
	count, nextSecond int
	columns           [chunkColumns][]uint64
}

// Add returns the chunk with one or more blocks of its series and span added, wherever their version is higher. A new
// chunk has no Data. It may reorder the blocks. It returns ErrCorrupt or ErrFormat if the chunk cannot be read.
func (p *Packer) Add(chunk Chunk, blocks []Block) (Chunk, error) {
	if chunk.Data != nil {
		stored, err := new(Unpacker).Unpack(chunk, chunk.Start, chunk.Start+ChunkSpan, nil)
		if err != nil {
			return chunk, err
		}
		blocks = append(stored, blocks...)
	}
	blocks = BestBlocks(blocks)
	// The blocks are deleted afterwards, so each is read back. Rows that would not return as they were, such as
	// damaged ones, are kept verbatim.
	for verbatim := make([]bool, len(blocks)); ; {
		if bad := p.transpose(blocks, verbatim); bad >= 0 {
			verbatim[bad] = true
			continue
		}
		chunk.Data = p.pack(blocks, verbatim)
		again, err := p.unpacker.Unpack(chunk, chunk.Start, chunk.Start+ChunkSpan, nil)
		if err != nil || !slices.EqualFunc(again, blocks, func(a, b Block) bool { return headOf(&a, false) == headOf(&b, false) }) {
			return chunk, errors.New("a new chunk did not read back as it was written")
		}
		same := true
		for i := range again {
			if !verbatim[i] && !bytes.Equal(again[i].Rows, blocks[i].Rows) {
				verbatim[i], same = true, false
			}
		}
		if same {
			return chunk, nil
		}
	}
}

// transpose turns the blocks' rows into columns. It returns the index of a block that cannot be read, or -1.
func (p *Packer) transpose(blocks []Block, verbatim []bool) int {
	for _, r := range p.byResource {
		r.count, r.nextSecond, p.spare = 0, 0, append(p.spare, r)
		for i := range r.columns {
			r.columns[i] = r.columns[i][:0]
		}
	}
	p.byResource = make(map[Resource]*resourceColumns, len(p.byResource))
	var row Row
	for i := range blocks {
		in, first := decoder{rest: blocks[i].Rows}, int(blocks[i].Window%ChunkSpan)*WindowSeconds
		for row.Resource = 0; len(in.rest) > 0 && !verbatim[i]; {
			row.Resource += Resource(in.uvarint())
			seconds, used := in.rowHead(&row)
			r := p.columnsOf(row.Resource)
			if r.nextSecond > first || seconds == 0 {
				return i
			}
			if r.addRow(&in, first, row.Class, seconds, used); in.failed {
				return i
			}
		}
	}
	return -1
}

func (p *Packer) columnsOf(resource Resource) *resourceColumns {
	r := p.byResource[resource]
	if r == nil {
		if last := len(p.spare) - 1; last >= 0 {
			r, p.spare = p.spare[last], p.spare[:last]
		} else {
			r = new(resourceColumns)
		}
		p.byResource[resource] = r
	}
	return r
}

func (r *resourceColumns) addRow(in *decoder, firstSecond int, class uint8, seconds byte, used uint64) {
	before := r.count
	for ; seconds != 0; seconds &= seconds - 1 {
		second := firstSecond + bits.TrailingZeros8(seconds)
		r.columns[columnSkipped] = append(r.columns[columnSkipped], uint64(second-r.nextSecond))
		r.columns[columnClass] = append(r.columns[columnClass], uint64(class))
		r.count, r.nextSecond = r.count+1, second+1
	}
	for ; used != 0; used &= used - 1 {
		column := padded(r.columns[bits.TrailingZeros64(used)], before)
		for len(column) < r.count {
			column = append(column, in.uvarint())
		}
		r.columns[bits.TrailingZeros64(used)] = column
	}
}

func padded(column []uint64, length int) []uint64 {
	for len(column) < length {
		column = append(column, 0)
	}
	return column
}

func (p *Packer) pack(blocks []Block, verbatim []bool) []byte {
	var (
		windows uint64
		heads   [len(headFields{})][ChunkSpan]uint64
		kept    []byte
	)
	for i := range blocks {
		windows |= 1 << (blocks[i].Window % ChunkSpan)
		for field, value := range headOf(&blocks[i], verbatim[i]) {
			heads[field][i] = value
		}
		if verbatim[i] {
			kept = append(kept, blocks[i].Rows...)
		}
	}
	p.out.number(windows)
	for field := range heads {
		p.out.column(heads[field][:len(blocks)])
	}
	data := append(p.endSection([]byte{chunkFormat}), kept...)

	var previous Resource
	for _, resource := range slices.Sorted(maps.Keys(p.byResource)) {
		r := p.byResource[resource]
		var used uint64
		for i, column := range &r.columns {
			if slices.ContainsFunc(column, func(value uint64) bool { return value != 0 }) {
				used |= 1 << i
			}
		}
		p.out.number(uint64(r.count))
		for p.out.write(used, chunkColumns); used != 0; used &= used - 1 {
			p.out.column(padded(r.columns[bits.TrailingZeros64(used)], r.count))
		}
		data, previous = p.endSection(binary.AppendUvarint(data, uint64(resource-previous))), resource
	}
	return data
}

// endSection appends what has been written since the last section.
func (p *Packer) endSection(dst []byte) []byte {
	section := p.out.flush()
	p.out.bytes = section[:0]
	return append(binary.AppendUvarint(dst, uint64(len(section))), section...)
}
