package fetcher

import (
	"net/netip"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
)

// A liveMode says how a machine's newest seconds can be known.
type liveMode int

const (
	// notLive means that the last pull did not show the log to be this machine's, and read to its end.
	notLive liveMode = iota
	// liveFromLog means that they are read from its log.
	liveFromLog
	// liveIdle means that it has no calls, and that its port serves a sibling's lines.
	liveIdle
)

// A liveOffer is what a pull has found out that live reads need. They decide nothing of this themselves, and
// change nothing that a pull uses.
type liveOffer struct {
	address  netip.AddrPort
	endpoint sentinel.Endpoint
	departed time.Time
	made     time.Time
	mode     liveMode
	// from is the first second, on Muster's clock, whose lines no other machine may count and no gap covers.
	from int64
	// shift is how many seconds the machine's log is ahead of what is stored.
	shift int64
	skew  time.Duration
	mark  logMark
	// linesPerSecond is an estimate.
	linesPerSecond int
}

// A logMark is a place in a log by which a later reply shows that it is of the same log. Its seconds are on the
// machine's clock.
type logMark struct {
	// readFrom is where a read must start for Sentinel to serve the anchor.
	readFrom int64
	// anchor is of the first lines from second on. It has none if the log has shown none.
	second int64
	anchor metric.Anchor
}

// offerLive publishes the outcome of a pull for live reads.
func (m *machine) offerLive(failure error) {
	offer := &liveOffer{
		address: m.target.Address(), endpoint: m.target.Endpoint(), departed: m.target.Departed,
		made: time.Now(), mode: m.liveMode(failure), skew: m.clock.skew,
	}
	if offer.mode != notLive {
		c := m.reader.cursor
		offer.from, offer.shift = max(c.Through.Start(), m.target.Since.Unix()), c.Offset.Start()
		if before := m.offer.Load(); before != nil && before.mode == offer.mode && before.shift == offer.shift {
			offer.from = min(offer.from, before.from)
		}
		offer.from = max(offer.from, m.lastGap.To.Start())
	}
	if offer.mode == liveFromLog {
		c := m.reader.cursor
		offer.mark = logMark{(c.From + c.Offset).Start(), (c.From + c.Offset).Start(), c.Anchor}
		if m.reader.continuity.lookback == lookbackActive {
			offer.mark.readFrom = (c.Earlier + c.Offset).Start()
		}
		offer.linesPerSecond = m.reader.density / (metric.WindowSeconds + 1) // a pull reads one second past its window
	}
	m.offer.Store(offer)
}

func (m *machine) liveMode(failure error) liveMode {
	switch {
	case failure != nil, m.reader == nil, m.edge()-m.reader.cursor.Through > 1, m.logCheck.suspect != nil, m.sharing.missingFrom != 0:
		return notLive
	case m.sharing.readBy.IsValid():
		return liveIdle
	}
	return liveFromLog
}

// modeNow is notLive once pulls have stopped, as when the job is paused.
func (o *liveOffer) modeNow() liveMode {
	if time.Since(o.made) > time.Duration(liveLag)*metric.WindowLength {
		return notLive
	}
	return o.mode
}
