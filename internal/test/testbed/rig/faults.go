package rig

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/metric"
)

// A Fault breaks the cluster and then undoes that. While it lasts, it checks
// what the rest of the cluster must still do.
type Fault struct {
	Name   string
	inject func(ctx context.Context, r *Rig) error
}

// Do returns a fault that is no more than a function.
func Do(name string, do func(context.Context) error) Fault {
	return Fault{name, func(ctx context.Context, _ *Rig) error { return do(ctx) }}
}

// Survive injects the faults in turn, and waits after each until the services are collected
// exactly. All the while visitors arrive, restart and leave, and whatever a node calls complete
// is checked. When the visitors have left it verifies the cluster.
func (r *Rig) Survive(ctx context.Context, faults ...Fault) (err error) {
	if _, err := r.Balancer(); err != nil {
		return err
	}
	stopWatching, stopVisitors := r.Watch(ctx), r.StartVisitors(ctx)
	r.visiting = true
	for i := 0; i < len(faults) && err == nil; i++ {
		err = r.survive(ctx, faults[i])
	}
	r.visiting = false
	if err = errors.Join(err, stopVisitors()); err == nil {
		err = r.Await(ctx, func() error { return r.Balanced(ctx, r.Nodes...) })
	}
	if err := errors.Join(err, stopWatching()); err != nil {
		return err
	}
	return r.Verify(ctx)
}

func (r *Rig) survive(ctx context.Context, fault Fault) error {
	r.Logf("%s", fault.Name)
	if err := fault.inject(ctx, r); err != nil {
		return fmt.Errorf("during %q: %w", fault.Name, err)
	}
	if err := r.Verify(ctx); err != nil {
		return fmt.Errorf("after %q: %w", fault.Name, err)
	}
	return nil
}

// A Victim picks the node that a fault strikes.
type Victim struct {
	name string
	Pick func(ctx context.Context, r *Rig) (*Node, error)
}

// NodeAt is the node with the index.
func NodeAt(index int) Victim {
	return Victim{fmt.Sprint("node ", index), func(_ context.Context, r *Rig) (*Node, error) { return r.Nodes[index], nil }}
}

// The leaders of the two elections.
var (
	TransportLeader = leader("the transport leader", "/transport/election/instance")
	FetchLeader     = leader("the fetch leader", "/jobs/fetch/leader/election/instance")
)

func leader(name, key string) Victim {
	return Victim{name, func(ctx context.Context, r *Rig) (found *Node, err error) {
		err = r.Await(ctx, func() error {
			session, err := r.observer.Session(ctx)
			if err != nil {
				return err
			}
			entry, err := session.Get(ctx, key)
			for _, found = range r.Nodes {
				if id := string(entry.Data); id == found.Addr || id == found.WorkerID() {
					return nil
				}
			}
			return errors.Join(fmt.Errorf("%s is %q, which is no node", name, entry.Data), err)
		})
		return found, err
	}}
}

// Others returns all nodes but one.
func (r *Rig) Others(node *Node) []*Node {
	return slices.DeleteFunc(slices.Clone(r.Nodes), func(other *Node) bool { return other == node })
}

// strike keeps the victim away until the others have its machines, and for at
// least twice the session time-out.
func strike(verb string, victim Victim, begin func(context.Context, *Node) error, end func(context.Context, *Node) error) Fault {
	return Fault{verb + " " + victim.name, func(ctx context.Context, r *Rig) error {
		node, err := victim.Pick(ctx, r)
		if err != nil {
			return err
		}
		if err := begin(ctx, node); err != nil {
			return err
		}
		earliest := time.Now().Add(2 * r.SessionTimeout)
		err = r.Await(ctx, func() error { return r.Balanced(ctx, r.Others(node)...) })
		return errors.Join(err, daemon.Pause(ctx, time.Until(earliest)), end(ctx, node))
	}}
}

func restart(ctx context.Context, node *Node) error { return node.Start(ctx) }

// Kill is kill -9, and a restart.
func Kill(victim Victim) Fault {
	return strike("kill", victim, func(_ context.Context, node *Node) error { node.Kill(); return nil }, restart)
}

// Freeze is SIGSTOP. The victim wakes still believing that it owns its shards.
func Freeze(victim Victim) Fault {
	return strike("freeze", victim,
		func(_ context.Context, node *Node) error { return node.Signal(syscall.SIGSTOP) },
		func(_ context.Context, node *Node) error { return node.Signal(syscall.SIGCONT) })
}

