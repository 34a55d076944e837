// Package simulator simulates services that speak Sentinel's wire protocol, faults
// included, for the demo, tests and benchmarks. It shares no code with Muster's
// reader, so that it can serve as an oracle.
package simulator

import (
	"strconv"
	"strings"
	"sync"
	"time"
)

// A Line is one resource's second, as Sentinel logs it.
type Line struct {
	Resource                            string
	Pass, Block, Success, Exception, RT int64
	Class                               int64
}

// Traffic returns the lines of a Unix second. It must give the same lines
// whenever it is asked, from any goroutine. Nobody modifies the result.
type Traffic func(second int64) []Line

const (
	// flushDelay is how long after its end a second reaches the log.
	flushDelay = 600 * time.Millisecond
	// LineCap is where Sentinel ends a reply.
	LineCap = 100_000
)

// A Log is a service's metric log, on the service's clock. It is computed from
// its traffic, so it takes no memory. It is safe for concurrent use.
type Log struct {
	traffic Traffic

	mu     sync.Mutex
	oldest int64
	newest int64
	fields int
	pause  *position
	// broken[second] is how many lines of that second come before one that cannot be parsed.
	broken    map[int64]int
	unindexed map[int64]bool
	forks     map[int64]bool
}

type position struct {
	second int64
	line   int
}

// NewLog returns a log that begins at the given time.
func NewLog(traffic Traffic, begin time.Time) *Log {
	return &Log{
		traffic: traffic, oldest: begin.Unix(), fields: 10,
		broken: map[int64]int{}, unindexed: map[int64]bool{}, forks: map[int64]bool{},
	}
}

func (l *Log) change(apply func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	apply()
}

// SetFields makes lines have 7, 8 or 10 fields, as different releases do.
func (l *Log) SetFields(fields int) { l.change(func() { l.fields = fields }) }

// Roll drops the lines before the second, as when old log files are deleted.
func (l *Log) Roll(second int64) { l.change(func() { l.oldest = max(l.oldest, second) }) }

// Pause stops the flush after that many lines of the second, until Resume.
func (l *Log) Pause(second int64, lines int) { l.change(func() { l.pause = &position{second, lines} }) }

// Resume ends a Pause.
func (l *Log) Resume() { l.change(func() { l.pause = nil }) }

// Break puts a line that the service cannot parse into the second, after that
// many others, or last if there are fewer.
func (l *Log) Break(second int64, after int) { l.change(func() { l.broken[second] = after }) }

// Unindex leaves the second out of the index, as Sentinel does with a process's first. It is then served only to a
// read that has found an earlier line.
func (l *Log) Unindex(second int64) { l.change(func() { l.unindexed[second] = true }) }

// Fork moves the lines from the second on into the file of a process that
// overlapped with the one before. A read that has found an earlier line ends there.
func (l *Log) Fork(second int64) { l.change(func() { l.forks[second] = true }) }

// Read appends the reply for the seconds first to last at the time now, without
// gauges. It reports false where the service would answer HTTP 400.
func (l *Log) Read(dst []byte, first, last int64, now time.Time) ([]byte, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.newest = max(l.newest, now.Add(-flushDelay).Unix()-1) // a clock that steps back does not remove flushed lines
	flushed, count := l.newest, 0
	if l.pause != nil {
		flushed = min(flushed, l.pause.second)
	}
	// Sentinel parses one line past the range, to see that the range is over.
	for second := max(first, l.oldest); second <= flushed && (second <= last || len(l.broken) > 0); second++ {
		if l.forks[second] && count > 0 {
			break
		}
		if l.unindexed[second] && count == 0 {
			continue
		}
		lines := l.traffic(second)
		brokenAt, broken := l.broken[second]
		brokenAt = min(brokenAt, len(lines))
		if l.pause != nil && second == l.pause.second {
			lines, broken = lines[:min(len(lines), l.pause.line)], broken && brokenAt < l.pause.line
		}
		for i := 0; i <= len(lines); i++ {
			switch {
			case broken && i == brokenAt:
				return dst, false
			case i == len(lines):
			case second > last:
				return dst, true
			default:
				dst = appendLine(dst, second, lines[i], l.fields)
				count++
				if count == LineCap {
					return dst, true
				}
			}
		}
	}
	return dst, true
}

func appendLine(dst []byte, second int64, line Line, fields int) []byte {
	dst = append(strconv.AppendInt(dst, second*1000, 10), '|')
	dst = append(dst, strings.ReplaceAll(line.Resource, "|", "_")...)
	values := [...]int64{line.Pass, line.Block, line.Success, line.Exception, line.RT, 0, 0, line.Class}
	for _, value := range values[:fields-2] {
		dst = strconv.AppendInt(append(dst, '|'), value, 10)
	}
	return append(dst, '\n')
}
