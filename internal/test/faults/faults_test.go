package faults

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

func survive(t *testing.T, options rig.Options, faults ...rig.Fault) {
	t.Helper()
	r := start(t, options)
	must(t, r.Populate(13))
	must(t, r.Verify(t.Context()))
	must(t, r.Survive(t.Context(), faults...))
	must(t, r.VerifyAll(t.Context()))
}

// surviveWithAlerts is survive, while one incident lasts through the faults, and another begins with a receiver that is down.
func surviveWithAlerts(t *testing.T, options rig.Options, faults ...rig.Fault) {
	t.Helper()
	r, incidents := start(t, options), new(workload.Incidents)
	server := httptest.NewServer(&incidents.Webhook)
	t.Cleanup(server.Close)
	must(t, r.Populate(13))
	var sales []*rig.Service
	for _, app := range incidents.Apps() {
		service, err := r.Add(app, "", incidents.Traffic)
		must(t, err)
		sales = append(sales, service)
	}
	must(t, r.BeatThroughBalancer(sales))
	must(t, r.Await(t.Context(), func() error { return incidents.Save(t.Context(), r.Nodes[0].Client, server.URL) }))
	endEarly := incidents.Begin("early")
	// A node may lose its session between a message and its record.
	doubles := len(incidents.Apps())
	must(t, r.Await(t.Context(), func() error { return incidents.Check("early", false, doubles) }))
	must(t, r.Verify(t.Context()))
	must(t, r.Survive(t.Context(), append(faults, rig.Do("end an incident, and begin one while the receiver fails", func(ctx context.Context) error {
		defer incidents.Webhook.SetFailing(false)
		incidents.Webhook.SetFailing(true)
		endEarly()
		incidents.Begin("late")
		return r.Await(ctx, func() error {
			if incidents.Webhook.Refused() == 0 {
				return errors.New("nothing was sent")
			}
			return nil
		})
	}))...))
	must(t, r.VerifyAll(t.Context()))
	must(t, r.Await(t.Context(), func() error {
		return errors.Join(incidents.Check("early", true, doubles), incidents.Check("late", false, doubles))
	}))
}

// withLong adds the further faults only under -long. The simulation has those in every run, since they need no real server.
func withLong(always []rig.Fault, further ...rig.Fault) []rig.Fault {
	if !*long {
		return always
	}
	return append(always, further...)
}

func TestKilledAndFrozenNodes(t *testing.T) {
	t.Parallel()
	surviveWithAlerts(t, rig.Options{}, withLong([]rig.Fault{rig.Kill(rig.TransportLeader), rig.Freeze(rig.FetchLeader)},
		rig.Kill(rig.FetchLeader), rig.Kill(rig.NodeAt(0)), rig.Kill(rig.NodeAt(1)), rig.Kill(rig.NodeAt(2)),
		rig.RollingRestart, rig.Isolate(rig.TransportLeader), rig.Blackout)...)
}

func TestZooKeeperFaults(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{ZooKeeper: zkserver.New(t, zkserver.Options{Size: 3})}, rig.KillEnsembleLeader, rig.RestartZooKeeper, rig.WipeZooKeeper)
}

func TestStoreFaults(t *testing.T) {
	t.Parallel()
	surviveWithAlerts(t, rig.Options{RejectBulks: true}, rig.SlowStore, rig.RejectHalfOfBulks)
}

func TestAMinuteWithoutTheStore(t *testing.T) {
	t.Parallel()
	surviveWithAlerts(t, rig.Options{}, rig.CutStoreAndLeader(time.Minute))
}

func TestKillsOnRedis(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{Redis: redisserver.New(t)}, withLong([]rig.Fault{rig.RestartRedis, rig.Kill(rig.NodeAt(0))},
		rig.RollingRestart, rig.Kill(rig.NodeAt(1)), rig.Kill(rig.NodeAt(2)))...)
}
