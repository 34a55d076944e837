package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/history/logimport"
)

// Import is "muster import".
type Import struct {
	Node
	Paths    []string `arg:"" name:"path" help:"Metric log files of one machine, or directories that hold them."`
	App      string   `placeholder:"NAME" help:"The app (default: from each file's name). In a directory of several apps' logs, it picks one."`
	Machine  string   `placeholder:"IP[:PORT]" help:"Whose logs they are (default: the app's machine on this host)."`
	Hostname string   `placeholder:"NAME" help:"That machine's host name (default: this host's, unless --machine is given)."`
	Partial  bool     `help:"Leave out lines that are too old, in the future or differ from stored ones, in place of refusing their file."`
	JSON     bool     `name:"json" help:"Print the summary as JSON."`
	Quiet    bool     `help:"Show no progress."`
}

// An importedFile is the result for one file. If Error is set, the counts cover the lines before the error.
type importedFile struct {
	Path string `json:"path"`
	logimport.Report
	Error string `json:"error,omitempty"`
}

type importSummary struct {
	Files []importedFile   `json:"files"`
	Total logimport.Counts `json:"total"`
}

// Run goes on after a file that is refused, but not after the node has failed.
func (c *Import) Run(ctx context.Context, command *kong.Context) error {
	files, err := findLogs(c.Paths, c.App)
	if err != nil {
		return BadUsage.Errorf("%w", err)
	}
	if c.Machine == "" && c.Hostname == "" {
		c.Hostname, _ = os.Hostname() // without one, the node asks for --machine where it matters
	}
	var summary importSummary
	var done, total int64
	for _, file := range files {
		total += file.size
	}
	progress := newProgress(command.Stderr, c.Quiet)
	for i, file := range files {
		imported := importedFile{Path: file.path, Report: logimport.Report{BadLines: []logimport.BadLine{}}}
		if err = concurrentProcess(file, files[:i], summary.Files); err == nil {
			err = c.importFile(ctx, &imported, func(read int64) { progress.report(done+read, total, printable(filepath.Base(file.path))) })
		}
		if err != nil {
			imported.Error = err.Error()
		}
		summary.Total.Add(imported.Counts)
		summary.Files = append(summary.Files, imported)
		done += file.size
		if slices.Contains([]Status{Unreachable, Denied, Interrupted}, StatusOf(err)) {
			break
		}
		err = nil
	}
	progress.clear()
	if err != nil {
		err = fmt.Errorf("%w; the same command goes on, and doubles nothing", err)
	}
	if c.JSON {
		return errors.Join(printJSON(command.Stdout, summary), summary.exitError(err))
	}
	return errors.Join(summary.print(command.Stdout), summary.exitError(err))
}

// concurrentProcess refuses a file that another process wrote while an earlier one was still logging. If both were
// imported for one machine, equal lines in them would be mistaken for duplicates.
func concurrentProcess(file logFile, earlier []logFile, results []importedFile) error {
	for i, other := range earlier {
		if other.app == file.app && other.pid != file.pid && file.first != 0 && file.first < results[i].Last.Unix() {
			return fmt.Errorf("another process wrote %s at the same time: import each process's files with its own --machine", printable(filepath.Base(other.path)))
		}
	}
	return nil
}

func (c *Import) importFile(ctx context.Context, file *importedFile, progress func(read int64)) error {
	query := parameters("app", c.App, "file", filepath.Base(file.Path), "machine", c.Machine, "hostname", c.Hostname, "partial", strconv.FormatBool(c.Partial))
	for piece, err := range logPieces(file.Path) {
		if err != nil {
			return err
		}
		query.Set("firstLine", strconv.Itoa(piece.firstLine))
		query.Set("after", strconv.FormatInt(piece.after, 10))
		result, err := upload[logimport.Report](ctx, c.Node, "import", query, piece.text)
		if err != nil {
			return err
		}
		file.add(result)
		query.Set("app", result.App)
		query.Set("machine", result.Machine)
		query.Set("hostname", result.Hostname)
		progress(piece.read)
	}
	return nil
}

func (f *importedFile) add(piece logimport.Report) {
	f.App, f.Machine, f.Hostname = piece.App, piece.Machine, piece.Hostname
	f.Add(piece.Counts)
	f.BadLines = append(f.BadLines, piece.BadLines[:min(len(piece.BadLines), logimport.MaxLocated-len(f.BadLines))]...)
	f.Twin = cmp.Or(piece.Twin, f.Twin)
	if !piece.First.IsZero() && (f.First.IsZero() || piece.First.Before(f.First)) {
		f.First = piece.First
	}
	if piece.Last.After(f.Last) {
		f.Last = piece.Last
	}
}

func leftOut(c logimport.Counts) int64 { return c.TooOld + c.TooNew + c.Differing }

func (s importSummary) print(out io.Writer) error {
	rows, notes := table{{"FILE", "APP", "MACHINE", "FIRST", "LAST", "ADDED", "KNOWN", "BAD", "LEFT OUT"}}, []string{""}
	for _, f := range s.Files {
		rows.add(filepath.Base(f.Path), f.App, f.Machine, timeCell(f.First), timeCell(f.Last),
			fmt.Sprint(f.Added), fmt.Sprint(f.Known+f.Elsewhere), fmt.Sprint(f.Bad), fmt.Sprint(leftOut(f.Counts)))
		notes = append(notes, f.notes()...)
	}
	notes = append(notes, fmt.Sprintf("Added %d lines; %d were stored already.", s.Total.Added, s.Total.Known+s.Total.Elsewhere))
	return printLines(out, append(rows.lines(), notes...))
}

func (f importedFile) notes() (notes []string) {
	note := func(count int64, text string) {
		if count > 0 {
			notes = append(notes, fmt.Sprintf("%s: %d %s", printable(f.Path), count, text))
		}
	}
	for _, bad := range f.BadLines {
		notes = append(notes, fmt.Sprintf("%s:%d: bad line: %s", printable(f.Path), bad.Line, said(bad.Reason)))
	}
	note(f.Bad-int64(len(f.BadLines)), "more bad lines")
	note(f.Elsewhere, "lines are stored for "+printable(f.Twin)+" on the same host; if that was another process, give another --hostname")
	note(f.TooOld, "lines left out as older than --keep-blocks")
	note(f.TooNew, "lines left out as in the future")
	note(f.Differing, "lines left out as different from stored ones")
	if f.Error != "" {
		notes = append(notes, printable(f.Path)+": "+said(strings.ReplaceAll(f.Error, "\n", " ")))
	}
	return notes
}

// exitError returns the failure, if there is one, or else what is wrong with the files.
func (s importSummary) exitError(failure error) error {
	refused := 0
	for _, file := range s.Files {
		if file.Error != "" {
			refused++
		}
	}
	switch lost := s.Total.Bad + leftOut(s.Total); {
	case failure != nil:
		return failure
	case refused > 0:
		return Failed.Errorf("files not imported to their end: %d of %d", refused, len(s.Files))
	case lost > 0:
		return Incomplete.Errorf("lines not imported: %d", lost)
	}
	return nil
}
