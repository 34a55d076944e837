package elastic

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
)

// A batch is a document with blocks of one window from one Put. It is never changed, so it costs the server no
// look-up, and can be deleted as soon as its blocks are in chunks. Readers pick the highest version.
const (
	maxBatchBytes = 32 << 10
	// mixedBatchBlocks is the size up to which a batch takes further apps, whose blocks a reader of one must fetch too.
	mixedBatchBlocks = 8
)

type batchSource struct {
	Time int64    `json:"@timestamp"`
	Apps []string `json:"app"`
	// Series starts with a text that is unique, and sorts before any series. So a search that sorts by this field can be
	// paged, and meets the batches in the order of their first series.
	Series []string `json:"series"`
	// Blocks is the time of writing in nanoseconds, and then each block's epoch, app, machine, length and marshalled form.
	// The numbers are uvarints.
	Blocks []byte `json:"blocks"`
}

// batchesOf groups blocks into batches, each in the order of its series.
func batchesOf(blocks []metric.Block) (batches [][]metric.Block) {
	blocks = metric.BestBlocks(slices.Clone(blocks))
	slices.SortStableFunc(blocks, func(a, b metric.Block) int { return cmp.Compare(a.Window, b.Window) })
	for len(blocks) > 0 {
		count, bytes := 1, len(blocks[0].Rows)
		for ; count < len(blocks) && blocks[count].Window == blocks[0].Window; count++ {
			const headBytes = 30
			bytes += headBytes + len(blocks[count].Rows)
			if bytes > maxBatchBytes || count >= mixedBatchBlocks && appOf(blocks[count].Series) != appOf(blocks[count-1].Series) {
				break
			}
		}
		batches, blocks = append(batches, blocks[:count]), blocks[count:]
	}
	return batches
}

func (s *Store) putBatch(blocks []metric.Block) *change {
	first, day := blocks[0].Series, batchIndices.of(blocks[0].Window)
	source := batchSource{
		Time:   blocks[0].Window.Start(),
		Series: []string{fmt.Sprintf("#%08x%08x%08x%016x", first.Epoch, first.App, first.Machine, rand.Uint64())},
		Blocks: binary.AppendUvarint(nil, uint64(time.Now().UnixNano())),
	}
	var marshalled []byte
	for i, b := range blocks {
		if i == 0 || appOf(b.Series) != appOf(blocks[i-1].Series) {
			source.Apps = append(source.Apps, appOf(b.Series).String())
		}
		marshalled = b.Marshal(marshalled[:0])
		for _, number := range [...]uint32{b.Series.Epoch, b.Series.App, b.Series.Machine, uint32(len(marshalled))} {
			source.Blocks = binary.AppendUvarint(source.Blocks, uint64(number))
		}
		source.Series, source.Blocks = append(source.Series, seriesKey(b.Series).String()), append(source.Blocks, marshalled...)
	}
	return &change{action: action{Index: &target{Alias: s.names.alias(batchesKind, day)}}, source: encode(source), indexSuffix: day}
}

// A looseSource is what is read of a blockSource or a batchSource.
type looseSource struct {
	Time   int64           `json:"@timestamp"`
	Series json.RawMessage `json:"series"`
	Block  []byte          `json:"block"`
	Blocks []byte          `json:"blocks"`
}

// A looseBlock is one that is not in a chunk.
type looseBlock struct {
	metric.Block
	written uint64
}

// appendTo appends the document's blocks.
func (l looseSource) appendTo(blocks []looseBlock) ([]looseBlock, error) {
	window := metric.WindowOf(l.Time)
	if l.Blocks == nil {
		var series seriesKey
		keyErr := json.Unmarshal(l.Series, &series)
		block, err := metric.UnmarshalBlock(metric.Series(series), window, l.Block)
		return append(blocks, looseBlock{Block: block}), cmp.Or(keyErr, err)
	}
	rest, whole := l.Blocks, true
	number := func() uint64 {
		value, size := binary.Uvarint(rest)
		rest, whole = rest[max(size, 0):], whole && size > 0
		return value
	}
	for written := number(); len(rest) > 0 || !whole; {
		series, length := metric.Series{Epoch: uint32(number()), App: uint32(number()), Machine: uint32(number())}, number()
		if !whole || length > uint64(len(rest)) {
			return blocks, fmt.Errorf("%w: bad batch", metric.ErrCorrupt)
		}
		block, err := metric.UnmarshalBlock(series, window, rest[:length:length])
		if err != nil {
			return blocks, err
		}
		blocks, rest = append(blocks, looseBlock{block, written}), rest[length:]
	}
	return blocks, nil
}

// byChunk groups loose blocks by the chunk that they belong in, and keeps the first written of each highest version.
func byChunk(loose []looseBlock) map[metric.ChunkID][]metric.Block {
	slices.SortFunc(loose, func(a, b looseBlock) int { return cmp.Compare(a.written, b.written) })
	groups := map[metric.ChunkID][]metric.Block{}
	for _, b := range loose {
		groups[b.ChunkID()] = append(groups[b.ChunkID()], b.Block)
	}
	for id, blocks := range groups {
		groups[id] = metric.BestBlocks(blocks)
	}
	return groups
}
