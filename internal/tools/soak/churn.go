package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
)

const (
	visitorApp   = "visitors"
	arrivalEvery = 2 * time.Second
	stayFor      = time.Minute
)

// gauges are summed over the nodes, and must stay flat.
var gauges = []struct {
	name, metric string
	unit         float64
}{
	{"resident MB", "process_resident_memory_bytes", 1e6}, {"heap MB", "go_memstats_heap_alloc_bytes", 1e6},
	{"goroutines", "go_goroutines", 1}, {"descriptors", "process_open_fds", 1}, {name: "znodes"},
}

// churn has machines come and go, each on a new address, and kills no node.
func (s *soak) churn(ctx context.Context, r *rig.Rig) error {
	var (
		visitors    int
		began       = time.Now()
		group, both = errgroup.WithContext(ctx)
	)
	group.Go(func() error { return s.watchGauges(both, r) })
	stopWatching := r.Watch(ctx)
	for ; time.Since(began) < s.For && daemon.Pause(both, arrivalEvery) == nil; visitors++ {
		visitor := workload.Visitor{App: visitorApp, Number: visitors, Runs: []time.Duration{stayFor}, Quiet: stayFor / 2, OwnItem: visitors%4 == 0}
		group.Go(func() error { return r.Visit(both, visitor) })
	}
	if err := errors.Join(group.Wait(), stopWatching()); err != nil {
		return err
	}
	r.Logf("%d machines came and went", visitors)
	seconds := oracle.Range{First: began.Unix(), Last: time.Now().Unix()}
	return r.Nodes[0].Holds(ctx, visitorApp, seconds, r.Logged(visitorApp, seconds))
}

// watchGauges fails if a gauge's median in the last third is a tenth above that in the second.
// In the first third, caches fill.
func (s *soak) watchGauges(ctx context.Context, r *rig.Rig) (grown error) {
	const readingsInAThird = 41
	medians := make([][3]float64, len(gauges))
	for third := range 3 {
		readings := make([][]float64, len(gauges))
		for range readingsInAThird {
			pauseErr := daemon.Pause(ctx, s.For/3/readingsInAThird)
			values, err := readGauges(ctx, r)
			if err := errors.Join(pauseErr, err); err != nil {
				return err
			}
			for i, value := range values {
				readings[i] = append(readings[i], value)
			}
		}
		for i := range gauges {
			medians[i][third] = slices.Sorted(slices.Values(readings[i]))[readingsInAThird/2]
		}
	}
	for i, gauge := range gauges {
		r.Logf("%s, median of each third: %.0f", gauge.name, medians[i])
		if medians[i][2] > 1.1*medians[i][1] {
			grown = errors.Join(grown, fmt.Errorf("%s grew: %.0f", gauge.name, medians[i]))
		}
	}
	return grown
}

func readGauges(ctx context.Context, r *rig.Rig) ([]float64, error) {
	values := make([]float64, len(gauges))
	for _, node := range r.Nodes {
		series, err := node.Metrics(ctx)
		if err != nil {
			return nil, err
		}
		for i, gauge := range gauges[:len(gauges)-1] {
			value, known := series[gauge.metric]
			if !known {
				return nil, fmt.Errorf("node %s has no %s", node.Addr, gauge.metric)
			}
			values[i] += value / gauge.unit
		}
	}
	session, err := r.Session(ctx)
	if err != nil {
		return nil, err
	}
	znodes, err := rig.Walk(ctx, session, "/")
	values[len(gauges)-1] = float64(len(znodes))
	return values, err
}
