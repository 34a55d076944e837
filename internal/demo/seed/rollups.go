package seed

import (
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// Version is that of a seeded minute or hour. It is above that of any real roll-up.
const Version = 1 << 40

// Totals are the summaries of one period, by resource.
type Totals map[metric.Resource]*metric.Summary

// Add merges a summary in. It fits metric.Adder.Sum.
func (t Totals) Add(resource metric.Resource, _ int64, s *metric.Summary) {
	if t[resource] == nil {
		t[resource] = new(metric.Summary)
	}
	t[resource].Merge(s)
}

// Pack returns a row of totals for the period that they are of. A summary without a Demand is packed in format 1.
func (t Totals) Pack(start, length metric.Window) []byte {
	var packer metric.SummaryPacker
	for _, resource := range slices.Sorted(maps.Keys(t)) {
		packer.AddWithDemand(uint32(resource), t[resource], start.Start(), length.Start())
	}
	return packer.Packed
}

// Row returns one row of the app's period.
func (a App) Row(tier store.Tier, start metric.Window, row metric.Resource, data []byte) store.Rollup {
	key := store.RollupKey{Tier: tier, Epoch: a.Series[0].Epoch, App: a.Series[0].App, Row: row, Start: start}
	return store.Rollup{RollupKey: key, Version: Version, Data: data}
}

// Collected returns the row that says that all machines were collected throughout a period.
func (a App) Collected(tier store.Tier, start metric.Window) store.Rollup {
	var runs []metric.Run
	for _, s := range a.Series {
		runs = append(runs, metric.Run{Machine: s.Machine, From: start, To: start + tier.Period(), Settled: start + tier.Period()})
	}
	return a.Row(tier, start, store.CoverageRow, metric.AppendRuns(nil, start, metric.JoinRuns(runs)))
}

// Hour returns all rows of an hour that is like the one of which the totals are.
func (a App) Hour(start, like metric.Window, totals Totals) []store.Rollup {
	rows := []store.Rollup{a.Row(store.Hours, start, store.TotalsRow, totals.Pack(like, metric.Hour)), a.Collected(store.Hours, start)}
	for resource, s := range totals {
		rows = append(rows, a.Row(store.Hours, start, resource, Totals{0: s}.Pack(like, metric.Hour)))
	}
	return rows
}
