package faults

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

func TestTheRigSeesLeaks(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 1)})
	must(t, r.Populate(2))
	must(t, r.Verify(t.Context()))
	awaitLeak := func(want string) {
		t.Helper()
		must(t, r.Await(t.Context(), func() error {
			if got := fmt.Sprint(r.Leaks(t.Context())); !strings.Contains(got, want) {
				return fmt.Errorf("got %s, want %q", got, want)
			}
			return nil
		}))
	}

	// A request that waits holds one goroutine.
	request, cancel := context.WithCancel(t.Context())
	go func() { _, _ = r.Nodes[0].Get(request, "/debug/pprof/goroutine?seconds=25") }()
	awaitLeak("(*Budget).Share") // the outermost handler
	cancel()

	coordinator, err := zookeeper.Open(zookeeper.Config{Servers: r.ZooKeeper.Addrs(), Root: r.Appname}, zap.NewNop())
	must(t, err)
	defer clustertest.Close(t, coordinator)
	must(t, cluster.CommitAll(t.Context(), clustertest.Session(t, coordinator), []cluster.Op{cluster.Create("/stray", nil)}))
	awaitLeak(`"/stray"`)
}
