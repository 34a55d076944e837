package elastic

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
)

// A chunkSource is a chunk as the server holds it.
type chunkSource struct {
	Time   int64     `json:"@timestamp"`
	App    string    `json:"app"`
	Series seriesKey `json:"series"`
	Data   []byte    `json:"chunk"`
	// These are the weights of its minutes.
	Weight0 int64 `json:"weight0"`
	Weight1 int64 `json:"weight1"`
	Weight2 int64 `json:"weight2"`
	Weight3 int64 `json:"weight3"`
	Weight4 int64 `json:"weight4"`
}

func (c chunkSource) chunk() metric.Chunk {
	return metric.Chunk{Series: metric.Series(c.Series), Start: metric.WindowOf(c.Time), Data: c.Data}
}

// Compact implements store.Compactor. It packs batches, the newest span first, and leaves the indices of format 1
// to retention. A day that fails does not hold up the others.
func (s *Store) Compact(ctx context.Context, before metric.Window) (blocks int, err error) {
	err = s.operate(ctx, "compact blocks", func() (failure error) {
		if err := s.refresh(ctx, s.names.pattern(batchesKind)); err != nil {
			return err
		}
		for before = min(before, endOfTime); ; {
			request := searchRequest{Query: between(0, before), Sort: []map[string]string{{fieldTime: "desc"}}, Size: 1, skipClosed: true}
			last, err := search[looseSource](ctx, s.client, []string{s.names.pattern(batchesKind)}, request)
			if err != nil || len(last.Hits.Hits) == 0 {
				return cmp.Or(failure, err)
			}
			c := compaction{Store: s, start: metric.WindowOf(last.Hits.Hits[0].Source.Time).Floor(metric.ChunkSpan)}
			err = c.run(ctx, min(before, c.start+metric.ChunkSpan))
			if before, blocks = c.start, blocks+c.packed; err != nil {
				before, failure = c.start.Floor(metric.Day), cmp.Or(failure, fmt.Errorf("those from %s: %w", c.start.Time(), err))
			}
		}
	})
	return blocks, err
}

// A compaction packs the batches of one span.
type compaction struct {
	*Store
	start  metric.Window
	packer metric.Packer
	packed int

	loose []looseBlock
	// batches has the last series of each batch that is not deleted yet, by id.
	batches map[string]metric.Series
}

// run reads the batches in the order of their first series. No later one has a series before that, so those can be packed.
func (c *compaction) run(ctx context.Context, to metric.Window) error {
	c.batches = map[string]metric.Series{}
	limit := heldBlocks
	request := searchRequest{Query: between(c.start, to), Sort: []map[string]string{{fieldSeries: "asc"}}, Size: loosePageSize}
	err := searchAll(ctx, c.client, c.indices(batchIndices, c.start, to), request, func(h hit[looseSource]) (err error) {
		before := len(c.loose)
		if c.loose, err = h.Source.appendTo(c.loose); err != nil || len(c.loose) == before {
			return err
		}
		first := c.loose[before].Series
		if c.batches[h.ID] = c.loose[len(c.loose)-1].Series; len(c.loose) < limit {
			return nil
		}
		err = c.pack(ctx, func(series metric.Series) bool { return series.Compare(first) < 0 })
		limit = len(c.loose) + heldBlocks
		return err
	})
	if err != nil {
		return err
	}
	return c.pack(ctx, func(metric.Series) bool { return true })
}

// pack stores the chunks of the series that are ready, makes them visible, and only then deletes the batches that have no other series.
func (c *compaction) pack(ctx context.Context, ready func(metric.Series) bool) error {
	var packing, waiting []looseBlock
	for _, b := range c.loose {
		if ready(b.Series) {
			packing = append(packing, b)
		} else {
			waiting = append(waiting, b)
		}
	}
	c.loose = waiting
	day := chunkIndices.of(c.start)
	for chunks := byChunk(packing); len(chunks) > 0; {
		if err := c.addToChunks(ctx, day, chunks); err != nil {
			return err
		}
	}
	if err := c.refresh(ctx, c.names.index(chunksKind, day)); err != nil {
		return err
	}
	var deletions []*change
	for id, last := range c.batches {
		if ready(last) {
			deletions = append(deletions, &change{action: action{Delete: &target{Alias: c.names.alias(batchesKind, day), ID: id}}})
			delete(c.batches, id)
		}
	}
	c.packed += len(packing)
	return c.client.bulk(ctx, deletions, nil)
}

// addToChunks adds blocks to their chunks by compare-and-swap, and removes from the map those that met no conflict.
// It also writes a chunk that gains nothing, since a read can show a write that is not durable yet.
func (c *compaction) addToChunks(ctx context.Context, day string, blocks map[metric.ChunkID][]metric.Block) error {
	chunks, alias := slices.Collect(maps.Keys(blocks)), c.names.alias(chunksKind, day)
	ids, stored := make([]string, len(chunks)), make([]hit[chunkSource], len(chunks))
	for i, id := range chunks {
		ids[i] = blockID(id.Series, id.Start)
	}
	if err := getAll(ctx, c.client, alias, ids, chunkPageSize, func(i int, h hit[chunkSource]) { stored[i] = h }); err != nil {
		return err
	}
	var unpacker metric.Unpacker
	changes := map[*change]metric.ChunkID{}
	for i, id := range chunks {
		chunk, err := c.packer.Add(metric.Chunk{Series: id.Series, Start: id.Start, Data: stored[i].Source.Data}, blocks[id])
		if err != nil {
			return err
		}
		heads, err := unpacker.Unpack(chunk, id.Start, id.Start+metric.ChunkSpan, []metric.Resource{})
		if err != nil {
			return err
		}
		var w [metric.ChunkSpan / metric.Minute]int64
		for _, b := range heads {
			w[(b.Window-id.Start)/metric.Minute] += b.Weight()
		}
		write := &change{indexSuffix: day, source: encode(chunkSource{id.Start.Start(), appOf(id.Series).String(), seriesKey(id.Series), chunk.Data, w[0], w[1], w[2], w[3], w[4]})}
		if write.action.Create = (&target{Alias: alias, ID: ids[i]}); stored[i].Source.Data != nil {
			write.action = action{Index: &target{Alias: alias, ID: ids[i], IfSeqNo: &stored[i].SeqNo, IfPrimaryTerm: &stored[i].PrimaryTerm}}
		}
		changes[write] = id
	}
	err := c.client.bulk(ctx, slices.Collect(maps.Keys(changes)), func(day string) error { return c.createIndex(ctx, chunksKind, day) })
	for write, id := range changes {
		if write.applied != nil {
			delete(blocks, id)
		}
	}
	return err
}
