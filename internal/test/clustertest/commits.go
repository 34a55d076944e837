package clustertest

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
)

func wantValue(t *testing.T, s cluster.Session, path, data string, version int32) cluster.Entry {
	t.Helper()
	got := Get(t, s, path)
	if string(got.Data) != data || got.Version != version {
		t.Fatalf("%s is %q at version %d, want %q at %d", path, got.Data, got.Version, data, version)
	}
	return got
}

func testValues(t *testing.T, tr tree) {
	s := tr.session()
	_, err := s.Get(t.Context(), "/d/key")
	WantError(t, err, cluster.ErrNotFound)
	Commit(t, s)

	const binary = "\x00\xff:1 \r\n"
	data := []byte(binary)
	Commit(t, s, cluster.Create("/d/key", data))
	clear(data)
	clear(Get(t, s, "/d/key").Data)
	first := wantValue(t, s, "/d/key", binary, 0)
	if first.Name != "key" || first.Ephemeral || first.Mine {
		t.Errorf("got %+v, want a persistent entry named key", first)
	}
	if time.Since(first.Created).Abs() > time.Hour || first.Created.Nanosecond()%1e6 != 0 {
		t.Errorf("created at %v, want about now, in whole milliseconds", first.Created)
	}

	Commit(t, s, cluster.Update("/d/key", []byte("one"), 0))
	Commit(t, s, cluster.Check("/d/key", 1), cluster.Check("/d/key", cluster.AnyVersion))
	Commit(t, s, cluster.Update("/d/key", nil, cluster.AnyVersion))
	if last := wantValue(t, tr.session(), "/d/key", "", 2); !last.Created.Equal(first.Created) {
		t.Errorf("updates moved Created from %v to %v", first.Created, last.Created)
	}
	Commit(t, s, cluster.Delete("/d/key", 2))
	_, err = s.Get(t.Context(), "/d/key")
	WantError(t, err, cluster.ErrNotFound)
}

func testList(t *testing.T, tr tree) {
	s := tr.session()
	WantNames(t, s, "/")
	WantNames(t, s, "/missing/dir")
	for _, path := range []string{"/d/b", "/d/a/deep", "/d/B", "/d/a-1", "/d2/other"} {
		Commit(t, s, cluster.Create(path, nil))
	}
	WantNames(t, s, "/", "d", "d2")
	WantNames(t, s, "/d", "B", "a", "a-1", "b")
	WantNames(t, s, "/d/b")
}

func testRefusals(t *testing.T, tr tree) {
	s := tr.session()
	Commit(t, s, cluster.Create("/d/key", []byte("old")), cluster.Create("/d/full/child", nil), cluster.Create("/d/spare", nil))
	check := func(want error, bad ...cluster.Op) {
		t.Helper()
		WantError(t, s.Commit(t.Context(), append([]cluster.Op{
			cluster.Create("/d/new", nil), cluster.CreateEphemeral("/d/mine", nil), cluster.CreateSequential("/d/n-", nil),
			cluster.Update("/d/key", []byte("new"), 0), cluster.Delete("/d/spare", 0),
		}, bad...)...), want)
		WantNames(t, s, "/d", "full", "key", "spare")
		wantValue(t, s, "/d/key", "old", 0)
	}
	check(cluster.ErrExists, cluster.Create("/d/key", nil))
	check(cluster.ErrExists, cluster.CreateEphemeral("/d/key", nil))
	check(cluster.ErrExists, cluster.Create("/d/new", nil))
	check(cluster.ErrNotFound, cluster.Check("/d/missing", cluster.AnyVersion))
	check(cluster.ErrNotFound, cluster.Check("/d/spare", 0))
	check(cluster.ErrNotFound, cluster.Update("/missing/key", nil, cluster.AnyVersion))
	check(cluster.ErrNotFound, cluster.Delete("/missing/key", cluster.AnyVersion))
	check(cluster.ErrVersion, cluster.Check("/d/key", 0))
	check(cluster.ErrVersion, cluster.Update("/d/key", nil, 7))
	check(cluster.ErrVersion, cluster.Delete("/d/full", 7))
	check(cluster.ErrNotEmpty, cluster.Delete("/d/full", 0))
	check(cluster.ErrNotEmpty, cluster.Create("/d/new/child", nil), cluster.Delete("/d/new", 0))
	check(cluster.ErrVersion, cluster.Check("/d/key", 7), cluster.Create("/d/key", nil))
	check(cluster.ErrExists, cluster.Create("/d/key", nil), cluster.Check("/d/key", 7))
}

