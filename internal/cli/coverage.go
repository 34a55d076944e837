package cli

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/muster-metrics/muster/internal/api"
)

const (
	// shownMissing is how many missing ranges a table's footer names.
	shownMissing = 5
	legend       = "Where data is missing, 12+ is at least 12, ~12 is of what was collected, and ? is not known."
)

func lacksData(state api.CoverageState) bool {
	return state == api.Incomplete || state == api.Unknown
}

var grouped = message.NewPrinter(language.English)

// measureCell formats a measure. If data is missing it marks the value as the legend explains, and never shows 0.
func measureCell(measure string, value float64, lacks bool) string {
	isRatio, isTime := strings.HasSuffix(measure, "_ratio"), measure == "rt" || measure == "peak_rt"
	text := grouped.Sprintf("%.0f", value)
	switch {
	case value == 0 && lacks:
		return "?"
	case value == 0:
		return "0"
	case isRatio:
		text = decimal(100*value) + "%"
	case isTime || measure == "qps":
		text = decimal(value)
	}
	switch {
	case !lacks:
		return text
	case isRatio || isTime:
		return "~" + text
	}
	return text + "+"
}

// decimal formats a number with one decimal place, or with more if it would otherwise look like 0.
func decimal(value float64) string {
	return grouped.Sprintf(fmt.Sprintf("%%.%df", max(1, int(math.Ceil(-math.Log10(math.Abs(value)))))), value)
}

// measureColumns names columns that hold measures.
type measureColumns []string

func (columns measureColumns) header(before ...string) table {
	for _, name := range columns {
		before = append(before, strings.ToUpper(name))
	}
	return table{before}
}

func (columns measureColumns) cells(measures api.Measures, lacks bool, before ...string) []string {
	for _, name := range columns {
		before = append(before, measureCell(name, measures[name], lacks))
	}
	return before
}

// appLacksData returns a function that reports whether an app's data is incomplete. So one failing machine does not
// mark the rows of other apps.
func appLacksData(coverage api.Coverage) func(app string) bool {
	named := map[string]bool{}
	for _, m := range coverage.Missing {
		named[m.App] = true
	}
	all := named[""] || coverage.MissingOmitted > 0 || len(named) == 0
	return func(app string) bool { return lacksData(coverage.State) && (all || named[app]) }
}

// headline says in one line which time an answer covers, and how well.
func headline(period api.Period, zone *time.Location) string {
	return fmt.Sprintf("%s: %s, %s", span{period.From, period.To}.in(zone), printable(string(period.Coverage.State)), printable(period.Coverage.Summary))
}

// coverageLines are the headline, and the latest ranges that are missing.
func coverageLines(period api.Period, zone *time.Location) []string {
	lines, coverage := []string{headline(period, zone)}, period.Coverage
	if !coverage.ProvisionalFrom.IsZero() {
		lines[0] += "; seconds from " + coverage.ProvisionalFrom.In(zone).Format(time.TimeOnly) + " on may still grow"
	}
	hidden := max(0, len(coverage.Missing)-shownMissing)
	rows := table{{"MISSING", "APP", "MACHINE", "CAUSE"}}
	for _, m := range coverage.Missing[hidden:] {
		rows.add(span{m.From, m.To}.in(zone).String(), cmp.Or(m.App, "all"), cmp.Or(m.Machine, "all"), m.Cause)
	}
	lines = append(lines, rows.indented()...)
	hidden += coverage.MissingOmitted
	if hidden > 0 {
		lines = append(lines, fmt.Sprintf("  and %d earlier ones: see --json", hidden))
	}
	return lines
}

// coverageError returns the error for an answer that is incomplete or empty. Incomplete comes first, because "nothing
// found" means little when data is missing.
func coverageError(rows int, periods ...api.Period) (err error) {
	defer func() {
		if rows == 0 {
			err = emptyAnswer{err}
		}
	}()
	for _, period := range periods {
		switch period.Coverage.State {
		case api.Incomplete:
			return Incomplete.Errorf("%s is incomplete: %s", subject(rows), printable(period.Coverage.Summary))
		case api.Unknown:
			if !slices.ContainsFunc(periods, knownMachinesMayLack) {
				return Incomplete.Errorf("%s is exact for every known machine: Muster may have missed heartbeats in part of the range, so a machine that ran only then would be missing", subject(rows))
			}
			return Incomplete.Errorf("%s may be incomplete: in part of the range calls may have gone unseen, or the data is no longer kept", subject(rows))
		}
	}
	if rows == 0 {
		return NotFound.Errorf("nothing found")
	}
	return nil
}

func knownMachinesMayLack(period api.Period) bool {
	c := period.Coverage
	return lacksData(c.State) && (len(c.Missing) == 0 || c.MissingOmitted > 0 || slices.ContainsFunc(c.Missing, func(m api.Missing) bool { return !m.KnownCollected }))
}

// An emptyAnswer is the error of a query that has found nothing.
type emptyAnswer struct{ error }

func (e emptyAnswer) Unwrap() error { return e.error }

func subject(rows int) string {
	if rows == 0 {
		return "nothing found, but the answer"
	}
	return "the answer"
}
