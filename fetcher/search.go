package fetcher

import (
	"errors"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// longestWalk is how many failing windows in a row (five minutes) become a gap even if no later window has worked yet.
const longestWalk metric.Window = 60

// A search narrows down the part of a log that fails every read touching it.
// It halves the range to find the first such window, tries the next ones alone
// until one works, and tries the first once more. A service that fails all reads
// for a while therefore gets no gap.
type search struct {
	cause store.GapCause
	// A read from the cursor works up to good, and fails up to bad.
	good, bad metric.Window
	// resume is the first window after good that has not failed alone.
	resume     metric.Window
	worksAgain bool
	// anchorMissing says that the readable part of the log lacks the anchor.
	anchorMissing bool
}

// next turns rd, which starts at the cursor, into the search's next read.
func (s *search) next(rd read) (read, bool) {
	s.resume = max(s.resume, s.good+1)
	switch {
	case s.bad-s.good > 1:
		rd.purpose, rd.to = toBisect, (s.good+s.bad)/2
	case s.worksAgain || s.resume-s.good >= longestWalk:
		rd.purpose, rd.to = toConfirm, s.good+1
	default:
		rd.purpose, rd.from, rd.to = toWalk, s.resume, s.resume+1
		return rd, s.resume <= rd.edge
	}
	return rd, true
}

// failed takes the error of a read. A broken or oversized reply starts a search, or narrows the current one.
func (r *reader) failed(rd read, err error, now time.Time) outcome {
	cause := store.GapBrokenLine
	r.overlap = overlapCheck{peekedTo: r.overlap.peekedTo}
	switch {
	case errors.Is(err, sentinel.ErrTooLarge):
		cause = store.GapOverCap
	case errors.Is(err, sentinel.ErrTimeout):
		r.density = min(2*r.density, pageLines)
		return outcome{}
	case !errors.Is(err, sentinel.ErrBrokenLog):
		r.continuity.interrupted = r.continuity.interrupted || errors.Is(err, sentinel.ErrUnreachable)
		return outcome{}
	}
	r.lineBefore = 0
	switch rd.purpose {
	case toAdvance:
		r.search = &search{cause: cause, good: r.firstUnsettled(), bad: rd.to + 1}
	case toPeek:
		return r.handlePeek(rd, true) // a line that cannot be read is still a line
	case toBisect:
		r.search.bad = rd.to
	case toWalk:
		r.search.resume++
	case toConfirm:
		return r.giveUp(now)
	}
	return outcome{again: true}
}

// giveUp makes a gap of the windows that the search found.
func (r *reader) giveUp(now time.Time) outcome {
	found := *r.search
	gap := gapSpan{found.good, found.resume, found.cause}
	if found.anchorMissing {
		gap.from = min(gap.from, r.lostFrom(r.began))
		return r.awaitConfirmation(gapStep(r.cursor, gap, gap.to, now), now)
	}
	s := r.skip(gap, gap.to, now)
	if last := gap.to - 1; last >= r.cursor.Through {
		s.mark(last)
	}
	return outcome{step: s, again: true}
}