func testOpsSeeEarlierOps(t *testing.T, tr tree) {
	s := tr.session()
	Commit(t, s, cluster.Create("/d/key", nil), cluster.Update("/d/key", nil, 0), cluster.Update("/d/key", []byte("two"), 1), cluster.Check("/d/key", 2))
	wantValue(t, s, "/d/key", "two", 2)
	Commit(t, s, cluster.Delete("/d/key", 2), cluster.Create("/d/key", []byte("again")))
	wantValue(t, s, "/d/key", "again", 0)
	Commit(t, s, cluster.Create("/d/brief", nil), cluster.Delete("/d/brief", 0), cluster.Delete("/d/key", 0), cluster.Delete("/d", 0))
	WantNames(t, s, "/")
}

func testParents(t *testing.T, tr tree) {
	s := tr.session()
	Commit(t, s, cluster.CreateEphemeral("/a/b/c", nil), cluster.CreateSequential("/x/y/", nil))
	if parent := wantValue(t, s, "/a/b", "", 0); parent.Ephemeral {
		t.Error("the parent of an ephemeral key is ephemeral")
	}
	Commit(t, s, cluster.Create("/p/top", []byte("mine")), cluster.Create("/p/top/mid/leaf", nil))
	wantValue(t, s, "/p/top", "mine", 0)
	Commit(t, s, cluster.Delete("/p/top/mid/leaf", 0), cluster.Delete("/p/top/mid", 0), cluster.Delete("/p/top", 0), cluster.Create("/p/top/mid/other", nil))
	wantValue(t, s, "/p/top", "", 0)
	WantNames(t, s, "/p/top/mid", "other")

	WantError(t, s.Commit(t.Context(), cluster.Create("/q/r", nil), cluster.Create("/q", nil)), cluster.ErrExists)
	// A parent made for a later create must not satisfy an earlier check.
	WantError(t, s.Commit(t.Context(), cluster.Create("/u/1", nil), cluster.Check("/v", 0), cluster.Create("/v/w/1", nil)), cluster.ErrNotFound)
}

func testSequential(t *testing.T, tr tree) {
	sessions := []cluster.Session{tr.session(), tr.session()}
	last := ""
	for i, prefix := range []string{"z-", "a-", "", "m-"} {
		s := sessions[i%2]
		Commit(t, s, cluster.CreateSequential("/latch/"+prefix, []byte("data")))
		names := List(t, s, "/latch")
		if len(names) != 1 || !regexp.MustCompile("^"+prefix+`\d{10}$`).MatchString(names[0]) {
			t.Fatalf("got %q, want %q and ten digits", names, prefix)
		}
		number := strings.TrimPrefix(names[0], prefix)
		if number <= last {
			t.Errorf("number %s came after %s", number, last)
		}
		last = number
		if entry := wantValue(t, s, "/latch/"+names[0], "data", 0); !entry.Ephemeral || !entry.Mine {
			t.Errorf("got %+v, want an ephemeral key of this session", entry)
		}
		Commit(t, s, cluster.Delete("/latch/"+names[0], 0))
	}
	s := sessions[0]
	Commit(t, s, cluster.CreateSequential("/latch/n-", []byte("1")), cluster.CreateSequential("/latch/n-", []byte("2")))
	if names := List(t, s, "/latch"); len(names) != 2 || string(Get(t, s, "/latch/"+names[1]).Data) != "2" {
		t.Errorf("one commit made %q, want two keys numbered in its order", names)
	}
}

