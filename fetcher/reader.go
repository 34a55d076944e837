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
	// longestPage is an hour; firstDensity makes the first page a minute.
	longestPage  metric.Window = 720
	firstDensity               = pageLines / 12
	// liveLag is the most windows that a machine is behind between two pulls,
	// with one missed.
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
	// began is the first window in which the process that announced it may have logged.
	began metric.Window
	// written is the end of the windows that may have lines in the store.
	written metric.Window
	// anchorStored says that the block of cursor.From holds the anchor's lines.
	anchorStored bool
	// lineBefore, unless 0, is where to start while there is no anchor, to be served a first second.
	lineBefore metric.Window
	// density estimates the lines in a window.
	density int

	doubt  doubt
	fork   fork
	search *search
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
	// edge is the end of the windows that are over.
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
	gaps    []span
	windows []content
	cursor  metric.Cursor
	// marker says that the only block is an empty one inside a gap, written to
	// carry the step's own cursor. Without it a new owner would decide all over again.
	marker bool
}

// mark makes the step a marker at the window.
func (s *step) mark(w metric.Window) { s.windows, s.marker = []content{{window: w}}, true }

// A span is a gap over the windows from <= w < to.
type span struct {
	from, to metric.Window
	cause    store.GapCause
}

// A content is what goes in one window's block. Its lines alias the reply.
type content struct {
	window metric.Window
	lines  []sentinel.Line
	final  bool
}

// An outcome is the meaning of an answer.
type outcome struct {
	step *step
	// again asks for the next read now, not at the next firing.
	again bool
}

// next returns the read to make, if there is any to make before edge moves.
func (r *reader) next(edge metric.Window) (read, bool) {
	c := r.cursor
	rd := read{purpose: toAdvance, from: c.From, edge: edge}
	if r.doubt.reach == reaching {
		rd.from = c.Earlier
	} else if c.Anchor.Lines == 0 && r.lineBefore != 0 {
		rd.from = r.lineBefore
	}
	switch {
	case r.search != nil:
		return r.search.next(rd)
	case r.fork.peekDue:
		return r.peek(edge), true
	case r.doubt.wide:
		rd.to = max(c.Through, edge)
	default:
		page := min(metric.Window(max(1, pageLines/r.density)), longestPage)
		rd.to = max(c.Through, min(c.Through+page, edge))
	}
	return rd, rd.to > c.From
}

// cost estimates the lines of a catch-up read. It is 0 for a live one.
func (r *reader) cost(rd read) int {
	if rd.edge-r.cursor.Through <= liveLag || rd.purpose == toPeek {
		return 0
	}
	return min(r.density*int(max(1, rd.to-max(rd.from, r.cursor.Through))), pageLines)
}

func (r *reader) replied(rd read, reply *sentinel.Reply, now time.Time) outcome {
	first, last := rd.seconds(r.cursor.Offset)
	first = max(first, (r.cursor.From + r.cursor.Offset).Start())
	lines := linesBefore(linesFrom(reply.Lines, first), last+1)

	switch rd.purpose {
	case toPeek:
		return r.peeked(rd, len(lines) > 0)
	case toWalk:
		r.search.worksAgain = true
		return outcome{again: true}
	case toConfirm:
		r.search = nil
	}
	if !r.continues(lines, now) {
		return r.doubted(rd, lines, now)
	}
	r.doubt.dispel()
	s := r.advance(rd, lines, reply.Capped, now)
	if r.search != nil {
		r.search.good = rd.to
	} else if forked := r.checkFork(s, now); forked != nil {
		return outcome{step: forked, again: true}
	}
	behind := s.cursor.Through < rd.edge
	return outcome{step: s, again: behind || reply.Capped || r.search != nil || r.fork.peekDue}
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
		r.doubt.reach = unreached
	}
	if cursor.Anchor.Lines > 0 {
		r.lineBefore = 0
	}
	r.cursor = cursor
}

// discard forgets a step that could not be made into blocks.
func (r *reader) discard() { r.search = nil }

// skip returns the step that passes over a gap, and drops all that was under way.
func (r *reader) skip(gap span, resume metric.Window, now time.Time) *step {
	r.doubt, r.fork, r.search, r.lineBefore = doubt{}, fork{}, nil, 0
	return passOver(r.cursor, gap, resume, now)
}

// passOver returns the step that records a gap, unless it is empty, and reads on from resume.
func passOver(c metric.Cursor, gap span, resume metric.Window, now time.Time) *step {
	s := &step{cursor: restartAt(c, resume, now)}
	if gap.from < gap.to {
		s.gaps = []span{gap}
	}
	return s
}

// restartAt returns a cursor without an anchor.
func restartAt(c metric.Cursor, w metric.Window, now time.Time) metric.Cursor {
	return metric.Cursor{From: w, Earlier: w, Through: max(c.Through, w), Offset: c.Offset, Seen: metric.WindowAt(now)}
}

// unsettled takes idle time after an anchor for settled only as far as peeks have confirmed it.
func (r *reader) unsettled() metric.Window {
	c := r.cursor
	if c.Anchor.Lines > 0 {
		c.Through = min(c.Through, r.fork.peeked)
	}
	return discovery.FirstUnsettled(c)
}
