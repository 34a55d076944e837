package metric

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

var sampleChunk = Chunk{Series: sampleBlock().Series, Start: 180}

func unpackAll(chunk Chunk) ([]Block, error) {
	return new(Unpacker).Unpack(chunk, chunk.Start, chunk.Start+ChunkSpan, nil)
}

// drawColumn returns values of a shape that suits one of the forms of a column, with outliers of any size.
func drawColumn(t *rapid.T, count int) []uint64 {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	level, width := rapid.Uint64().Draw(t, "level"), rapid.IntRange(0, 64).Draw(t, "width")
	walks, changesOneIn := rapid.Bool().Draw(t, "walks"), rapid.SampledFrom([]int{1, 2, 10, 1000}).Draw(t, "rarity")
	values := make([]uint64, count)
	for i := range values {
		if values[i] = level; random.IntN(changesOneIn) == 0 {
			values[i] += random.Uint64()>>(64-width) - random.Uint64()>>(64-width)*uint64(random.IntN(2))
		}
		if walks {
			level = values[i]
		}
		if random.IntN(100) == 0 {
			values[i] = random.Uint64() >> random.IntN(64)
		}
	}
	return values
}

func TestColumnsRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out columnWriter
		columns := make([][]uint64, 10)
		for i := range columns {
			columns[i] = drawColumn(t, rapid.IntRange(1, chunkSeconds).Draw(t, "count"))
			out.column(columns[i])
		}
		in := bitReader{bytes: out.flush()}
		for _, want := range columns {
			got := make([]uint64, len(want))
			if in.column(got); in.failed() || !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func drawBlock(t *rapid.T, window Window) Block {
	var builder Builder
	for range rapid.IntRange(0, 6).Draw(t, "lines") {
		values := rapid.Make[Values]().Draw(t, "values")
		values.Lines = int64(rapid.IntRange(1, 2).Draw(t, "lines"))
		builder.Add(rapid.SampledFrom([]Resource{0, 1, 9, 70_000, AllResources}).Draw(t, "resource"), rapid.Uint8().Draw(t, "class"), rapid.Int64Range(0, 4).Draw(t, "second"), values)
	}
	block := rapid.Make[Block]().Draw(t, "block")
	block.Series, block.Window, block.Rows = sampleChunk.Series, window, builder.Pack()
	return block
}

func TestAChunkReturnsTheBestOfAllBlocksThatWereAdded(t *testing.T) {
	var packer Packer
	rapid.Check(t, func(t *rapid.T) {
		chunk, best := sampleChunk, map[Window]Block{}
		for range rapid.IntRange(1, 3).Draw(t, "additions") {
			blocks := make([]Block, rapid.IntRange(1, 12).Draw(t, "blocks"))
			for i := range blocks {
				blocks[i] = drawBlock(t, chunk.Start+Window(rapid.SampledFrom([]int{0, 1, 2, 3, 30, 58, 59}).Draw(t, "window")))
				if stored, exists := best[blocks[i].Window]; !exists || blocks[i].Version() > stored.Version() {
					best[blocks[i].Window] = blocks[i]
				}
			}
			var err error
			if chunk, err = packer.Add(chunk, blocks); err != nil {
				t.Fatal(err)
			}
		}
		from, to := chunk.Start+Window(rapid.IntRange(-1, 3).Draw(t, "from")), chunk.Start+Window(rapid.IntRange(57, 61).Draw(t, "to"))
		for _, only := range [][]Resource{nil, {}, {70_000, 1}} {
			var want []Block
			for w := from; w < to; w++ {
				if block, exists := best[w]; exists {
					rows, _ := readAll(block.Rows)
					block.Rows = AppendRows(nil, slices.DeleteFunc(rows, func(row *Row) bool { return only != nil && !slices.Contains(only, row.Resource) }))
					want = append(want, block)
				}
			}
			// Rows that were kept verbatim would come back whole, so this also shows that the columns hold them.
			got, err := new(Unpacker).Unpack(chunk, from, to, only)
			if diff := cmp.Diff(want, got); err != nil || diff != "" {
				t.Fatal(only, err, diff)
			}
		}
	})
}

func TestDamagedRowsAreKeptAsTheyAre(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := make([]Block, 3)
		for i := range want {
			want[i] = sampleBlock()
			want[i].Window += Window(i)
		}
		rows := want[1].Rows
		rows[rapid.IntRange(0, len(rows)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		want[1].Rows = slices.Concat(rows, rapid.SliceOfN(rapid.Byte(), 0, 9).Draw(t, "more"))
		chunk, err := new(Packer).Add(sampleChunk, slices.Clone(want))
		got, unpackErr := unpackAll(chunk)
		if diff := cmp.Diff(want, got); errors.Join(err, unpackErr) != nil || diff != "" {
			t.Fatal(err, unpackErr, diff)
		}
	})
}

// frozenBlocks need each predictor, dense and sparse columns, an escape, and a block that is kept verbatim.
func frozenBlocks() []Block {
	blocks := []Block{sampleBlock(), {Series: sampleChunk.Series, Window: 201, Rows: []byte("damaged")}}
	for w := Window(210); w < 216; w++ {
		var builder Builder
		for second := w.Start(); second < (w + 1).Start(); second++ {
			builder.Add(4, 1, second, Values{Pass: second * 3, Success: second * 3, Block: second % 3, Exception: second % 25 / 24 * 900, Concurrency: 50 + second*second%7 - second%19/18*45, Lines: 1})
		}
		blocks = append(blocks, Block{Series: sampleChunk.Series, Window: w, Lines: 5, Rows: builder.Pack()})
	}
	return blocks
}

const frozenChunk = "01440000000010000006f841a57352ec70f85a76682ad4ec911d7474f76df71507002007c8cccc947100006e84cccc4ce30000e404999999c60100c809323333d971f4b2150164616d61676564000b7e100059061fc7e10124070435a02f5900e844145555555555555555555555555555a565599665599665c93202020703527a2ada531100b0f454b4a7a23dce8eb2020509461e1ed8a1711cc073"

// Stored data outlives releases, so these bytes must always read the same. A packer may choose other forms.
func TestChunkFormatOneIsFrozen(t *testing.T) {
	chunk := sampleChunk
	chunk.Data, _ = hex.DecodeString(frozenChunk)
	got, err := unpackAll(chunk)
	if diff := cmp.Diff(frozenBlocks(), got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	whole := chunk.Data
	for data, want := range map[string]error{"": ErrCorrupt, string(whole[:len(whole)-1]): ErrCorrupt, string(whole[:9]): ErrCorrupt, "\x02": ErrFormat} {
		chunk.Data = []byte(data)
		_, unpackErr := unpackAll(chunk)
		if _, err := new(Packer).Add(chunk, frozenBlocks()); !errors.Is(unpackErr, want) || !errors.Is(err, want) {
			t.Errorf("%x: got %v and %v, want %v", data, unpackErr, err, want)
		}
	}
}

// Whatever unpacks must survive being packed again.
func FuzzChunk(f *testing.F) {
	frozen, _ := hex.DecodeString(frozenChunk)
	f.Add(frozen)
	f.Fuzz(func(t *testing.T, data []byte) {
		blocks, err := unpackAll(Chunk{Data: data})
		if err != nil || len(blocks) == 0 {
			return
		}
		chunk, err := new(Packer).Add(Chunk{}, slices.Clone(blocks))
		again, unpackErr := unpackAll(chunk)
		same := func(a, b Block) bool { return bytes.Equal(a.Marshal(nil), b.Marshal(nil)) }
		if err := errors.Join(err, unpackErr); err != nil || !slices.EqualFunc(blocks, again, same) {
			t.Fatal(err, blocks, again)
		}
	})
}
