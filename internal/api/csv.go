package api

import (
	"encoding/csv"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/metric"
)

// A Table is an answer that can be CSV.
type Table interface {
	// Records returns the header, and then the rows.
	Records() [][]string
}

// WriteCSV writes records in the format of RFC 4180.
func WriteCSV(out io.Writer, records [][]string) error { return csv.NewWriter(out).WriteAll(records) }

// CSVText puts an apostrophe before what a spreadsheet would run as a formula, and
// before an apostrophe, so that removing one always gives the name back.
func CSVText(cell string) string {
	if strings.IndexAny(strings.TrimLeft(cell, " "), "=+-@\t\r\n'") == 0 {
		return "'" + cell
	}
	return cell
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func optional(n *float64) string {
	if n == nil {
		return ""
	}
	return number(*n)
}

func instant(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func withMeasureNames(header ...string) [][]string {
	return [][]string{append(header, MeasureNames()...)}
}

func (m Measures) after(cells ...string) []string {
	for _, measure := range metric.Measures() {
		cells = append(cells, number(m[measure.Name]))
	}
	return cells
}

// Records implements Table.
func (p AppPage) Records() [][]string {
	records := withMeasureNames("app", "state", "collected", "expected")
	for _, a := range p.Apps {
		records = append(records, a.Measures.after(CSVText(a.App), string(a.State), strconv.Itoa(a.Collected), strconv.Itoa(a.Expected)))
	}
	return records
}

// Records implements Table.
func (p MachinePage) Records() [][]string {
	records := withMeasureNames("machine", "hostname", "state")
	for _, m := range p.Machines {
		records = append(records, m.Measures.after(CSVText(m.Machine), CSVText(m.Hostname), string(m.State)))
	}
	return records
}

// Records implements Table.
func (p ResourcePage) Records() [][]string {
	records := withMeasureNames("app", "resource", "state", "busiest_machine")
	for _, r := range p.Resources {
		records = append(records, r.Measures.after(CSVText(r.App), CSVText(r.Resource), string(p.Coverage.State), CSVText(r.BusiestMachine)))
	}
	return records
}

// Records implements Table.
func (p ComparisonPage) Records() [][]string {
	records := [][]string{{"app", "resource", "state", "earlier_state", p.Measure, "earlier_" + p.Measure, "change", "ratio"}}
	for _, r := range p.Resources {
		records = append(records, []string{
			CSVText(r.App), CSVText(r.Resource), string(p.Coverage.State), string(p.Earlier.Coverage.State),
			number(r.Measures[p.Measure]), number(r.Earlier[p.Measure]), number(r.Change), optional(r.Ratio),
		})
	}
	return records
}

// StateOf returns the coverage of a series at one point.
func (c Chart) StateOf(s Series, point int) CoverageState {
	if s.States != nil {
		return s.States[point]
	}
	return c.Points[point].State
}

// Records implements Table. Rows go by time, and then by series.
func (c Chart) Records() [][]string {
	records := [][]string{slices.Concat([]string{"time", "app", "resource", "machine", "state", "collected", "expected"}, c.Measures)}
	for i, second := range c.Times {
		for _, s := range c.Series {
			record := []string{
				instant(time.Unix(second, 0)), CSVText(c.App), CSVText(s.Resource), CSVText(s.Machine), string(c.StateOf(s, i)),
				strconv.Itoa(c.Points[i].Collected), strconv.Itoa(c.Points[i].Expected),
			}
			for _, measure := range c.Measures {
				record = append(record, optional(s.Values[measure][i]))
			}
			records = append(records, record)
		}
	}
	return records
}

// Records implements Table.
func (p EventPage) Records() [][]string {
	records := [][]string{{"time", "event", "app", "machine", "hostname", "cause"}}
	for _, e := range p.Events {
		records = append(records, []string{instant(e.Time), e.Event, CSVText(e.App), CSVText(e.Machine), CSVText(e.Hostname), e.Cause})
	}
	return records
}

// Records implements Table.
func (p GapPage) Records() [][]string {
	records := [][]string{{"app", "ip", "port", "from", "to", "cause"}}
	for _, g := range p.Gaps {
		records = append(records, []string{CSVText(g.App), g.IP, strconv.Itoa(int(g.Port)), instant(g.From), instant(g.To), g.Cause})
	}
	return records
}
