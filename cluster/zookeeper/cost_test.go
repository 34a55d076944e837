package zookeeper

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"testing"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// libraryWatches counts the channels that the library holds for triggers. The
// session must be idle.
func libraryWatches(s cluster.Session) int {
	count := 0
	for paths := reflect.ValueOf(s.(*session).conn).Elem().FieldByName("watchers").MapRange(); paths.Next(); {
		count += paths.Value().Len()
	}
	return count
}

func TestCosts(t *testing.T) {
	server := zkserver.New(t, zkserver.Options{})

	t.Run("CommitUnderExistingParentsIsOneWrite", func(t *testing.T) {
		s := connect(t, newTree(server.Addrs()...))
		clustertest.Commit(t, s, cluster.Create("/a/b/first", nil))
		before, err := server.Zxid(t.Context())
		must(t, err)
		clustertest.Commit(t, s, cluster.Create("/a/b/second", nil), cluster.CreateEphemeral("/a/third", nil))
		after, err := server.Zxid(t.Context())
		must(t, err)
		if after != before+1 {
			t.Errorf("the commit took %d writes", after-before)
		}
	})

	t.Run("WatchingAgainSetsNoNewTriggers", func(t *testing.T) {
		s := connect(t, newTree(server.Addrs()...))
		clustertest.Commit(t, s, cluster.Create("/d/a", nil), cluster.Create("/d/b", nil))
		for range 50 {
			ctx, cancel := context.WithCancel(t.Context())
			present, missing := s.Watch(ctx, "/d"), s.Watch(ctx, "/missing")
			clustertest.AwaitState(t, present, "a=", "b=")
			clustertest.AwaitState(t, missing)
			cancel()
			clustertest.AwaitClosed(t, present)
			clustertest.AwaitClosed(t, missing)
		}
		if triggers, mirrors := libraryWatches(s), len(s.(*session).watches.mirrors); triggers != 5 || mirrors != 0 {
			t.Errorf("%d triggers and %d mirrors are left, want 5 with the root's, and 0", triggers, mirrors)
		}
	})

	t.Run("LargeDirectory", func(t *testing.T) {
		const children, batch = 100_000, 1000
		s := connect(t, newTree(server.Addrs()...))
		for first := 0; first < children; first += batch {
			var ops []cluster.Op
			for i := range batch {
				ops = append(ops, cluster.Create(fmt.Sprintf("/d/%06d", first+i), []byte("data")))
			}
			clustertest.Commit(t, s, ops...)
		}
		states := s.Watch(t.Context(), "/d")
		clustertest.Await(t, states, func(state []cluster.Entry) bool { return len(state) == children })
		if n := runtime.NumGoroutine(); n > 2*pipelineDepth {
			t.Errorf("%d goroutines are running", n)
		}

		before, err := server.Servers[0].Received()
		must(t, err)
		clustertest.Commit(t, s, cluster.Delete("/d/000000", 0), cluster.Update("/d/000001", []byte("new"), 0), cluster.Create("/d/last", nil))
		clustertest.Await(t, states, func(state []cluster.Entry) bool {
			return len(state) == children && string(state[0].Data) == "new" && state[children-1].Name == "last"
		})
		after, err := server.Servers[0].Received()
		must(t, err)
		if after-before > 30 {
			t.Errorf("three changes took %d requests", after-before)
		}
	})
}
