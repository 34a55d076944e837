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

// Sentinel does not index the second in which its metric writer starts. It serves that hidden second only to a
// read that begins on an earlier line. A cursor with an anchor always reads that way. This file handles a cursor
// without one.

// needsStartCheck reports whether these are the first lines that a cursor without an anchor meets, and a hidden
// second could lie between the cursor and them.
func (m *machine) needsStartCheck(lines []sentinel.Line) bool {
	c := m.reader.cursor
	if c.Anchor.Lines > 0 {
		m.logCheck.startCheckedWithLines = false
		return false
	}
	return !m.logCheck.startCheckedWithLines && len(lines) > 0 && lines[0].Second > (c.From+c.Offset).Start()
}

// startCheckTries bounds the attempts, so that a service which keeps failing the check is still read.
const startCheckTries = 3

// checkFirstLines runs checkLogStart for a log whose first visible line is in the given second. After too many
// failures it stores the second before that as a gap.
func (m *machine) checkFirstLines(ctx context.Context, visible int64) error {
	check := &m.logCheck
	err := m.checkLogStart(ctx)
	if transient(err) {
		check.startCheckFailures++
		if check.startCheckFailures >= startCheckTries {
			window := metric.WindowOf(visible-1) - m.reader.cursor.Offset
			err = m.addGap(ctx, gapSpan{window, window + 1, store.GapFirstSecond})
		}
	}
	if err == nil {
		check.startCheckedWithLines, check.startCheckFailures = true, 0
	}
	return err
}

// checkLogStart looks for a hidden first second. If the log has a line before the cursor, the reader can start
// there and get it. Otherwise the time that may hold it is stored as a gap.
func (m *machine) checkLogStart(ctx context.Context) error {
	p, c := m.probe(), m.reader.cursor
	from := (c.From + c.Offset).Start()
	head, err := p.head(ctx)
	switch {
	case err != nil:
	case head.second != 0 && head.second < from:
		err = m.findEarlierLine(ctx, head.second, from)
	case m.countsInMemory(): // a Go service serves every second
		err = m.markFirstSecond(ctx, head.second)
	}
	if transient(err) || errors.Is(err, errStore) {
		return err
	}
	return nil // the reader deals with a log that cannot be read
}

// findEarlierLine makes the reader start on the log's last line before the second from, if a read from there
// shows lines that are otherwise hidden. Earlier is any second before from that has a line.
func (m *machine) findEarlierLine(ctx context.Context, earlier, from int64) error {
	p := m.probe()
	visible, err := p.firstSecond(ctx, from)
	// Bisect for the last line before from, so that a read from there is short.
	for empty, next := from, from-metric.WindowSeconds; err == nil && empty-earlier > metric.WindowSeconds; next = (earlier + empty) / 2 {
		var found logSample
		found, err = p.firstSecond(ctx, next)
		if found.second >= next && found.second < empty {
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

// markFirstSecond stores as a gap the time that may hold a hidden first second. Visible is the log's first
// visible second, or 0. The live counters show whether there were calls before it, but only for the last minute.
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
	if hidden > 0 && (hidden > check.knownMissing || time.Now().After(check.knownMissingUntil)) {
		last = min(visible-1, now)
		check.noteMissing(hidden)
	}
	gap := gapSpan{check.uncheckedFrom, metric.WindowOf(last) - c.Offset + 1, store.GapFirstSecond}
	if last == visible-1 { // the log may have begun before the machine was announced
		gap.from = min(gap.from, gap.to-1)
	}
	gap.from = max(gap.from, c.From)
	return m.addGap(ctx, gap)
}
