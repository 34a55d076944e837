package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// minUpdateInterval is the least time between two updates, in which changes merge.
const minUpdateInterval = 100 * time.Millisecond

// A Leader keeps a job's stored assignment in step with its shards and workers.
type Leader struct {
	Dir    Dir
	Source Source
	// Pooled leaves every shard in the Pool, for workers to take as they have room.
	Pooled bool
}

// Run leads until ctx ends or something fails. Only the winner of the job's
// election may call it, with the fenced session.
func (l Leader) Run(ctx context.Context, session cluster.Session) error {
	stored, err := l.Dir.readAssignment(ctx, session)
	if err != nil {
		return err
	}
	held, owners := stored.held()
	group, ctx := errgroup.WithContext(ctx)
	published := latest.New[[]Shard]()
	group.Go(func() error {
		err := l.Source(ctx, session, held, published.Set)
		return fmt.Errorf("list shards: %w", cmp.Or(err, errors.New("the source returned")))
	})
	group.Go(func() error {
		instances := session.Watch(ctx, l.Dir.instances())
		// Nothing is decided until both are known.
		var shards []Shard
		var workers []Worker
		for haveShards := false; ; {
			select {
			case shards = <-published:
				if err := check(shards); err != nil {
					return err
				}
				haveShards = true
			case entries, open := <-instances:
				if !open {
					return cluster.ErrWatchEnded
				}
				workers = decodeWorkers(entries)
			}
			if !haveShards || workers == nil {
				continue
			}
			if l.Pooled {
				workers = workers[:0]
			}
			owners = Assign(shards, workers, owners)
			ops, err := stored.update(shards, owners)
			if err == nil {
				err = cluster.CommitAll(ctx, session, ops)
			}
			if err != nil {
				return fmt.Errorf("write %s: %w", l.Dir.sharding(), err)
			}
			sleep.For(ctx, minUpdateInterval)
		}
	})
	return group.Wait()
}
