package fetcher

import (
	"cmp"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// continuity is the state of checking that replies still come from the log that was being read. They do not if
// that log has rolled away, or if another app has taken the address.
type continuity struct {
	// interrupted says that contact was broken since the reply that the cursor, or the pending step, was made
	// from: the port was closed, the owner changed, or replies came too far apart.
	interrupted bool
	lookback    lookback
	// readToEdge makes the next read cover all readable windows, to find where the log now begins.
	readToEdge bool
	// pending is the step that accepts the first reply that did not continue the log. It is applied only once
	// Config.Vouch has confirmed that the machine still had its address after pendingSince.
	pending      *step
	pendingSince time.Time
	// lastReply is the window of the latest reply since pendingSince.
	lastReply metric.Window
	confirmed bool
}

// A lookback is the state of retrying a read from cursor.Earlier, after a read lacked the anchor. Sentinel does
// not index a process's first second, and serves it only to a read that starts before it.
type lookback int

const (
	lookbackUntried lookback = iota
	lookbackActive
	lookbackFailed
)

// reset is called when a reply continues the log. An active lookback is kept, since later reads need it too.
func (d *continuity) reset() {
	kept := continuity{}
	if d.lookback == lookbackActive {
		kept.lookback = lookbackActive
	}
	*d = kept
}

// continues reports whether the lines are known to follow on from the cursor. If the cursor has no anchor to
// compare, that is known only while contact with the machine has been unbroken.
func (r *reader) continues(lines []sentinel.Line, now time.Time) bool {
	anchor := r.cursor.Anchor
	if anchor.Lines == 0 {
		return !r.continuity.interrupted && r.continuity.pending == nil && metric.WindowAt(now)-r.cursor.Seen <= liveLag
	}
	return len(lines) >= int(anchor.Lines) && sentinel.AnchorOf(lines[:anchor.Lines]) == anchor
}

// handleMismatch decides what to do with a reply that does not continue the log. It first tries other reads that
// may find the anchor, and only then assumes a new log.
func (r *reader) handleMismatch(rd read, lines []sentinel.Line, now time.Time) outcome {
	switch c := r.cursor; {
	case r.continuity.lookback == lookbackUntried && c.Anchor.Lines > 0 && c.Earlier < c.From:
		r.continuity.lookback = lookbackActive
	case r.continuity.lookback == lookbackActive:
		r.continuity.lookback = lookbackFailed
	case len(lines) == 0 && r.search != nil:
		r.search.good, r.search.anchorMissing = rd.to, true
	case len(lines) == 0 && (rd.to < rd.edge || rd.purpose != toAdvance):
		r.continuity.readToEdge = true
	default:
		return r.awaitConfirmation(r.startOver(rd, lines, now), now)
	}
	return outcome{again: true}
}

// startOver returns the step that treats the lines as the start of a new log. It writes no block: it anchors the
// cursor on the lines, and the next read checks that anchor.
func (r *reader) startOver(rd read, lines []sentinel.Line, now time.Time) *step {
	c := r.cursor
	gap := gapSpan{r.lostFrom(r.began), rd.to, store.GapLogRolled}
	groups := r.group(lines)
	if len(groups) == 0 {
		if rd.to >= rd.edge { // the old log may have reached into the window that has not ended
			gap.to = max(gap.to, metric.WindowAt(now)+1)
		}
		return gapStep(c, gap, rd.to, now)
	}
	first := groups[0]
	gap.from, gap.to = min(gap.from, first.window), first.window+1
	if reachesBack := c.Anchor.Lines == 0 && r.lostFrom(r.arrived).Start() >= lines[0].Second-c.Offset.Start(); reachesBack {
		gap = gapSpan{}
	} else if first.window < r.written {
		// What is left of this window must not replace what is stored of it.
		return gapStep(c, gap, gap.to, now)
	}
	s := gapStep(c, gap, first.window, now)
	s.cursor.Anchor, s.cursor.Earlier = sentinel.AnchorOf(first.lines), cmp.Or(r.lineBefore, s.cursor.Earlier)
	return s
}

// lostFrom returns the first window that may be incomplete if the old log is gone. If the log has never shown a
// line, the result is not before earliest.
func (r *reader) lostFrom(earliest metric.Window) metric.Window {
	if r.cursor.Earlier == 0 {
		return max(r.firstUnsettled(), earliest)
	}
	return r.firstUnsettled()
}

// awaitConfirmation keeps the first step that it is given, and releases it once the machine's address is confirmed.
// That vouches for the app and not for the process, so a break in contact during the wait still counts afterwards.
func (r *reader) awaitConfirmation(s *step, now time.Time) outcome {
	r.search = nil
	d, window := &r.continuity, metric.WindowAt(now)
	if d.pending == nil {
		d.pending, d.pendingSince, d.lastReply, d.interrupted = s, now, window, false
	}
	d.interrupted, d.lastReply = d.interrupted || window-d.lastReply > liveLag, window
	if !d.confirmed {
		return outcome{}
	}
	s = d.pending
	s.cursor.Seen = window
	r.continuity, r.overlap = continuity{interrupted: d.interrupted}, overlapCheck{}
	return outcome{step: s, again: true}
}
