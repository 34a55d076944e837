package fetcher

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// clockTolerance is wallclock.Tolerance in windows.
const clockTolerance = metric.Window(wallclock.Tolerance / metric.WindowLength)

// compareClocks updates the skew from a reply, and decides whether this node's own clock may be the wrong one.
// In that case the machine is not read, since its data would be stored under the wrong time.
func (m *machine) compareClocks(reply *sentinel.Reply) {
	m.clock.observe(reply)
	judge, reading := m.fetcher.config.Clock, wallclock.Reading{Time: reply.Received.Add(m.clock.skew).Round(0), Placed: m.reader != nil}
	if reading.Placed {
		reading.Offset = time.Duration(m.reader.cursor.Offset) * metric.WindowLength
	}
	// If the reply carries no time, only a line that was just logged shows that the skew is still right.
	if lines := reply.Lines; reply.Clock != 0 || len(lines) > 0 && reading.Time.Sub(time.Unix(lines[len(lines)-1].Second, 0)).Abs() < wallclock.Tolerance {
		judge.Observe(m.item, reading)
	}
	m.clock.localSuspect = min(m.clock.skew.Abs(), (m.clock.skew-reading.Offset).Abs()) > wallclock.Tolerance
	if m.clock.localSuspect {
		v := judge.Now()
		m.clock.localSuspect = v.State != wallclock.Steady && (reading.Placed || v.Contradicted)
	}
}

// rewind moves a cursor back to the present after a wrong clock on a node has put it in the future, where it
// would wait. The blocks that were written in the future become a gap.
func (m *machine) rewind(ctx context.Context) error {
	c, now := m.reader.cursor, metric.WindowAt(time.Now())
	future := now + clockTolerance
	if c.Through <= future || c.Through == m.clock.scannedThrough {
		return nil
	}
	if err := m.readClock(ctx); err != nil || m.clock.unusable() {
		return err
	}
	// A cursor is also ahead when the machine's own clock went back. Then no block is in the future, and waiting is right.
	offset := m.clock.offset(c.Offset)
	if offset <= c.Offset && min(c.From, m.reader.written) <= future {
		return nil
	}
	back := c
	back.From, back.Through = c.From+c.Offset-offset, c.Through+c.Offset-offset
	if back.Earlier != 0 {
		back.Earlier += c.Offset - offset
	}
	back.Offset, back.Seen = offset, now
	if back.From > now {
		back = metric.Cursor{From: now, Earlier: now, Through: now, Offset: offset, Seen: now}
	}

	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	end := max(c.Through, m.reader.written) // a block is newer than the cursor that it carries
	gap, occupied := gapSpan{end, end, store.GapClockStep}, false
	filter := store.BlockFilter{Epoch: m.series.Epoch, App: m.series.App, Machine: m.series.Machine, From: back.From, To: end}
	err := m.fetcher.config.Store.Scan(ctx, filter, func(b metric.Block) error {
		if b.Window >= now {
			gap.from = min(gap.from, b.Window)
		}
		occupied = occupied || b.Window <= future && b.Lines > 0 && b.Cursor.Offset == c.Offset && (offset != c.Offset || b.Window >= now)
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", errStore, err)
	}
	if occupied { // rewinding would write over blocks that hold other seconds
		m.clock.scannedThrough = c.Through
		return nil
	}
	s := m.reader.skip(gap, now, time.Now())
	s.cursor = back
	m.reader.began = min(m.reader.began, now)
	m.reader.arrived, m.reader.written = min(m.reader.arrived, now), min(m.reader.written, back.Through)
	return m.commit(ctx, s)
}
