package fetcher

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/store"
)

// standBy passes over the time that the elder's worker reads. Empty blocks carry the cursor along,
// so that no later owner reads that time again.
func (m *machine) standBy(ctx context.Context, found relation, with netip.AddrPort) error {
	s, r := &m.sharing, m.reader
	from, to := r.cursor.Through, min(m.edge(), r.cursor.Through+longestPage)
	if r.cursor.Anchor.Lines > 0 {
		from = r.cursor.From
	}
	// The counters vouch only for their minute.
	if idle := found == sharedIdle && m.edge()-max(r.cursor.Through, r.arrived) < discovery.FlushHorizon-1; idle {
		s.missingFrom = 0
	} else if s.missingFrom == 0 {
		s.missingFrom = max(from, m.began())
	}
	gap := span{}
	if s.missingFrom != 0 {
		gap = span{s.missingFrom, to, store.GapSharedLog}
	}
	first := max(r.cursor.Through, r.arrived)
	step := r.skip(gap, max(to, r.cursor.Through), time.Now())
	for w := first; w < to; w++ {
		step.windows = append(step.windows, content{window: w})
	}
	s.leftTo, m.logCheck = with, logCheck{accounted: to}
	if err := m.commit(ctx, step); err != nil || found == sharedIdle {
		return err
	}
	return fmt.Errorf("%w: it serves the same lines as %s, which are counted once, and one process's calls are served by neither", errSharedLog, with)
}

// takeOver ends standing by. What the elder has stored meanwhile is passed over, unless
// the machine was merely idle, and its lines turn out to be its own.
func (m *machine) takeOver(ctx context.Context, found relation) error {
	s, c, interrupted := &m.sharing, m.reader.cursor, m.reader.doubt.interrupted
	resume := c.Through
	if found != separate || s.missingFrom != 0 {
		siblings, err := m.siblings(ctx, c.Through)
		if err != nil {
			return err
		}
		for _, sibling := range siblings {
			if sibling.Address == s.leftTo {
				resume = max(resume, sibling.written)
			}
		}
	}
	step := m.reader.skip(span{c.Through, resume, store.GapSharedLog}, resume, time.Now())
	m.reader.doubt.interrupted = interrupted
	s.leftTo, s.missingFrom = netip.AddrPort{}, 0
	return m.commit(ctx, step)
}
