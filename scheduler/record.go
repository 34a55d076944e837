package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/shard"
)

const pruneInterval = time.Minute

// A record is what the coordinator keeps of a shard's last run. Until there is
// one, Due is when the shard was added.
type record struct {
	Result
	// Triggered is the last trigger that needs no further run.
	Triggered time.Time `json:"triggered,omitzero"`
}

// decodeRecord decodes a stored record. With an error, it returns the record of a shard that has never run.
func decodeRecord(entry cluster.Entry) (r record, err error) {
	if err = json.Unmarshal(entry.Data, &r); err != nil {
		r = record{Result: Result{Due: entry.Created}, Triggered: entry.Created}
	}
	return r, err
}

func (r record) unfinished() bool { return !r.Started.IsZero() && r.Finished.IsZero() }

// due returns the Task.Due of the next run of an idle shard, or the zero time if no run is due. Missed is the latest
// firing since r.Due, if any.
func (r record) due(p plan, missed, now time.Time) time.Time {
	switch {
	case p.Triggered.After(r.Triggered):
		// A trigger from a clock that is ahead must not hide the next firings.
		if p.Triggered.After(now) {
			return now
		}
		return later(p.Triggered, later(missed, r.Due))
	case p.Paused:
		return time.Time{}
	case missed.IsZero() && r.unfinished():
		return r.Due
	}
	return missed
}

// withRecords wraps the job's source so that its leader also keeps one record
// for each shard. A shard has its record before it is given out, so whoever runs
// it knows of every firing since, even if that is not its first owner.
func withRecords(job Job) shard.Source {
	return func(ctx context.Context, session cluster.Session, held []shard.Shard, publish func([]shard.Shard)) error {
		group, ctx := errgroup.WithContext(ctx)
		changed := latest.New[[]shard.Shard]()
		group.Go(func() error {
			if err := job.Shards(ctx, session, held, changed.Set); err != nil {
				return err
			}
			return errors.New("the source returned")
		})
		group.Go(func() error {
			var shards []shard.Shard
			for again := (<-chan time.Time)(nil); ; again = time.After(pruneInterval) {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case shards = <-changed:
				case <-again:
				}
				if err := addRecords(ctx, session, job.Name, shards); err != nil {
					return fmt.Errorf("write %s: %w", runsDir(job.Name), err)
				}
				publish(shards)
				if err := pruneRecords(ctx, session, job.Name, shards); err != nil {
					return fmt.Errorf("prune %s: %w", runsDir(job.Name), err)
				}
			}
		})
		return group.Wait()
	}
}

func addRecords(ctx context.Context, session cluster.Session, job string, shards []shard.Shard) error {
	config, err := session.Get(ctx, configKey(job))
	if err != nil && !errors.Is(err, cluster.ErrNotFound) {
		return err
	}
	current, _ := decodePlan(config.Data) // unusable settings hold no trigger
	data, err := json.Marshal(record{Result: Result{Due: time.Now()}, Triggered: current.Triggered})
	if err != nil {
		return err
	}
	stored, err := session.List(ctx, runsDir(job))
	if err != nil {
		return err
	}
	var ops []cluster.Op
	added := map[string]bool{}
	for _, s := range shards {
		name := cluster.Escape(s.Name)
		if _, found := slices.BinarySearch(stored, name); !found && !added[name] {
			ops, added[name] = append(ops, cluster.Create(runsDir(job)+"/"+name, data)), true
		}
	}
	return cluster.CommitAll(ctx, session, ops)
}

func pruneRecords(ctx context.Context, session cluster.Session, job string, shards []shard.Shard) error {
	wanted := make(map[string]bool, len(shards))
	for _, s := range shards {
		wanted[cluster.Escape(s.Name)] = true
	}
	gone, err := cluster.Children(ctx, session, runsDir(job), func(name string) bool { return !wanted[name] })
	if err != nil || len(gone) == 0 {
		return err
	}
	running, err := session.List(ctx, runningDir(job))
	if err != nil {
		return err
	}
	var ops []cluster.Op
	for _, entry := range gone {
		if _, claimed := slices.BinarySearch(running, entry.Name); !claimed {
			ops = append(ops, cluster.Delete(runsDir(job)+"/"+entry.Name, entry.Version))
		}
	}
	if err := cluster.CommitAll(ctx, session, ops); !errors.Is(err, cluster.ErrVersion) {
		return err
	}
	return nil // one was claimed meanwhile; the next round gets the rest
}
