package znode

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/sourcetest"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

func TestContractOnTheStandaloneCoordinator(t *testing.T) {
	sourcetest.Run(t, func(t *testing.T) (datasource.Source, string, string) {
		tree, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { clustertest.Close(t, tree) })
		return New("muster", func(string) (cluster.Coordinator, error) { return tree.Connect(), nil }), "/rules/shop/flow", "/rules/cart"
	})
}

func TestContractOnZooKeeper(t *testing.T) {
	if testing.Short() {
		t.Skip("needs a ZooKeeper server")
	}
	servers := zkserver.Addrs(t)
	sourcetest.Run(t, func(*testing.T) (datasource.Source, string, string) {
		source := New("muster", func(root string) (cluster.Coordinator, error) {
			return zookeeper.Open(zookeeper.Config{Servers: servers, Root: root, Readable: true, SessionTimeout: 30 * time.Second}, zap.NewNop())
		})
		// The paths differ only in their top-level znode, for which the source has separate connections.
		return source, "/test-" + rand.Text() + "/shop/flow", "/test-" + rand.Text() + "/shop/flow"
	})
}

func TestANodeWithoutZooKeeperRefusesEveryPath(t *testing.T) {
	none := func(string) (cluster.Coordinator, error) { return nil, errors.New("the node knows no ZooKeeper") }
	for _, source := range []*Source{New("muster", none), New("muster", nil)} {
		if err := source.Check("/rules/shop"); err == nil || !strings.Contains(err.Error(), "knows no ZooKeeper") {
			t.Errorf("got %v", err)
		}
	}
}

func TestPathsThatAreRefused(t *testing.T) {
	for path, want := range map[string]string{
		"/shop": "two or more deep", "a/b": "not the path", "/a/b/": "not the path", "/a/../b": "not the path", "/a/.": "not the path",
		"/a/查询": "ASCII", "/a/" + strings.Repeat("b", maxPathBytes): "not the path", "/muster/x": "own znodes", "/zookeeper/quota": "own znodes",
	} {
		if err := New("muster", nil).Check(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", path, err, want)
		}
	}
}
