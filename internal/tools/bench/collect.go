package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type collect struct {
	Machines []int         `default:"500,5000" help:"Sizes of fleet to run, one after the other."`
	For      time.Duration `default:"2m" help:"How long to measure CPU. Freshness then takes a quarter as long again."`
	Profile  string        `type:"path" placeholder:"FILE" help:"Only save profiles, as FILE.cpu* and FILE.heap."`
	Cores    int           `help:"Most cores that the node may use (default: all)."`
}

func (c *collect) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	if c.Cores > 0 { // only processes started from now on read it
		if err := os.Setenv("GOMAXPROCS", strconv.Itoa(c.Cores)); err != nil {
			return err
		}
	}
	for _, size := range c.Machines {
		err := withSite(ctx, binary, dir, shape.traffic(size), 0, func(s *site, beat func()) error {
			beat()
			if c.Profile != "" {
				return errors.Join(s.awaitLive(ctx), saveProfile(ctx, s.Client, c.For, c.Profile), peakMemory(s, "since the start"))
			}
			cost, err := s.measure(ctx, c.For)
			if err != nil {
				return err
			}
			report(fmt.Sprint(size, " machines"), "%v", cost)
			return c.freshness(ctx, s)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

const (
	probedApps    = 5
	probeInterval = 100 * time.Millisecond
)

// freshness polls some apps for their busiest resource. A second is whole once
// every machine is in it, and its age counts from its start.
func (c *collect) freshness(ctx context.Context, s *site) error {
	apps := max(1, len(s.machines)/machinesPerApp)
	ages := make([][]time.Duration, min(apps, probedApps))
	first := time.Now().Unix()
	last := first + int64(c.For.Seconds()/4)
	ctx, cancel := context.WithTimeout(ctx, c.For+waitTimeout)
	defer cancel()
	probes, ctx := errgroup.WithContext(ctx)
	for i := range ages {
		app := appOf(i * apps / len(ages) * machinesPerApp)
		probes.Go(func() error {
			for next := first; next <= last; time.Sleep(probeInterval) {
				points, err := muster.Stock[[]struct{ Timestamp, Count int64 }](ctx, s.Client, fmt.Sprintf(
					"/metric/queryByAppAndResource.json?app=%s&identity=%s&startTime=%d", app, url.QueryEscape(shape.Shape[0][0].Resource), next*1000))
				if err != nil {
					return err
				}
				for _, p := range points {
					if p.Timestamp == next*1000 && int(p.Count) == min(len(s.machines), machinesPerApp) {
						ages[i], next = append(ages[i], time.Since(time.Unix(next, 0))), next+1
					}
				}
			}
			return nil
		})
	}
	if err := probes.Wait(); err != nil {
		return err
	}
	reportAges("Age of a second when first whole: median, p99", slices.Concat(ages...))
	return nil
}

func peakMemory(s *site, when string) error {
	_, megabytes, err := usage(s.Pid())
	report("Peak resident memory "+when, "%.0f MB", megabytes)
	return err
}
