package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type catchUp struct {
	Machines int           `default:"1000"`
	Up       time.Duration `default:"20s" help:"How long the node collects first. With 0s no cursor has an anchor yet, so each first reply is doubted."`
	Down     time.Duration `default:"10m" help:"How long the node is down."`
}

// Run kills a node and starts it again. An app that arrives just then has no backlog, and shows how fresh live data stays.
func (c *catchUp) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	return withSite(ctx, binary, dir, shape.traffic(c.Machines), 0, func(s *site, beat func()) error {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		if err := daemon.Pause(ctx, c.Up); err != nil {
			return err
		}
		s.Kill()
		killed := time.Now()
		if err := daemon.Pause(ctx, c.Down); err != nil {
			return err
		}
		began := time.Now()
		if err := s.Start(ctx); err != nil {
			return err
		}
		stopProbe, err := probeLag(ctx, s)
		if err != nil {
			return err
		}
		err = s.awaitLive(ctx)
		took, worstLag := since(began), stopProbe()
		if err == nil && worstLag == 0 {
			err = errors.New("the live app was never pulled")
		}
		if err != nil {
			return err
		}
		report("From the start until every machine is live", "%v", took)
		report("Worst lag of an app without a backlog", "%.0f s", worstLag)
		return errors.Join(peakMemory(s, "since the start"), s.verifyStored(ctx, oracle.Range{First: killed.Unix(), Last: began.Unix()}))
	})
}

// probeLag adds an app, and follows its lag until stop returns the worst.
func probeLag(ctx context.Context, s *site) (stop func() float64, err error) {
	const app = "live"
	for i := range 10 {
		if err := s.add(app, shape.Traffic(uint64(i)), time.Now().Add(-time.Minute)); err != nil {
			return nil, fmt.Errorf("start the live app: %w", err)
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	var (
		probing sync.WaitGroup
		worst   float64
	)
	probing.Go(func() { s.machines[len(s.machines)-10:].Beat(ctx, simulator.HeartbeatInterval, s.Addr) })
	probing.Go(func() {
		for daemon.Pause(ctx, time.Second/2) == nil {
			targets, _ := s.Targets(ctx, app) // with no answer at all, the result is 0
			for _, target := range targets {
				worst = max(worst, target.LagSeconds)
			}
		}
	})
	return func() float64 { cancel(); probing.Wait(); return worst }, nil
}
