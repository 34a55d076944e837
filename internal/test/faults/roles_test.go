package faults

import (
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

func TestRolesInSeparateProcesses(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: [][]string{{"--roles=console"}, {"--roles=fetcher"}, {"--roles=registry"}}})
	console, fetcher, registry := r.Nodes[0], r.Nodes[1], r.Nodes[2]
	add(t, r, "shop", "")
	r.Beat(r.Services, registry)
	must(t, r.Exact(t.Context(), console))
	if worker := awaitTarget(t, r, console, "shop", pulled).Worker; worker != fetcher.WorkerID() {
		t.Errorf("the worker is %s, want the fetcher %s", worker, fetcher.WorkerID())
	}
	if _, err := fetcher.Targets(t.Context(), ""); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("a node without the console role answers a query with %v", err)
	}

	// Only the registry makes ids, so a new app waits for it.
	registry.Kill()
	add(t, r, "newcomer", "")
	r.Beat(r.Services, console)
	awaitTarget(t, r, console, "newcomer", func(target muster.Target) bool { return target.ErrorCode == "dictionary" })
	must(t, registry.Start(t.Context()))
	must(t, r.Exact(t.Context(), console))
}

func TestAnEmbeddedStoreIsNotShared(t *testing.T) {
	turns.Take(t)
	coordinator := "--zookeeper=" + strings.Join(zkserver.Addrs(t), ",")
	var nodes [2]*muster.Node
	for i := range nodes {
		node, err := binary.Node(t.TempDir(), coordinator, "--appname=embedded")
		must(t, err)
		t.Cleanup(func() { must(t, node.Close()) })
		nodes[i] = node
	}
	must(t, nodes[0].Start(t.Context()))
	must(t, nodes[1].Launch())
	if err := nodes[1].Wait(t.Context()); err == nil || !strings.Contains(nodes[1].Output(), "an embedded store cannot be shared") {
		t.Errorf("the second node ended with %v and said %s", err, nodes[1].Output())
	}
	must(t, nodes[0].Ready(t.Context()))
}
