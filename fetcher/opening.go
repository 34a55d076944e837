package fetcher

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// Sentinel does not index the second in which its metric writer starts, and serves that
// only to a read that begins on an earlier line. An anchor is such a line. This file is
// about a cursor that has none.

// opens reports whether the lines are the first that an anchorless cursor meets, with room for a hidden second before them.
func (m *machine) opens(lines []sentinel.Line) bool {
	c := m.reader.cursor
	if c.Anchor.Lines > 0 {
		m.logCheck.openedWithLines = false
		return false
	}
	return !m.logCheck.openedWithLines && len(lines) > 0 && lines[0].Second > (c.From+c.Offset).Start()
}

// openingTries keeps a service that fails the check's requests from never being read.
const openingTries = 3

// checkFirstLines is checkOpening for a log whose first visible line is in the second.
func (m *machine) checkFirstLines(ctx context.Context, visible int64) error {
	check := &m.logCheck
	err := m.checkOpening(ctx)
	if transient(err) {
		if check.openingFailures++; check.openingFailures >= openingTries {
			window := metric.WindowOf(visible-1) - m.reader.cursor.Offset
			err = m.addGap(ctx, span{window, window + 1, store.GapFirstSecond})
		}
	}
	if err == nil {
		check.openedWithLines, check.openingFailures = true, 0
	}
	return err
}

// checkOpening makes the reader start on an earlier line if that shows a hidden second. If the
// log has no earlier line, it stores the time that may hold one as a gap.
func (m *machine) checkOpening(ctx context.Context) error {
	p, c := m.probe(), m.reader.cursor
	from := (c.From + c.Offset).Start()
	head, err := p.head(ctx)
	switch {
	case err != nil:
	case head.second != 0 && head.second < from:
		err = m.reachBack(ctx, head.second, from)
	case m.countsInMemory(): // a Go service serves every second
		err = m.markFirstSecond(ctx, head.second)
	}
	if transient(err) || errors.Is(err, errStore) {
		return err
	}
	return nil // the reader deals with a log that cannot be read
}

// reachBack is given a second with a line, before the second from.
func (m *machine) reachBack(ctx context.Context, earlier, from int64) error {
	p := m.probe()
	visible, err := p.firstSecond(ctx, from)
	// Bisect for the last line before from, so that a read from there is short.
	for empty, next := from, from-metric.WindowSeconds; err == nil && empty-earlier > metric.WindowSeconds; next = (earlier + empty) / 2 {
		var found sample
		if found, err = p.firstSecond(ctx, next); found.second >= next && found.second < empty {
			earlier = found.second
		} else {
			empty = next
		}
	}
	if err != nil {
		return err
	}
	last := time.Now().Add(m.clock.skew).Unix()
	if visible.second != 0 {
		last = visible.second - 1
	}
	return p.read(ctx, earlier, last, func(reply *sentinel.Reply) {
		if len(linesFrom(reply.Lines, from)) > 0 {
			m.reader.lineBefore = metric.WindowOf(earlier) - m.reader.cursor.Offset
		}
	})
}

// markFirstSecond is given the log's first visible second, or 0. The counters prove
// whether calls came before that, but only for the last minute.
func (m *machine) markFirstSecond(ctx context.Context, visible int64) error {
	check, c := &m.logCheck, m.reader.cursor
	counters, err := m.probe().exactCounters(ctx)
	if err != nil {
		return err
	}
	now := time.Now().Add(m.clock.skew).Unix()
	var logged int64
	if !counters.Clock.IsZero() {
		now = counters.Clock.Unix()
		awaitFlush(ctx, counters.Clock)
		err := m.probe().read(ctx, now-sentinel.CountedSeconds, now, func(reply *sentinel.Reply) {
			logged = reply.Calls(now-sentinel.CountedSeconds, now-1).Total()
			if visible == 0 && len(reply.Lines) > 0 {
				visible = reply.Lines[0].Second
			}
		})
		if err != nil {
			return err
		}
	}
	hidden := counters.Earlier.Total() - logged
	if visible == 0 {
		hidden, visible = hidden+counters.Recent, math.MaxInt64
	}
	if !counters.Exact {
		hidden = max(hidden, 1)
	}
	// last is the latest second that may be hidden.
	last := min(visible-1, now-sentinel.CountedSeconds-1)
	if hidden > 0 && (hidden > check.excused || time.Now().After(check.excusedUntil)) {
		last = min(visible-1, now)
		check.excuse(hidden)
	}
	gap := span{check.accounted, metric.WindowOf(last) - c.Offset + 1, store.GapFirstSecond}
	if last == visible-1 { // the log may be older than the time that Muster answers for
		gap.from = min(gap.from, gap.to-1)
	}
	gap.from = max(gap.from, c.From)
	return m.addGap(ctx, gap)
}
