package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type inventory struct {
	Agents int `default:"20" help:"Agents at one time, each with a service of its own."`
	Names  int `default:"5000" help:"New endpoints of each."`
	Rounds int `default:"4" help:"The first ones warm the search server up."`
}

// agentInterval is that of SkyWalking's Java agent.
const agentInterval = 3 * time.Second

func (b *inventory) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	return tool.WithRig(ctx, rig.Options{Binary: binary, Dir: string(dir), SessionTimeout: 10 * time.Second}, 1, func(r *rig.Rig) error {
		for round := range b.Rounds {
			if err := b.rate(ctx, r, round); err != nil {
				return err
			}
		}
		return errors.Join(idleDelay(ctx, r), lockPerName(ctx, r.Search()))
	})
}

// rate measures from the first call until every agent has been told every id.
func (b *inventory) rate(ctx context.Context, r *rig.Rig, round int) error {
	wanted := make([][]muster.Endpoint, b.Agents)
	for i := range wanted {
		service, err := r.Nodes[0].AwaitService(ctx, fmt.Sprint("service-", round, "-", i))
		if err != nil {
			return err
		}
		for n := range b.Names {
			wanted[i] = append(wanted[i], muster.Endpoint{Service: service, Name: fmt.Sprint("GET:/api/v1/customer-accounts/orders/", n)})
		}
	}
	var agents errgroup.Group
	began := time.Now()
	for i, endpoints := range wanted {
		agents.Go(func() error { return awaitIDs(ctx, r.Nodes[i%len(r.Nodes)].Client, endpoints, agentInterval) })
	}
	if err := agents.Wait(); err != nil {
		return err
	}
	report(fmt.Sprint("New names a second, round ", round+1), "%.0f", float64(b.Agents*b.Names)/time.Since(began).Seconds())
	return nil
}

func awaitIDs(ctx context.Context, node muster.Client, endpoints []muster.Endpoint, interval time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for {
		ids, err := node.Discover(ctx, endpoints)
		endpoints = slices.DeleteFunc(endpoints, func(e muster.Endpoint) bool { return ids[e] > 0 })
		if err != nil || len(endpoints) == 0 {
			return err
		}
		if err := daemon.Pause(ctx, interval); err != nil {
			return err
		}
	}
}

func idleDelay(ctx context.Context, r *rig.Rig) error {
	service, err := r.Nodes[0].AwaitService(ctx, "idle")
	delays := make([]time.Duration, 300)
	for i := 0; i < len(delays) && err == nil; i++ {
		began := time.Now()
		err = awaitIDs(ctx, r.Nodes[i%len(r.Nodes)].Client, []muster.Endpoint{{Service: service, Name: fmt.Sprint(i)}}, 10*time.Millisecond)
		delays[i] = time.Since(began).Round(time.Millisecond)
	}
	if err == nil {
		slices.Sort(delays)
		report("From first asking until served: median, p99", "%v, %v", delays[len(delays)/2], delays[len(delays)*99/100])
	}
	return err
}

type revision struct {
	Seq  int64 `json:"_seq_no"`
	Term int64 `json:"_primary_term"`
}

// lockPerName is the baseline: the least that SkyWalking 6 does for each name.
func lockPerName(ctx context.Context, search muster.Client) error {
	const lock, names = "/baseline_lock/_doc/16", 1000
	_, err := search.Do(ctx, http.MethodPut, lock, `{"sequence":1}`)
	began := time.Now()
	for i := 0; i < names && err == nil; i++ {
		var read revision
		if read, err = muster.JSON[revision](ctx, search, lock); err == nil {
			_, err = search.Do(ctx, http.MethodPut, fmt.Sprintf("%s?if_seq_no=%d&if_primary_term=%d&refresh=true", lock, read.Seq, read.Term), fmt.Sprintf(`{"sequence":%d}`, i+2))
		}
	}
	if err == nil {
		report("Baseline: a lock write and refresh for each name", "%.0f a second", names/time.Since(began).Seconds())
	}
	return err
}
