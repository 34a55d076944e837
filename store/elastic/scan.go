package elastic

import (
	"cmp"
	"context"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// Batches and chunks are larger than other documents, so their pages are shorter.
	loosePageSize = 300
	chunkPageSize = 100
	// heldBlocks is about how many loose blocks a scan or a compaction keeps in memory.
	heldBlocks = 30_000
)

var byTimeAndSeries = []map[string]string{{fieldTime: "asc"}, {fieldSeries: "asc"}}

// Scan implements store.Blocks. It reads each range's loose blocks before its chunks. Compaction moves blocks in that
// direction, so none is missed.
func (s *Store) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	return s.operate(ctx, "scan blocks", func() error {
		filter.From, filter.To = max(filter.From, 0), min(filter.To, endOfTime)
		if filter.From >= filter.To {
			return nil
		}
		visitUnlessEnded := func(b metric.Block) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return visit(b)
		}
		var loose []looseBlock
		part, request := filter, searchRequest{Query: blockQuery(filter), Sort: byTimeAndSeries, Size: loosePageSize}
		err := searchAll(ctx, s.client, s.looseIndices(filter.From, filter.To), request, func(h hit[looseSource]) (err error) {
			if part.To = metric.WindowOf(h.Source.Time); len(loose) >= heldBlocks && part.To > loose[len(loose)-1].Window {
				if err := s.scanChunks(ctx, part, loose, visitUnlessEnded); err != nil {
					return err
				}
				part.From, loose = part.To, loose[:0]
			}
			before := len(loose)
			loose, err = h.Source.appendTo(loose)
			loose = loose[:before+len(slices.DeleteFunc(loose[before:], func(b looseBlock) bool { return !filter.Selects(b.Series) }))]
			return err
		})
		if part.To = filter.To; err != nil {
			return err
		}
		return s.scanChunks(ctx, part, loose, visitUnlessEnded)
	})
}

// scanChunks visits the blocks of the matching chunks, together with all the loose blocks that match.
func (s *Store) scanChunks(ctx context.Context, filter store.BlockFilter, loose []looseBlock, visit func(metric.Block) error) error {
	var unpacker *metric.Unpacker
	late, starts := byChunk(loose), filter
	starts.From = filter.From.Floor(metric.ChunkSpan)
	request := searchRequest{Query: blockQuery(starts), Sort: byTimeAndSeries, Size: chunkPageSize}
	err := searchAll(ctx, s.client, s.indices(chunkIndices, starts.From, starts.To), request, func(h hit[chunkSource]) error {
		chunk := h.Source.chunk()
		if !filter.Selects(chunk.Series) {
			return nil
		}
		if unpacker == nil {
			unpacker = new(metric.Unpacker)
		}
		defer delete(late, chunk.ID())
		return store.VisitChunk(unpacker, chunk, late[chunk.ID()], filter, visit)
	})
	for _, blocks := range late {
		for i := 0; err == nil && i < len(blocks); i++ {
			err = visit(blocks[i])
		}
	}
	return cmp.Or(err, ctx.Err())
}
