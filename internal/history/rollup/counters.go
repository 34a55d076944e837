package rollup

import (
	"context"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const ledgerCollection store.Collection = "counters"

// A Count is the calls that passed, were blocked, finished and failed, and their
// total response time in milliseconds, in that order.
type Count [5]int64

// A tally is each resource's count in some span.
type tally map[metric.Resource]Count

func (t tally) add(resource metric.Resource, count Count, sign int64) {
	sum := t[resource]
	for i := range sum {
		sum[i] += sign * count[i]
	}
	t[resource] = sum
}

func countOf(s *metric.Summary) Count {
	return Count{s.Pass, s.Block, s.Success, s.Exception, s.TotalRT}
}

func tallyOf(p *period) tally {
	t := make(tally, len(p.totals))
	for resource, summary := range p.totals {
		t[resource] = countOf(summary)
	}
	return t
}

// A ledger has an app's counts since it was first collected. None ever falls.
type ledger struct {
	Epoch uint32 `json:"epoch"`
	App   uint32 `json:"app"`
	// Through is the end of the last minute that is counted.
	Through metric.Window `json:"through"`
	Total   tally         `json:"total"`
	// Base is the part of Total from before BaseThrough, which can no longer change.
	Base        tally         `json:"base"`
	BaseThrough metric.Window `json:"baseThrough"`
	Ranking     ranking       `json:"ranking"`
}

// updateLedgers applies change to the apps' ledgers, and returns them as they were stored then.
func (r *run) updateLedgers(ctx context.Context, ids map[string]uint32, change func(*ledger) (bool, error)) (map[string]*ledger, error) {
	ledgers := map[string]*ledger{}
	return ledgers, update(ctx, r.store, ledgerCollection, slices.Collect(maps.Keys(ids)), func(id string, l *ledger) (bool, error) {
		if l.Total == nil {
			*l = ledger{Epoch: r.dictionary.Epoch(), App: ids[id], Total: tally{}, Base: tally{}}
		}
		ledgers[id] = l
		before, through := maps.Clone(l.Total), l.Through
		changed, err := change(l)
		if changed {
			l.Ranking = l.Ranking.after(max(0, l.Through-through), before, l.Total)
		}
		return changed, err
	})
}

// countMinute adds a minute, unless an earlier attempt did.
func (r *run) countMinute(ctx context.Context, minute metric.Window, sums map[uint32]tally) error {
	return r.updateCounters(ctx, slices.Collect(maps.Keys(sums)), func(l *ledger) (bool, error) {
		if l.Through > minute {
			return false, nil
		}
		l.Through = minute + metric.Minute
		for resource, count := range sums[l.App] {
			l.Total.add(resource, count, 1)
		}
		return true, nil
	})
}

// recount raises the counters to what the roll-ups hold now, and moves into the
// base what has passed the blocks' horizon.
func (r *run) recount(ctx context.Context, apps []uint32) error {
	return r.updateCounters(ctx, apps, func(l *ledger) (bool, error) {
		l.Through = max(l.Through, r.through)
		hours := max(l.BaseThrough, r.through.Floor(metric.Hour))
		baseThrough := max(l.BaseThrough, min(r.horizons.Blocks, hours))
		total, recent := maps.Clone(l.Base), tally{}
		for _, filter := range []store.RollupFilter{{Tier: store.Hours, From: l.BaseThrough, To: hours}, {Tier: store.Minutes, From: hours, To: l.Through}} {
			filter.Epoch, filter.App, filter.Rows = l.Epoch, l.App, []metric.Resource{store.TotalsRow}
			err := r.store.ScanRollups(ctx, filter, func(rollup store.Rollup) error {
				return metric.ReadSummaries(rollup.Data, func(resource uint32, s *metric.Summary) {
					total.add(metric.Resource(resource), countOf(s), 1)
					if rollup.Start >= baseThrough {
						recent.add(metric.Resource(resource), countOf(s), 1)
					}
				})
			})
			if err != nil {
				return false, err
			}
		}
		for resource, count := range total {
			for i, before := range l.Total[resource] {
				count[i] = max(count[i], before)
			}
			l.Total[resource] = count
		}
		l.Base, l.BaseThrough = maps.Clone(l.Total), baseThrough
		for resource, count := range recent {
			l.Base.add(resource, count, -1)
		}
		maps.DeleteFunc(l.Base, func(_ metric.Resource, count Count) bool { return count == Count{} })
		return true, nil
	})
}
