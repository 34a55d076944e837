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

// A period is one app's minute, hour or day, while it is being summed.
type period struct {
	key    store.RollupKey // without a Row
	length metric.Window
	// withDemand says that its summaries are packed in format 2.
	withDemand bool
	version    int64
	totals     map[metric.Resource]*metric.Summary
	seconds    map[metric.Resource]*metric.SummaryPacker // set only for a minute
	runs       []metric.Run
}

func (r *round) newPeriod(tier store.Tier, of store.AppMinute, length metric.Window) *period {
	return &period{
		key: store.RollupKey{Tier: tier, Epoch: r.dictionary.Epoch(), App: of.App, Start: of.Start}, length: length, withDemand: r.withDemand,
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

func (r *round) sumMinute(ctx context.Context, minute store.AppMinute) (*period, error) {
	p := r.newPeriod(store.Minutes, minute, metric.Minute)
	var blocks []metric.Block
	filter := store.BlockFilter{Epoch: p.key.Epoch, App: minute.App, From: minute.Start, To: minute.Start + metric.Minute}
	err := r.store.Scan(ctx, filter, func(b metric.Block) error {
		b.Rows = bytes.Clone(b.Rows)
		blocks, p.runs, p.version = append(blocks, b), append(p.runs, metric.RunOf(b)), p.version+b.Weight()
		return nil
	})
	if err == nil {
		err = new(metric.Adder).Sum(blocks, func(resource metric.Resource, second int64, s *metric.Summary) {
			entry(p.totals, resource).Merge(s)
			p.pack(entry(p.seconds, resource), uint32(second-minute.Start.Start()), s, second, 1)
		})
	}
	return p, p.annotate(err)
}

func (r *round) sumHour(ctx context.Context, hour store.AppMinute) (*period, error) {
	p := r.newPeriod(store.Hours, hour, metric.Hour)
	err := r.store.ScanRollups(ctx, p.parts(store.Minutes, store.TotalsRow, store.CoverageRow), func(minute store.Rollup) error {
		if minute.Row == store.TotalsRow {
			return p.addTotals(minute)
		}
		p.version += minute.Version
		return metric.ReadRuns(minute.Data, minute.Start, func(run metric.Run) { p.runs = append(p.runs, run) })
	})
	return p, p.annotate(err)
}

func (r *round) sumDay(ctx context.Context, day store.AppMinute) (*period, error) {
	p := r.newPeriod(store.Hours, day, metric.Day)
	return p, p.annotate(r.store.ScanRollups(ctx, p.parts(store.Hours, store.TotalsRow), func(hour store.Rollup) error {
		p.version += hour.Version
		return p.addTotals(hour)
	}))
}

// parts selects rows of the shorter periods within this one.
func (p *period) parts(tier store.Tier, rows ...metric.Resource) store.RollupFilter {
	return store.RollupFilter{Tier: tier, Epoch: p.key.Epoch, App: p.key.App, Rows: rows, From: p.key.Start, To: p.key.Start + p.length}
}

func (p *period) addTotals(part store.Rollup) error {
	return metric.ReadSummaries(part.Data, func(resource uint32, s *metric.Summary) {
		s.Place(part.Start.Start(), part.Tier.Period().Start())
		entry(p.totals, metric.Resource(resource)).Merge(s)
	})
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
	for _, resource := range slices.Sorted(maps.Keys(p.totals)) {
		summary, packer := p.totals[resource], entry(p.seconds, resource)
		if p.key.Tier == store.Hours {
			p.pack(packer, 0, summary, p.key.Start.Start(), p.length.Start())
		}
		row := p.row(resource, packer.Packed)
		row.Plain = &store.Plain{App: app, Resource: names[resource], Summary: *summary}
		rows = append(rows, row)
	}
	return append(rows, p.totalsAs(store.TotalsRow))
}

func (p *period) totalsAs(row metric.Resource) store.Rollup {
	var totals metric.SummaryPacker
	for _, resource := range slices.Sorted(maps.Keys(p.totals)) {
		p.pack(&totals, uint32(resource), p.totals[resource], p.key.Start.Start(), p.length.Start())
	}
	return p.row(row, totals.Packed)
}

func (p *period) pack(packer *metric.SummaryPacker, key uint32, s *metric.Summary, start, seconds int64) {
	if p.withDemand {
		packer.AddWithDemand(key, s, start, seconds)
	} else {
		packer.Add(key, s)
	}
}

func (p *period) coverage() store.Rollup {
	return p.row(store.CoverageRow, metric.AppendRuns(nil, p.key.Start, metric.JoinRuns(p.runs)))
}
