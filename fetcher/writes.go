package fetcher

import (
	"context"

	"github.com/muster-metrics/muster/store"
)

// write stores the blocks of m.unstored. Retries are batched apart from first attempts, so that an index which
// fails slowly delays no other machine.
func (m *machine) write(ctx context.Context) error {
	batches := m.fetcher.writes
	if m.unstored.failed {
		batches = m.fetcher.retries
	}
	_, err := batches.Do(ctx, m.unstored.blocks...)
	err = store.ErrorFor(m.series, err)
	m.unstored.failed = err != nil
	return err
}
