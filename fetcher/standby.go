package fetcher

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/store"
)

// standBy skips the time that the older sibling's worker reads. It writes empty blocks to store the cursor, so
// that no later owner reads that time again.
func (m *machine) standBy(ctx context.Context, found logRelation, with netip.AddrPort) error {
	s, r := &m.sharing, m.reader
	from, to := r.cursor.Through, min(m.edge(), r.cursor.Through+longestPage)
	if r.cursor.Anchor.Lines > 0 {
		from = r.cursor.From
	}
	// The counters cover only the last minute, so they cannot show that the machine was idle before that.
	if idle := found == sharedIdle && m.edge()-max(r.cursor.Through, r.arrived) < discovery.FlushHorizon-1; idle {
		s.missingFrom = 0
	} else if s.missingFrom == 0 {
		s.missingFrom = max(from, m.began())
	}
	gap := gapSpan{}
	if s.missingFrom != 0 {
		gap = gapSpan{s.missingFrom, to, store.GapSharedLog}
	}
	first := max(r.cursor.Through, r.arrived)
	step := r.skip(gap, max(to, r.cursor.Through), time.Now())
	r.continuity.interrupted = false // the time of any earlier process is skipped too
	for w := first; w < to; w++ {
		step.windows = append(step.windows, windowLines{window: w})
	}
	s.readBy, m.logCheck = with, logCheck{uncheckedFrom: to}
	if err := m.commit(ctx, step); err != nil || found == sharedIdle {
		return err
	}
	return fmt.Errorf("%w: it serves the same lines as %s, which are counted once, and one process's calls are served by neither", errSharedLog, with)
}

// takeOver makes the machine read its log again after standing by. It skips what the sibling has stored
// meanwhile, unless the machine was only idle and the log has turned out to be its own.
func (m *machine) takeOver(ctx context.Context, found logRelation) error {
	s, c := &m.sharing, m.reader.cursor
	resume := c.Through
	if found != separate || s.missingFrom != 0 {
		_, siblings, err := m.hostStays(ctx, c.Through)
		if err != nil {
			return err
		}
		for _, sibling := range siblings {
			if sibling.Address == s.readBy {
				resume = max(resume, sibling.written)
			}
		}
	}
	step := m.reader.skip(gapSpan{c.Through, resume, store.GapSharedLog}, resume, time.Now())
	s.readBy, s.missingFrom = netip.AddrPort{}, 0
	return m.commit(ctx, step)
}
