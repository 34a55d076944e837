package embedded

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/util/datadir"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

type fillingDisk struct {
	vfs.FS
	free atomic.Uint64
}

func (d *fillingDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 100 << 30, AvailBytes: d.free.Load()}, nil
}

func TestANearlyFullDiskRefusesOnlyNewSeries(t *testing.T) {
	disk := &fillingDisk{FS: vfs.Default}
	disk.free.Store(reservedBytes)
	s, err := open(disk, t.TempDir(), zap.NewNop())
	check(t, err)
	defer func() { check(t, s.Close()) }()
	check(t, s.Put(t.Context(), []metric.Block{block}))

	disk.free.Store(reservedBytes - 1)
	later := []metric.Block{{Series: series, Window: 1001}}
	for _, err := range []error{s.Put(t.Context(), later), s.PutRollups(t.Context(), []store.Rollup{{}})} {
		if !errors.Is(err, datadir.ErrFull) || !strings.Contains(err.Error(), "255 MiB free") {
			t.Errorf("got %v", err)
		}
	}
	_, err = s.Swap(t.Context(), "notes", []store.Document{note})
	check(t, errors.Join(err, s.DropBefore(t.Context(), 1)))

	disk.free.Store(reservedBytes)
	check(t, s.Put(t.Context(), later))
	if len(scanAll(t, s)) != 2 {
		t.Errorf("it holds %v", scanAll(t, s))
	}
}

func TestAFullDiskIsRefusedAtTheStart(t *testing.T) {
	disk, dir := &fillingDisk{FS: vfs.Default}, written(t)
	disk.free.Store(1 << 20)
	if _, err := open(disk, dir, zap.NewNop()); !errors.Is(err, datadir.ErrFull) {
		t.Fatalf("got %v", err)
	}
	if blocks := scanAll(t, mustOpen(t, dir)); len(blocks) != 200 {
		t.Errorf("with room again it holds %d blocks", len(blocks))
	}
}

// written returns a directory as a crash leaves it, with blocks in a table, and more in the log.
func written(t *testing.T) string {
	s := mustOpen(t, t.TempDir())
	for window := range metric.Window(200) {
		check(t, s.Put(t.Context(), []metric.Block{{Series: series, Window: window, Rows: bytes.Repeat([]byte{byte(window)}, 1000)}}))
		if window == 100 {
			check(t, s.MergeFiles(t.Context()))
		}
	}
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(s.db.Dir)))
	return dir
}

// newest returns the last file that matches.
func newest(t *testing.T, dir, pattern string) (path string, content []byte) {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	check(t, err)
	content, err = os.ReadFile(paths[len(paths)-1])
	check(t, err)
	return paths[len(paths)-1], content
}

func dataFiles(t *testing.T, dir string) map[string]string {
	paths, err := filepath.Glob(filepath.Join(dir, "0*"))
	check(t, err)
	files := map[string]string{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		check(t, err)
		files[path] = string(data)
	}
	return files
}

func TestADamagedOrNewerDirectoryIsRefusedAndKept(t *testing.T) {
	remove := func(path string, _ []byte) error { return os.Remove(path) }
	scribble := func(path string, content []byte) error {
		copy(content[20:], "scribbled")
		return os.WriteFile(path, content, 0o600)
	}
	for name, c := range map[string]struct {
		pattern string
		harm    func(path string, content []byte) error
		want    string
	}{
		"no marker":        {"marker.manifest.*", remove, "is damaged"},
		"no manifest":      {"MANIFEST-*", func(path string, _ []byte) error { return removeAll(filepath.Dir(path), "MANIFEST-*") }, "is damaged"},
		"no table":         {"*.sst", remove, "is damaged"},
		"a cut table":      {"*.sst", func(path string, _ []byte) error { return os.Truncate(path, 100) }, "is damaged"},
		"a scribbled log":  {"*.log", scribble, "is damaged"},
		"a later Pebble's": {"marker.format-version.*", func(path string, _ []byte) error { return os.Rename(path, path[:len(path)-3]+"999") }, "a later Muster"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := written(t)
			check(t, c.harm(newest(t, dir, c.pattern)))
			before := dataFiles(t, dir)
			s, err := Open(dir, zap.NewNop())
			if err == nil {
				check(t, s.Close())
			}
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), dir) {
				t.Errorf("Open = %v, want %q", err, c.want)
			}
			after := dataFiles(t, dir)
			maps.DeleteFunc(before, func(path, data string) bool { return after[path] == data })
			if len(before) > 0 {
				t.Errorf("%d files were changed or removed", len(before))
			}
		})
	}
}

func removeAll(dir, pattern string) error {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	for _, path := range paths {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

func TestDamageInATableFailsOnlyTheReadsThatMeetIt(t *testing.T) {
	dir := written(t)
	var path, largest string // which has the blocks
	for name, data := range dataFiles(t, dir) {
		if strings.HasSuffix(name, ".sst") && len(data) > len(largest) {
			path, largest = name, data
		}
	}
	content := []byte(largest)
	content[50] ^= 1
	check(t, os.WriteFile(path, content, 0o600))
	s := mustOpen(t, dir)
	scan := func(from metric.Window) error {
		return s.Scan(t.Context(), store.BlockFilter{Epoch: 1, App: 2, Machine: 3, From: from, To: 200}, func(metric.Block) error { return nil })
	}
	if err := scan(0); !errors.Is(err, datadir.ErrDamaged) {
		t.Errorf("Scan = %v", err)
	}
	check(t, scan(90))
}
