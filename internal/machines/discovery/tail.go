package discovery

import (
	"context"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// FlushHorizon is how long Sentinel may buffer log lines. A window that was still
// empty when it was read that long after its end stays empty.
const FlushHorizon = metric.Minute

// FirstUnsettled returns the first window of a log that may have lines which the cursor has not passed.
func FirstUnsettled(c metric.Cursor) metric.Window { return max(c.From, c.Through-FlushHorizon) }

// NewestBlocks returns the newest stored block of each stay's machine, or a zero block if it has none.
type NewestBlocks func(context.Context, []store.Stay) ([]metric.Block, error)

// RecordTails stores a gap for the unread tail of each departed machine's log: the time from its
// stored cursor to its departure. A stay may be closed only after this has succeeded.
func RecordTails(ctx context.Context, documents store.Documents, newest NewestBlocks, stays ...store.Stay) error {
	blocks, err := newest(ctx, stays)
	if err != nil {
		return err
	}
	var gaps []store.Gap
	for i, stay := range stays {
		from, to := max(metric.WindowAt(stay.Began()), FirstUnsettled(blocks[i].Cursor)), metric.WindowAt(stay.Departed)+1
		if from < to {
			gaps = append(gaps, store.Gap{App: stay.App, Address: stay.Address, From: from, To: to, Cause: store.GapUnreadTail})
		}
	}
	return store.AddGaps(ctx, documents, gaps)
}
