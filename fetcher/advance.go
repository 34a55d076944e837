package fetcher

import (
	"cmp"
	"sort"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// advance returns what to store for a reply whose lines are known to continue the log. Capped says that the
// service cut the reply at its line limit.
func (r *reader) advance(rd read, lines []sentinel.Line, capped bool, now time.Time) *step {
	before := r.cursor
	s := &step{cursor: before}
	s.cursor.Seen = metric.WindowAt(now)
	groups := r.group(lines)
	end := rd.to
	capped = capped && len(groups) > 0
	if capped {
		end = min(end, groups[len(groups)-1].window)
	}
	r.density, r.measured = max(1, r.density/4, len(lines)/int(max(1, end-rd.from))), true

	// idle is the first window that may need an empty block.
	idle := before.Through
	if before.Earlier == 0 {
		idle = max(idle, r.arrived)
		if len(groups) > 0 {
			idle = max(before.Through, min(idle, groups[0].window))
		}
	}
	fillIdle := func(until metric.Window) {
		for ; idle < until; idle++ {
			s.windows = append(s.windows, windowLines{window: idle})
		}
	}
	for _, g := range groups {
		fillIdle(min(g.window, end))
		idle = max(idle, g.window+1)
		unchanged := r.anchorStored && g.window == before.From && len(g.lines) == int(before.Anchor.Lines) && !g.final
		if g.window < rd.to && !unchanged {
			s.add(g)
		}
	}
	fillIdle(end)
	s.cursor.Through = max(before.Through, end)

	if count := len(groups); count > 0 {
		last := groups[count-1]
		s.cursor.From, s.cursor.Anchor = last.window, sentinel.AnchorOf(last.lines)
		if count > 1 {
			s.cursor.Earlier = groups[count-2].window
		} else if before.Anchor.Lines == 0 {
			s.cursor.Earlier = cmp.Or(r.lineBefore, before.From)
		}
	}
	if capped && len(groups) == 1 {
		// This one window has more lines than a reply can hold, so no read gets past it. Skip it.
		full := groups[0].window
		s.gaps = append(s.gaps, gapSpan{full, full + 1, store.GapOverCap})
		s.cursor = restartAt(s.cursor, full+1, now)
	}
	return s
}

func (s *step) add(g windowLines) {
	s.windows = append(s.windows, g)
	for i := range g.lines {
		if g.lines[i].Broken {
			s.gaps = append(s.gaps, gapSpan{g.window, g.window + 1, store.GapBrokenLine})
			return
		}
	}
}

// group splits ascending lines by window. All but the last group are final.
func (r *reader) group(lines []sentinel.Line) []windowLines {
	var groups []windowLines
	for len(lines) > 0 {
		window := metric.WindowOf(lines[0].Second)
		rest := linesFrom(lines, (window + 1).Start())
		groups = append(groups, windowLines{window - r.cursor.Offset, lines[:len(lines)-len(rest)], len(rest) > 0})
		lines = rest
	}
	return groups
}

func linesFrom(lines []sentinel.Line, second int64) []sentinel.Line {
	return lines[sort.Search(len(lines), func(i int) bool { return lines[i].Second >= second }):]
}

func linesBefore(lines []sentinel.Line, second int64) []sentinel.Line {
	return lines[:len(lines)-len(linesFrom(lines, second))]
}
