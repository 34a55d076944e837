package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/textfile"
)

const (
	// A file is uploaded in pieces. A piece ends at the first new second after it reaches pieceBytes or spans
	// pieceSeconds. That keeps it within the node's limits, even with the idle time before it.
	pieceBytes   = 2 << 20
	pieceSeconds = 12 * 3600
)

// A logFile's app and pid are from its name, and may be empty.
type logFile struct {
	path, app, pid string
	size           int64
	first          int64 // the second of its first line, or 0
}

// findLogs returns the files oldest first. It does not look into subdirectories,
// which would mix the logs of several machines.
func findLogs(paths []string, app string) ([]logFile, error) {
	var files []logFile
	for _, path := range paths {
		info, err := os.Stat(path)
		found := []logFile{newLogFile(path)}
		if err == nil && info.IsDir() {
			found, err = logsIn(path, app)
		} else if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%s is not a plain file", printable(path))
		}
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	files = slices.DeleteFunc(files, logFile.isAuxiliary)
	if len(files) == 0 {
		return nil, errors.New("those are only .idx and .lck files: give the logs beside them, or their directory")
	}
	for i := range files {
		files[i].inspect()
	}
	slices.SortStableFunc(files, func(a, b logFile) int { return cmp.Or(strings.Compare(a.app, b.app), cmp.Compare(a.first, b.first)) })
	return files, nil
}

func newLogFile(path string) logFile {
	app, pid := sentinel.ParseLogName(filepath.Base(path))
	return logFile{path: path, app: app, pid: pid}
}

func (f logFile) isAuxiliary() bool {
	return slices.Contains([]string{".idx", ".lck"}, strings.ToLower(filepath.Ext(f.path)))
}

func logsIn(dir, app string) ([]logFile, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []logFile
	for _, entry := range entries {
		if file := newLogFile(filepath.Join(dir, entry.Name())); file.app != "" && !entry.IsDir() && !file.isAuxiliary() {
			files = append(files, file)
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s has no file named like APP-metrics.log.2026-01-31", printable(dir))
	}
	if several := slices.ContainsFunc(files, func(f logFile) bool { return f.app != files[0].app }); several && app != "" {
		files = slices.DeleteFunc(files, func(f logFile) bool { return f.app != strings.ReplaceAll(app, ".", "-") })
		if len(files) == 0 {
			return nil, fmt.Errorf("%s has the logs of several apps, and none of %q: name the files", printable(dir), app)
		}
	}
	return files, nil
}

// inspect reads the file's size and first second. It ignores errors, since importing the file reports them.
func (f *logFile) inspect() {
	file, err := os.Open(f.path)
	if err != nil {
		return
	}
	defer file.Close()
	for lines := bufio.NewScanner(textfile.NewReader(io.LimitReader(file, pieceBytes))); f.first == 0 && lines.Scan(); {
		f.first = sentinel.LogSecond(bytes.TrimSpace(lines.Bytes()))
	}
	f.size, _ = file.Seek(0, io.SeekEnd)
}

// A logPiece is a part of a file. It ends at the end of a line, and if possible at the end of a second.
type logPiece struct {
	text      []byte
	firstLine int
	after     int64 // the last second before it, or 0
	read      int64 // about how many of the file's bytes have been read
}

// logPieces yields nothing for an empty file. A piece's text is valid until the next.
func logPieces(path string) iter.Seq2[logPiece, error] {
	return func(yield func(logPiece, error) bool) {
		file, err := os.Open(path)
		if err != nil {
			yield(logPiece{}, err)
			return
		}
		defer file.Close()
		lines := bufio.NewScanner(textfile.NewReader(file))
		lines.Buffer(nil, logimport.MaxBytes)
		lines.Split(scanLinesWithEnds)
		piece, number := logPiece{firstLine: 1}, 0
		var first, last int64
		send := func() bool {
			piece.read, _ = file.Seek(0, io.SeekCurrent)
			return len(piece.text) == 0 || yield(piece, nil)
		}
		for lines.Scan() {
			number++
			second := cmp.Or(sentinel.LogSecond(bytes.TrimSpace(lines.Bytes())), last)
			full := len(piece.text) >= pieceBytes || first != 0 && max(second-first, first-second) > pieceSeconds
			if full && second != last || len(piece.text)+len(lines.Bytes()) > logimport.MaxBytes {
				if !send() {
					return
				}
				piece, first = logPiece{text: piece.text[:0], firstLine: number, after: last}, 0
			}
			piece.text, first, last = append(piece.text, lines.Bytes()...), cmp.Or(first, second), second
		}
		if err = lines.Err(); errors.Is(err, bufio.ErrTooLong) {
			err = fmt.Errorf("line %d is over %d MiB: this is no metric log", number+1, logimport.MaxBytes>>20)
		}
		if send() && err != nil {
			yield(logPiece{}, err)
		}
	}
}

// scanLinesWithEnds keeps each line's end, so that the node can tell a cut last line.
func scanLinesWithEnds(data []byte, atEOF bool) (advance int, line []byte, err error) {
	advance, line, err = bufio.ScanLines(data, atEOF)
	if advance > 0 {
		line = data[:advance]
	}
	return advance, line, err
}
