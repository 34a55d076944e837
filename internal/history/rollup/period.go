package rollup

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A period is one app's minute or hour, while it is being summed.
type period struct {
	key     store.RollupKey // without a Row
	version int64
	totals  map[metric.Resource]*metric.Summary
	seconds map[metric.Resource]*metric.SummaryPacker // set only for a minute
	runs    []metric.Run
}

func newPeriod(tier store.Tier, epoch, app uint32, start metric.Window) *period {
	return &period{
		key:    store.RollupKey{Tier: tier, Epoch: epoch, App: app, Start: start},
		totals: map[metric.Resource]*metric.Summary{}, seconds: map[metric.Resource]*metric.SummaryPacker{},
	}
}

func entry[T any](values map[metric.Resource]*T, resource metric.Resource) *T {
	value := values[resource]
	if value == nil {
		value = new(T)
		values[resource] = value
	}
	return value
}

func sumMinute(ctx context.Context, from store.Blocks, epoch uint32, minute store.AppMinute) (*period, error) {
	p := newPeriod(store.Minutes, epoch, minute.App, minute.Start)
	var blocks []metric.Block
	filter := store.BlockFilter{Epoch: epoch, App: minute.App, From: minute.Start, To: minute.Start + metric.Minute}
	err := from.Scan(ctx, filter, func(b metric.Block) error {
		b.Rows = bytes.Clone(b.Rows)
		blocks, p.runs, p.version = append(blocks, b), append(p.runs, metric.RunOf(b)), p.version+b.Weight()
		return nil
	})
	if err == nil {
		err = new(metric.Adder).Sum(blocks, func(resource metric.Resource, second int64, s *metric.Summary) {
			entry(p.totals, resource).Merge(s)
			entry(p.seconds, resource).Add(uint32(second-minute.Start.Start()), s)
		})
	}
	return p, p.annotate(err)
}

func sumHour(ctx context.Context, from store.Rollups, epoch uint32, hour store.AppMinute) (*period, error) {
	p := newPeriod(store.Hours, epoch, hour.App, hour.Start)
	filter := store.RollupFilter{
		Tier: store.Minutes, Epoch: epoch, App: hour.App, Rows: []metric.Resource{store.TotalsRow, store.CoverageRow},
		From: hour.Start, To: hour.Start + metric.Hour,
	}
	err := from.ScanRollups(ctx, filter, func(r store.Rollup) error {
		if r.Row == store.TotalsRow {
			return metric.ReadSummaries(r.Data, func(resource uint32, s *metric.Summary) { entry(p.totals, metric.Resource(resource)).Merge(s) })
		}
		p.version += r.Version
		return metric.ReadRuns(r.Data, r.Start, func(run metric.Run) { p.runs = append(p.runs, run) })
	})
	return p, p.annotate(err)
}

func (p *period) annotate(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("roll up app %d at %s: %w", p.key.App, p.key.Start.Time(), err)
}

func (p *period) row(row metric.Resource, data []byte) store.Rollup {
	rollup := store.Rollup{RollupKey: p.key, Version: p.version, Data: data}
	rollup.Row = row
	return rollup
}

// rows returns all of the period's rows except the coverage row.
func (p *period) rows(app string, names map[metric.Resource]string) []store.Rollup {
	rows := make([]store.Rollup, 0, len(p.totals)+1)
	var totals metric.SummaryPacker
	for _, resource := range slices.Sorted(maps.Keys(p.totals)) {
		summary, packer := p.totals[resource], entry(p.seconds, resource)
		totals.Add(uint32(resource), summary)
		if p.key.Tier == store.Hours {
			packer.Add(0, summary)
		}
		row := p.row(resource, packer.Packed)
		row.Plain = &store.Plain{App: app, Resource: names[resource], Summary: *summary}
		rows = append(rows, row)
	}
	return append(rows, p.row(store.TotalsRow, totals.Packed))
}

func (p *period) coverage() store.Rollup {
	return p.row(store.CoverageRow, metric.AppendRuns(nil, p.key.Start, metric.JoinRuns(p.runs)))
}
