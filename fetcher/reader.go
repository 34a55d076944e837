package fetcher

import (
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// pageLines is the size of reply that catch-up aims for.
	pageLines = 10_000
	// longestPage bounds a read to an hour. firstDensity makes the first read a minute long.
	longestPage  metric.Window = 720
	firstDensity               = pageLines / 12
	// liveLag is how many windows a machine may be behind and still count as live. It allows for one missed pull.
	liveLag metric.Window = 3
)

// A reader decides what to read from one machine's log and what each answer
// means. It does no I/O. Its windows are on Muster's clock.
//
// The caller asks next for a read, passes the answer to replied or failed,
// stores the step if there is one, and then calls acknowledge or discard.
type reader struct {
	// cursor is what the store has acknowledged.
	cursor metric.Cursor
	// arrived is when the machine was announced. Before that and before its
	// first line, we do not know that it ran, and write nothing.
	arrived metric.Window
	// began is the first window in which the announced process may have logged.
	began metric.Window
	// written is the end of the windows that may have lines in the store.
	written metric.Window
	// anchorStored says that the block of cursor.From holds the anchor's lines.
	anchorStored bool
	// lineBefore, unless 0, is an earlier window with a line. Reads start there while the cursor has no anchor, so
	// that Sentinel serves a hidden first second.
	lineBefore metric.Window
	// density estimates the lines in a window.
	density int
	// measured says that density comes from the machine's own lines.
	measured bool

	continuity continuity
	overlap    overlapCheck
	search     *search
}

func newReader(cursor metric.Cursor, began, arrived metric.Window) *reader {
	return &reader{cursor: cursor, began: began, arrived: arrived, density: firstDensity}
}

type purpose int

const (
	// toAdvance reads from the cursor, and also the first second after the range:
	// a line there makes the last window final at once.
	toAdvance purpose = iota
	toBisect          // from the cursor, to find the first window that fails
	toWalk            // one window on its own, to find the first that works again
	toConfirm         // from the cursor through the first window that failed
	toPeek            // past the anchor, for lines that a read from it does not reach
)

// A read asks for the windows from <= w < to.
type read struct {
	purpose  purpose
	from, to metric.Window
	// edge is the end of the windows that the machine has finished and flushed.
	edge metric.Window
}

// seconds returns the read's first and last second on the machine's clock.
func (rd read) seconds(offset metric.Window) (first, last int64) {
	first, last = (rd.from + offset).Start(), (rd.to + offset).Start()
	if rd.purpose != toAdvance {
		last--
	}
	return first, last
}

// A step is what to store, and where the cursor is once that is done.
type step struct {
	gaps    []gapSpan
	windows []windowLines
	cursor  metric.Cursor
	// marker says that the only block is an empty one inside a gap, written only to store the step's cursor.
	// Without it, a new owner of the machine would repeat the decision, perhaps differently.
	marker bool
}

// mark makes the step a marker at the window.
func (s *step) mark(w metric.Window) { s.windows, s.marker = []windowLines{{window: w}}, true }

// A gapSpan is a gap over the windows from <= w < to.
type gapSpan struct {
	from, to metric.Window
	cause    store.GapCause
}

// windowLines are what goes into one window's block. The lines refer to the reply's memory.
type windowLines struct {
	window metric.Window
	lines  []sentinel.Line
	final  bool
}

// An outcome is what the reader makes of a reply or a failure. Its step is nil if there is nothing to store.
type outcome struct {
	step *step
	// again asks for the next read now, not at the next firing.
	again bool
}

// next returns the read to make. It reports false if there is nothing to read until edge moves.
func (r *reader) next(edge metric.Window) (read, bool) {
	c := r.cursor
	rd := read{purpose: toAdvance, from: c.From, edge: edge}
	if r.continuity.lookback == lookbackActive {
		rd.from = c.Earlier
	} else if c.Anchor.Lines == 0 && r.lineBefore != 0 {
		rd.from = r.lineBefore
	}
	switch {
	case r.search != nil:
		return r.search.next(rd)
	case r.overlap.peekDue:
		return r.peek(edge), true
	case r.continuity.readToEdge:
		rd.to = max(c.Through, edge)
	default:
		page := min(metric.Window(max(1, pageLines/r.density)), longestPage)
		rd.to = max(c.Through, min(c.Through+page, edge))
	}
	return rd, rd.to > c.From
}