// Isolate cuts the victim from the coordinator alone, so it goes on pulling.
func Isolate(victim Victim) Fault {
	each := func(change func(*link.Link)) func(context.Context, *Node) error {
		return func(_ context.Context, node *Node) error {
			for _, l := range node.Links {
				change(l)
			}
			return nil
		}
	}
	return strike("isolate", victim, each((*link.Link).Blackhole), each((*link.Link).Heal))
}

// RollingRestart stops each node with SIGTERM, and starts it again.
var RollingRestart = Fault{"rolling restart", func(ctx context.Context, r *Rig) error {
	for _, node := range r.Nodes {
		if err := errors.Join(node.Stop(ctx), node.Start(ctx)); err != nil {
			return err
		}
	}
	return nil
}}

// Blackout kills all nodes for longer than a machine may be silent.
var Blackout = Fault{"kill every node", func(ctx context.Context, r *Rig) error {
	for _, node := range r.Nodes {
		node.Kill()
	}
	return errors.Join(daemon.Pause(ctx, r.HeartbeatTimeout+metric.WindowLength), r.startNodes(ctx))
}}

// Faults of ZooKeeper. The first needs an ensemble of three.
var (
	KillEnsembleLeader = Fault{"kill ZooKeeper's leader", func(ctx context.Context, r *Rig) error {
		server, err := r.ZooKeeper.Leader(ctx)
		if err != nil {
			return err
		}
		server.Kill()
		return errors.Join(r.Verify(ctx), r.ZooKeeper.Restart(ctx))
	}}
	RestartZooKeeper = Fault{"stop and restart ZooKeeper", func(ctx context.Context, r *Rig) error {
		r.ZooKeeper.Kill()
		// Pulls and queries go on without it.
		return errors.Join(daemon.Pause(ctx, r.HeartbeatTimeout), r.Exact(ctx, r.Nodes...), r.ZooKeeper.Restart(ctx))
	}}
	WipeZooKeeper = Fault{"wipe ZooKeeper", func(ctx context.Context, r *Rig) error {
		return errors.Join(r.ZooKeeper.Wipe(), r.ZooKeeper.Restart(ctx))
	}}
)

// RestartRedis is kill -9 of the server, which keeps its data.
var RestartRedis = Fault{"kill and restart Redis", func(ctx context.Context, r *Rig) error {
	r.Redis.Kill()
	return errors.Join(daemon.Pause(ctx, 2*r.SessionTimeout), r.Redis.Restart(ctx))
}}

// CutStore resets every connection to the store for the duration.
func CutStore(duration time.Duration) Fault {
	return Fault{"cut the store off for " + duration.String(), func(ctx context.Context, r *Rig) error {
		r.Store.Cut()
		defer r.Store.Heal()
		return daemon.Pause(ctx, duration)
	}}
}

// CutStoreAndLeader is CutStore, with the transport leader restarted halfway. That loses
// what it has heard but could not store.
func CutStoreAndLeader(duration time.Duration) Fault {
	return Fault{"cut the store off for " + duration.String() + ", and restart the transport leader", func(ctx context.Context, r *Rig) error {
		r.Store.Cut()
		defer r.Store.Heal()
		end := time.Now().Add(duration)
		node, err := TransportLeader.Pick(ctx, r)
		if err != nil {
			return err
		}
		return errors.Join(daemon.Pause(ctx, duration/2), node.Stop(ctx), node.Launch(), daemon.Pause(ctx, time.Until(end)))
	}}
}

// Faults of a store that still works.
var (
	SlowStore = Fault{"make each request to the store take 6s", func(ctx context.Context, r *Rig) error {
		r.Store.Delay(3 * time.Second)
		defer r.Store.Heal()
		return daemon.Pause(ctx, 4*metric.WindowLength)
	}}
	RejectHalfOfBulks = Fault{"reject half of each bulk", func(ctx context.Context, r *Rig) error {
		r.Store.rejecting.Store(true)
		defer r.Store.rejecting.Store(false)
		enough := r.Store.rejected.Load() + int64(len(r.Services))
		return errors.Join(r.Await(ctx, func() error {
			if r.Store.rejected.Load() < enough {
				return errors.New("too few bulks had an item to reject")
			}
			return nil
		}), r.Exact(ctx, r.Nodes...))
	}}
)
