package logimport

import (
	"cmp"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/metric"
)

// rows are one machine's samples in one window.
type rows map[metric.Resource]*metric.Row

func (r rows) row(resource metric.Resource, class uint8) *metric.Row {
	if r[resource] == nil {
		r[resource] = &metric.Row{Resource: resource, Class: class}
	}
	return r[resource]
}

func unpack(block metric.Block) (rows, error) {
	r := rows{}
	return r, metric.ReadRows(block.Rows, func(row *metric.Row) { r[row.Resource] = new(*row) })
}

func (r rows) pack() []byte {
	return metric.AppendRows(nil, slices.SortedFunc(maps.Values(r), func(a, b *metric.Row) int { return cmp.Compare(a.Resource, b.Resource) }))
}

// linesBySecond counts the log lines behind each second.
func (r rows) linesBySecond() (lines [metric.WindowSeconds]int64) {
	for _, row := range r {
		for second, values := range row.Seconds {
			lines[second] += values.Lines
		}
	}
	return lines
}

// A tally counts lines as they are merged, and remembers the first second that differs.
type tally struct {
	Counts
	differsAt int64
}

func (t *tally) differs(second, lines int64) {
	t.Differing, t.differsAt = t.Differing+lines, min(cmp.Or(t.differsAt, second), second)
}

// sum turns a window's lines into rows. It counts the copies among them as known.
func (t *tally) sum(w *window, resources map[string]metric.Resource) {
	w.rows = rows{}
	run := map[metric.Resource]metric.Values{}
	for i, l := range w.lines {
		resource := resources[string(l.Resource)]
		values := run[resource]
		values.Add(l.Values)
		run[resource] = values
		w.rows.row(resource, l.Class)
		if i+1 < len(w.lines) && w.lines[i+1].run == l.run {
			continue
		}
		for resource, values := range run {
			t.keepFuller(&w.rows[resource].Seconds[l.Second%metric.WindowSeconds], values, resource, l.Second)
		}
		clear(run)
	}
}

// keepFuller is given two copies of a sample, and never adds them: a log only
// grows, so the one made of more lines holds the other. It returns the lines gained.
func (t *tally) keepFuller(kept *metric.Values, other metric.Values, resource metric.Resource, second int64) (gained int64) {
	if other.Lines == kept.Lines && other != *kept && resource != metric.Overflow {
		t.differs(second, other.Lines)
		return 0
	}
	t.Known += min(kept.Lines, other.Lines)
	if other.Lines > kept.Lines {
		gained, *kept = other.Lines-kept.Lines, other
	}
	return gained
}

// merge adds to the block what it lacks of the window, and reports whether that is anything.
func (t *tally) merge(block *metric.Block, w *window) (bool, error) {
	stored, err := unpack(*block)
	if err != nil {
		return false, err
	}
	had, offered, before := stored.linesBySecond(), w.rows.linesBySecond(), t.Added
	for at := range metric.WindowSeconds {
		// Such a second is all there, perhaps under other names: garbled on the wire, or
		// summed past a cap that has since been raised. Only collection makes a block final.
		overflow := stored[metric.Overflow] != nil && stored[metric.Overflow].Seconds[at].Lines > 0
		whole := had[at] >= offered[at] && (block.Final || overflow)
		for resource, row := range w.rows {
			switch values := row.Seconds[at]; {
			case values.Lines == 0:
			case whole && (stored[resource] == nil || stored[resource].Seconds[at].Lines != values.Lines):
				t.Known += values.Lines
			default:
				t.Added += t.keepFuller(&stored.row(resource, row.Class).Seconds[at], values, resource, w.logged.Start()+int64(at))
			}
		}
	}
	if t.Added == before {
		return false, nil
	}
	block.Lines, block.Rows = block.Lines+uint32(t.Added-before), stored.pack()
	return true, nil
}
