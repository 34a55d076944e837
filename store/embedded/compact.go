package embedded

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// chunkBytesPerWrite bounds compaction's memory, and how long it holds up other writes.
const chunkBytesPerWrite = 1 << 20

var _ store.Compactor = (*Store)(nil)

// A packing is the partition that is being packed. Store.mu guards it.
type packing struct {
	from, to metric.Window
	// changed says that it has had a block put since it was read, so its blocks must not be deleted.
	changed bool
}

func (p *packing) note(put metric.Window) { p.changed = p.changed || p.from <= put && put < p.to }

// Upgrade implements store.Compactor. No other node can use the directory, so Open has done that.
func (s *Store) Upgrade(ctx context.Context) error { return s.Ping(ctx) }

// Compact implements store.Compactor. It packs whole partitions, the newest first, so that a backlog holds up no
// new blocks. A partition that fails does not hold up the others.
func (s *Store) Compact(ctx context.Context, before metric.Window) (blocks int, failure error) {
	if err := s.compacting.Lock(ctx); err != nil {
		return 0, err
	}
	defer s.compacting.Unlock()
	for {
		window, found, err := s.lastLooseBefore(ctx, before)
		if err != nil || !found {
			return blocks, annotate("compact blocks", cmp.Or(failure, err))
		}
		from, to := s.blocks.partition(window)
		packed, err := s.pack(ctx, from, to)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("those from %s: %w", from.Time(), err))
		}
		before, blocks = from, blocks+packed
	}
}

// lastLooseBefore returns a window of the last partition that has blocks, and is before the given window's.
func (s *Store) lastLooseBefore(ctx context.Context, before metric.Window) (window metric.Window, found bool, err error) {
	err = s.readWith(ctx, &pebble.IterOptions{LowerBound: []byte{blockSpace}, UpperBound: s.blocks.start(before)}, func(iter *pebble.Iterator) (err error) {
		if found = iter.Last(); found {
			_, window, err = parseBlockKey(iter.Key())
		}
		return err
	})
	return window, found, err
}

// pack adds a partition's blocks to their chunks, and then deletes them all at once.
func (s *Store) pack(ctx context.Context, from, to metric.Window) (int, error) {
	s.mu.Lock()
	s.packing = packing{from: from, to: to}
	s.mu.Unlock()
	w := chunkWriter{store: s}
	err := s.readWith(ctx, &pebble.IterOptions{LowerBound: s.blocks.start(from), UpperBound: s.blocks.start(to)}, func(iter *pebble.Iterator) error {
		for iter.First(); iter.Valid(); iter.Next() {
			series, window, keyErr := parseBlockKey(iter.Key())
			value, valueErr := iter.ValueAndErr()
			block, err := metric.UnmarshalBlock(series, window, bytes.Clone(value))
			if err = cmp.Or(keyErr, valueErr, err); err == nil {
				err = w.add(ctx, block)
			}
			if err != nil {
				return err
			}
		}
		return w.endChunk()
	})
	if err == nil {
		err = w.flush(ctx)
	}
	if err != nil {
		return 0, err
	}
	return w.count, s.write(ctx, func(batch *pebble.Batch) error {
		if s.packing.changed {
			return nil
		}
		return batch.DeleteRange(s.blocks.start(from), s.blocks.start(to), nil)
	})
}

// A chunkWriter takes blocks in the order of their keys, and stores their chunks.
type chunkWriter struct {
	store  *Store
	packer metric.Packer
	// blocks are those of the chunk that is being read.
	blocks       []metric.Block
	chunks       []metric.Chunk
	bytes, count int
}

func (w *chunkWriter) add(ctx context.Context, block metric.Block) (err error) {
	if len(w.blocks) > 0 && block.ChunkID() != w.blocks[0].ChunkID() {
		if err = w.endChunk(); err == nil && w.bytes >= chunkBytesPerWrite {
			err = w.flush(ctx)
		}
	}
	w.blocks, w.count = append(w.blocks, block), w.count+1
	return err
}

func (w *chunkWriter) endChunk() error {
	if len(w.blocks) == 0 {
		return nil
	}
	id := w.blocks[0].ChunkID()
	stored, err := get(w.store.db, chunkLayout.key(id.Series, id.Start))
	if err != nil && !errors.Is(err, pebble.ErrNotFound) {
		return err
	}
	chunk, err := w.packer.Add(metric.Chunk{Series: id.Series, Start: id.Start, Data: stored}, w.blocks)
	if w.blocks = w.blocks[:0]; err == nil && !bytes.Equal(chunk.Data, stored) {
		w.chunks, w.bytes = append(w.chunks, chunk), w.bytes+len(chunk.Data)
	}
	return err
}

func (w *chunkWriter) flush(ctx context.Context) error {
	chunks := w.chunks
	w.chunks, w.bytes = nil, 0
	return w.store.write(ctx, func(batch *pebble.Batch) error {
		err := w.store.checkFreeSpace(ctx)
		for i := 0; err == nil && i < len(chunks); i++ {
			err = batch.Set(chunkLayout.key(chunks[i].Series, chunks[i].Start), chunks[i].Data, nil)
		}
		return err
	})
}
