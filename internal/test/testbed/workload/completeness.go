package workload

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

const (
	// askedSeconds is how far back each question reaches.
	askedSeconds = 240
	// askTimeout lets a question through a slow store.
	askTimeout = 45 * time.Second
)

// WatchCompleteness asks every node about one app after another, at the interval, until stop is called.
// That fails if any point or range that said "complete" differed from what the services logged,
// or if none said so. A question that fails claims nothing, and is passed over.
func (w *Workload) WatchCompleteness(ctx context.Context, interval time.Duration, nodes ...*muster.Client) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	askers, ctx := errgroup.WithContext(ctx)
	// Long-lived services have logged since before they announced themselves, so earlier time is left out.
	if w.watchedSince == 0 {
		w.watchedSince = time.Now().Unix()
	}
	before := w.checkedPoints.Load()
	for i, node := range nodes {
		askers.Go(func() error {
			for turn := i; daemon.Pause(ctx, interval) == nil; turn++ {
				apps, now := w.apps(), time.Now().Unix()
				seconds := oracle.Range{First: max(w.watchedSince, now-askedSeconds), Last: now}
				if err := w.ask(ctx, node, apps[(turn+i*len(apps)/len(nodes))%len(apps)], seconds); errors.Is(err, oracle.ErrFalselyComplete) {
					w.config.Logf("%v", err)
					return err
				}
			}
			return nil
		})
	}
	return func() error {
		cancel()
		err := askers.Wait()
		points := w.checkedPoints.Load() - before
		w.config.Logf("%d points with traffic said complete", points)
		if err == nil && points == 0 {
			return errors.New("no point with traffic said complete, so nothing was checked")
		}
		return err
	}
}

// ask checks each second of the range, and the sum of some part of it.
func (w *Workload) ask(ctx context.Context, node *muster.Client, app string, seconds oracle.Range) error {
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
	complete, err := w.Logged(app, seconds).CheckComplete(points)
	w.checkedPoints.Add(int64(complete))
	if err != nil {
		return fmt.Errorf("at %s, node %s, app %q: %w", time.Now().UTC().Format(time.TimeOnly), node.Addr, app, err)
	}
	return nil
}

// CheckAll checks every second of every app since the first WatchCompleteness.
func (w *Workload) CheckAll(ctx context.Context, node *muster.Client) error {
	for first := w.watchedSince; first > 0 && first < time.Now().Unix(); first += 3600 {
		for _, app := range w.apps() {
			if err := w.ask(ctx, node, app, oracle.Range{First: first, Last: min(first+3599, time.Now().Unix())}); err != nil {
				return err
			}
		}
	}
	return nil
}
