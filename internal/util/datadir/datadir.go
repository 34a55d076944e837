// Package datadir opens a Pebble database so that a locked, damaged, full or
// newer directory gets a clear error, and stays as it is.
package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
)

var (
	// ErrLocked reports a directory that is already open, in this process or another.
	ErrLocked = errors.New("another muster is using it")
	// ErrDamaged reports files that are missing, or not as they were written.
	ErrDamaged = errors.New("the data directory is damaged: keep it, and restore a backup into another --data-dir")
	// ErrFull reports a disk without room.
	ErrFull = errors.New("the disk is full: free some space, or shorten --keep-blocks")
)

// A DB is an open database that holds its directory's lock.
type DB struct {
	*pebble.DB
	// Dir has no symbolic link in it.
	Dir  string
	lock *pebble.Lock
}

// Open makes the directory if need be, and completes the options. If the disk later
// fails a write to Pebble's log, Pebble cannot go on, and ends the process through log.Fatal.
func Open(dir string, options *pebble.Options, log *zap.Logger) (*DB, error) {
	dir, lock, err := lockDirectory(dir)
	if err != nil {
		return nil, Explain(err)
	}
	files, err := os.ReadDir(dir)
	// If the manifest is missing, Pebble would create an empty database and delete these files.
	options.ErrorIfNotExists = err != nil || slices.ContainsFunc(files, func(file fs.DirEntry) bool {
		return strings.HasSuffix(file.Name(), ".sst") || strings.HasSuffix(file.Name(), ".log")
	})
	if err := checkRoomToOpen(options.FS, dir, files); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	// From this format on, Pebble tells a damaged log from one that a crash cut short.
	options.FormatMajorVersion = pebble.FormatTableFormatV6
	options.Lock, options.Logger = lock, logger{log.Sugar(), dir}
	// The default scheduler wakes ten times a second to see whether more merges may run at once. Here that is always one.
	options.Experimental.CompactionScheduler = pebble.NewConcurrencyLimitSchedulerWithNoPeriodicGrantingForTest()
	options.EventListener = &pebble.EventListener{
		BackgroundError: backOff(log),
		// By default this is fatal. The read that met the damage fails, and all else goes on.
		DataCorruption: func(info pebble.DataCorruptionInfo) { log.Error(ErrDamaged.Error(), zap.String("file", info.Path)) },
	}
	db, err := pebble.Open(dir, options)
	if err != nil {
		return nil, errors.Join(explainOpening(err), lock.Close())
	}
	return &DB{db, dir, lock}, nil
}

// flushTimeout bounds the wait on a full disk, on which a flush never ends.
const flushTimeout = 5 * time.Second

// Close frees the directory. It first empties the log into a table, since damage to
// a log's last 32 KiB looks like a crash, and would go unnoticed.
func (db *DB) Close() error {
	flushed, err := db.AsyncFlush()
	if err == nil {
		select {
		case <-flushed:
		case <-time.After(flushTimeout):
		}
	}
	return errors.Join(err, Explain(db.DB.Close()), db.lock.Close())
}

// lockDirectory also returns the directory's real path. Within one process
// Pebble tells locks apart by path, so two spellings would both get the lock.
func lockDirectory(dir string) (string, *pebble.Lock, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", nil, err
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil {
		return "", nil, err
	}
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if _, unwritable := errors.AsType[*fs.PathError](err); err != nil && !unwritable {
		err = fmt.Errorf("%w (%w): stop that one, or choose another --data-dir", ErrLocked, err)
	}
	return dir, lock, err
}

// Explain puts ErrDamaged or ErrFull before an error of Pebble's, where one applies.
func Explain(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return fmt.Errorf("%w (%w)", ErrFull, err)
	case pebble.IsCorruptionError(err), errors.Is(err, pebble.ErrDBDoesNotExist), errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return err
}

// explainOpening explains an error of pebble.Open. Any error that is not from the operating system means damaged or
// newer files.
func explainOpening(err error) error {
	if _, refused := errors.AsType[syscall.Errno](err); refused {
		return Explain(err)
	}
	if strings.Contains(err.Error(), "unknown format major version") { // Pebble has no value for it
		return fmt.Errorf("a later Muster wrote it: upgrade, or choose another --data-dir (%w)", err)
	}
	return fmt.Errorf("%w (%w)", ErrDamaged, err)
}

type logger struct {
	*zap.SugaredLogger
	dir string
}

// Infof logs Pebble's routine messages at debug level, which mean nothing to an operator.
func (l logger) Infof(format string, args ...any) { l.Debugf(format, args...) }

// Fatalf must not return: Pebble would go on as if a failed write had succeeded.
func (l logger) Fatalf(format string, args ...any) {
	l.SugaredLogger.Fatalf("cannot go on writing to %s; what was stored is kept, so mend the cause and start again: %s", l.dir, fmt.Sprintf(format, args...))
}
