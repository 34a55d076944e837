// Package embedded keeps a single node's data in a local directory, on Pebble.
package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/util/ctxlock"
	"github.com/muster-metrics/muster/internal/util/datadir"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// format names the layout in keys.go, and what the values may be. Each only adds to the one before:
	// format 2 demand in roll-ups, and format 3 chunks and the layout's cut.
	format = "3"
	// Pebble counts its memtables against the cache, so this bounds both.
	cacheBytes      = 20 << 20
	memtableBytes   = 4 << 20
	tableBlockBytes = 16 << 10
)

// ErrLocked reports a directory that is already open, in this process or another.
var ErrLocked = datadir.ErrLocked

var errClosed = errors.New("the embedded store is closed")

var _ store.Store = (*Store)(nil)

// A Store is an open data directory.
type Store struct {
	db      *datadir.DB
	files   vfs.FS
	closed  chan struct{}
	close   func() error
	readers sync.WaitGroup

	// Pebble shows a write before its log is synced. So a writer holds mu until
	// the sync ends, and a reader holds it, shared, just to take its iterator.
	mu sync.RWMutex
	// heads caches the head of each series that has been written to.
	heads   map[metric.Series]head
	packing packing
	// value is a writer's scratch space.
	value []byte

	blocks     layout
	compacting ctxlock.Mutex
}

// Open opens the directory, and creates it if need be. It returns ErrLocked or
// store.ErrFormat. If the disk later fails a write, Pebble cannot go on, and
// ends the process through log.Fatal.
func Open(dir string, log *zap.Logger) (*Store, error) {
	s, err := open(vfs.Default, dir, log)
	if err != nil {
		return nil, fmt.Errorf("open data directory %s: %w", dir, err)
	}
	return s, nil
}

func open(files vfs.FS, dir string, log *zap.Logger) (*Store, error) {
	options := &pebble.Options{
		FS:                          files,
		CacheSize:                   cacheBytes,
		MemTableSize:                memtableBytes,
		MemTableStopWritesThreshold: 3,
		// Blocks are deleted within minutes, so merging their files early is wasted.
		L0CompactionThreshold:   8,
		L0StopWritesThreshold:   32,
		BlockPropertyCollectors: []func() pebble.BlockPropertyCollector{newWindowsCollector},
	}
	// Roll-ups repeat little, but use few byte values, which only zstd makes use of.
	options.Levels[0].BlockSize = tableBlockBytes
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings {
		settings := pebble.UniformDBCompressionSettings(sstable.ZstdCompression)
		settings.Levels[0] = sstable.SnappyCompression // those files are soon merged
		return settings
	})
	// Chunks are packed already, and blocks are kept only for minutes.
	options.Experimental.SpanPolicyFunc = pebble.MakeStaticSpanPolicyFunc(
		bytes.Compare, pebble.KeyRange{Start: []byte{chunkSpace}, End: []byte{blockSpace + 1}}, pebble.SpanPolicy{PreferFastCompression: true})
	db, err := datadir.Open(dir, options, log.Named("pebble"))
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, files: files, closed: make(chan struct{}), heads: map[metric.Series]head{}, blocks: layout{space: blockSpace}}
	s.close = sync.OnceValue(s.shutDown)
	if err := s.checkFormat(); err != nil {
		return nil, errors.Join(datadir.Explain(err), s.Close())
	}
	return s, nil
}

var cutKey = []byte{formatSpace, 'c'}

// checkFormat reads the layout, or moves a new or older directory to today's format.
func (s *Store) checkFormat() error {
	stored, err := get(s.db, []byte{formatSpace})
	switch {
	case errors.Is(err, pebble.ErrNotFound), string(stored) == "1", string(stored) == "2":
		return s.migrate()
	case err != nil:
		return err
	case string(stored) != format:
		return fmt.Errorf("%w %q: this release reads format %s, so upgrade Muster or choose another --data-dir",
			store.ErrFormat, stored, format)
	}
	cut, err := get(s.db, cutKey)
	if err != nil || len(cut) != numberSize {
		return errors.Join(errCorrupt, err)
	}
	s.blocks.cut = metric.Window(readNumber(cut))
	return nil
}

// migrate puts the layout's cut after all stored blocks, so none has to move.
func (s *Store) migrate() error {
	last, found, err := s.lastLooseBefore(context.Background(), endOfTime)
	if err != nil {
		return err
	}
	if found {
		s.blocks.cut = last.Floor(metric.Hour) + metric.Hour
	}
	return s.write(context.Background(), func(batch *pebble.Batch) error {
		return errors.Join(batch.Set(cutKey, appendNumber(nil, int64(s.blocks.cut)), nil), batch.Set([]byte{formatSpace}, []byte(format), nil))
	})
}

// Ping implements store.Store.
func (s *Store) Ping(ctx context.Context) error {
	select {
	case <-s.closed:
		return errClosed
	default:
		return ctx.Err()
	}
}

// MergeFiles merges all files now, as Pebble would over time.
func (s *Store) MergeFiles(ctx context.Context) error {
	return s.mergeFiles(ctx, []byte{0}, []byte{0xff})
}

// mergeFiles merges the files of a key range. It holds no iterator meanwhile, since that would keep the old files
// on the disk.
func (s *Store) mergeFiles(ctx context.Context, from, to []byte) error {
	iter, err := s.startReading(ctx, nil)
	if err != nil {
		return annotate("merge files", err)
	}
	defer s.readers.Done()
	return annotate("merge files", datadir.Explain(errors.Join(iter.Close(), s.db.Compact(ctx, from, to, true))))
}

// Close interrupts scans, waits for all calls to return and frees the
// directory. Later calls fail, except that Close may be repeated.
func (s *Store) Close() error { return s.close() }

func (s *Store) shutDown() error {
	s.mu.Lock()
	close(s.closed)
	s.mu.Unlock()
	s.readers.Wait()
	return s.db.Close()
}

// write commits what fill puts in the batch, atomically and durably. No other
// write runs meanwhile, and reads from the batch see its own changes.
func (s *Store) write(ctx context.Context, fill func(*pebble.Batch) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.Ping(ctx); err != nil {
		return err
	}
	batch := s.db.NewIndexedBatch()
	defer batch.Close()
	err := fill(batch)
	if err == nil && !batch.Empty() {
		err = batch.Commit(pebble.Sync)
	}
	if err != nil {
		clear(s.heads) // it may be ahead of the disk
	}
	return datadir.Explain(err)
}

// read calls use with an iterator over a snapshot that holds only synced writes.
func (s *Store) read(ctx context.Context, use func(*pebble.Iterator) error) error {
	return s.readWith(ctx, nil, use)
}

func (s *Store) readWith(ctx context.Context, options *pebble.IterOptions, use func(*pebble.Iterator) error) (err error) {
	iter, err := s.startReading(ctx, options)
	if err != nil {
		return err
	}
	defer s.readers.Done()
	defer func() { err = datadir.Explain(cmp.Or(err, iter.Close())) }()
	return use(iter)
}

func (s *Store) startReading(ctx context.Context, options *pebble.IterOptions) (*pebble.Iterator, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if err := s.Ping(ctx); err != nil {
		return nil, err
	}
	iter, err := s.db.NewIter(options)
	if err == nil {
		s.readers.Add(1)
	}
	return iter, err
}
