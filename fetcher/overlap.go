package fetcher

import (
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// peekEvery is how many idle windows pass between two peeks. A peek is a read that starts after the anchor.
const peekEvery metric.Window = 3

// An overlapCheck is the state of checking that an idle machine has not moved on to another log file.
//
// When a service starts before its predecessor has stopped, their files overlap
// in time, and Sentinel ends any read that crosses from the older to the younger.
// A cursor anchored in the older file would see no traffic for ever. A read that
// starts past the anchor goes straight to the younger file, and shows that.
type overlapCheck struct {
	peekDue  bool
	peekedTo metric.Window // the end of the last peek that found nothing
	// peekFoundLines says that the last peek found lines.
	peekFoundLines bool
}

func (r *reader) peek(edge metric.Window) read {
	// Read the previous peek's last window again, since it may not have been flushed then.
	from := max(r.cursor.From+1, r.overlap.peekedTo-1)
	return read{purpose: toPeek, from: from, to: max(r.cursor.Through, from+1), edge: edge}
}

func (r *reader) handlePeek(rd read, found bool) outcome {
	r.overlap.peekDue, r.overlap.peekFoundLines = false, found
	if !found {
		r.overlap.peekedTo = rd.to
	}
	return outcome{again: found || r.cursor.Through < rd.edge}
}

// checkOverlap takes the step of a read from the anchor. If that read missed lines that a peek has seen, it
// returns the step that leaves the older file. The time since the anchor is read again, but it was already shown
// as idle, so it becomes a gap.
func (r *reader) checkOverlap(s *step, now time.Time) *step {
	c := s.cursor
	if c.Anchor.Lines == 0 || c.From != r.cursor.From {
		r.overlap = overlapCheck{}
		return nil
	}
	if r.overlap.peekFoundLines {
		return r.skip(gapSpan{c.From, c.Through, store.GapSharedLog}, c.From+1, now)
	}
	r.overlap.peekDue = c.Through-max(c.From+1, r.overlap.peekedTo) >= peekEvery
	return nil
}
