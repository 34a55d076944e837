package discovery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/latest"
)

const (
	electionDir   = "/transport/election"
	sweepInterval = time.Second
	// itemsPerCommit items fit in one commit even with the longest names, so they are removed all or none.
	itemsPerCommit = 100
)

// Run follows the dashboard, if there is one, and takes part in the transport election, until ctx ends. The
// leader removes the items of silent and replaced machines. It also stores arrivals, departures, and the time in
// which none was missed. It needs RunMirror.
func (d *Discovery) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { <-ctx.Done(); d.receiver.leave() })
	parts.Go(func() { d.recordBacklog(ctx) })
	if d.config.Dashboard != nil {
		parts.Go(func() { d.follow(ctx) })
	}
	election := cluster.NewElection(electionDir, d.config.Node)
	cluster.Keep(ctx, d.config.Coordinator, d.config.Log, func(ctx context.Context, session cluster.Session) error {
		return election.Lead(ctx, session, d.lead)
	})
}

// lead runs the watch, the poll and the store writes in separate loops, so that a slow node or a store that is
// down does not hold up the others.
func (d *Discovery) lead(ctx context.Context, session cluster.Session) error {
	d.config.Log.Info("leading")
	group, ctx := errgroup.WithContext(ctx)
	tracker := newStayTracker(d.config)
	snapshots := latest.New[snapshot]()
	recorder := &recorder{config: d.config, tracker: tracker}
	defer recorder.finish(ctx)
	group.Go(func() error { return recorder.run(ctx) })
	group.Go(func() error { return d.sweep(ctx, session, snapshots, tracker) })
	group.Go(func() error { return d.observe(ctx, session, snapshots, tracker) })
	return group.Wait()
}

// observe passes each state of the items on, and removes those that are replaced.
func (d *Discovery) observe(ctx context.Context, session cluster.Session, snapshots latest.Value[snapshot], tracker *stayTracker) error {
	current, err := d.mirror.await(ctx)
	if err != nil {
		return err
	}
	var reported map[string]error
	for ; current.live(); current = d.mirror.latest() {
		for name, err := range current.refused {
			if reported[name] == nil {
				d.config.Log.Warn("ignoring an item", zap.String("item", name), zap.Error(err))
			}
		}
		reported = current.refused
		snapshots.Set(current.snapshot)
		tracker.observe(current.snapshot, time.Now().UTC())
		if _, err := removeItems(ctx, session, current.replaced); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-current.superseded:
		}
	}
	return cluster.ErrWatchEnded
}

// sweep polls the nodes every second. From their answers it removes the items of silent
// machines, and notes how far the cluster has listened.
func (d *Discovery) sweep(ctx context.Context, session cluster.Session, snapshots <-chan snapshot, tracker *stayTracker) error {
	watch := silenceWatch{timeout: d.config.Timeout}
	tree, err := session.Get(ctx, electionDir)
	if err != nil {
		return err
	}
	listening := newListeningWatch(time.Now(), tree.Created, d.config.Timeout/readsPerTimeout)
	var items []item
	warned := false
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case snap := <-snapshots:
			items = snap.admitted
			continue
		case <-tick:
		}
		asked := time.Now()
		question := watch.question(items, asked)
		question.Items = append(question.Items, tracker.departedItems()...)
		answers, err := d.config.Poll(ctx, question)
		tracker.hearDeparted(newestBeats(answers, directBeats), asked)
		if err != nil && !warned && ctx.Err() == nil {
			d.config.Log.Warn("no machine expires, and no answer is complete, while a node does not answer", zap.Error(err))
		}
		warned = err != nil
		if span, grown := listening.span(answers, err == nil, asked); grown {
			// Check the connection first: a leader that is cut off from the coordinator would not see new items.
			if _, err := session.Get(ctx, electionDir+"/instance"); err != nil {
				return err
			}
			tracker.listen(span)
		}
		for silent := range slices.Chunk(watch.silent(items, answers, err == nil, time.Now()), itemsPerCommit) {
			tracker.noteSilent(silent)
			removed, err := removeItems(ctx, session, silent)
			if err != nil {
				return err
			}
			if !removed {
				tracker.forgetSilent(silent)
			}
		}
	}
}

// removeItems deletes the items, except ephemeral ones, which their services remove. It stops and reports false
// if one has changed. The caller then sees the change, and tries again.
func removeItems(ctx context.Context, session cluster.Session, items []item) (bool, error) {
	var ops []cluster.Op
	for _, it := range items {
		if !it.Ephemeral {
			ops = append(ops, cluster.Delete(itemKey(it.Name), it.Version))
		}
	}
	err := cluster.CommitAll(ctx, session, ops)
	if errors.Is(err, cluster.ErrNotFound) || errors.Is(err, cluster.ErrVersion) {
		return false, nil
	}
	return err == nil, err
}
