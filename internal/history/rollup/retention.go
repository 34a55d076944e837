package rollup

import (
	"context"
	"errors"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

// RetentionJobName is the name of the retention job in the scheduler.
const RetentionJobName = "retention"

const (
	retentionCron = "30 */10 * * * *"
	sweptID       = "swept"
)

// Retention is the least time for which each tier is kept. A tier is kept at least as long as the one before it.
// Zero keeps that tier, and the later ones, for ever.
type Retention struct {
	Blocks, Minutes, Hours time.Duration
}

// horizonsAt returns the furthest that the horizons may be at a time.
func (keep Retention) horizonsAt(now time.Time) Horizons {
	aged := func(kept time.Duration) metric.Window {
		if kept == 0 {
			return 0
		}
		return metric.WindowOf(max(0, now.Add(-kept).Unix())).Floor(metric.Hour)
	}
	h := Horizons{Blocks: aged(keep.Blocks)}
	h.Minutes = min(h.Blocks, aged(keep.Minutes))
	h.Hours = min(h.Minutes, aged(keep.Hours))
	return h
}

// RetentionJob returns the job that checks roll-ups against their blocks, and drops old data.
func (r *Roller) RetentionJob() scheduler.Job {
	return scheduler.Job{
		Name: RetentionJobName, Cron: retentionCron, Shards: shard.Fixed(shard.Shard{Name: "all"}), Timeout: runTimeout,
		Idempotent: &scheduler.Idempotent{},
		Run:        func(ctx context.Context, task scheduler.Task) error { return r.Retain(ctx, task.Due) },
	}
}

// Retain is one run of the retention job. It drops data only up to the horizons that an earlier run stored, so
// that no query or roll-up is still reading there. Age is measured by the confirmed time, whatever now or a
// stored horizon says.
func (r *Roller) Retain(ctx context.Context, now time.Time) error {
	s := r.config.Store
	dictionary, err := r.config.Registry.Dictionary(ctx)
	if err != nil {
		return err
	}
	epoch := dictionary.Epoch()
	state, err := ReadState(ctx, s, store.BlockFilter{Epoch: epoch})
	if err != nil {
		return err
	}
	ctx = store.ToMakeRoom(ctx)
	due := r.config.Keep.horizonsAt(r.confirm(ctx, now))
	dropErr := drop(ctx, s, Horizons{min(state.Blocks, due.Blocks), min(state.Minutes, due.Minutes), min(state.Hours, due.Hours)})
	if err := s.Sync(ctx); err != nil {
		return errors.Join(dropErr, err)
	}
	return errors.Join(dropErr, r.sweepRecent(ctx, epoch, state, now), r.moveHorizons(ctx, dictionary, state, due, now))
}

func drop(ctx context.Context, s store.Store, h Horizons) error {
	if h == (Horizons{}) {
		return nil
	}
	return errors.Join(
		s.DropBefore(ctx, h.Blocks), s.DropRollupsBefore(ctx, store.Minutes, h.Minutes), s.DropRollupsBefore(ctx, store.Hours, h.Hours),
		store.DropRecordsBefore(ctx, s, h.Hours),
	)
}

// sweepRecent sweeps each hour once, soon after its end.
func (r *Roller) sweepRecent(ctx context.Context, epoch uint32, state State, now time.Time) error {
	return update(ctx, r.config.Store, stateCollection, []string{sweptID}, func(_ string, swept *progress) (bool, error) {
		from, to := max(swept.Through, state.Blocks), state.Through.Floor(metric.Hour)
		if from >= to {
			return false, nil
		}
		swept.Through = to
		_, err := sweep(ctx, r.config.Store, epoch, from, to, slotAt(now))
		return true, err
	})
}

// moveHorizons advances the horizons towards the due ones, but not past any block that is missing from its roll-ups.
func (r *Roller) moveHorizons(ctx context.Context, dictionary *registry.Dictionary, state State, due Horizons, now time.Time) error {
	s, epoch := r.config.Store, dictionary.Epoch()
	blocks := min(due.Blocks, state.Through.Floor(metric.Hour))
	if blocks <= state.Blocks {
		return nil
	}
	expiring := store.DocumentFilter{MinNumber: int64(state.Blocks), Below: int64(blocks)}
	redoErr := r.redoNow(ctx, dictionary, state, expiring, now)
	// Until something ages out the horizons stay at 0, so that old logs can be imported.
	if found, err := sweep(ctx, s, epoch, state.Blocks, blocks, slotAt(now)); err != nil || !found && state.Blocks == 0 {
		return errors.Join(redoErr, err)
	}
	marks, err := listMarks(ctx, s, expiring)
	if err != nil {
		return err
	}
	for _, m := range marks {
		blocks = min(blocks, m.Start.Floor(metric.Hour))
	}
	return errors.Join(redoErr, update(ctx, s, stateCollection, []string{horizonsID}, func(_ string, h *Horizons) (bool, error) {
		h.Blocks = max(h.Blocks, blocks)
		h.Minutes = max(h.Minutes, min(due.Minutes, h.Blocks))
		h.Hours = max(h.Hours, min(due.Hours, h.Minutes))
		return true, nil
	}))
}

// redoNow rolls marked minutes up again without waiting for the roll-up job. On a full disk that job's writes
// are refused, while those of retention are not.
func (r *Roller) redoNow(ctx context.Context, dictionary *registry.Dictionary, state State, filter store.DocumentFilter, now time.Time) error {
	round := &round{store: r.config.Store, dictionary: dictionary, withDemand: r.withDemand(), end: endOfRound(now), horizons: state.Horizons}
	if err := round.takeMarks(ctx, filter); err != nil || len(round.marks) == 0 {
		return err
	}
	failure := round.store.Sync(ctx)
	for bucket := uint32(0); failure == nil && bucket < buckets; bucket++ {
		failure = round.run(bucket, state.Through).redoMarked(ctx)
	}
	return failure
}
