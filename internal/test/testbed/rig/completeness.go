package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

const (
	// askInterval is the pause between two questions to one node.
	askInterval = time.Second
	// askedSeconds is how far back each question reaches.
	askedSeconds = 240
	// askTimeout lets a question through a slow store.
	askTimeout = 45 * time.Second
)

// logs has the traffic of every machine that there has been, by app. It is safe for concurrent use.
type logs struct {
	mu    sync.Mutex
	byApp map[string][]simulator.Traffic
}

func (l *logs) add(app string, traffic simulator.Traffic) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byApp == nil {
		l.byApp = map[string][]simulator.Traffic{}
	}
	l.byApp[app] = append(l.byApp[app], traffic)
}

func (l *logs) apps() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Sorted(maps.Keys(l.byApp))
}

// Logged returns what all of an app's services and visitors have logged in the range.
func (r *Rig) Logged(app string, seconds oracle.Range) oracle.Samples {
	r.logged.mu.Lock()
	traffic := r.logged.byApp[app]
	r.logged.mu.Unlock()
	return oracle.OfTraffic(seconds, traffic...)
}

// WatchCompleteness asks every node about every app, again and again, until stop is called.
// That fails if any point or range that said "complete" differed from what the services logged,
// or if none said so. A question that fails claims nothing, and is passed over.
func (r *Rig) WatchCompleteness(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	askers, ctx := errgroup.WithContext(ctx)
	// The rig's services have logged since before they announced themselves.
	if r.watchedSince == 0 {
		r.watchedSince = time.Now().Unix()
	}
	before := r.completePoints.Load()
	for i, node := range r.Nodes {
		askers.Go(func() error {
			for turn := i; daemon.Pause(ctx, askInterval) == nil; turn++ {
				apps, now := r.logged.apps(), time.Now().Unix()
				seconds := oracle.Range{First: max(r.watchedSince, now-askedSeconds), Last: now}
				if err := r.ask(ctx, node, apps[(turn+i*len(apps)/len(r.Nodes))%len(apps)], seconds); errors.Is(err, oracle.ErrFalselyComplete) {
					r.Logf("%v", err)
					return err
				}
			}
			return nil
		})
	}
	return func() error {
		cancel()
		err := askers.Wait()
		points := r.completePoints.Load() - before
		r.Logf("%d points with traffic said complete", points)
		if err == nil && points == 0 {
			return errors.New("no point with traffic said complete, so nothing was checked")
		}
		return err
	}
}

// ask checks each second of the range, and the sum of some part of it.
func (r *Rig) ask(ctx context.Context, node *Node, app string, seconds oracle.Range) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	last := max(seconds.First, seconds.Last-rand.Int64N(60))
	part := oracle.Range{First: max(seconds.First, last-rand.Int64N(20)), Last: last}
	points, err := node.Points(ctx, app, seconds)
	if err != nil {
		return err
	}
	if sum, err := node.Total(ctx, app, part); err == nil {
		points = append(points, sum)
	}
	complete, err := r.Logged(app, seconds).CheckComplete(points)
	r.completePoints.Add(int64(complete))
	if err != nil {
		return fmt.Errorf("at %s, node %s, app %q: %w", time.Now().UTC().Format(time.TimeOnly), node.Addr, app, err)
	}
	return nil
}

// askAll checks every second of every app since the first WatchCompleteness.
func (r *Rig) askAll(ctx context.Context) error {
	for first := r.watchedSince; first > 0 && first < time.Now().Unix(); first += 3600 {
		for _, app := range r.logged.apps() {
			if err := r.ask(ctx, r.Nodes[0], app, oracle.Range{First: first, Last: min(first+3599, time.Now().Unix())}); err != nil {
				return err
			}
		}
	}
	return nil
}
