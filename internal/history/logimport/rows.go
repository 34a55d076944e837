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

// A merger merges lines and counts the results. It remembers the first second that differs from a stored one.
type merger struct {
	Counts
	differsAt int64
}

func (m *merger) differs(second, lines int64) {
	m.Differing, m.differsAt = m.Differing+lines, min(cmp.Or(m.differsAt, second), second)
}

// sum turns a window's lines into rows. It counts duplicates among them as known.
func (m *merger) sum(w *window, resources map[string]metric.Resource) {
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
			m.keepFuller(&w.rows[resource].Seconds[l.Second%metric.WindowSeconds], values, resource, l.Second)
		}
		clear(run)
	}
}

// keepFuller takes two copies of a sample, and keeps the one made of more lines. It never adds them: a log only
// grows, so that one includes the other. It returns the number of lines gained.
func (m *merger) keepFuller(kept *metric.Values, other metric.Values, resource metric.Resource, second int64) (gained int64) {
	if other.Lines == kept.Lines && other != *kept && resource != metric.Overflow {
		m.differs(second, other.Lines)
		return 0
	}
	m.Known += min(kept.Lines, other.Lines)
	if other.Lines > kept.Lines {
		gained, *kept = other.Lines-kept.Lines, other
	}
	return gained
}

// merge adds the window's samples that the block lacks, and reports whether there were any.
func (m *merger) merge(block *metric.Block, w *window) (bool, error) {
	stored, err := unpack(*block)
	if err != nil {
		return false, err
	}
	had, offered, before := stored.linesBySecond(), w.rows.linesBySecond(), m.Added
	for at := range metric.WindowSeconds {
		// A second is already whole if the block has as many lines, and is final or has an overflow row. The names
		// may differ: garbled on the wire, or summed past a cap that has since been raised. Only the fetcher makes a
		// block final.
		overflow := stored[metric.Overflow] != nil && stored[metric.Overflow].Seconds[at].Lines > 0
		whole := had[at] >= offered[at] && (block.Final || overflow)
		for resource, row := range w.rows {
			switch values := row.Seconds[at]; {
			case values.Lines == 0:
			case whole && (stored[resource] == nil || stored[resource].Seconds[at].Lines != values.Lines):
				m.Known += values.Lines
			default:
				m.Added += m.keepFuller(&stored.row(resource, row.Class).Seconds[at], values, resource, w.logged.Start()+int64(at))
			}
		}
	}
	if m.Added == before {
		return false, nil
	}
	block.Lines, block.Rows = block.Lines+uint32(m.Added-before), stored.pack()
	return true, nil
}
