package node

import (
	"context"
	"fmt"
	"net/netip"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

func (n *node) wireDiscovery() {
	heard := peer.Define(n.network, "heard", func(_ context.Context, question discovery.Question) (discovery.Answer, error) {
		return n.discovery.Answer(question), nil
	})
	n.discovery = discovery.New(discovery.Config{
		Coordinator: n.Coordinator, Documents: n.Store, Node: n.Advertise.String(), Log: n.Log.Named("transport"),
		Timeout: n.HeartbeatTimeout, MaxApps: n.MaxApps, MaxMachines: n.MaxMachines, Routes: n.Routes, Dashboard: n.Dashboard,
		Poll: func(ctx context.Context, question discovery.Question) ([]discovery.Answer, error) {
			return heard.CallAll(ctx, question, peer.Roles()...)
		},
		NewestBlocks: names.NewestBlocks(n.names, n.Store),
		Ready:        func() bool { return n.health.ready() == nil },
	})
}

// demandInRollups is published by nodes that read roll-ups of format 2. An older node would refuse them.
const demandInRollups peer.Feature = "rollups-2"

// blocksInChunks is published by nodes that read batches and chunks. An older node would miss those blocks.
const blocksInChunks peer.Feature = "chunks"

func (n *node) wireJobs() (err error) {
	n.network.Publish(demandInRollups, blocksInChunks)
	guard := sentinel.Guard{Allowed: n.AllowTargets, Reserved: func(address netip.AddrPort) bool {
		return n.network.Has(address.String()) || n.Reserved != nil && n.Reserved(address)
	}}
	client := sentinel.NewClientOn(n.Dial, guard, 0).WithToken(n.CommandToken)
	n.fetcher = fetcher.New(fetcher.Config{
		Store: rollup.Marking(n.Store), Registry: n.names, Client: client, Backfill: n.Backfill,
		Vouch: n.discovery.Vouch, Clock: n.clock, Ruled: n.ruledResources, Metrics: n.metrics, Log: n.Log.Named("fetcher"),
	})
	fetch := n.fetcher.Job(n.discovery.Shards)
	n.wireRules(client, fetch.Idempotent)
	n.defineDiagnoses()
	n.wireLive()
	n.wireAlerts()
	var jobs []scheduler.Job
	if n.has(peer.Fetcher) {
		roller := rollup.New(rollup.Config{
			Store: n.Store, Registry: n.names, Keep: n.Keep, Clock: n.clock, HasOlderNodes: func() bool { return !n.network.AllUnderstand(demandInRollups) },
		})
		jobs = []scheduler.Job{fetch, roller.Job(), roller.RetentionJob(), n.alerts.evaluator.Job(), n.rules.judge.Job()}
		if compactor, can := n.Store.(store.Compactor); can {
			jobs = append(jobs, rollup.CompactionJob(compactor, n.CompactAfter, n.metrics))
		}
	}
	n.scheduler, err = scheduler.New(scheduler.Config{
		Coordinator: n.Coordinator, Worker: shard.Worker{ID: n.WorkerID, Networks: n.AllowTargets}, Log: n.Log.Named("scheduler"),
	}, jobs...)
	if err != nil {
		return fmt.Errorf("set up the jobs: %w", err)
	}
	return nil
}
