package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rivo/uniseg"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/util/suggest"
)

// QueryFlags holds the flags of every command that reads history.
type QueryFlags struct {
	Node
	Range
	Format
	Quiet bool `short:"q" help:"Show no progress."`
}

// printCoverage prints the coverage below an answer, and returns its coverageError.
func (q QueryFlags) printCoverage(command *kong.Context, zone *time.Location, rows int, periods ...api.Period) error {
	var lines []string
	for _, period := range periods {
		lines = append(lines, coverageLines(period, zone)...)
	}
	result := coverageError(rows, periods...)
	if !q.CSV && rows > 0 {
		lines = slices.Insert(lines, 0, "")
		if StatusOf(result) == Incomplete {
			lines = append(lines, legend)
		}
	}
	if q.JSON {
		return result
	}
	return cmp.Or(printLines(q.notes(command), lines), result)
}

// measuresNamed checks a flag's list, and returns it as the API spells it.
func measuresNamed(flag string, typed ...string) (columns measureColumns, err error) {
	for _, name := range typed {
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "" || slices.Contains(columns, name) {
			continue
		}
		columns = append(columns, name)
		if !slices.Contains(api.MeasureNames(), name) {
			return nil, BadUsage.Errorf("%s: there is no measure %.64q%s", flag, name,
				cmp.Or(suggest.Instead(name, api.MeasureNames()), "; use one of "+strings.Join(api.MeasureNames(), ", ")))
		}
	}
	if len(columns) == 0 {
		return nil, BadUsage.Errorf("%s needs a measure, such as pass", flag)
	}
	return columns, nil
}

// withCaret adds the expression to a syntax error, with a caret under the mistake. To an empty answer it adds how the
// expression was read. It returns other errors unchanged.
func withCaret(expression string, err error) error {
	if _, empty := errors.AsType[emptyAnswer](err); empty {
		if filter, _ := expr.Parse(expression); filter.Reading != "" {
			return fmt.Errorf("%w; the search was read as: %s", err, printable(filter.Reading))
		}
	}
	problem, _ := errors.AsType[apiError](err)
	if problem.Position < 1 {
		return err
	}
	text := []rune(expression)
	for i, r := range text {
		if unprintable(r) {
			text[i] = ' '
		}
	}
	// A line that wraps would put the caret under something else.
	const context = 34
	at := min(problem.Position-1, len(text))
	before := string(text[:at])
	for start := max(1, at-context); uniseg.StringWidth(before) > 2*context; start++ {
		before = ".." + string(text[start:at])
	}
	indent := uniseg.StringWidth(before)
	line := clip(before+string(text[at:]), 2*context+8)
	advice := strings.TrimPrefix(problem.Detail, fmt.Sprintf("q: at character %d: ", problem.Position))
	return BadUsage.Errorf("%s\n  %s\n  %s^", printable(advice), line, strings.Repeat(" ", indent))
}
