package standalone

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

const writerDirEnv = "STANDALONE_TEST_WRITER_DIR"

func TestMain(m *testing.M) {
	if dir := os.Getenv(writerDirEnv); dir != "" {
		fmt.Fprintln(os.Stderr, writeUntilKilled(dir))
		os.Exit(1)
	}
	goleak.VerifyTestMain(m)
}

func open(t *testing.T, dir string) *Coordinator {
	t.Helper()
	c, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { clustertest.Close(t, c) })
	return c
}

func TestContract(t *testing.T) {
	run := func(name string, dir func(*testing.T) string) {
		t.Run(name, func(t *testing.T) {
			clustertest.Run(t, func(t *testing.T) func() clustertest.Client {
				first := open(t, dir(t))
				return func() clustertest.Client {
					c := first.Connect()
					return clustertest.Client{Coordinator: c, Isolate: c.Expire, Heal: func() {}}
				}
			})
		})
	}
	run("memory", func(*testing.T) string { return "" })
	run("disk", (*testing.T).TempDir)
}

func TestReopenKeepsOnlyPersistentKeys(t *testing.T) {
	dir := t.TempDir()
	c := open(t, dir)
	s := clustertest.Session(t, c)
	clustertest.Commit(t, s, cluster.Create("/d/kept", nil), cluster.Create("/d/deleted", nil), cluster.Create("/d/replaced", nil))
	clustertest.Commit(t, s,
		cluster.Update("/d/kept", []byte("new"), 0),
		cluster.Delete("/d/deleted", 0),
		cluster.Delete("/d/replaced", 0), cluster.CreateEphemeral("/d/replaced", nil),
		cluster.CreateSequential("/latch/n-", nil))
	want, oldLatch := clustertest.Get(t, s, "/d/kept"), clustertest.List(t, s, "/latch")
	clustertest.Close(t, c)

	s = clustertest.Session(t, open(t, dir))
	if diff := cmp.Diff([]cluster.Entry{want}, <-s.Watch(t.Context(), "/d")); diff != "" {
		t.Errorf("after reopening (-want +got):\n%s", diff)
	}
	clustertest.Commit(t, s, cluster.CreateSequential("/latch/n-", nil))
	if latch := clustertest.List(t, s, "/latch"); len(latch) != 1 || latch[0] <= oldLatch[0] {
		t.Errorf("latch is %v, want one name above %v", latch, oldLatch)
	}
}

// writeUntilKilled updates two keys together, and prints each version once it is committed.
func writeUntilKilled(dir string) error {
	ctx := context.Background()
	c, err := Open(dir)
	if err != nil {
		return err
	}
	s, err := c.Session(ctx)
	if err != nil {
		return err
	}
	err = s.Commit(ctx, cluster.Create("/a", nil), cluster.Create("/b", nil), cluster.CreateEphemeral("/e", nil))
	for version := int32(0); err == nil; version++ {
		fmt.Println(version)
		err = s.Commit(ctx, cluster.Update("/a", nil, version), cluster.Update("/b", nil, version))
	}
	return err
}

func TestKilledProcessKeepsWhatItCommitted(t *testing.T) {
	dir := t.TempDir()
	writer := exec.CommandContext(t.Context(), os.Args[0])
	writer.Env, writer.Stderr = append(os.Environ(), writerDirEnv+"="+dir), os.Stderr
	out, err := writer.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := writer.Start(); err != nil {
		t.Fatal(err)
	}
	const killAt = 100
	committed := 0
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if committed, err = strconv.Atoi(lines.Text()); err != nil {
			t.Fatal(err)
		}
		if committed == killAt {
			wantOpenError(t, dir, "another muster is using it")
			if err := writer.Process.Kill(); err != nil {
				t.Fatal(err)
			}
		}
	}
	if err := writer.Wait(); committed < killAt {
		t.Fatalf("the writer ended early: %v", err)
	}

	s := clustertest.Session(t, open(t, dir))
	if a, b := clustertest.Get(t, s, "/a").Version, clustertest.Get(t, s, "/b").Version; a != b || int(a) < committed {
		t.Errorf("versions are %d and %d, want both the same and at least %d", a, b, committed)
	}
	clustertest.WantNames(t, s, "/", "a", "b")
}

func TestLastClientReleasesTheDirectory(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir)
	second := first.Connect()
	clustertest.Close(t, first)
	if _, err := first.Connect().Session(t.Context()); err == nil {
		t.Error("a closed coordinator gave a working client")
	}
	wantOpenError(t, dir, "another muster is using it")
	clustertest.Commit(t, clustertest.Session(t, second), cluster.Create("/late", nil))
	clustertest.Close(t, second)
	clustertest.WantNames(t, clustertest.Session(t, open(t, dir)), "/", "late")
}

func TestOpenRefusesWhatItCannotRead(t *testing.T) {
	check := func(key, value, want string) {
		t.Helper()
		dir := t.TempDir()
		db, err := pebble.Open(dir, &pebble.Options{})
		if err != nil {
			t.Fatal(err)
		}
		if err := db.Set([]byte(key), []byte(value), pebble.Sync); err != nil {
			t.Fatal(err)
		}
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
		wantOpenError(t, dir, want)
	}
	check(formatKey, "2", `has format "2"`)
	check("/key", "short", "damaged")
	check("other", "a record of another program", "not Muster's")
}

func wantOpenError(t *testing.T, dir, want string) {
	t.Helper()
	if _, err := Open(dir); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("Open: got %v, want an error with %q", err, want)
	}
}
