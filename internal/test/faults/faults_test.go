package faults

import (
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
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

// kills takes each node in turn, which includes whichever leads.
var kills = []rig.Fault{rig.Kill(rig.NodeAt(0)), rig.Kill(rig.NodeAt(1)), rig.Kill(rig.NodeAt(2))}

func TestKilledNodes(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{}, append([]rig.Fault{rig.Kill(rig.FetchLeader), rig.Kill(rig.TransportLeader)}, kills...)...)
}

func TestStoppedFrozenAndIsolatedNodes(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{}, rig.RollingRestart, rig.Freeze(rig.FetchLeader), rig.Isolate(rig.TransportLeader), rig.Blackout)
}

func TestZooKeeperFaults(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{ZooKeeper: zkserver.New(t, zkserver.Options{Size: 3})}, rig.KillEnsembleLeader, rig.RestartZooKeeper, rig.WipeZooKeeper)
}

func TestStoreFaults(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{}, rig.CutStoreAndLeader(time.Minute), rig.SlowStore, rig.RejectHalfOfBulks)
}

func TestKillsOnRedis(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{Redis: redisserver.New(t)}, append([]rig.Fault{rig.RollingRestart, rig.RestartRedis}, kills...)...)
}
