package store

import (
	"context"
	"slices"

	"github.com/muster-metrics/muster/metric"
)

// A Compactor is a store that can pack its blocks into chunks. Neither method changes what any other one returns,
// wherever it is interrupted, and whatever runs beside it.
type Compactor interface {
	// Upgrade makes the store use its newest format, which nodes of an older release refuse. Repeating it is cheap.
	Upgrade(ctx context.Context) error
	// Compact packs the blocks before the window, once the store is upgraded. It may leave out those of the
	// window's own hour, and those that are put meanwhile. It returns how many it packed.
	Compact(ctx context.Context, before metric.Window) (blocks int, err error)
}

// VisitChunk visits the blocks of a chunk that match the filter, together with loose ones of the same series and
// span. A loose block replaces the chunk's only if its version is higher.
func VisitChunk(unpacker *metric.Unpacker, chunk metric.Chunk, loose []metric.Block, filter BlockFilter, visit func(metric.Block) error) error {
	var only []metric.Resource
	if filter.Only != nil {
		only = append([]metric.Resource{}, *filter.Only...)
	}
	blocks, err := unpacker.Unpack(chunk, filter.From, filter.To, only)
	if len(loose) > 0 {
		blocks = metric.BestBlocks(slices.Concat(blocks, loose))
	}
	for i := 0; err == nil && i < len(blocks); i++ {
		err = visit(blocks[i])
	}
	return err
}

// WeighByScan implements Weigh with Scan.
func WeighByScan(ctx context.Context, blocks Blocks, filter BlockFilter) (map[AppMinute]int64, error) {
	weights := map[AppMinute]int64{}
	filter.Only = new(ResourceSet)
	return weights, blocks.Scan(ctx, filter, func(b metric.Block) error {
		weights[AppMinute{App: b.Series.App, Start: b.Window.Floor(metric.Minute)}] += b.Weight()
		return nil
	})
}
