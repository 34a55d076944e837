package rig

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/metric"
)

// RandomFaults is an endless sequence that depends only on its arguments, for
// three nodes on an ensemble of three. Each round has every kind of fault once,
// and each fault begins at a random moment of a window.
func RandomFaults(seed uint64, storeOutage time.Duration) iter.Seq[Fault] {
	return func(yield func(Fault) bool) {
		random := rand.New(rand.NewPCG(seed, seed))
		victim := func() Victim {
			return []Victim{NodeAt(0), NodeAt(1), NodeAt(2), FetchLeader, TransportLeader}[random.IntN(5)]
		}
		for {
			round := []Fault{
				Kill(victim()), Kill(victim()), Freeze(victim()), Isolate(victim()), RollingRestart, Blackout,
				KillEnsembleLeader, RestartZooKeeper, WipeZooKeeper, CutStore(storeOutage), SlowStore, RejectHalfOfBulks,
				rejectingHalf(Kill(victim())), CutStoreAndLeader(90 * time.Second),
			}
			for _, i := range random.Perm(len(round)) {
				if !yield(at(time.Duration(random.Int64N(int64(metric.WindowLength))), round[i])) {
					return
				}
			}
		}
	}
}

// at delays a fault until the phase of the next window.
func at(phase time.Duration, fault Fault) Fault {
	return Fault{fault.Name, func(ctx context.Context, r *Rig) error {
		begin := (metric.WindowAt(time.Now()) + 1).Time().Add(phase)
		return errors.Join(daemon.Pause(ctx, time.Until(begin)), fault.inject(ctx, r))
	}}
}

// rejectingHalf adds half-stored bulks to a fault.
func rejectingHalf(fault Fault) Fault {
	return Fault{fault.Name + ", while half of each bulk is rejected", func(ctx context.Context, r *Rig) error {
		r.Store.rejecting.Store(true)
		defer r.Store.rejecting.Store(false)
		return errors.Join(daemon.Pause(ctx, metric.WindowLength), fault.inject(ctx, r))
	}}
}
