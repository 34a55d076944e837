package logimport

import (
	"bytes"
	"cmp"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
)

const (
	// longestSilence is the most time between two lines of one file, since Sentinel
	// starts a new one at midnight.
	longestSilence = 25 * 3600
	// wholeFields is the number of fields in a line since Sentinel 1.7.
	wholeFields = 11
)

// A piece is consecutive lines of one log file. Its windows are on the machine's clock.
type piece struct {
	lines []line
	// seconds are those in which the process is known to have run, ascending.
	seconds []int64
	// broken are the windows that may have lost a line.
	broken []span

	bad      int64
	badLines []BadLine
}

type line struct {
	sentinel.Line
	// run numbers each group of consecutive lines with the same second. A name that comes twice in one run is two
	// resources that are logged under one name. A name that comes again in another run is a duplicate.
	run int
}

// A span is the windows from <= w < to.
type span struct{ from, to metric.Window }

func spanOf(a, b int64) span {
	return span{metric.WindowOf(min(a, b)), metric.WindowOf(max(a, b)) + 1}
}

func near(a, b int64) bool { return max(a, b)-min(a, b) <= longestSilence }

func parse(request Request) (*piece, error) {
	p := new(piece)
	var (
		previous = request.After // the last second seen
		number   = max(1, request.FirstLine) - 1
		// unplaced says that a line without a time followed previous, so a line was lost somewhere after it.
		// afterBroken says that the last line with a time was broken; a line without one is then only the rest of
		// it.
		unplaced, afterBroken bool
	)
	for raw := range bytes.Lines(bytes.TrimPrefix(request.Text, []byte("\ufeff"))) {
		number++
		text := bytes.TrimSpace(raw)
		if len(text) == 0 {
			continue
		}
		parsed := sentinel.ParseLogLine(text)
		if !bytes.HasSuffix(raw, []byte("\n")) && (parsed.Broken || bytes.Count(text, []byte("|")) < wholeFields-1) {
			p.noteBad(number, "it has no end: the file is cut, or is still being written")
			continue
		}
		if !parsed.Broken && !utf8.Valid(parsed.Resource) {
			return nil, refuse("line %d is not UTF-8: convert the file first, as with iconv -f GBK -t UTF-8", number)
		}
		if reason := whyInvalid(parsed); reason != "" {
			p.noteBad(number, reason)
			if parsed.Second == 0 || previous != 0 && !near(previous, parsed.Second) {
				unplaced = unplaced || !afterBroken && previous != 0
				continue
			}
			p.broken, afterBroken = append(p.broken, spanOf(parsed.Second, parsed.Second)), true
		} else {
			afterBroken = false
		}
		if unplaced {
			p.loseBetween(previous, parsed.Second)
		}
		if len(p.seconds) == 0 || parsed.Second != previous {
			p.seconds = append(p.seconds, parsed.Second)
		}
		previous, unplaced = parsed.Second, false
		if !afterBroken {
			p.lines = append(p.lines, line{parsed, len(p.seconds)})
		}
	}
	if unplaced {
		p.loseBetween(previous, previous)
	}
	return p, p.finish(request.After)
}

func whyInvalid(parsed sentinel.Line) string {
	switch {
	case parsed.Second == 0:
		return "it does not start with a time in milliseconds"
	case parsed.Broken:
		return "it is not time|date|resource|pass|block|success|exception|rt…"
	case len(parsed.Raw) > sentinel.MaxLineBytes:
		return "it is longer than 64 KiB"
	}
	return ""
}

func (p *piece) noteBad(number int, reason string) {
	p.bad++
	if len(p.badLines) < MaxLocated {
		p.badLines = append(p.badLines, BadLine{Line: number, Reason: reason})
	}
}

func (p *piece) loseBetween(a, b int64) {
	if !near(a, b) {
		b = a
	}
	p.broken = append(p.broken, spanOf(a, b))
}

func (p *piece) finish(after int64) error {
	if len(p.lines) == 0 && p.bad > 1 && after == 0 {
		return refuse("this is no metric log of Sentinel's: none of its %d lines can be read; line %d: %s", p.bad, p.badLines[0].Line, p.badLines[0].Reason)
	}
	if after != 0 && (len(p.seconds) == 0 || near(after, p.seconds[0])) {
		p.seconds = append(p.seconds, after)
	}
	slices.Sort(p.seconds)
	slices.SortStableFunc(p.lines, func(a, b line) int { return cmp.Compare(a.Second, b.Second) })
	if count := len(p.seconds); count > 0 && p.seconds[count-1]-p.seconds[0] > int64(MaxSpan/time.Second) {
		return refuse("the lines run from %s to %s, and the limit is %.0f hours: send each file by itself", stamp(p.seconds[0]), stamp(p.seconds[count-1]), MaxSpan.Hours())
	}
	return nil
}

func stamp(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }

// A window holds the lines of one metric.Window in which the process ran.
type window struct {
	logged metric.Window // on the machine's clock
	placed metric.Window // on Muster's
	lines  []line
	rows   rows
	broken bool
}

// windows returns the windows in which the process ran, in order. Between two lines of a file it was running,
// and idle.
func (p *piece) windows() []*window {
	var all []*window
	for i, second := range p.seconds {
		from := metric.WindowOf(second)
		if i > 0 && near(p.seconds[i-1], second) {
			from = metric.WindowOf(p.seconds[i-1]) + 1
		}
		for w := from; w <= metric.WindowOf(second); w++ {
			all = append(all, &window{logged: w})
		}
	}
	slices.SortFunc(p.broken, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	lines, broken, brokenUntil := p.lines, p.broken, metric.Window(0)
	for _, w := range all {
		count := 0
		for count < len(lines) && metric.WindowOf(lines[count].Second) == w.logged {
			count++
		}
		for ; len(broken) > 0 && broken[0].from <= w.logged; broken = broken[1:] {
			brokenUntil = max(brokenUntil, broken[0].to)
		}
		w.lines, lines, w.broken = lines[:count], lines[count:], w.logged < brokenUntil
	}
	return all
}
