package fetcher

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// start makes the machine's reader, from the cursor in its newest block if there is one.
func (m *machine) start(ctx context.Context) error {
	if m.series == (metric.Series{}) {
		app, err := m.identify(ctx, registry.Key{Kind: registry.Service, Name: m.target.App})
		if err != nil {
			return err
		}
		instance, err := m.identify(ctx, registry.Key{Kind: registry.Instance, Service: app, Name: m.target.Address().String()})
		if err != nil {
			return err
		}
		m.series = metric.Series{Epoch: m.dictionary.Epoch(), App: uint32(app), Machine: uint32(instance)}
	}
	found, err := m.fetcher.newest.Do(ctx, m.series)
	if err != nil {
		return fmt.Errorf("%w: %w", errStore, err)
	}
	arrived := metric.WindowAt(m.target.Since)
	newest := found[m.series]
	if !newest.Collected() {
		return m.startWithoutCursor(ctx, arrived, newest.Window+1)
	}
	m.reader = newReader(newest.Cursor, m.began(), arrived)
	m.reader.written, m.reader.density, m.reader.measured = newest.Window+1, max(int(newest.Lines), firstDensity/8), true
	if m.clock == (clock{}) {
		m.clock.skew = time.Duration(newest.Cursor.Offset) * metric.WindowLength
	}
	m.reader.continuity.interrupted = true
	// The last owner may have been waiting for calls to reach the log.
	m.logCheck = logCheck{uncheckedFrom: max(m.began(), newest.Cursor.Through-countEvery-metric.Window(flushTimeout/metric.WindowLength)-1)}
	m.wasUnreachable = arrived > newest.Cursor.Seen+liveLag
	return nil
}

// began returns the first window that must be either stored or shown as a gap.
func (m *machine) began() metric.Window {
	stay := store.Stay{Arrived: m.target.Since}
	if m.target.Imported {
		stay.ArrivedBy = store.ArrivalDashboard
	}
	return metric.WindowAt(stay.Began())
}

// identify returns the id of an app or a machine. These have no overflow row, so OverCap is an error.
func (m *machine) identify(ctx context.Context, key registry.Key) (registry.ID, error) {
	ids, err := m.resolve(ctx, key)
	if err != nil {
		return registry.None, err
	}
	if ids[0] == registry.OverCap {
		return registry.None, fmt.Errorf("%w: it has no room for another %s", errDictionary, key.Kind)
	}
	return ids[0], nil
}

// startWithoutCursor makes the reader of a machine that was never collected. It starts at the backfill, or later
// if a sibling may have used the same log: a restart can move a service to the next port with its old log, and
// lines stored under the old port must not be stored again. Imported is the end of the machine's blocks from log
// files.
func (m *machine) startWithoutCursor(ctx context.Context, arrived, imported metric.Window) error {
	if err := m.readClock(ctx); err != nil {
		return err
	}
	if m.clock.unusable() {
		return skewError(m.clock.skew)
	}
	from := min(m.began(), metric.WindowAt(m.target.Since.Add(-m.fetcher.config.Backfill)))
	own, siblings, err := m.hostStays(ctx, from)
	if err != nil {
		return err
	}
	earliest, offset := from, m.clock.offset(0)
	if offset != 0 { // with an offset, imported lines would be stored again in other windows
		from = max(from, min(imported-offset, arrived))
	}
	unshared := from
	for _, s := range siblings {
		older := s.Arrived.Before(m.target.Since) || s.Arrived.Equal(m.target.Since) && s.Address.Compare(m.target.Address()) < 0
		switch found := m.sharing.relationTo(s.Address); {
		case found == separate:
		case found.shared():
			from = max(from, m.began())
		case !older && s.Cause == "" && !m.wasUnreachable: // a younger sibling finds this port open, and does not read a shared log
		case older && time.Since(m.target.Since) < metric.WindowLength:
			return errStarting // the older sibling's last pull may still be on its way to the store
		case s.written > earliest:
			from = max(from, min(s.written, arrived))
		case older && s.Cause == "":
			from = arrived
		}
	}
	m.reader = newReader(metric.Cursor{From: from, Through: from, Offset: offset, Seen: arrived}, m.began(), arrived)
	m.reader.continuity.interrupted = m.wasUnreachable
	if first := metric.WindowAt(own.Arrived); first < arrived && !own.Closed {
		// The stay began with an earlier item, whose process was never read and may have had another log.
		m.reader.began, m.reader.arrived, m.reader.continuity.interrupted = metric.WindowAt(own.Began()), first, true
	}
	m.wasUnreachable, m.logCheck = false, logCheck{uncheckedFrom: m.began()}
	if from == unshared {
		return nil
	}
	// The machine's own first lines may be among the skipped ones.
	return m.addGap(ctx, gapSpan{m.began(), from, store.GapSharedLog})
}

