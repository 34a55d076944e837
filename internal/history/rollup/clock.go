package rollup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// confirmedID is a document of its own, since older releases drop unknown fields from those that they write.
	confirmedID = "confirmed"
	// tolerance is how far nodes' clocks may be apart.
	tolerance = metric.Window(wallclock.Tolerance / metric.WindowLength)
)

// A confirmation stores the confirmed time, for restarts and for workers that pull no service.
type confirmation struct {
	Time time.Time `json:"time"`
}

// confirm returns the latest time, up to now, that the services' clocks or the running time show to have passed.
// It is zero if there is none.
func (r *Roller) confirm(ctx context.Context, now time.Time) time.Time {
	judge := r.config.Clock
	if judge == nil {
		return now
	}
	// The error can be ignored: retention then only waits longer, and other calls report a store that is down.
	_ = update(ctx, r.config.Store, stateCollection, []string{confirmedID}, func(_ string, stored *confirmation) (bool, error) {
		if v := judge.Now(); v.Services.IsZero() || v.Confirmed.Before(v.Wall.Add(-wallclock.Tolerance)) {
			judge.Recall(stored.Time)
		}
		before := stored.Time
		stored.Time = judge.Now().Confirmed.UTC()
		return stored.Time.Sub(before).Abs() > wallclock.Tolerance/2, nil
	})
	if confirmed := judge.Now().Confirmed; confirmed.Before(now) {
		return confirmed
	}
	return now
}

// checkClock fails if the services show this node's clock to be wrong. Otherwise it undoes any progress that a
// wrong clock has left in the future.
func (r *Roller) checkClock(ctx context.Context, next *round) error {
	v := r.config.Clock.Now()
	if v.Wrong() {
		return fmt.Errorf("this node's clock shows %s and the services' show %s: synchronise them, for example with NTP",
			v.Wall.UTC().Format(time.RFC3339), v.Services.UTC().Format(time.RFC3339))
	}
	r.confirm(ctx, v.Wall)
	if r.config.Clock == nil {
		return nil
	}
	return next.rewind(ctx, r.config.Keep, v)
}

// rewind moves the horizons, running totals, sweep and progress back to the present, and marks the minutes that
// were skipped. The progress goes last, so that the next worker repeats the work if this one dies.
func (r *round) rewind(ctx context.Context, keep Retention, now wallclock.Verdict) error {
	epoch, present, ids := r.dictionary.Epoch(), metric.WindowAt(now.Wall)+tolerance, make([]string, buckets)
	for bucket := range ids {
		ids[bucket] = progressID(epoch, uint32(bucket))
	}
	stored, err := decodeAll[progress](r.store.Get(ctx, stateCollection, ids))
	ahead := r.horizons.Blocks > present || slices.ContainsFunc(stored, func(p progress) bool { return p.Through > present })
	if err != nil || !ahead {
		return err
	}
	if now.State != wallclock.Steady {
		return errors.New("roll-ups reach into the future, so this node's clock or an earlier one is wrong: they wait until the services' clocks show which")
	}
	setBack := func(ids []string, to metric.Window) error {
		return update(ctx, r.store, stateCollection, ids, func(_ string, p *progress) (bool, error) {
			ahead := p.Through > present
			p.Through = to
			return ahead, nil
		})
	}
	for _, step := range []func() error{
		func() error { return r.store.Sync(ctx) },
		func() error { return r.rewindHorizons(ctx, keep.horizonsAt(now.Wall)) },
		func() error { return r.rewindTotals(ctx, present) },
		func() error {
			_, err := sweep(ctx, r.store, epoch, r.horizons.Blocks, r.end, r.end-metric.Minute)
			return err
		},
		func() error { return setBack([]string{sweptID}, r.end.Floor(metric.Hour)) },
		func() error { return setBack(ids, r.end) },
	} {
		if err := step(); err != nil {
			return fmt.Errorf("take back what a wrong clock left in the future: %w", err)
		}
	}
	return nil
}

// rewindHorizons moves the horizons back towards the due ones, but not into time whose data is already dropped.
func (r *round) rewindHorizons(ctx context.Context, due Horizons) error {
	epoch, h := r.dictionary.Epoch(), r.horizons
	h.Blocks = min(h.Blocks, r.end.Floor(metric.Hour))
	blocks, err := r.store.Weigh(ctx, store.BlockFilter{Epoch: epoch, From: due.Blocks, To: h.Blocks})
	if err != nil {
		return err
	}
	if h.Blocks, err = r.completeFrom(ctx, blocks, h.Blocks); err != nil {
		return err
	}
	h.Minutes = min(h.Minutes, h.Blocks)
	minutes, err := versionsOf(ctx, r.store, store.Minutes, epoch, due.Minutes, h.Minutes)
	if err != nil {
		return err
	}
	if h.Minutes, err = r.completeFrom(ctx, minutes, h.Minutes); err != nil {
		return err
	}
	h.Hours = min(h.Hours, h.Minutes)
	r.horizons = h
	return update(ctx, r.store, stateCollection, []string{horizonsID}, func(_ string, stored *Horizons) (bool, error) {
		*stored = h
		return true, nil
	})
}

// completeFrom returns the earliest hour from which, up to end, nothing is dropped from a tier. It compares that
// tier's weights with the versions of the hours' roll-ups.
func (r *round) completeFrom(ctx context.Context, weights map[store.AppMinute]int64, end metric.Window) (metric.Window, error) {
	from := end
	for minute := range weights {
		from = min(from, minute.Start.Floor(metric.Hour))
	}
	missing, err := versionsOf(ctx, r.store, store.Hours, r.dictionary.Epoch(), from, end)
	for minute, weight := range weights {
		missing[hourOf(minute)] -= weight
	}
	for hour, weight := range missing {
		if weight > 0 {
			from = max(from, hour.Start+metric.Hour)
		}
	}
	return from, err
}

// rewindTotals makes running totals that are ahead count on from the round's end. No total changes.
func (r *round) rewindTotals(ctx context.Context, present metric.Window) error {
	ahead, err := ReadCounters(ctx, r.store, r.dictionary.Epoch(), present+1)
	if err != nil {
		return err
	}
	apps := make([]uint32, len(ahead))
	for i, counters := range ahead {
		apps[i] = counters.App
	}
	return r.run(0, r.end).updateCounters(ctx, apps, func(rt *runningTotals) (bool, error) {
		rt.Through = min(rt.Through, r.end)
		filter := store.RollupFilter{
			Tier: store.Minutes, Epoch: rt.Epoch, App: rt.App, Rows: []metric.Resource{store.TotalsRow}, From: r.horizons.Blocks, To: min(rt.BaseThrough, r.end),
		}
		rt.BaseThrough = min(rt.BaseThrough, r.horizons.Blocks)
		return true, r.store.ScanRollups(ctx, filter, func(rollup store.Rollup) error {
			return metric.ReadSummaries(rollup.Data, func(resource uint32, s *metric.Summary) { rt.Base.add(metric.Resource(resource), countOf(s), -1) })
		})
	})
}
