package clustertest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
)

// waitTimeout bounds every wait. Only a failing test waits that long.
const waitTimeout = time.Minute

// Context returns a context that ends with the test, or after waitTimeout.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitTimeout)
	t.Cleanup(cancel)
	return ctx
}

// Session waits for a session.
func Session(t testing.TB, c cluster.Coordinator) cluster.Session {
	t.Helper()
	s, err := c.Session(Context(t))
	must(t, err)
	return s
}

// Close closes the coordinator, which must succeed.
func Close(t testing.TB, c cluster.Coordinator) {
	t.Helper()
	must(t, c.Close())
}

// Commit commits, which must succeed.
func Commit(t testing.TB, s cluster.Session, ops ...cluster.Op) {
	t.Helper()
	must(t, s.Commit(Context(t), ops...))
}

// Get returns a key that must exist.
func Get(t testing.TB, s cluster.Session, path string) cluster.Entry {
	t.Helper()
	entry, err := s.Get(Context(t), path)
	must(t, err)
	return entry
}

// List returns the names in a directory that must be readable.
func List(t testing.TB, s cluster.Session, dir string) []string {
	t.Helper()
	names, err := s.List(Context(t), dir)
	must(t, err)
	return names
}

// WantNames fails the test unless dir holds just these names.
func WantNames(t testing.TB, s cluster.Session, dir string, want ...string) {
	t.Helper()
	if got := List(t, s, dir); !slices.Equal(got, want) {
		t.Fatalf("%s holds %q, want %q", dir, got, want)
	}
}

// WantError fails the test unless got is want.
func WantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// Await returns the first state from a watch that satisfies ok.
func Await(t testing.TB, states <-chan []cluster.Entry, ok func([]cluster.Entry) bool) []cluster.Entry {
	t.Helper()
	var last []cluster.Entry
	for deadline := time.After(waitTimeout); ; {
		select {
		case state, open := <-states:
			if !open {
				t.Fatalf("the watch closed after %d entries: %q", len(last), describe(last[:min(len(last), 20)]))
			}
			last = state
			if ok(state) {
				return state
			}
		case <-deadline:
			t.Fatalf("the watch stayed at %d entries: %q", len(last), describe(last[:min(len(last), 20)]))
		}
	}
}

// AwaitState waits until a watch shows just these children, each as "name=data".
func AwaitState(t testing.TB, states <-chan []cluster.Entry, want ...string) []cluster.Entry {
	t.Helper()
	return Await(t, states, func(state []cluster.Entry) bool { return slices.Equal(describe(state), want) })
}

// AwaitClosed drains a channel until it closes.
func AwaitClosed[T any](t testing.TB, ch <-chan T) {
	t.Helper()
	for deadline := time.After(waitTimeout); ; {
		select {
		case _, open := <-ch:
			if !open {
				return
			}
		case <-deadline:
			t.Fatal("the channel stayed open")
		}
	}
}

// IsLost reports whether the session is lost by now.
func IsLost(s cluster.Session) bool {
	select {
	case <-s.Lost():
		return true
	default:
		return false
	}
}

func describe(state []cluster.Entry) []string {
	described := make([]string, len(state))
	for i, entry := range state {
		described[i] = fmt.Sprintf("%s=%s", entry.Name, entry.Data)
	}
	return described
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
