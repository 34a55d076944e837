package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type liveBench struct {
	Java     int           `default:"3" help:"Real services in the app whose age is measured."`
	Machines int           `default:"500" help:"Simulated machines. The cost is that of watching one app of 50."`
	For      time.Duration `default:"1m" help:"How long each of the four measurements takes."`
}

// ageSampleEvery meets every part of a second.
const ageSampleEvery = 37 * time.Millisecond

func (c *liveBench) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	if c.Java < 1 || c.Machines < 1 {
		return errors.New("--java and --machines must be 1 or more")
	}
	jar, err := javaservice.Build(ctx)
	if err != nil {
		return err
	}
	return withSite(ctx, binary, dir, shape.traffic(c.Machines), 0, func(s *site, beat func()) error {
		beat()
		if err := errors.Join(s.awaitLive(ctx), c.cost(ctx, s)); err != nil {
			return err
		}
		for i := range c.Java {
			shop, err := jar.Start(filepath.Join(string(dir), fmt.Sprint("shop-", i)), "shop", "csp.sentinel.dashboard.server="+s.Addr)
			if err != nil {
				return err
			}
			defer shop.Kill()
		}
		return c.age(ctx, s)
	})
}

// A liveWatcher follows the newest second that has every machine of an app, and traffic.
type liveWatcher struct {
	mu     sync.Mutex
	newest int64
	// firstAges has the age at which each newest second came.
	firstAges []time.Duration
}

func (w *liveWatcher) take(m api.Live, machines int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i := len(m.Times) - 1
	if i < 0 || m.Times[i] <= w.newest || m.Points[i].Collected != machines || m.Series[0].Values["pass"][i] == 0 {
		return
	}
	for second := w.newest + 1; w.newest != 0 && second <= m.Times[i]; second++ {
		w.firstAges = append(w.firstAges, time.Since(time.Unix(second, 0)))
	}
	w.newest = m.Times[i]
}

func (w *liveWatcher) age() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(time.Unix(w.newest, 0))
}

// whileWatched calls use once every watcher is up to date, and fails if one no longer is at the end.
func (s *site) whileWatched(ctx context.Context, query url.Values, machines int, watchers []liveWatcher, use func() error) error {
	watching, stop := context.WithCancel(ctx)
	var streams errgroup.Group
	for i := range watchers {
		streams.Go(func() error {
			err := s.Watch(watching, query, func(m api.Live) bool { watchers[i].take(m, machines); return true })
			if watching.Err() != nil {
				return nil
			}
			return err
		})
	}
	upToDate := func() error {
		for i := range watchers {
			if watchers[i].age() > 10*time.Second {
				return fmt.Errorf("a watcher has no new second of all %d machines", machines)
			}
		}
		return nil
	}
	err := daemon.Poll(ctx, waitTimeout, upToDate)
	if err == nil {
		err = errors.Join(use(), upToDate())
	}
	stop()
	return errors.Join(err, streams.Wait())
}

func (c *liveBench) cost(ctx context.Context, s *site) error {
	const requests = "muster_fetch_live_requests_total"
	machines, query := min(c.Machines, machinesPerApp), url.Values{"app": {appOf(0)}}
	for _, line := range shape.Shape[0][:6] { // as many as an app's page draws
		query.Add("resource", line.Resource)
	}
	for _, count := range []int{0, 1, 10} {
		err := s.whileWatched(ctx, query, machines, make([]liveWatcher, count), func() error {
			began := time.Now()
			before, beforeErr := s.Metrics(ctx)
			cost, costErr := measure(ctx, s.traffic, c.For, s.Pid())
			after, err := s.Metrics(ctx)
			if err = errors.Join(beforeErr, costErr, err); err == nil {
				report(fmt.Sprintf("%d watching %d of %d machines", count, machines, c.Machines), "%.1f live requests a second, %.4f cores",
					(after[requests]-before[requests])/time.Since(began).Seconds(), cost.allCores())
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *liveBench) age(ctx context.Context, s *site) error {
	watchers := make([]liveWatcher, 1)
	var ages []time.Duration
	err := s.whileWatched(ctx, url.Values{"app": {"shop"}, "resource": {"POST:/orders"}}, c.Java, watchers, func() error {
		for end := time.Now().Add(c.For); time.Now().Before(end); ages = append(ages, watchers[0].age()) {
			if err := daemon.Pause(ctx, ageSampleEvery); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && len(watchers[0].firstAges) == 0 {
		err = errors.New("no second came: raise --for")
	}
	if err == nil {
		reportAges("Age of a second when first pushed: median, p99", watchers[0].firstAges)
		reportAges("Age of the newest point over time: median, p99", ages)
	}
	return err
}

func reportAges(figure string, ages []time.Duration) {
	slices.Sort(ages)
	report(figure, "%.1f s, %.1f s", ages[len(ages)/2].Seconds(), ages[len(ages)*99/100].Seconds())
}
