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

// compareClocks takes a reply's time, and decides whose fault a new skew is. While it may
// be this node's the machine is not read, since its data would land in the wrong time.
func (m *machine) compareClocks(reply *sentinel.Reply) {
	m.clock.observe(reply)
	judge, reading := m.fetcher.config.Clock, wallclock.Reading{Time: reply.Received.Add(m.clock.skew).Round(0), Placed: m.reader != nil}
	if reading.Placed {
		reading.Offset = time.Duration(m.reader.cursor.Offset) * metric.WindowLength
	}
	// Without gauges, only a line that was just logged shows that the skew is still right.
	if lines := reply.Lines; reply.Clock != 0 || len(lines) > 0 && reading.Time.Sub(time.Unix(lines[len(lines)-1].Second, 0)).Abs() < wallclock.Tolerance {
		judge.Observe(m.item, reading)
	}
	if m.clock.blamed = min(m.clock.skew.Abs(), (m.clock.skew-reading.Offset).Abs()) > wallclock.Tolerance; m.clock.blamed {
		v := judge.Now()
		m.clock.blamed = v.State != wallclock.Steady && (reading.Placed || v.Contradicted)
	}
}

// rewind brings back a cursor that a wrong clock of ours has taken into the future, where
// it would wait. The blocks that were written there become a gap.
func (m *machine) rewind(ctx context.Context) error {
	c, now := m.reader.cursor, metric.WindowAt(time.Now())
	future := now + clockTolerance
	if c.Through <= future || c.Through == m.clock.inspected {
		return nil
	}
	if err := m.readClock(ctx); err != nil || m.clock.refused() {
		return err
	}
	// A cursor may also be waiting for a machine whose own clock went back. That has no block in the future.
	offset := m.clock.offset(c.Offset)
	if offset <= c.Offset && min(c.From, m.reader.written) <= future {
		return nil
	}
	back := c
	back.From, back.Through = c.From+c.Offset-offset, c.Through+c.Offset-offset
	if back.Earlier != 0 {
		back.Earlier += c.Offset - offset
	}
	if back.Offset, back.Seen = offset, now; back.From > now {
		back = metric.Cursor{From: now, Earlier: now, Through: now, Offset: offset, Seen: now}
	}

	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	end := max(c.Through, m.reader.written) // a block is newer than the cursor that it carries
	gap, occupied := span{end, end, store.GapClockStep}, false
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
	if occupied { // other seconds are stored where these would go
		m.clock.inspected = c.Through
		return nil
	}
	s := m.reader.skip(gap, now, time.Now())
	s.cursor = back
	m.reader.began = min(m.reader.began, now)
	m.reader.arrived, m.reader.written = min(m.reader.arrived, now), min(m.reader.written, back.Through)
	return m.commit(ctx, s)
}
