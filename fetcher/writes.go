package fetcher

import (
	"context"

	"github.com/muster-metrics/muster/store"
)

// write stores the blocks of m.unstored. Once that has failed they go in batches apart
// from first attempts, so that an index which is slow to refuse delays no other machine.
func (m *machine) write(ctx context.Context) error {
	batches := m.fetcher.writes
	if m.unstored.failed {
		batches = m.fetcher.rewrites
	}
	_, err := batches.Do(ctx, m.unstored.blocks...)
	err = store.ErrorFor(m.series, err)
	m.unstored.failed = err != nil
	return err
}
