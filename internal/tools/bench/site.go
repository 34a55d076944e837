package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

const (
	machinesPerApp = 50
	waitTimeout    = 5 * time.Minute
)

type trafficShape struct{ simulator.Shape }

var (
	// shape has 30 of its 50 resources busy in an average second. The first always is.
	shape = trafficShape{simulator.NewShape(50, 0)}
	// busy has all 50 in every second, so that the comparison does not charge a scraper for idle resources.
	busy = trafficShape{simulator.NewShape(50, 1)}
)

func (s trafficShape) traffic(machines int) []simulator.Traffic {
	traffic := make([]simulator.Traffic, machines)
	for i := range traffic {
		traffic[i] = s.Traffic(uint64(i))
	}
	return traffic
}

// addressOf gives machines an address each, or they would use up one address's ports.
func addressOf(machine int) string { return fmt.Sprintf("127.1.%d.%d:0", machine/250, 1+machine%250) }

func appOf(machine int) string { return fmt.Sprint("app-", machine/machinesPerApp) }

// A site is one node on its embedded back ends, and a fleet with an hour of history.
type site struct {
	*muster.Node
	machines simulator.Fleet
	traffic  []simulator.Traffic
}

// withSite calls use before any heartbeat is sent. Beat starts them.
func withSite(ctx context.Context, binary muster.Binary, dir tool.Dir, traffic []simulator.Traffic, backfill time.Duration, use func(s *site, beat func()) error, flags ...string) error {
	s := &site{}
	defer func() { s.machines.Close() }()
	if err := s.populate(traffic); err != nil {
		return err
	}
	own, err := os.MkdirTemp(string(dir), "node-")
	if err != nil {
		return err
	}
	if s.Node, err = binary.Node(own, append(flags, "--backfill", backfill.String())...); err != nil {
		return err
	}
	return s.run(ctx, func(beat func()) error { return use(s, beat) })
}

// run keeps the node running, and any heartbeats that beat starts, until use returns.
func (s *site) run(ctx context.Context, use func(beat func()) error) (err error) {
	defer tool.Close(&err, s.Close)
	if err := s.Start(ctx); err != nil {
		return err
	}
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	machines := s.machines
	return use(func() { beating.Go(func() { machines.Beat(ctx, simulator.HeartbeatInterval, s.Addr) }) })
}

func (s *site) populate(traffic []simulator.Traffic) error {
	for i, machine := range traffic {
		if err := s.add(appOf(i), machine, time.Now().Add(-time.Hour)); err != nil {
			return err
		}
	}
	return nil
}

// add starts a machine whose log begins at the given time.
func (s *site) add(app string, traffic simulator.Traffic, begin time.Time) error {
	i := len(s.machines)
	machine, err := simulator.Start(simulator.Spec{
		App: app, Hostname: fmt.Sprint("host-", i), Log: simulator.NewLog(traffic, begin), Listen: addressOf(i),
	})
	if err == nil {
		s.machines, s.traffic = append(s.machines, machine), append(s.traffic, traffic)
	}
	return err
}

// awaitLive waits until every machine has been read up to the present.
func (s *site) awaitLive(ctx context.Context) error {
	return daemon.Poll(ctx, waitTimeout, func() error {
		// A list of all machines costs much, so it is asked for only once the gauges look right.
		if series, err := s.Metrics(ctx); int(series["muster_fetch_machines"]) < len(s.machines) || series["muster_fetch_max_lag_seconds"] > 10 {
			return fmt.Errorf("%.0f machines are up to %.0f s behind (%w)", series["muster_fetch_machines"], series["muster_fetch_max_lag_seconds"], err)
		}
		targets, err := s.Targets(ctx, "")
		live := 0
		for _, target := range targets {
			if target.State == "ok" && target.LagSeconds <= 10 {
				live++
			}
		}
		if live < len(s.machines) {
			return fmt.Errorf("%d of %d machines are live (%w)", live, len(s.machines), err)
		}
		return nil
	})
}

// measure returns the node's cost while it is live, and checks what it stored meanwhile.
func (s *site) measure(ctx context.Context, span time.Duration) (cost, error) {
	if err := s.awaitLive(ctx); err != nil {
		return cost{}, err
	}
	c, err := measure(ctx, s.traffic, span, s.Pid())
	if err != nil {
		return c, err
	}
	series, err := s.Metrics(ctx)
	if lag := series["muster_fetch_max_lag_seconds"]; err == nil && lag > 15 {
		err = fmt.Errorf("the node does not keep up: a machine is %.0f s behind", lag)
	}
	return c, errors.Join(err, daemon.Poll(ctx, time.Minute, func() error { return s.verifyStored(ctx, c.seconds) }))
}

// verifyStored compares the first app with the oracle, so that a wrong result fails the benchmark, however fast it is.
func (s *site) verifyStored(ctx context.Context, r oracle.Range) error {
	return s.Holds(ctx, appOf(0), r, oracle.OfTraffic(r, s.traffic[:min(len(s.traffic), machinesPerApp)]...))
}
