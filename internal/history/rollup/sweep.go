package rollup

import (
	"context"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// versionsOf returns the version of each fully written roll-up in the range, by app and start.
func versionsOf(ctx context.Context, rollups store.Rollups, tier store.Tier, epoch uint32, from, to metric.Window) (map[store.AppMinute]int64, error) {
	versions := map[store.AppMinute]int64{}
	filter := store.RollupFilter{Tier: tier, Epoch: epoch, Rows: []metric.Resource{store.CoverageRow}, From: from, To: to}
	return versions, rollups.ScanRollups(ctx, filter, func(r store.Rollup) error {
		versions[store.AppMinute{App: r.App, Start: r.Start}] = r.Version
		return nil
	})
}

func hourOf(minute store.AppMinute) store.AppMinute {
	return store.AppMinute{App: minute.App, Start: minute.Start.Floor(metric.Hour)}
}

// sweep marks each minute whose roll-up, or whose hour's roll-up, lacks some of its blocks. That finds blocks
// whose writer died before it could write a mark. The range must start on an hour, and be rolled up. It reports
// whether the range has any block.
func sweep(ctx context.Context, s store.Store, epoch uint32, from, to, slot metric.Window) (bool, error) {
	weights, err := s.Weigh(ctx, store.BlockFilter{Epoch: epoch, From: from, To: to})
	if err != nil || len(weights) == 0 {
		return false, err
	}
	minutes, err := versionsOf(ctx, s, store.Minutes, epoch, from, to)
	if err != nil {
		return true, err
	}
	missing, err := versionsOf(ctx, s, store.Hours, epoch, from, to)
	if err != nil {
		return true, err
	}
	for minute, version := range minutes {
		missing[hourOf(minute)] -= version
	}
	marks := map[mark]bool{}
	for minute, weight := range weights {
		hour := hourOf(minute)
		if weight > minutes[minute] || missing[hour] < 0 && hour.Start+metric.Hour <= to {
			marks[mark{epoch, minute.App, minute.Start, slot}], missing[hour] = true, 0
		}
	}
	return true, addMarks(ctx, s, marks)
}
