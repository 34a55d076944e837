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

// withLong adds the further faults only under -long. The simulation has those in every run, since they need no real server.
func withLong(always []rig.Fault, further ...rig.Fault) []rig.Fault {
	if !*long {
		return always
	}
	return append(always, further...)
}

func TestKilledAndFrozenNodes(t *testing.T) {
	t.Parallel()
	survive(t, rig.Options{}, withLong([]rig.Fault{rig.Kill(rig.TransportLeader), rig.Freeze(rig.FetchLeader)},
		rig.Kill(rig.FetchLeader), rig.Kill(rig.NodeAt(0)), rig.Kill(rig.NodeAt(1)), rig.Kill(rig.NodeAt(2)),
		rig.RollingRestart, rig.Isolate(rig.TransportLeader), rig.Blackout)...)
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
	survive(t, rig.Options{Redis: redisserver.New(t)}, withLong([]rig.Fault{rig.RestartRedis, rig.Kill(rig.NodeAt(0))},
		rig.RollingRestart, rig.Kill(rig.NodeAt(1)), rig.Kill(rig.NodeAt(2)))...)
}