func testCommitSize(t *testing.T, tr tree) {
	s := tr.session()
	data := bytes.Repeat([]byte("x"), cluster.MaxCommitBytes-cluster.Create("/big", nil).Size()+1)
	WantError(t, s.Commit(t.Context(), cluster.Create("/big", data)), cluster.ErrTooLarge)
	Commit(t, s, cluster.Create("/big", data[1:]))
	if got := Get(t, s, "/big").Data; !bytes.Equal(got, data[1:]) {
		t.Errorf("read %d bytes back, want %d", len(got), len(data)-1)
	}

	create := func(i int) cluster.Op { return cluster.Create(fmt.Sprintf("/many/%04d/key", i), nil) }
	fit := cluster.MaxCommitBytes / create(0).Size()
	var ops []cluster.Op
	for i := range fit + 1 {
		ops = append(ops, create(i))
	}
	WantError(t, s.Commit(t.Context(), ops...), cluster.ErrTooLarge)
	WantNames(t, s, "/", "big")
	Commit(t, s, ops[:fit]...)
	if got := len(List(t, s, "/many")); got != fit {
		t.Errorf("got %d keys, want %d", got, fit)
	}
}

func testNames(t *testing.T, tr tree) {
	s := tr.session()
	names := []string{"shop@[::1]:8719", "10.0.0.5@-@7"}
	for _, text := range []string{"", ".", "..", "...", "a/b", "a b+c", "%", "订单", "😀", "\x00\n", "\xff", "*?[{x}]", "zookeeper", strings.Repeat("é", 500)} {
		names = append(names, cluster.Escape(text))
	}
	slices.Sort(names)
	var want []string
	for _, name := range names {
		Commit(t, s, cluster.Create("/d/"+name, []byte(name)), cluster.Create("/d/"+name+"/"+name, nil))
		wantValue(t, s, "/d/"+name, name, 0)
		WantNames(t, s, "/d/"+name, name)
		want = append(want, name+"="+name)
	}
	WantNames(t, s, "/d", names...)
	AwaitState(t, s.Watch(t.Context(), "/d"), want...)
}

func testInvalidPaths(t *testing.T, tr tree) {
	s := tr.session()
	for _, path := range []string{"", "relative", "/trailing/", "/a//b", "/a/../b", "/a/.", "/\x00", "/😀"} {
		_, getErr := s.Get(t.Context(), path)
		_, listErr := s.List(t.Context(), path)
		for _, err := range []error{getErr, listErr, s.Commit(t.Context(), cluster.Create(path, nil))} {
			if err == nil || !strings.Contains(err.Error(), "invalid path") {
				t.Errorf("path %q: got %v, want it called invalid", path, err)
			}
		}
		AwaitClosed(t, s.Watch(t.Context(), path))
	}
	WantNames(t, s, "/")
}

func testCompareAndSwap(t *testing.T, tr tree) {
	const writers, rounds = 6, 15
	sessions := []cluster.Session{tr.session(), tr.session()}
	Commit(t, sessions[0], cluster.Create("/counter", []byte("0")))
	group, ctx := errgroup.WithContext(Context(t))
	for i := range writers {
		s := sessions[i%2]
		group.Go(func() error {
			for done := 0; done < rounds; {
				entry, err := s.Get(ctx, "/counter")
				if err != nil {
					return err
				}
				count, err := strconv.Atoi(string(entry.Data))
				if err != nil {
					return err
				}
				err = s.Commit(ctx, cluster.Update("/counter", []byte(strconv.Itoa(count+1)), entry.Version))
				if err == nil {
					done++
				} else if !errors.Is(err, cluster.ErrVersion) {
					return err
				}
			}
			return nil
		})
	}
	must(t, group.Wait())
	wantValue(t, sessions[0], "/counter", strconv.Itoa(writers*rounds), writers*rounds)
}