// heartbeatInterval is the most time between the arrivals of machines that restart together.
const heartbeatInterval = 10 * time.Second

// resumeAfterAbsence handles a machine that answers again after being unreachable. If a sibling arrived
// meanwhile, the service may have moved to that port and back with one log. The time that the sibling has stored
// is then skipped.
func (m *machine) resumeAfterAbsence(ctx context.Context) error {
	if !m.wasUnreachable {
		return nil
	}
	if err := m.readClock(ctx); err != nil {
		return err
	}
	c, now := m.reader.cursor, time.Now()
	_, siblings, err := m.hostStays(ctx, c.Through)
	if err != nil {
		return err
	}
	m.wasUnreachable = false
	resume := c.Through
	for _, s := range siblings {
		if m.sharing.relationTo(s.Address) != separate && metric.WindowAt(s.Arrived) >= c.Seen && now.Sub(s.Arrived) > heartbeatInterval {
			resume = max(resume, s.written)
		}
	}
	if resume == c.Through {
		return nil
	}
	return m.commit(ctx, m.reader.skip(gapSpan{m.reader.firstUnsettled(), resume, store.GapSharedLog}, resume, now))
}

// A sibling is another machine with the same app and host name.
type sibling struct {
	store.Stay
	written metric.Window // the end of its blocks, or 0
}

// hostStays returns the machine's own latest stay, and its siblings that were present at or after the window.
func (m *machine) hostStays(ctx context.Context, since metric.Window) (own store.Stay, siblings []sibling, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stays, err := store.HostStays(ctx, m.fetcher.config.Store, m.target.App, m.target.Hostname, since.Time())
	if err != nil {
		return own, nil, fmt.Errorf("%w: %w", errStore, err)
	}
	// Arrivals are stored in order, so once this machine's stay is there, all earlier ones are too.
	for _, stay := range stays {
		if stay.Address == m.target.Address() && stay.ArrivedBy != store.ArrivalLogFile && stay.Arrived.After(own.Arrived) {
			own = stay
		}
	}
	if own.Arrived.IsZero() {
		return own, nil, errStarting
	}
	// Machines that give no host name are on one host only if their address is.
	stays = slices.DeleteFunc(stays, func(stay store.Stay) bool {
		return stay.Address == own.Address || stay.Hostname == "" && stay.Address.Addr() != m.target.IP
	})
	if len(stays) == 0 {
		return own, nil, nil
	}
	series, err := names.Series(ctx, m.dictionary, stays...)
	if err != nil {
		return own, nil, fmt.Errorf("%w: %w", errDictionary, err)
	}
	newest, err := m.fetcher.newest.Do(ctx, series...)
	if err != nil {
		return own, nil, fmt.Errorf("%w: %w", errStore, err)
	}
	siblings = make([]sibling, len(stays))
	for i, stay := range stays {
		siblings[i].Stay = stay
		if block, known := newest[series[i]]; known {
			siblings[i].written = block.Window + 1
		}
	}
	return own, siblings, nil
}
