package standalone

import (
	"context"
	"errors"
	"os"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-metrics/muster/cluster/internal/backend"
	"github.com/muster-metrics/muster/internal/util/datadir"
)

// A flush is a group of changes that are written with one sync.
type flush struct {
	changes  []change
	sequence uint64
	done     chan struct{}
	err      error // set before done closes
}

// A disk writes the tree's changes to Pebble, in order, on its own goroutine.
type disk struct {
	db     *datadir.DB
	wake   chan struct{}
	writer sync.WaitGroup

	mu      sync.Mutex
	pending *flush // not yet taken by the writer
	newest  *flush
}

// openDisk fills t from dir.
func openDisk(dir string, t *tree) (*disk, error) {
	db, err := datadir.Open(dir, &pebble.Options{CacheSize: 1 << 20, MemTableSize: 2 << 20}, errorLog())
	if err != nil {
		return nil, err
	}
	if err := load(db.DB, t); err != nil {
		return nil, errors.Join(datadir.Explain(err), db.Close())
	}
	d := &disk{db: db, wake: make(chan struct{}, 1)}
	d.writer.Go(d.write)
	return d, nil
}

// enqueue adds one commit to the next flush. Calls come in commit order.
func (d *disk) enqueue(changes []change, sequence uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending == nil {
		d.pending = &flush{done: make(chan struct{})}
		d.newest = d.pending
		backend.Signal(d.wake)
	}
	d.pending.changes = append(d.pending.changes, changes...)
	d.pending.sequence = sequence
}

// wait blocks until all that was enqueued before the call is durable.
func (d *disk) wait(ctx context.Context) error {
	d.mu.Lock()
	f := d.newest
	d.mu.Unlock()
	if f == nil {
		return nil
	}
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (d *disk) write() {
	// After one failed write all later ones fail too, since they depend on the changes that are missing.
	var failure error
	for range d.wake {
		d.mu.Lock()
		f := d.pending
		d.pending = nil
		d.mu.Unlock()
		if failure == nil {
			failure = save(d.db.DB, f.changes, f.sequence)
		}
		f.changes, f.err = nil, failure
		close(f.done)
	}
}

// close finishes what is enqueued. Nothing may be enqueued afterwards.
func (d *disk) close() error {
	close(d.wake)
	d.writer.Wait()
	return d.db.Close()
}

// errorLog writes Pebble's fatal and background errors to standard error, since no call can return them.
func errorLog() *zap.Logger {
	encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
	return zap.New(zapcore.NewCore(encoder, zapcore.Lock(os.Stderr), zapcore.ErrorLevel))
}
