package faults

import (
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

func add(t *testing.T, r *rig.Rig, app, listen string) *rig.Service {
	t.Helper()
	service, err := r.Add(app, listen, simulator.Named(uint64(len(r.Services)), "a", "b"))
	must(t, err)
	return service
}

// awaitTarget waits until the node shows the app's only machine as the test wants it.
func awaitTarget(t *testing.T, r *rig.Rig, node *rig.Node, app string, wanted func(muster.Target) bool) (target muster.Target) {
	t.Helper()
	must(t, r.Await(t.Context(), func() error {
		targets, err := node.Targets(t.Context(), app)
		if len(targets) != 1 || !wanted(targets[0]) {
			return fmt.Errorf("node %s shows %+v (%w)", node.Addr, targets, err)
		}
		target = targets[0]
		return nil
	}))
	return target
}

func pulled(target muster.Target) bool { return target.State == "ok" && target.Announcing }

func TestAWorkerPullsOnlyWhatItMayReach(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: [][]string{{"--allow-targets=127.0.1.0/24"}, {"--allow-targets=127.0.2.0/24"}}})
	east, west := r.Nodes[0], r.Nodes[1]
	add(t, r, "east", "127.0.1.1:0")
	add(t, r, "east-too", "127.0.1.2:0")
	add(t, r, "east-three", "127.0.1.3:0")
	westerner := add(t, r, "west", "127.0.2.1:0")
	r.Beat(r.Services, west)
	must(t, r.Exact(t.Context(), r.Nodes...))
	for app, node := range map[string]*rig.Node{"east": east, "east-too": east, "east-three": east, "west": west} {
		if worker := awaitTarget(t, r, west, app, pulled).Worker; worker != node.WorkerID() {
			t.Errorf("%s is pulled by %s, want %s", app, worker, node.WorkerID())
		}
	}

	r.Beat(r.Services, east)
	must(t, west.Stop(t.Context()))
	requests := westerner.Requests()
	awaitTarget(t, r, east, "west", func(target muster.Target) bool {
		return target.Worker == "" && strings.Contains(target.Error, "no worker may reach 127.0.2.1")
	})
	if more := westerner.Requests() - requests; more > 0 {
		t.Errorf("a worker that may not reach the machine made %d requests", more)
	}
	must(t, west.Start(t.Context()))
	must(t, r.Exact(t.Context(), r.Nodes...))
}

func TestReplicasShareThePullsAndOneDiesMidPull(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2)})
	shop := add(t, r, "shop", "")
	add(t, r, "search", "")
	r.Beat(r.Services, r.Nodes...)
	must(t, r.Verify(t.Context()))

	began, before := time.Now(), shop.Requests()
	time.Sleep(15 * time.Second)
	if requests, firings := shop.Requests()-before, int64(time.Since(began)/(5*time.Second))+1; requests > firings {
		t.Errorf("the machine got %d requests in %d firings", requests, firings)
	}

	owner, err := r.Worker(awaitTarget(t, r, r.Nodes[0], "shop", pulled).Worker)
	must(t, err)
	var once sync.Once
	killed := make(chan struct{})
	shop.SetFault(func(conn net.Conn, reply []byte) {
		_, _ = conn.Write(reply)
		once.Do(func() { owner.Kill(); close(killed) })
	})
	<-killed
	must(t, r.Exact(t.Context(), r.Others(owner)...))
}

func TestAnyNodeTakesAnyHeartbeat(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2), HeartbeatTimeout: 12 * time.Second})
	first, second := r.Nodes[0], r.Nodes[1]
	add(t, r, "shop", "")
	stop := r.Beat(r.Services, first)
	since := awaitTarget(t, r, second, "shop", pulled).Since

	// Heartbeats go to one node and then to another, so in one of the two phases the leader gets none itself.
	time.Sleep(r.HeartbeatTimeout * 3 / 2)
	stop()
	r.Beat(r.Services, second)
	time.Sleep(r.HeartbeatTimeout * 3 / 2)
	first.Kill()

	must(t, r.Exact(t.Context(), second))
	if now := awaitTarget(t, r, second, "shop", pulled).Since; !now.Equal(since) {
		t.Errorf("the machine was announced at %s, and again at %s", since, now)
	}
}
