package memstore

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// Sync implements store.Blocks.
func (s *Store) Sync(ctx context.Context) error { return s.each(ctx, "Sync", "", 1, func(int) {}) }

// Weigh implements store.Blocks.
func (s *Store) Weigh(ctx context.Context, filter store.BlockFilter) (map[store.AppMinute]int64, error) {
	return store.WeighByScan(ctx, s, filter)
}

// PutRollups implements store.Rollups.
func (s *Store) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	return s.each(ctx, "PutRollups", "", len(rollups), func(i int) {
		if r := rollups[i]; r.Version > s.rollups[r.RollupKey].Version {
			r.Data, r.Plain = slices.Clone(r.Data), nil
			s.rollups[r.RollupKey] = r
		}
	})
}

// ScanRollups implements store.Rollups.
func (s *Store) ScanRollups(ctx context.Context, f store.RollupFilter, visit func(store.Rollup) error) error {
	var found []store.Rollup
	err := s.each(ctx, "ScanRollups", "", 1, func(int) {
		for k, r := range s.rollups {
			if k.Tier == f.Tier && k.Epoch == f.Epoch && k.App == cmp.Or(f.App, k.App) && f.From <= k.Start && k.Start < f.To &&
				(len(f.Rows) == 0 || slices.Contains(f.Rows, k.Row)) {
				found = append(found, r)
			}
		}
	})
	for _, r := range found {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = visit(r)
		}
	}
	return err
}

// DropRollupsBefore implements store.Rollups.
func (s *Store) DropRollupsBefore(ctx context.Context, tier store.Tier, window metric.Window) error {
	return s.each(ctx, "DropRollupsBefore", "", 1, func(int) {
		maps.DeleteFunc(s.rollups, func(k store.RollupKey, _ store.Rollup) bool { return k.Tier == tier && k.Start < window })
	})
}
