package clustertest

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
)

func testWatchChildren(t *testing.T, tr tree) {
	s, writer := tr.session(), tr.session()
	Commit(t, writer, cluster.Create("/d/b", []byte("1")), cluster.CreateEphemeral("/d/c", []byte("1")))
	WantNames(t, s, "/d", "b", "c")
	states := s.Watch(t.Context(), "/d")
	first := Await(t, states, func([]cluster.Entry) bool { return true })
	want := []cluster.Entry{Get(t, s, "/d/b"), Get(t, s, "/d/c")}

	Commit(t, writer, cluster.Create("/d/a/deep", []byte("1")))
	AwaitState(t, states, "a=", "b=1", "c=1")
	for _, data := range []string{"2", "3"} {
		Commit(t, writer, cluster.Update("/d/b", []byte(data), cluster.AnyVersion))
		AwaitState(t, states, "a=", "b="+data, "c=1")
	}
	Commit(t, writer, cluster.Update("/d/b", []byte("3"), 2))
	Await(t, states, func(state []cluster.Entry) bool { return state[1].Version == 3 })
	Commit(t, writer, cluster.Delete("/d/b", 3))
	AwaitState(t, states, "a=", "c=1")
	AwaitState(t, s.Watch(t.Context(), "/"), "d=")

	// Comparing last also shows that later states leave an earlier one alone.
	if diff := cmp.Diff(want, first); diff != "" {
		t.Errorf("first state (-want +got):\n%s", diff)
	}
}

func testWatchMissingDir(t *testing.T, tr tree) {
	s, writer := tr.session(), tr.session()
	states := s.Watch(t.Context(), "/top/d")
	AwaitState(t, states)
	WantNames(t, s, "/")
	remove := []cluster.Op{cluster.Delete("/top/d/a", 0), cluster.Delete("/top/d", 0), cluster.Delete("/top", 0)}
	for range 2 {
		Commit(t, writer, cluster.Create("/top/d/a", []byte("1")))
		AwaitState(t, states, "a=1")
		Commit(t, writer, append(remove, cluster.Create("/top/d/a", []byte("2")))...)
		AwaitState(t, states, "a=2")
		Commit(t, writer, remove...)
		AwaitState(t, states)
	}
}

func testWatchReplacedKey(t *testing.T, tr tree) {
	s, writer := tr.session(), tr.session()
	Commit(t, s, cluster.CreateEphemeral("/d/a", []byte("same")))
	states := s.Watch(t.Context(), "/d")
	wantOwner(t, AwaitState(t, states, "a=same")[0], true)

	Commit(t, writer, cluster.Delete("/d/a", 0), cluster.CreateEphemeral("/d/a", []byte("same")))
	Await(t, states, func(state []cluster.Entry) bool { return len(state) == 1 && !state[0].Mine })
	Commit(t, writer, cluster.Delete("/d/a", 0))
	Commit(t, writer, cluster.Create("/d/a", []byte("other")))
	AwaitState(t, states, "a=other")
	Commit(t, writer, cluster.Update("/d/a", []byte("last"), 0))
	AwaitState(t, states, "a=last")
}

func testWatchSlowReceiver(t *testing.T, tr tree) {
	const updates = 100
	s := tr.session()
	Commit(t, s, cluster.Create("/d/a", nil))
	slow, prompt := s.Watch(t.Context(), "/d"), s.Watch(t.Context(), "/d")
	for i := range updates {
		Commit(t, s, cluster.Update("/d/a", []byte(strconv.Itoa(i+1)), int32(i)))
	}
	AwaitState(t, prompt, "a="+strconv.Itoa(updates))

	var versions []int32
	Await(t, slow, func(state []cluster.Entry) bool {
		versions = append(versions, state[0].Version)
		return state[0].Version == updates
	})
	if len(versions) > 3 || !slices.IsSorted(versions) {
		t.Errorf("the slow receiver got versions %v, want a few in order", versions)
	}
}

func testWatchesAreIndependent(t *testing.T, tr tree) {
	s := tr.session()
	Commit(t, s, cluster.Create("/d/a", []byte("0")))
	lasting := s.Watch(t.Context(), "/d")
	for i := range 5 {
		ctx, cancel := context.WithCancel(t.Context())
		brief := s.Watch(ctx, "/d")
		AwaitState(t, brief, "a="+strconv.Itoa(i))
		cancel()
		AwaitClosed(t, brief)
		Commit(t, s, cluster.Update("/d/a", []byte(strconv.Itoa(i+1)), cluster.AnyVersion))
	}
	AwaitState(t, lasting, "a=5")

	// A new watch starts from the present, whatever an earlier one has seen.
	for i := range 10 {
		ctx, cancel := context.WithCancel(t.Context())
		want := fmt.Sprintf("k=%d", i)
		Commit(t, s, cluster.Create("/e/k", []byte(strconv.Itoa(i))))
		first := Await(t, s.Watch(ctx, "/e"), func([]cluster.Entry) bool { return true })
		cancel()
		if got := describe(first); !slices.Equal(got, []string{want}) {
			t.Fatalf("the first state is %q, want %q", got, want)
		}
		Commit(t, s, cluster.Delete("/e/k", 0))
	}
}

func testWatchBurst(t *testing.T, tr tree) {
	const keys, callers = 5000, 50
	s, writer := tr.session(), tr.client()
	writing := Session(t, writer)
	states := s.Watch(t.Context(), "/d")
	group, ctx := errgroup.WithContext(Context(t))
	t.Cleanup(func() { must(t, group.Wait()) })
	for caller := range callers {
		group.Go(func() error {
			for i := caller; i < keys; i += callers {
				if err := writing.Commit(ctx, cluster.CreateEphemeral("/d/"+strconv.Itoa(i), []byte(strconv.Itoa(i)))); err != nil {
					return err
				}
			}
			return nil
		})
	}
	state := Await(t, states, func(state []cluster.Entry) bool { return len(state) == keys })
	must(t, group.Wait())
	if !slices.IsSortedFunc(state, func(a, b cluster.Entry) int { return strings.Compare(a.Name, b.Name) }) {
		t.Error("the entries are not sorted by name")
	}
	for _, entry := range state {
		if entry.Name != string(entry.Data) {
			t.Fatalf("%s holds %q", entry.Name, entry.Data)
		}
	}
	Close(t, writer)
	AwaitState(t, states)
}
