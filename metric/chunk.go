package metric

import (
	"cmp"
	"slices"
)

const (
	// ChunkSpan is how many windows a Chunk covers. A longer span would save little, and make a short read decode more.
	ChunkSpan    = 5 * Minute
	chunkSeconds = int(ChunkSpan) * WindowSeconds
)

// A Chunk holds one machine's blocks of one span, in well under half of their size. Unpacking gives the same blocks, byte for byte.
type Chunk struct {
	Series Series
	Start  Window // a multiple of ChunkSpan
	Data   []byte
}

// A ChunkID names a chunk.
type ChunkID struct {
	Series Series
	Start  Window
}

// ID returns the chunk's name.
func (c Chunk) ID() ChunkID { return ChunkID{c.Series, c.Start} }

// ChunkID names the chunk that the block belongs in.
func (b Block) ChunkID() ChunkID { return ChunkID{b.Series, b.Window.Floor(ChunkSpan)} }

// Compare orders series by epoch, app and machine.
func (s Series) Compare(other Series) int {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.App, other.App), cmp.Compare(s.Machine, other.Machine))
}

// BestBlocks sorts blocks by series and window, in place, and keeps the first of the highest version in each window.
func BestBlocks(blocks []Block) []Block {
	slices.SortStableFunc(blocks, func(a, b Block) int {
		return cmp.Or(a.Series.Compare(b.Series), cmp.Compare(a.Window, b.Window), cmp.Compare(b.Version(), a.Version()))
	})
	return slices.CompactFunc(blocks, func(a, b Block) bool { return a.Series == b.Series && a.Window == b.Window })
}

// A chunk's Data is:
//
//	byte     chunkFormat
//	section  number: a bit for each window that has a block; then a column for each of their headFields
//	bytes    the Rows of each block that is kept verbatim
//	for each resource, ascending:
//	uvarint  its id, less the one before
//	section  number: its samples; a bit for each column that is not all zero; those columns
//
// A section is its length in bytes as a uvarint, and then bits. So one resource is read without decoding the others.
// A resource has the columns of a packed row, and two more.
const (
	chunkFormat = 1

	columnClass   = columnCount
	columnSkipped = columnCount + 1 // the seconds without a sample just before each
	chunkColumns  = columnCount + 2
)

// headFields are a block's fields apart from its rows. The last is the length of Rows if those are kept verbatim, or else 0.
type headFields [11]uint64

func headOf(b *Block, verbatim bool) headFields {
	c := &b.Cursor
	relative := func(w Window) uint64 { return zigzag(int64(w - b.Window)) }
	head := headFields{
		uint64(b.Version()), uint64(b.CPU), uint64(b.Load), uint64(c.Anchor.Lines), uint64(c.Anchor.Digest),
		relative(c.From), relative(c.Earlier), relative(c.Through), relative(c.Seen), zigzag(int64(c.Offset)),
	}
	if verbatim {
		head[len(head)-1] = uint64(len(b.Rows))
	}
	return head
}

func (h *headFields) block(series Series, window Window) Block {
	absolute := func(field uint64) Window { return window + Window(unzigzag(field)) }
	return Block{
		Series: series, Window: window, Lines: uint32(h[0] / 2), Final: h[0]%2 == 1, CPU: uint32(h[1]), Load: uint32(h[2]),
		Cursor: Cursor{
			Anchor: Anchor{uint32(h[3]), uint32(h[4])},
			From:   absolute(h[5]), Earlier: absolute(h[6]), Through: absolute(h[7]), Seen: absolute(h[8]), Offset: Window(unzigzag(h[9])),
		},
	}
}
