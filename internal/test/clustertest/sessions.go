package clustertest

import (
	"context"
	"testing"

	"github.com/muster-metrics/muster/cluster"
)

func wantOwner(t *testing.T, entry cluster.Entry, mine bool) {
	t.Helper()
	if !entry.Ephemeral || entry.Mine != mine {
		t.Fatalf("got %+v, want an ephemeral key with Mine %t", entry, mine)
	}
}

// wantCallsFail tries each call of a session, and expects the error from all.
func wantCallsFail(ctx context.Context, t *testing.T, s cluster.Session, want error) {
	t.Helper()
	_, err := s.Get(ctx, "/d")
	WantError(t, err, want)
	_, err = s.List(ctx, "/d")
	WantError(t, err, want)
	WantError(t, s.Commit(ctx, cluster.Create("/d/refused", nil)), want)
	AwaitClosed(t, s.Watch(ctx, "/d"))
}

func testEphemerals(t *testing.T, tr tree) {
	owner := tr.client()
	a, b := Session(t, owner), tr.session()
	Commit(t, a, cluster.CreateEphemeral("/d/updated", nil), cluster.CreateEphemeral("/d/taken", nil), cluster.CreateEphemeral("/d/kept", nil))
	wantOwner(t, Get(t, a, "/d/updated"), true)
	wantOwner(t, Get(t, b, "/d/updated"), false)
	WantError(t, b.Commit(t.Context(), cluster.CreateEphemeral("/d/updated", nil)), cluster.ErrExists)
	for _, path := range []string{"/d/updated/child", "/d/updated/deep/child"} {
		if err := a.Commit(t.Context(), cluster.Create(path, nil)); err == nil {
			t.Errorf("created %s below an ephemeral key", path)
		}
	}

	Commit(t, b,
		cluster.Update("/d/updated", []byte("b"), 0),
		cluster.Delete("/d/taken", 0), cluster.CreateEphemeral("/d/taken", nil),
		cluster.Delete("/d/kept", 0), cluster.Create("/d/kept", nil))
	seenByA := AwaitState(t, a.Watch(t.Context(), "/d"), "kept=", "taken=", "updated=b")
	wantOwner(t, seenByA[1], false)
	wantOwner(t, seenByA[2], true)
	WantError(t, b.Commit(t.Context(), cluster.Delete("/d/updated", 1), cluster.Check("/missing", 0)), cluster.ErrNotFound)

	Close(t, owner)
	WantNames(t, b, "/d", "kept", "taken")
	wantOwner(t, Get(t, b, "/d/taken"), true)
}

func testClose(t *testing.T, tr tree) {
	c, other := tr.client(), tr.session()
	s := Session(t, c)
	if Session(t, c) != s || IsLost(s) {
		t.Fatal("callers do not share one live session")
	}
	Commit(t, s, cluster.Create("/d/kept", nil), cluster.CreateEphemeral("/d/gone", nil))
	unread, seen := s.Watch(t.Context(), "/d"), other.Watch(t.Context(), "/d")
	AwaitState(t, seen, "gone=", "kept=")

	Close(t, c)
	if !IsLost(s) {
		t.Error("the session outlived Close")
	}
	WantNames(t, other, "/d", "kept")
	AwaitState(t, seen, "kept=")
	AwaitClosed(t, unread)
	wantCallsFail(t.Context(), t, s, cluster.ErrLost)
	ctx := Context(t)
	if _, err := c.Session(ctx); err == nil || ctx.Err() != nil {
		t.Errorf("Session after Close: got %v, want an error at once", err)
	}
}

func testSessionLoss(t *testing.T, tr tree) {
	c, other := tr.client(), tr.session()
	old := Session(t, c)
	Commit(t, old, cluster.Create("/d/kept", nil), cluster.CreateEphemeral("/d/gone", nil))
	own, seen := old.Watch(t.Context(), "/d"), other.Watch(t.Context(), "/d")
	AwaitState(t, own, "gone=", "kept=")
	AwaitState(t, seen, "gone=", "kept=")

	c.Isolate()
	AwaitState(t, seen, "kept=")
	if !IsLost(old) {
		t.Fatal("another session saw the key time out before its owner was told")
	}
	AwaitClosed(t, own)
	wantCallsFail(t.Context(), t, old, cluster.ErrLost)

	c.Heal()
	fresh := Session(t, c)
	Commit(t, fresh, cluster.CreateEphemeral("/d/gone", []byte("back")))
	wantOwner(t, AwaitState(t, fresh.Watch(t.Context(), "/d"), "gone=back", "kept=")[0], true)
	wantCallsFail(t.Context(), t, old, cluster.ErrLost)
	AwaitState(t, seen, "gone=back", "kept=")
}

func testCancelledContext(t *testing.T, tr tree) {
	s := tr.session()
	ctx, cancel := context.WithCancel(t.Context())
	read, unread := s.Watch(ctx, "/d"), s.Watch(ctx, "/d")
	AwaitState(t, read)
	cancel()
	AwaitClosed(t, read)
	AwaitClosed(t, unread)
	wantCallsFail(ctx, t, s, context.Canceled)
	WantNames(t, s, "/d")
}
