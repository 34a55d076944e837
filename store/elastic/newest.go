package elastic

import (
	"context"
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
		if err := s.refresh(ctx, s.names.pattern(blocksKind)); err != nil {
			return err
		}
		wanted, now, to := slices.Clone(series), time.Now(), endOfTime
		if err := s.refresh(ctx, s.names.index(blocksKind, blockIndices.of(metric.WindowAt(now)))); err != nil {
			return err // today's index is closed, and nearly every cursor is in it
		}
		for round := 0; len(wanted) > 0 && to > 0; round++ {
			var from metric.Window
			if round < len(lookBack) {
				from = max(0, metric.WindowAt(now.Add(-lookBack[round])))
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
	keys := make([]string, len(series))
	for i, one := range series {
		keys[i] = seriesKey(one).String()
	}
	answer, err := search[blockSource](ctx, s.client, s.indices(blockIndices, from, to), searchRequest{
		Query:      allOf(oneOf(fieldSeries, keys...), between(from, to)),
		Sort:       []map[string]string{{fieldTime: "desc"}},
		Collapse:   &collapse{fieldSeries},
		Size:       len(series),
		skipClosed: true,
	})
	if err != nil {
		return err
	}
	for _, h := range answer.Hits.Hits {
		block, err := h.Source.block()
		if err != nil {
			return err
		}
		block.Rows = nil
		found[block.Series] = block
	}
	return nil
}