// cost estimates the lines of a catch-up read. It is 0 for a live one. Usual is the density to assume before the first reply.
func (r *reader) cost(rd read, usual int) int {
	if rd.edge-r.cursor.Through <= liveLag || rd.purpose == toPeek {
		return 0
	}
	if r.measured {
		usual = r.density
	}
	return min(usual*int(max(1, rd.to-max(rd.from, r.cursor.Through))), pageLines)
}

func (r *reader) replied(rd read, reply *sentinel.Reply, now time.Time) outcome {
	first, last := rd.seconds(r.cursor.Offset)
	first = max(first, (r.cursor.From + r.cursor.Offset).Start())
	lines := linesBefore(linesFrom(reply.Lines, first), last+1)

	switch rd.purpose {
	case toPeek:
		return r.handlePeek(rd, len(lines) > 0)
	case toWalk:
		r.search.worksAgain = true
		return outcome{again: true}
	case toConfirm:
		r.search = nil
	}
	if !r.continues(lines, now) {
		return r.handleMismatch(rd, lines, now)
	}
	r.continuity.reset()
	s := r.advance(rd, lines, reply.Capped, now)
	if r.search != nil {
		r.search.good = rd.to
	} else if leaveFile := r.checkOverlap(s, now); leaveFile != nil {
		return outcome{step: leaveFile, again: true}
	}
	behind := s.cursor.Through < rd.edge
	return outcome{step: s, again: behind || reply.Capped || r.search != nil || r.overlap.peekDue}
}

// acknowledge moves to a step's cursor, once its gaps and blocks are stored.
func (r *reader) acknowledge(cursor metric.Cursor, blocks []metric.Block) {
	r.anchorStored = r.anchorStored && cursor.From == r.cursor.From && cursor.Anchor == r.cursor.Anchor
	for _, block := range blocks {
		if block.Lines > 0 {
			r.written = max(r.written, block.Window+1)
			r.anchorStored = r.anchorStored || block.Window == cursor.From
		}
	}
	if cursor.From != r.cursor.From {
		r.continuity.lookback = lookbackUntried
	}
	if cursor.Anchor.Lines > 0 {
		r.lineBefore = 0
	}
	r.cursor = cursor
}

// discard forgets a step that could not be made into blocks.
func (r *reader) discard() { r.search = nil }

// skip returns the step that records a gap and goes on from resume. It also ends every check and search in progress.
// A break in contact is not forgotten, since the lines after resume may have gone with an earlier process.
func (r *reader) skip(gap gapSpan, resume metric.Window, now time.Time) *step {
	broken := r.continuity.interrupted || r.continuity.pending != nil
	r.continuity, r.overlap, r.search, r.lineBefore = continuity{interrupted: broken}, overlapCheck{}, nil, 0
	return gapStep(r.cursor, gap, resume, now)
}

// gapStep returns the step that records a gap, unless that is empty, and goes on from resume.
func gapStep(c metric.Cursor, gap gapSpan, resume metric.Window, now time.Time) *step {
	s := &step{cursor: restartAt(c, resume, now)}
	if gap.from < gap.to {
		s.gaps = []gapSpan{gap}
	}
	return s
}

// restartAt returns a cursor without an anchor.
func restartAt(c metric.Cursor, w metric.Window, now time.Time) metric.Cursor {
	return metric.Cursor{From: w, Earlier: w, Through: max(c.Through, w), Offset: c.Offset, Seen: metric.WindowAt(now)}
}

// firstUnsettled returns the first window that may still gain lines. Idle time after an anchor is settled only
// as far as peeks have confirmed it.
func (r *reader) firstUnsettled() metric.Window {
	c := r.cursor
	if c.Anchor.Lines > 0 {
		c.Through = min(c.Through, r.overlap.peekedTo)
	}
	return discovery.FirstUnsettled(c)
}
