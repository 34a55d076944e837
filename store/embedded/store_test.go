package embedded

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/test/storetest"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// holdVariable makes the test binary play a second muster on that directory.
const holdVariable = "MUSTER_TEST_HOLD_DIR"

var (
	series = metric.Series{Epoch: 1, App: 2, Machine: 3}
	block  = metric.Block{Series: series, Window: 1000, Lines: 5, Rows: []byte("rows")}
	note   = store.Document{ID: "a", Group: "g", Number: 1, Body: []byte(`{}`)}
)

func TestMain(m *testing.M) {
	if dir := os.Getenv(holdVariable); dir != "" {
		fmt.Println(hold(dir))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	goleak.VerifyTestMain(m)
}

// hold writes to the directory, and leaves it open.
func hold(dir string) error {
	s, err := Open(dir, zap.NewNop())
	if err != nil {
		return err
	}
	_, err = s.Swap(context.Background(), "notes", []store.Document{note})
	return errors.Join(err, s.Put(context.Background(), []metric.Block{block}))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustOpen(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := Open(dir, zap.NewNop())
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func scanAll(t *testing.T, s *Store) (blocks []metric.Block) {
	t.Helper()
	check(t, s.Scan(t.Context(), store.BlockFilter{Epoch: 1, App: 2, To: 1 << 40}, func(b metric.Block) error {
		b.Rows = bytes.Clone(b.Rows)
		blocks = append(blocks, b)
		return nil
	}))
	return blocks
}

func wantLocked(t *testing.T, dir string) {
	t.Helper()
	_, err := Open(dir, zap.NewNop())
	if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), dir+": another muster is using it") {
		t.Fatalf("Open = %v, want ErrLocked naming %s", err, dir)
	}
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return mustOpen(t, t.TempDir()) })
}

func TestCompaction(t *testing.T) {
	storetest.RunCompaction(t, func(t *testing.T) storetest.Compacting { return mustOpen(t, t.TempDir()) })
}

func TestSecondProcessIsLockedOutUntilTheFirstIsKilled(t *testing.T) {
	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0])
	holder.Env = append(os.Environ(), holdVariable+"="+dir)
	_, err := holder.StdinPipe()
	check(t, err)
	output, err := holder.StdoutPipe()
	check(t, err)
	check(t, holder.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "<nil>\n" {
		t.Fatalf("the other process said %q", line)
	}
	wantLocked(t, dir)
	check(t, holder.Process.Kill())
	_ = holder.Wait() // reports the kill

	s := mustOpen(t, dir)
	if diff := cmp.Diff([]metric.Block{block}, scanAll(t, s)); diff != "" {
		t.Error(diff)
	}
	if notes, err := s.List(t.Context(), "notes", store.DocumentFilter{Group: "g"}); err != nil || len(notes) != 1 {
		t.Errorf("List = %v, %v, want the killed process's document", notes, err)
	}
}

func TestSecondOpenIsLockedOutUnderAnyPath(t *testing.T) {
	dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(dir, link))
	mustOpen(t, dir)
	wantLocked(t, dir)
	wantLocked(t, link)
}

func TestVersionsAndRevisionsOutliveReopening(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "not", "yet")
	s := mustOpen(t, dir)
	check(t, s.Put(t.Context(), []metric.Block{block}))
	revisions, err := s.Swap(t.Context(), "notes", []store.Document{note})
	check(t, err)
	check(t, s.Close())

	s = mustOpen(t, dir)
	older, worse := metric.Block{Series: series, Window: 999}, metric.Block{Series: series, Window: 1000, Lines: 4}
	check(t, s.Put(t.Context(), []metric.Block{older, worse}))
	if diff := cmp.Diff([]metric.Block{older, block}, scanAll(t, s)); diff != "" {
		t.Error(diff)
	}
	if newest, err := s.Newest(t.Context(), []metric.Series{series}); err != nil || newest[series].Lines != block.Lines {
		t.Errorf("Newest = %v, %v, want the block from before", newest, err)
	}
	if notes, err := s.Get(t.Context(), "notes", []string{"a"}); err != nil || notes[0].Revision != revisions[0] {
		t.Errorf("Get = %v, %v, want revision %s", notes, err, revisions[0])
	}
}

func TestUnknownFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	check(t, s.db.Set([]byte{formatSpace}, []byte("99"), pebble.Sync))
	check(t, s.Close())
	for range 2 { // a refusal must free the lock
		if _, err := Open(dir, zap.NewNop()); !errors.Is(err, store.ErrFormat) || !strings.Contains(err.Error(), `"99"`) {
			t.Fatalf("Open = %v, want ErrFormat naming the format", err)
		}
	}
}

func TestNoReadStartsWhileAWriteIsUnsynced(t *testing.T) {
	var watched atomic.Pointer[Store]
	var syncs, readable atomic.Int32
	files := errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if s := watched.Load(); s != nil && op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
			syncs.Add(1)
			if s.mu.TryRLock() {
				readable.Add(1)
				s.mu.RUnlock()
			}
		}
		return nil
	}))
	s, err := open(files, t.TempDir(), zap.NewNop())
	check(t, err)
	watched.Store(s)
	check(t, s.Put(t.Context(), []metric.Block{block}))
	watched.Store(nil)
	check(t, s.Close())
	if syncs.Load() == 0 || readable.Load() > 0 {
		t.Errorf("a reader could start during %d of %d log syncs", readable.Load(), syncs.Load())
	}
}

func TestCloseInterruptsAScan(t *testing.T) {
	s := mustOpen(t, t.TempDir())
	check(t, s.Put(t.Context(), []metric.Block{block, {Series: series, Window: 1001}}))
	closed := make(chan error, 2)
	err := s.Scan(t.Context(), store.BlockFilter{Epoch: 1, App: 2, To: 2000}, func(metric.Block) error {
		go func() { closed <- s.Close() }()
		<-s.closed
		return nil
	})
	if !errors.Is(err, errClosed) {
		t.Errorf("Scan = %v, want %v", err, errClosed)
	}
	check(t, <-closed)
}

func TestAScanOfSomeWindowsFindsThemInEveryFile(t *testing.T) {
	s, err := Open(t.TempDir(), zap.NewNop())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	put := func(from, to metric.Window, lines uint32) {
		var blocks []metric.Block
		for w := from; w < to; w++ {
			for machine := range uint32(20) {
				blocks = append(blocks, metric.Block{Series: metric.Series{Epoch: 1, App: 1 + machine%2, Machine: 1 + machine}, Window: w, Lines: lines, Rows: make([]byte, 500)})
			}
		}
		if err := errors.Join(s.Put(t.Context(), blocks), s.db.Flush()); err != nil {
			t.Fatal(err)
		}
	}
	put(700, 740, 1)
	if err := errors.Join(s.MergeFiles(t.Context()), s.DropBefore(t.Context(), 0)); err != nil {
		t.Fatal(err)
	}
	put(718, 722, 2)
	put(740, 742, 2)
	for from := metric.Window(695); from < 745; from++ {
		got, want := map[metric.Window]uint32{}, map[metric.Window]uint32{}
		for w := max(from, 700); w < min(from+3, 742); w++ {
			if want[w] = 20; 718 <= w && w < 722 || w >= 740 {
				want[w] = 40
			}
		}
		err := s.Scan(t.Context(), store.BlockFilter{Epoch: 1, From: from, To: from + 3}, func(b metric.Block) error { got[b.Window] += b.Lines; return nil })
		if err != nil || !maps.Equal(got, want) {
			t.Errorf("from %d the windows have the lines %v, want %v (%v)", from, got, want, err)
		}
	}
}
