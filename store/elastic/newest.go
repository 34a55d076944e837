package elastic

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
)

// lookBack is how far into the past each round of Newest searches. A last round searches all older time.
var lookBack = [...]time.Duration{time.Minute, 10 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour}

// Newest implements store.Blocks. It searches ever older spans for the series not yet found, so its cost depends
// on how long they have been silent, not on how much history they have. A wrong clock changes the cost, but not
// the result.
func (s *Store) Newest(ctx context.Context, series []metric.Series) (map[metric.Series]metric.Block, error) {
	newest := make(map[metric.Series]metric.Block, len(series))
	err := s.operate(ctx, "read newest blocks", func() error {
		if err := s.refreshLoose(ctx, "*"); err != nil {
			return err
		}
		wanted, now, to := slices.Clone(series), time.Now(), endOfTime
		if err := s.refreshLoose(ctx, blockIndices.of(metric.WindowAt(now))); err != nil {
			return err // today's index is closed, and nearly every cursor is in it
		}
		for round := 0; len(wanted) > 0 && to > 0; round++ {
			var from metric.Window
			if round < len(lookBack) { // each chunk belongs to one round
				from = max(0, metric.WindowAt(now.Add(-lookBack[round]))).Floor(metric.ChunkSpan)
			}
			for page := range slices.Chunk(wanted, pageSize) {
				if err := s.findNewest(ctx, page, from, to, newest); err != nil {
					return err
				}
			}
			wanted = slices.DeleteFunc(wanted, func(one metric.Series) bool { _, found := newest[one]; return found })
			to = from
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return newest, nil
}

// findNewest adds each series' newest block in the span, if it has one, to found. It skips closed indices, which
// would otherwise fail the search for every new machine. That is safe: reading a log from an earlier cursor, or
// from none, stores nothing twice.
func (s *Store) findNewest(ctx context.Context, series []metric.Series, from, to metric.Window, found map[metric.Series]metric.Block) error {
	if from >= to {
		return nil
	}
	loose, err := s.newestLoose(ctx, series, from, to)
	if err != nil {
		return err
	}
	keep := func(b metric.Block) {
		if best, known := found[b.Series]; !known || cmp.Or(cmp.Compare(b.Window, best.Window), cmp.Compare(b.Version(), best.Version())) > 0 {
			b.Rows = nil
			found[b.Series] = b
		}
	}
	var unpacker metric.Unpacker
	for page := range slices.Chunk(series, chunkPageSize) {
		// A chunk before the span of a series' loose block cannot have its newest.
		first := to
		for _, one := range page {
			first = min(first, max(from, loose[one].Window.Floor(metric.ChunkSpan)))
		}
		request := newestFirst(page, first, to)
		request.Collapse, request.Size = &collapse{fieldSeries}, len(page)
		answer, err := search[chunkSource](ctx, s.client, s.indices(chunkIndices, first, to), request)
		for i := 0; err == nil && i < len(answer.Hits.Hits); i++ {
			var blocks []metric.Block
			blocks, err = unpacker.Unpack(answer.Hits.Hits[i].Source.chunk(), from, to, []metric.Resource{})
			for _, b := range blocks {
				keep(b)
			}
		}
		if err != nil {
			return err
		}
	}
	for _, b := range loose {
		keep(b.Block)
	}
	return nil
}

func newestFirst(series []metric.Series, from, to metric.Window) searchRequest {
	keys := make([]string, len(series))
	for i, one := range series {
		keys[i] = seriesKey(one).String()
	}
	return searchRequest{Query: allOf(oneOf(fieldSeries, keys...), between(from, to)), Sort: []map[string]string{{fieldTime: "desc"}}, skipClosed: true}
}

// newestLoose pages backwards in time. Each page leaves out the series that were found in a later window.
func (s *Store) newestLoose(ctx context.Context, series []metric.Series, from, to metric.Window) (map[metric.Series]looseBlock, error) {
	found, asked := map[metric.Series]looseBlock{}, map[metric.Series]bool{}
	for _, one := range series {
		asked[one] = true
	}
	var after json.RawMessage
	for wanted := slices.Clone(series); len(wanted) > 0; {
		request := newestFirst(wanted, from, to)
		request.Sort, request.SearchAfter = append(request.Sort, map[string]string{fieldSeries: "asc"}), after
		request.Size = min(loosePageSize, 10+len(wanted))
		answer, err := search[looseSource](ctx, s.client, s.looseIndices(from, to), request)
		hits := answer.Hits.Hits
		for i := 0; err == nil && i < len(hits); i++ {
			var blocks []looseBlock
			blocks, err = hits[i].Source.appendTo(nil)
			for _, b := range blocks {
				best, known := found[b.Series]
				better := cmp.Or(cmp.Compare(b.Window, best.Window), cmp.Compare(b.Version(), best.Version()), cmp.Compare(best.written, b.written)) > 0
				if b.Rows = nil; asked[b.Series] && (!known || better) {
					found[b.Series] = b
				}
			}
		}
		if err != nil || len(hits) < request.Size {
			return found, err
		}
		last := hits[len(hits)-1]
		after, wanted = last.Sort, slices.DeleteFunc(wanted, func(one metric.Series) bool { return found[one].Window > metric.WindowOf(last.Source.Time) })
	}
	return found, nil
}
