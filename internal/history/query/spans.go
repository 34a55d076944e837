package query

import (
	"cmp"
	"slices"

	"github.com/muster-metrics/muster/metric"
)

// A span is the windows from <= w < to.
type span struct{ from, to metric.Window }

type spans []span

// joined sorts the spans and joins those that touch, in place. The other methods
// take joined spans, and return new ones.
func (all spans) joined() spans {
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.from, b.from) })
	joined := all[:0]
	for _, s := range all {
		if last := len(joined) - 1; last >= 0 && s.from <= joined[last].to {
			joined[last].to = max(joined[last].to, s.to)
		} else if s.from < s.to {
			joined = append(joined, s)
		}
	}
	return joined
}

func (all spans) within(bounds span) (inside spans) {
	for _, s := range all {
		s = (span{max(s.from, bounds.from), min(s.to, bounds.to)})
		if s.from < s.to {
			inside = append(inside, s)
		}
	}
	return inside
}

func (all spans) without(holes spans) (rest spans) {
	for _, s := range all {
		for ; len(holes) > 0 && holes[0].from < s.to; holes = holes[1:] {
			if holes[0].from > s.from {
				rest = append(rest, span{s.from, holes[0].from})
			}
			s.from = max(s.from, holes[0].to)
			if s.from >= s.to {
				break
			}
		}
		if s.from < s.to {
			rest = append(rest, s)
		}
	}
	return rest
}
