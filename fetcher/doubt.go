package fetcher

import (
	"cmp"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A doubt is the state of a reader whose replies may not continue the log that
// it was reading: that log has rolled away, or another app has the address.
type doubt struct {
	// interrupted says that the port was closed, or the owner changed, since the
	// last trusted reply.
	interrupted bool
	reach       reach
	// wide reads right up to the edge, to find where the log now begins.
	wide bool
	// held is the step that accepts the first doubtful reply. It is taken once
	// the machine is vouched for after heldSince.
	held      *step
	heldSince time.Time
	vouched   bool
}

// A reach is the state of looking for the anchor from cursor.Earlier. Sentinel
// does not index a process's first second, and serves it only to a read that
// starts before it.
type reach int

const (
	unreached reach = iota
	reaching
	inVain
)

func (d *doubt) dispel() {
	kept := doubt{}
	if d.reach == reaching {
		kept.reach = reaching
	}
	*d = kept
}

// continues reports whether lines are known to follow on from the cursor. With
// no anchor to check, only unbroken contact shows that.
func (r *reader) continues(lines []sentinel.Line, now time.Time) bool {
	anchor := r.cursor.Anchor
	if anchor.Lines == 0 {
		return !r.doubt.interrupted && r.doubt.held == nil && metric.WindowAt(now)-r.cursor.Seen <= liveLag
	}
	return len(lines) >= int(anchor.Lines) && anchorOf(lines[:anchor.Lines]) == anchor
}

func (r *reader) doubted(rd read, lines []sentinel.Line, now time.Time) outcome {
	switch c := r.cursor; {
	case r.doubt.reach == unreached && c.Anchor.Lines > 0 && c.Earlier < c.From:
		r.doubt.reach = reaching
	case r.doubt.reach == reaching:
		r.doubt.reach = inVain
	case len(lines) == 0 && r.search != nil:
		r.search.good, r.search.doubted = rd.to, true
	case len(lines) == 0 && (rd.to < rd.edge || rd.purpose != toAdvance):
		r.doubt.wide = true
	default:
		return r.hold(r.startOver(rd, lines, now), now)
	}
	return outcome{again: true}
}

// startOver returns the step that takes lines for the log's new beginning. It
// writes no block: it anchors the cursor on them, and the next read checks that.
func (r *reader) startOver(rd read, lines []sentinel.Line, now time.Time) *step {
	c := r.cursor
	gap := span{r.lostFrom(r.began), rd.to, store.GapLogRolled}
	groups := r.group(lines)
	if len(groups) == 0 {
		if rd.to >= rd.edge { // the old log may have reached into the window that has not ended
			gap.to = max(gap.to, metric.WindowAt(now)+1)
		}
		return passOver(c, gap, rd.to, now)
	}
	first := groups[0]
	gap.from, gap.to = min(gap.from, first.window), first.window+1
	if reachesBack := c.Anchor.Lines == 0 && r.lostFrom(r.arrived).Start() >= lines[0].Second-c.Offset.Start(); reachesBack {
		gap = span{}
	} else if first.window < r.written {
		// What is left of this window must not replace what is stored of it.
		return passOver(c, gap, gap.to, now)
	}
	s := passOver(c, gap, first.window, now)
	s.cursor.Anchor, s.cursor.Earlier = anchorOf(first.lines), cmp.Or(r.lineBefore, s.cursor.Earlier)
	return s
}

// lostFrom returns the first window that we may not have whole. Of a log that has shown
// no line, that is none before the earliest.
func (r *reader) lostFrom(earliest metric.Window) metric.Window {
	if r.cursor.Earlier == 0 {
		return max(r.unsettled(), earliest)
	}
	return r.unsettled()
}

// hold keeps the first step offered until the machine is vouched for.
func (r *reader) hold(s *step, now time.Time) outcome {
	r.search = nil
	if r.doubt.held == nil {
		r.doubt.held, r.doubt.heldSince = s, now
	}
	if !r.doubt.vouched {
		return outcome{}
	}
	s = r.doubt.held
	s.cursor.Seen = metric.WindowAt(now)
	r.doubt, r.fork = doubt{}, fork{}
	return outcome{step: s, again: true}
}
