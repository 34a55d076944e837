package workload

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

const (
	// visitorApps each have one visitor at a time, so that one's gaps hide no other's errors.
	visitorApps   = 6
	visitorPrefix = "visitors-"
	// firstHeartbeat is how long after its start Sentinel sends that.
	firstHeartbeat = 5 * time.Second
	// lastFlush is the least time between a visitor's last call and its end, so that the call is logged.
	lastFlush = 2 * time.Second
	// unnoticedRestart is how long after its first heartbeat Muster assumes that an unread process
	// has not been replaced by one with a new log, unless it finds the port closed.
	unnoticedRestart = 20 * time.Second
)

// NamesVisitor reports whether the text has the name of an app of StartVisitors.
func NamesVisitor(text string) bool { return strings.Contains(text, visitorPrefix) }

// A Visitor is a machine that runs for a while, on an address of its own.
type Visitor struct {
	App string
	// Number chooses its address, host name and traffic.
	Number int
	// Runs are how long each of its processes lives, at least 6 s.
	Runs []time.Duration
	// Quiet is how long before its end each process makes its last call.
	Quiet time.Duration
	// OwnItem holds an ephemeral item, in place of sending heartbeats through the balancer.
	OwnItem bool
	// KeepsLog says that each process serves the lines of those before it.
	KeepsLog bool
}

// Visit returns when the visitor has left. It may run concurrently.
// What the visitor logs counts in WatchCompleteness, whether or not a node hears of it.
func (w *Workload) Visit(ctx context.Context, v Visitor) error {
	starts := []time.Time{time.Now()}
	for i, run := range v.Runs {
		next := run + 2*time.Second
		if !v.KeepsLog {
			next = max(next, firstHeartbeat+unnoticedRestart)
		}
		starts = append(starts, starts[i].Add(next))
	}
	traffic := simulator.Named(uint64(v.Number), "GET:/a", "查询").When(func(second int64) bool {
		for i, run := range v.Runs {
			if starts[i].Unix() <= second && second < starts[i].Add(run-max(lastFlush, v.Quiet)).Unix() {
				return true
			}
		}
		return false
	})
	w.Expect(v.App, traffic)
	ip := netip.AddrFrom4([4]byte{127, 2, byte(v.Number / 250), byte(1 + v.Number%250)})
	spec := simulator.Spec{App: v.App, Hostname: fmt.Sprint("visitor-", v.Number), Listen: ip.String() + ":0"}
	if w.config.Network != nil {
		spec.Network = w.config.Network(ip)
	}
	for i, run := range v.Runs {
		if err := daemon.Pause(ctx, time.Until(starts[i])); err != nil {
			return err
		}
		if i == 0 || !v.KeepsLog {
			spec.Log = simulator.NewLog(traffic, starts[i])
		}
		machine, err := simulator.Start(spec)
		if err != nil {
			return err
		}
		spec.Listen = machine.Address.String()
		err = w.announceUntil(ctx, machine, v.OwnItem, starts[i].Add(run))
		machine.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Workload) announceUntil(ctx context.Context, machine *simulator.Machine, ownItem bool, end time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	if ownItem {
		return w.HoldItem(ctx, machine)
	}
	balancer, err := w.config.Balancer()
	if err == nil && daemon.Pause(ctx, firstHeartbeat) == nil {
		simulator.Fleet{machine}.Beat(ctx, w.config.HeartbeatInterval, balancer)
	}
	return err
}

// StartVisitors has machines arrive, restart and leave until stop is called, which waits for the last.
func (w *Workload) StartVisitors(ctx context.Context) (stop func() error) {
	arriving, last := context.WithCancel(ctx)
	var visits errgroup.Group
	for app := range visitorApps {
		visits.Go(func() error {
			for pause := time.Duration(app) * 2 * time.Second; daemon.Pause(arriving, pause) == nil; pause = 10 * time.Second {
				if err := w.Visit(ctx, randomVisitor(fmt.Sprint(visitorPrefix, app), int(w.visitors.Add(1)), w.config.Seed)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return func() error { last(); return visits.Wait() }
}

// randomVisitor depends only on its arguments. The shortest lives for one heartbeat.
func randomVisitor(app string, number int, seed uint64) Visitor {
	random := rand.New(rand.NewPCG(uint64(number), seed))
	v := Visitor{App: app, Number: number, OwnItem: number%3 == 0, KeepsLog: random.IntN(2) == 0}
	for range 1 + number%2 {
		v.Runs = append(v.Runs, 6*time.Second+time.Duration(random.Int64N(int64(14*time.Second))))
	}
	return v
}
