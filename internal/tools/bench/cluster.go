package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/tools/tool"
	"github.com/muster-metrics/muster/metric"
)

// A cluster runs three nodes with the default time-outs.
type cluster struct {
	Machines int `default:"200"`
}

func (c cluster) run(ctx context.Context, binary muster.Binary, dir tool.Dir, use func(*rig.Rig) error) error {
	return runCluster(ctx, binary, dir, shape.traffic(c.Machines), use)
}

// runCluster calls use once the fleet is spread over the nodes, and then checks all that they stored.
func runCluster(ctx context.Context, binary muster.Binary, dir tool.Dir, traffic []simulator.Traffic, use func(*rig.Rig) error, flags ...string) error {
	options := rig.Options{
		Binary: binary, Dir: string(dir), SessionTimeout: 10 * time.Second, HeartbeatTimeout: time.Minute, Nodes: [][]string{flags, flags, flags},
	}
	return tool.WithRig(ctx, options, 1, func(r *rig.Rig) error {
		for i, machine := range traffic {
			if _, err := r.Add(appOf(i), "", machine); err != nil {
				return err
			}
		}
		r.Beat(r.Services, r.Nodes...)
		if err := balanced(ctx, r); err != nil {
			return err
		}
		return errors.Join(use(r), r.Exact(ctx, r.Nodes[0]))
	})
}

func balanced(ctx context.Context, r *rig.Rig) error {
	return r.Await(ctx, func() error { return r.Balanced(ctx, r.Nodes...) })
}

// A pullLog has the times at which each service was asked for its log.
type pullLog struct {
	mu    sync.Mutex
	times [][]time.Time
}

func logPulls(r *rig.Rig) *pullLog {
	l := &pullLog{times: make([][]time.Time, len(r.Services))}
	for i, service := range r.Services {
		service.SetFault(func(conn net.Conn, reply []byte) {
			l.mu.Lock()
			l.times[i] = append(l.times[i], time.Now())
			l.mu.Unlock()
			_, _ = conn.Write(reply)
		})
	}
	return l
}

// awaitAll waits until every service has been pulled after the time, and
// returns when the last of them first was.
func (l *pullLog) awaitAll(ctx context.Context, after time.Time) (latest time.Time, err error) {
	err = daemon.Poll(ctx, waitTimeout, func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for i, times := range l.times {
			at := slices.IndexFunc(times, after.Before)
			if at < 0 {
				return fmt.Errorf("machine %d has not been pulled", i)
			}
			if times[at].After(latest) {
				latest = times[at]
			}
		}
		return nil
	})
	return latest, err
}

// mostMissed returns the most firings in which any one service was not pulled.
func (l *pullLog) mostMissed() (most int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, times := range l.times {
		var firings []metric.Window
		for _, at := range times {
			firings = append(firings, metric.WindowAt(at.Add(-2*time.Second)))
		}
		firings = slices.Compact(firings)
		most = max(most, int(firings[len(firings)-1]-firings[0])+1-len(firings))
	}
	return most
}

// loseLeader stops the fetch job's leader once in each second of a window. That is the worst node to lose, since an
// election comes before the new assignment.
func loseLeader[T int | time.Duration](ctx context.Context, r *rig.Rig, figure string, measure func(*rig.Node, *pullLog) (T, error)) error {
	return atEachPhase(figure, func(awaitPhase func()) (result T, err error) {
		node, err := rig.FetchLeader.Pick(ctx, r)
		if err != nil {
			return result, err
		}
		pulls := logPulls(r)
		if _, err := pulls.awaitAll(ctx, time.Now()); err != nil {
			return result, err
		}
		awaitPhase()
		result, err = measure(node, pulls)
		return result, errors.Join(err, node.Start(ctx), balanced(ctx, r))
	})
}

type failover struct{ cluster }

func (f *failover) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	return f.run(ctx, binary, dir, func(r *rig.Rig) error {
		return loseLeader(ctx, r, "From a kill until all its machines are pulled again", func(node *rig.Node, pulls *pullLog) (time.Duration, error) {
			killed := time.Now()
			node.Kill()
			// The dead node's last requests may still be in the sockets.
			again, err := pulls.awaitAll(ctx, killed.Add(time.Second))
			return again.Sub(killed).Round(time.Second / 10), err
		})
	})
}

type stop struct{ cluster }

func (s *stop) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	return s.run(ctx, binary, dir, func(r *rig.Rig) error {
		return loseLeader(ctx, r, "Most pulls that a machine missed in a graceful stop", func(node *rig.Node, pulls *pullLog) (int, error) {
			if err := node.Stop(ctx); err != nil {
				return 0, err
			}
			_, err := pulls.awaitAll(ctx, time.Now().Add(metric.WindowLength))
			return pulls.mostMissed(), err
		})
	})
}
