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
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/transport"
)

const (
	electionDir   = "/transport/election"
	sweepInterval = time.Second
	// itemsPerCommit of the longest names fit in one commit, so they go all or none.
	itemsPerCommit = 100
)

// Run follows the dashboard, if there is one, and stands for the transport
// election, until ctx ends. The leader removes the items of silent and replaced
// machines, and records arrivals, departures, and the time in which none was missed.
func (d *Discovery) Run(ctx context.Context) {
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { <-ctx.Done(); d.hearing.leave() })
	parts.Go(func() { d.recordBacklog(ctx) })
	if d.config.Dashboard != nil {
		parts.Go(func() { d.follow(ctx) })
	}
	election := cluster.NewElection(electionDir, d.config.Node)
	cluster.Keep(ctx, d.config.Coordinator, d.config.Log, func(ctx context.Context, session cluster.Session) error {
		return election.Lead(ctx, session, d.lead)
	})
}

// lead keeps three loops apart, so that neither a slow node nor a store that is
// down holds up the rest.
func (d *Discovery) lead(ctx context.Context, session cluster.Session) error {
	d.config.Log.Info("leading")
	group, ctx := errgroup.WithContext(ctx)
	history := newHistory(d.config)
	calls := latest.New[rollCall]()
	recorder := &recorder{config: d.config, history: history}
	defer recorder.finish(ctx)
	group.Go(func() error { return recorder.run(ctx) })
	group.Go(func() error { return d.sweep(ctx, session, calls, history) })
	group.Go(func() error {
		roster := d.newRoster()
		var reported map[string]error
		for entries := range session.Watch(ctx, transport.ItemsDir) {
			call := roster.update(entries)
			for name, err := range call.refused {
				if reported[name] == nil {
					d.config.Log.Warn("ignoring an item", zap.String("item", name), zap.Error(err))
				}
			}
			reported = call.refused
			calls.Set(call)
			history.observe(call, time.Now().UTC())
			if _, err := removeItems(ctx, session, call.replaced); err != nil {
				return err
			}
			sleep.For(ctx, settle)
		}
		return cluster.ErrWatchEnded
	})
	return group.Wait()
}

// sweep polls the nodes every second. From their answers it removes the items of silent
// machines, and notes how far the cluster has listened.
func (d *Discovery) sweep(ctx context.Context, session cluster.Session, calls <-chan rollCall, history *history) error {
	watch := silenceWatch{timeout: d.config.Timeout}
	listening := newListeningWatch(time.Now(), d.config.Timeout/readsPerTimeout)
	var items []item
	complained := false
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case call := <-calls:
			items = call.admitted
			continue
		case <-tick:
		}
		asked := time.Now()
		answers, err := d.config.Poll(ctx, watch.question(items, asked))
		if err != nil && !complained && ctx.Err() == nil {
			d.config.Log.Warn("no machine expires, and no answer is complete, while a node does not answer", zap.Error(err))
		}
		complained = err != nil
		if span, grown := listening.span(answers, err == nil, asked); grown {
			// A leader that is cut from the coordinator would not see new items.
			if _, err := session.Get(ctx, electionDir+"/instance"); err != nil {
				return err
			}
			history.listen(span)
		}
		for silent := range slices.Chunk(watch.silent(items, answers, err == nil, time.Now()), itemsPerCommit) {
			history.noteSilent(silent)
			removed, err := removeItems(ctx, session, silent)
			if err != nil {
				return err
			}
			if !removed {
				history.forgetSilent(silent)
			}
		}
	}
}

// removeItems spares ephemeral items, which are their services' to remove. It
// stops at one that has changed, and reports false; the caller then sees the
// change, and tries again.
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
