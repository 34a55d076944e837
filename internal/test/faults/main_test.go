package faults

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9/logging"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

var (
	binary muster.Binary
	// The shared servers start at first use. closers stop them.
	search = sync.OnceValues(func() (*searchserver.Server, error) {
		return searchserver.Start(context.Background(), searchserver.Default())
	})
	zooKeeper = sync.OnceValues(func() (*zkserver.Ensemble, error) { return zkserver.Start(context.Background(), zkserver.Options{}) })
	closers   sync.Map
)

var (
	lastRelease = flag.Bool("last-release", false, "run the tests on the last release, to see which faults it has")
	long        = flag.Bool("long", false, "also stop, kill and isolate each node in turn")
)

// turns are for the tests of two minutes or less. All tests mostly wait for time-outs to pass.
var turns = make(daemon.Turns, 4)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "100")
	logging.Disable() // the rig's own client would report each failed dial
	flag.Parse()
	err := muster.With(context.Background(), func(b muster.Binary, _ string) (err error) {
		binary = b
		if *lastRelease {
			if binary, err = muster.LastRelease(context.Background()); err != nil {
				return err
			}
		}
		m.Run()
		for _, closer := range closers.Range {
			err = errors.Join(err, closer.(func() error)())
		}
		return err
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func sharedSearch(t *testing.T) *searchserver.Server {
	t.Helper()
	server, err := search()
	daemon.Require(t, err)
	closers.Store("search", server.Stop)
	return server
}

func sharedZooKeeper(t *testing.T) *zkserver.Ensemble {
	t.Helper()
	ensemble, err := zooKeeper()
	daemon.Require(t, err)
	closers.Store("zookeeper", ensemble.Close)
	return ensemble
}

// start runs a cluster on the shared ZooKeeper, unless the options name a coordinator.
func start(t *testing.T, options rig.Options) *rig.Rig {
	t.Helper()
	if options.ZooKeeper == nil && options.Redis == nil {
		options.ZooKeeper = sharedZooKeeper(t)
	}
	options.Binary, options.CompactAtOnce = cmp.Or(options.Binary, binary), !*lastRelease
	options.Dir, options.SearchURL, options.Logf = t.TempDir(), sharedSearch(t).URL, t.Logf
	r, err := rig.Start(t.Context(), options)
	must(t, err)
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		} else if t.Failed() {
			for _, node := range r.Nodes {
				t.Logf("node %s:\n%s", node.Addr, node.Output())
			}
		}
	})
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
