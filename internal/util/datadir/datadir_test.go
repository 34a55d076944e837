package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(dir string, disk vfs.FS) (*DB, error) {
	return Open(dir, &pebble.Options{FS: disk}, zap.NewNop())
}

func TestADirectoryIsLockedUnderEveryPathUntilClose(t *testing.T) {
	dir, link := filepath.Join(t.TempDir(), "new"), filepath.Join(t.TempDir(), "link")
	db, err := open(dir, nil)
	must(t, err)
	must(t, os.Symlink(dir, link))
	for _, path := range []string{dir, link} {
		if _, err := open(path, nil); !errors.Is(err, ErrLocked) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	must(t, db.Close())
	db, err = open(link, nil)
	must(t, err)
	must(t, db.Close())
}

func TestFilesWithoutAManifestAreRefusedAndKept(t *testing.T) {
	for _, name := range []string{"000004.sst", "000002.log"} {
		file := filepath.Join(t.TempDir(), name)
		must(t, os.WriteFile(file, []byte("data"), 0o600))
		for range 2 { // the second attempt shows that the first released the lock
			if _, err := open(filepath.Dir(file), nil); !errors.Is(err, ErrDamaged) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if data, err := os.ReadFile(file); string(data) != "data" {
			t.Errorf("%s now holds %q (%v)", name, data, err)
		}
	}
}

type smallDisk struct{ vfs.FS }

func (smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: 1<<20 + 100}, nil
}

func TestOpeningNeedsRoomForACopyOfTheLogs(t *testing.T) {
	for size, want := range map[int]error{100: ErrDamaged, 101: ErrFull} { // with room, it goes on to find no manifest
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "000002.log"), make([]byte, size), 0o600))
		if _, err := open(dir, smallDisk{vfs.Default}); !errors.Is(err, want) {
			t.Errorf("with a log of %d bytes: got %v, want %v", size, err, want)
		}
	}
}

func TestAnErrorOfOpeningNamesItsCause(t *testing.T) {
	for cause, want := range map[error]string{
		&fs.PathError{Op: "write", Err: syscall.ENOSPC}: "the disk is full",
		&fs.PathError{Op: "open", Err: syscall.ENOENT}:  "the data directory is damaged",
		&fs.PathError{Op: "open", Err: syscall.EACCES}:  "open : permission denied",
		errors.New("unknown format major version 99"):   "a later Muster wrote it",
		errors.New("bad magic number"):                  "the data directory is damaged",
	} {
		if err := explainOpening(cause); !strings.HasPrefix(err.Error(), want) || !errors.Is(err, cause) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
