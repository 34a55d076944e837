package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"

	"github.com/alecthomas/kong"
	"golang.org/x/term"

	"github.com/muster-metrics/muster/internal/api"
)

// Format holds the flags that ask for something other than a table.
type Format struct {
	JSON bool `name:"json" xor:"format" help:"Print JSON, as the API gives it."`
	CSV  bool `name:"csv" xor:"format" help:"Print CSV, as the API gives it."`
}

// print writes the reply as JSON, CSV or a table. It calls makeTable only for the last.
func (f Format) print(out io.Writer, reply api.Table, makeTable func() table) error {
	switch {
	case f.JSON:
		return printJSON(out, reply)
	case f.CSV:
		return printCSV(out, reply.Records())
	}
	if rows := makeTable(); len(rows) > 1 {
		return rows.print(out)
	}
	return nil
}

// notes returns the writer for remarks: standard error with JSON or CSV, so that scripts can parse standard output.
func (f Format) notes(command *kong.Context) io.Writer {
	if f.JSON || f.CSV {
		return command.Stderr
	}
	return command.Stdout
}

// show prints a reply as JSON or as a table.
func show[T any](command *kong.Context, asJSON bool, reply T, rows table) error {
	if asJSON {
		return printJSON(command.Stdout, reply)
	}
	return rows.print(command.Stdout)
}

// printJSON prints indented JSON. It escapes the control characters that JSON allows but a terminal would act on.
func printJSON[T any](out io.Writer, reply T) error {
	encoded, err := json.MarshalIndent(reply, "", "  ")
	if err != nil {
		return err
	}
	var safe strings.Builder
	for _, r := range string(encoded) {
		if r < '\x7f' || !unprintable(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err = fmt.Fprintln(out, safe.String())
	return err
}

// printCSV prints names unchanged, except on a terminal, where it quotes those with control characters.
func printCSV(out io.Writer, records [][]string) error {
	if _, is := terminal(out); is {
		for _, record := range records {
			for i, cell := range record {
				record[i] = printable(cell)
			}
		}
	}
	return api.WriteCSV(out, records)
}

// terminal returns the file descriptor of out, and whether that is a terminal.
func terminal(out io.Writer) (fd int, is bool) {
	file, is := out.(*os.File)
	if !is {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd()))
}
