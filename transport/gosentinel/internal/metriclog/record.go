package metriclog

import (
	"bufio"
	"errors"
	"io"
	"strconv"
	"strings"
)

// A line is millis|local time|resource| and then eight numbers. Names have no "|".
const (
	barsBeforeName = 2
	barsInLine     = 10
)

// A Record is one resource's second.
type Record struct {
	Second int64
	// Resource is as Name returns it.
	Resource string
	// Numbers is pass|block|success|exception|rt|occupiedPass|concurrency|classification.
	// It is empty for a line that is damaged.
	Numbers string
}

var lineSafe = strings.NewReplacer("|", "_", "\n", "_", "\r", "_")

// Name returns the name under which a resource is served.
func Name(resource string) string { return lineSafe.Replace(resource) }

// AppendLine appends the record as Sentinel's command port sends it. A damaged
// line stays damaged, so that its reader knows the second to be incomplete.
func (r Record) AppendLine(dst []byte) []byte {
	dst = append(strconv.AppendInt(dst, r.Second*1000, 10), '|')
	if r.Numbers == "" {
		return append(dst, "damaged line\n"...)
	}
	return append(append(append(append(dst, r.Resource...), '|'), r.Numbers...), '\n')
}

// Counts returns the first four numbers.
func (r Record) Counts() (pass, block, success, exception int64) {
	rest := r.Numbers
	for _, count := range []*int64{&pass, &block, &success, &exception} {
		var field string
		field, rest, _ = strings.Cut(rest, "|")
		*count, _ = strconv.ParseInt(field, 10, 64)
	}
	return pass, block, success, exception
}

// readRecords leaves out a last line that has no end yet.
func readRecords(reader *bufio.Reader, take func(Record) bool) error {
	var (
		second int64
		// partial holds the start of a record whose resource name has a line break.
		partial strings.Builder
	)
	emit := func(line string) bool {
		record := parse(line, second)
		second = record.Second
		partial.Reset()
		return take(record)
	}
	for {
		line, err := reader.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		bars, more := strings.Count(line, "|"), true
		switch {
		case partial.Len() == 0 && bars == barsBeforeName, partial.Len() > 0 && bars == 0:
			partial.WriteString(line)
		case partial.Len() == 0:
			more = emit(line)
		case bars == barsInLine-barsBeforeName:
			more = emit(partial.String() + line)
		default:
			more = emit(partial.String()) && emit(line)
		}
		if !more {
			return nil
		}
	}
}

// parse reads one line. If it has no valid time, it gets the second of the line before it.
func parse(line string, before int64) Record {
	stamp, rest, _ := strings.Cut(line[:len(line)-1], "|")
	millis, err := strconv.ParseInt(stamp, 10, 64)
	if err != nil || len(stamp) != len("1700000000000") {
		return Record{Second: before}
	}
	record := Record{Second: millis / 1000}
	if strings.Count(line, "|") == barsInLine {
		_, rest, _ = strings.Cut(rest, "|")
		record.Resource, record.Numbers, _ = strings.Cut(rest, "|")
		record.Resource = Name(record.Resource)
	}
	return record
}
