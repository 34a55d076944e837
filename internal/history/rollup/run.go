package rollup

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// redoTime is how long a run keeps starting on marked hours, so that a large backlog does not delay the live
// minutes for long.
const redoTime = 3 * time.Second

// A run is one bucket's work in one round.
type run struct {
	*round
	bucket uint32
	writer writer
	// through is the bucket's progress.
	through metric.Window
}

// advance rolls up each minute since the last run, and each hour that has ended.
func (r *run) advance(ctx context.Context) error {
	stored, err := load[progress](ctx, r.store, progressID(r.dictionary.Epoch(), r.bucket))
	if err != nil {
		return err
	}
	r.through = stored.Through
	if r.through >= r.end {
		return nil
	}
	weights, err := r.weigh(ctx, max(r.through, r.horizons.Blocks), r.end)
	if err != nil {
		return err
	}
	byMinute := map[metric.Window][]uint32{}
	for minute := range weights {
		if minute.App%buckets == r.bucket {
			byMinute[minute.Start] = append(byMinute[minute.Start], minute.App)
		}
	}
	for _, minute := range slices.Sorted(maps.Keys(byMinute)) {
		if minute.Floor(metric.Hour) > r.through {
			if err := r.setProgress(ctx, minute); err != nil {
				return err
			}
		}
		if err := r.rollLive(ctx, minute, byMinute[minute]); err != nil {
			return err
		}
	}
	return r.setProgress(ctx, r.end)
}

func (r *run) rollLive(ctx context.Context, minute metric.Window, apps []uint32) error {
	sums := map[uint32]resourceCounts{}
	for _, app := range apps {
		p, err := r.rollMinute(ctx, store.AppMinute{App: app, Start: minute})
		if err != nil {
			return err
		}
		sums[app] = countsOf(p)
	}
	if err := r.writer.flush(ctx); err != nil {
		return err
	}
	if err := r.countMinute(ctx, minute, sums); err != nil {
		return err
	}
	return r.setProgress(ctx, minute+metric.Minute)
}

// setProgress moves the progress over minutes that are rolled up or have no blocks. If that completes an hour,
// it first makes that hour's roll-ups, and likewise a day's.
func (r *run) setProgress(ctx context.Context, through metric.Window) error {
	if through <= r.through {
		return nil
	}
	if hour := r.through.Floor(metric.Hour); r.through != 0 && hour+metric.Hour <= through {
		if err := r.close(ctx, store.Minutes, hour, metric.Hour, r.rollHour); err != nil {
			return err
		}
	}
	if day := r.through.Floor(metric.Day); r.through != 0 && day+metric.Day <= through {
		if err := r.close(ctx, store.Hours, day, metric.Day, r.rollDay); err != nil {
			return err
		}
	}
	err := update(ctx, r.store, stateCollection, []string{progressID(r.dictionary.Epoch(), r.bucket)}, func(_ string, p *progress) (bool, error) {
		behind := p.Through < through
		p.Through = through
		return behind, nil
	})
	if err == nil {
		r.through = through
	}
	return err
}

// close calls roll with the bucket's apps that have roll-ups of the tier in a period.
func (r *run) close(ctx context.Context, tier store.Tier, start, length metric.Window, roll func(context.Context, metric.Window, []uint32) error) error {
	versions, err := versionsOf(ctx, r.store, tier, r.dictionary.Epoch(), start, start+length)
	if err != nil {
		return err
	}
	apps := map[uint32]bool{}
	for minute := range versions {
		if minute.App%buckets == r.bucket {
			apps[minute.App] = true
		}
	}
	return roll(ctx, start, slices.Collect(maps.Keys(apps)))
}

func (r *run) rollMinute(ctx context.Context, minute store.AppMinute) (*period, error) {
	p, err := r.sumMinute(ctx, minute)
	if err != nil {
		return nil, err
	}
	return p, r.writer.add(ctx, p)
}

// rollHour stores the apps' roll-ups of an hour, and then recounts their running totals.
func (r *run) rollHour(ctx context.Context, hour metric.Window, apps []uint32) error {
	for _, app := range apps {
		p, err := r.sumHour(ctx, store.AppMinute{App: app, Start: hour})
		if err == nil {
			err = r.writer.add(ctx, p)
		}
		if err != nil {
			return err
		}
	}
	if err := r.writer.flush(ctx); err != nil {
		return err
	}
	return r.recount(ctx, apps)
}

// rollDay stores the apps' store.DayRow, which is part of format 2.
func (r *run) rollDay(ctx context.Context, day metric.Window, apps []uint32) error {
	for i := 0; r.withDemand && i < len(apps); i++ {
		p, err := r.sumDay(ctx, store.AppMinute{App: apps[i], Start: day})
		if err != nil {
			return err
		}
		if p.version > 0 {
			r.writer.rows = append(r.writer.rows, p.totalsAs(store.DayRow))
		}
	}
	return r.writer.flush(ctx)
}

// redoMarked rolls the marked minutes up again, an hour at a time, the latest first. An hour that fails keeps
// its marks, and does not hold up the others.
func (r *run) redoMarked(ctx context.Context) (failure error) {
	byHour := map[metric.Window][]mark{}
	for _, m := range r.marks {
		if hour := m.Start.Floor(metric.Hour); m.App%buckets == r.bucket && m.Start < r.through {
			byHour[hour] = append(byHour[hour], m)
		}
	}
	deadline := time.Now().Add(redoTime)
	for _, hour := range slices.SortedFunc(maps.Keys(byHour), func(a, b metric.Window) int { return cmp.Compare(b, a) }) {
		minutes := map[store.AppMinute]bool{}
		for _, m := range byHour[hour] {
			if m.Epoch == r.dictionary.Epoch() {
				minutes[m.minute()] = true
			}
		}
		handle := r.rollAgain
		if hour < r.horizons.Blocks {
			handle = r.recordTooLate
		}
		err := handle(ctx, hour, minutes)
		if err == nil {
			err = removeMarks(ctx, r.store, byHour[hour])
		}
		failure = cmp.Or(failure, err)
		if time.Now().After(deadline) {
			break
		}
	}
	return failure
}

func (r *run) rollAgain(ctx context.Context, hour metric.Window, minutes map[store.AppMinute]bool) error {
	apps := map[uint32]bool{}
	for minute := range minutes {
		if _, err := r.rollMinute(ctx, minute); err != nil {
			return err
		}
		apps[minute.App] = true
	}
	if err := r.writer.flush(ctx); err != nil {
		return err
	}
	if hour+metric.Hour > r.through { // the hour has no roll-up yet
		return r.recount(ctx, slices.Collect(maps.Keys(apps)))
	}
	err := r.rollHour(ctx, hour, slices.Collect(maps.Keys(apps)))
	if day := hour.Floor(metric.Day); err == nil && day+metric.Day <= r.through {
		return r.rollDay(ctx, day, slices.Collect(maps.Keys(apps)))
	}
	return err
}

// recordTooLate stores gaps for marked minutes that cannot be computed again, because their other blocks are dropped.
func (r *run) recordTooLate(ctx context.Context, _ metric.Window, minutes map[store.AppMinute]bool) error {
	var gaps []store.Gap
	for minute := range minutes {
		apps, err := names.Apps(ctx, r.dictionary, minute.App)
		if err != nil {
			return err
		}
		gaps = append(gaps, store.Gap{App: apps[minute.App], From: minute.Start, To: minute.Start + metric.Minute, Cause: store.GapTooLate})
	}
	return store.AddGaps(ctx, r.store, gaps)
}
