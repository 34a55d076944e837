package rollup

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// rowsPerWrite bounds a writer's memory. Fewer writes mean fewer refreshes of an index.
const rowsPerWrite = 5000

// A writer stores the periods of many apps together. It writes a period's coverage row last, so the version of
// that row shows that the other rows are stored too.
type writer struct {
	store      store.Rollups
	dictionary *registry.Dictionary

	rows, coverage []store.Rollup
}

func (w *writer) add(ctx context.Context, p *period) error {
	if p.version == 0 {
		return nil
	}
	apps, err := names.Apps(ctx, w.dictionary, p.key.App)
	if err != nil {
		return err
	}
	resources, err := names.Resources(ctx, w.dictionary, slices.Collect(maps.Keys(p.totals))...)
	if err != nil {
		return err
	}
	w.rows, w.coverage = append(w.rows, p.rows(apps[p.key.App], resources)...), append(w.coverage, p.coverage())
	if len(w.rows) < rowsPerWrite {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) flush(ctx context.Context) error {
	rows, coverage := w.rows, w.coverage
	w.rows, w.coverage = nil, nil
	if len(rows) == 0 {
		return nil
	}
	if err := w.store.PutRollups(ctx, rows); err != nil || len(coverage) == 0 {
		return err
	}
	return w.store.PutRollups(ctx, coverage)
}

// Describe fills in the Plain of each resource's row, which ScanRollups leaves out.
func Describe(ctx context.Context, dictionary *registry.Dictionary, rollups []store.Rollup) error {
	var appIDs []uint32
	var resourceIDs []metric.Resource
	var rows []*store.Rollup
	for i, r := range rollups {
		if r.Row != store.TotalsRow && r.Row != store.CoverageRow && r.Row != store.DayRow {
			appIDs, resourceIDs, rows = append(appIDs, r.App), append(resourceIDs, r.Row), append(rows, &rollups[i])
		}
	}
	apps, appsErr := names.Apps(ctx, dictionary, slices.Compact(appIDs)...)
	resources, err := names.Resources(ctx, dictionary, slices.Compact(resourceIDs)...)
	err = errors.Join(appsErr, err)
	for i := 0; err == nil && i < len(rows); i++ {
		plain := &store.Plain{App: apps[rows[i].App], Resource: resources[rows[i].Row]}
		rows[i].Plain, err = plain, rows[i].Summaries(func(_ int64, s *metric.Summary) { plain.Merge(s) })
	}
	return err
}
