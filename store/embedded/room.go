package embedded

import (
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/internal/util/datadir"
	"github.com/muster-metrics/muster/store"
)

// reservedBytes is left free for compactions, rules, users and retention.
const reservedBytes = 256 << 20

// checkFreeSpace fails when the disk is nearly full. That stops collection before a write fails, which would end
// the process. The lines stay in the services' logs meanwhile. Retention may use half of the reserve.
func (s *Store) checkFreeSpace(ctx context.Context) error {
	usage, err := s.files.GetDiskUsage(s.db.Dir)
	reserve := min(reservedBytes, usage.TotalBytes/4)
	if store.MakesRoom(ctx) {
		reserve /= 2
	}
	if err == nil && usage.AvailBytes < reserve {
		return fmt.Errorf("%w (%s has %d MiB free, and needs %d)", datadir.ErrFull, s.db.Dir, usage.AvailBytes>>20, reserve>>20)
	}
	return nil // if the system does not report free space, the write is simply tried
}

// drop deletes the keys from <= key < to, with whatever else also adds to the batch. Pebble
// frees their files as later writes fill its memtable. A full disk gets no such writes, so
// there the range is compacted at once.
func (s *Store) drop(ctx context.Context, from, to []byte, also func(*pebble.Batch) error) error {
	err := s.write(ctx, func(batch *pebble.Batch) error {
		if also != nil {
			if err := also(batch); err != nil {
				return err
			}
		}
		return batch.DeleteRange(from, to, nil)
	})
	if err != nil || s.checkFreeSpace(context.Background()) == nil {
		return err
	}
	return s.mergeFiles(ctx, from, to)
}
