package rollup

import (
	"context"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const totalsCollection store.Collection = "counters"

// A Count is the calls that passed, were blocked, finished and failed, and their
// total response time in milliseconds, in that order.
type Count [5]int64

// resourceCounts has each resource's count in some span of time.
type resourceCounts map[metric.Resource]Count

func (t resourceCounts) add(resource metric.Resource, count Count, sign int64) {
	sum := t[resource]
	for i := range sum {
		sum[i] += sign * count[i]
	}
	t[resource] = sum
}

func countOf(s *metric.Summary) Count {
	return Count{s.Pass, s.Block, s.Success, s.Exception, s.TotalRT}
}

func countsOf(p *period) resourceCounts {
	t := make(resourceCounts, len(p.totals))
	for resource, summary := range p.totals {
		t[resource] = countOf(summary)
	}
	return t
}

// runningTotals are an app's counts since it was first collected. No count ever falls.
type runningTotals struct {
	Epoch uint32 `json:"epoch"`
	App   uint32 `json:"app"`
	// Through is the end of the last minute that is counted.
	Through metric.Window  `json:"through"`
	Total   resourceCounts `json:"total"`
	// Base is the part of Total from before BaseThrough, which can no longer change.
	Base        resourceCounts `json:"base"`
	BaseThrough metric.Window  `json:"baseThrough"`
	Ranking     ranking        `json:"ranking"`
}

// updateTotals applies change to the apps' running totals, and returns them as stored. Ids maps document ids to apps.
func (r *run) updateTotals(ctx context.Context, ids map[string]uint32, change func(*runningTotals) (bool, error)) (map[string]*runningTotals, error) {
	totals := map[string]*runningTotals{}
	return totals, update(ctx, r.store, totalsCollection, slices.Collect(maps.Keys(ids)), func(id string, rt *runningTotals) (bool, error) {
		if rt.Total == nil {
			*rt = runningTotals{Epoch: r.dictionary.Epoch(), App: ids[id], Total: resourceCounts{}, Base: resourceCounts{}}
		}
		totals[id] = rt
		before, through := maps.Clone(rt.Total), rt.Through
		changed, err := change(rt)
		if changed {
			rt.Ranking = rt.Ranking.after(max(0, rt.Through-through), before, rt.Total)
		}
		return changed, err
	})
}

// countMinute adds a minute to the apps' running totals, unless an earlier attempt did.
func (r *run) countMinute(ctx context.Context, minute metric.Window, sums map[uint32]resourceCounts) error {
	return r.updateCounters(ctx, slices.Collect(maps.Keys(sums)), func(rt *runningTotals) (bool, error) {
		if rt.Through > minute {
			return false, nil
		}
		rt.Through = minute + metric.Minute
		for resource, count := range sums[rt.App] {
			rt.Total.add(resource, count, 1)
		}
		return true, nil
	})
}

// recount raises the apps' running totals to what the roll-ups hold now. It also moves counts from before the
// blocks' horizon into Base.
func (r *run) recount(ctx context.Context, apps []uint32) error {
	return r.updateCounters(ctx, apps, func(rt *runningTotals) (bool, error) {
		rt.Through = max(rt.Through, r.through)
		hours := max(rt.BaseThrough, r.through.Floor(metric.Hour))
		baseThrough := max(rt.BaseThrough, min(r.horizons.Blocks, hours))
		total, recent := maps.Clone(rt.Base), resourceCounts{}
		for _, filter := range []store.RollupFilter{{Tier: store.Hours, From: rt.BaseThrough, To: hours}, {Tier: store.Minutes, From: hours, To: rt.Through}} {
			filter.Epoch, filter.App, filter.Rows = rt.Epoch, rt.App, []metric.Resource{store.TotalsRow}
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
			for i, before := range rt.Total[resource] {
				count[i] = max(count[i], before)
			}
			rt.Total[resource] = count
		}
		rt.Base, rt.BaseThrough = maps.Clone(rt.Total), baseThrough
		for resource, count := range recent {
			rt.Base.add(resource, count, -1)
		}
		maps.DeleteFunc(rt.Base, func(_ metric.Resource, count Count) bool { return count == Count{} })
		return true, nil
	})
}
