package cli

import (
	"bufio"
	"cmp"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/rivo/uniseg"

	"github.com/muster-metrics/muster/internal/messages"
)

// A table is a header, and then rows of cells.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

const (
	columnGap = "  "
	// widestPadding keeps one very long name from pushing every other row's numbers out of sight.
	widestPadding = 80
)

var numberCell = regexp.MustCompile(`^(~?[+-]?\d[\d,.]*[%x]?\+?|[?-]|new)$`)

// lines aligns the columns by their width on a terminal, and numbers to the right.
func (t table) lines() []string {
	widths, textual, numeric := make([]int, len(t[0])), make([]bool, len(t[0])), make([]bool, len(t[0]))
	cells := make(table, len(t))
	for r, row := range t {
		for c, cell := range row {
			cell = cmp.Or(printable(cell), "-")
			cells[r], widths[c] = append(cells[r], cell), max(widths[c], min(widestPadding, uniseg.StringWidth(cell)))
			if r > 0 && cell != "-" && !textual[c] {
				numeric[c] = numberCell.MatchString(cell)
				textual[c] = !numeric[c]
			}
		}
	}
	lines := make([]string, len(t))
	for r, row := range cells {
		for c, cell := range row {
			if padding := strings.Repeat(" ", max(0, widths[c]-uniseg.StringWidth(cell))); numeric[c] {
				row[c] = padding + cell
			} else if c < len(row)-1 {
				row[c] = cell + padding
			}
		}
		lines[r] = strings.Join(row, columnGap)
	}
	return lines
}

// linesIfAny returns no lines if the table has only its header.
func (t table) linesIfAny() []string {
	if len(t) == 1 {
		return nil
	}
	return t.lines()
}

// indented returns the same lines, indented.
func (t table) indented() (lines []string) {
	for _, line := range t.linesIfAny() {
		lines = append(lines, "  "+line)
	}
	return lines
}

func (t table) print(out io.Writer) error { return printLines(out, t.lines()) }

func printLines(out io.Writer, lines []string) error {
	buffer := bufio.NewWriter(out)
	for _, line := range lines {
		_, _ = buffer.WriteString(line + "\n") // Flush returns the error
	}
	return buffer.Flush()
}

func unprintable(r rune) bool { return !strconv.IsGraphic(r) }

// printable quotes text that would break a row or control the terminal, or whose spaces would not show.
func printable(text string) string {
	if strings.ContainsFunc(text, unprintable) || strings.TrimSpace(text) != text {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// said returns a message of Muster's as printable text in the reader's language. JSON and CSV never use it.
func said(message string) string { return printable(messages.ForTerminal(message)) }

// fixLine returns the line that follows a problem.
func fixLine(fix string) string { return "  " + said("Fix: "+cmp.Or(fix, "-")) }

// clip cuts printable text to a width on a terminal.
func clip(text string, width int) string {
	if uniseg.StringWidth(text) <= width {
		return text
	}
	const mark = ".."
	end, used := 0, len(mark)
	for characters := uniseg.NewGraphemes(text); characters.Next() && used+characters.Width() <= width; {
		_, end = characters.Positions()
		used += characters.Width()
	}
	return text[:end] + mark[:max(0, min(width, len(mark)))]
}

func timeCell(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
