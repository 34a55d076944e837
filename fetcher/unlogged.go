package fetcher

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// An idle window is provisional for a minute. The first two must add up to less, so that
// its gap is stored before it is called complete.
const (
	// countEvery is how many idle windows pass between two readings of the counters.
	countEvery metric.Window = 4
	// flushPatience is how long counted calls may take to reach the log.
	flushPatience = 24 * time.Second
	// countersRetry is how long a machine without counters is not asked again.
	countersRetry = 10 * time.Minute
)

// anyNumber excuses all the calls of a time that has a gap.
const anyNumber = math.MaxInt64 / 2

// A logCheck is the state of checking that a machine whose log is silent really has no calls.
// An empty log alone does not show that: the service may be unable to write one.
type logCheck struct {
	// due is the edge at which the counters are next read.
	due metric.Window
	// accounted is the first window whose calls may be missing from the log.
	accounted metric.Window
	// excused calls are known to be missing, and stay in the counters until excusedUntil.
	excused      int64
	excusedUntil time.Time
	// opened says that the log's opening has been checked for calls without lines, and
	// openedWithLines that it has been since it showed a line.
	opened, openedWithLines bool
	openingFailures         int

	// suspect is a reading with calls that the log lacked.
	suspect *reading
	// missingFrom is where the gap of a machine that is not logging begins, or 0.
	missingFrom metric.Window
	// anchor is the cursor's as of the last reading. Another one shows that the log has grown.
	anchor metric.Anchor
}

// A reading is a machine's counters, and the second from which its log is read to compare them.
type reading struct {
	sentinel.Counters
	taken    time.Time
	readFrom int64
}

func (c *logCheck) excuse(calls int64) {
	c.excused, c.excusedUntil = calls, time.Now().Add((sentinel.CountedSeconds+2)*time.Second)
}

// extendMissing makes the gap of a machine that is not logging cover the idle blocks that come next.
func (m *machine) extendMissing(ctx context.Context) error {
	if m.logCheck.missingFrom == 0 {
		return nil
	}
	return m.addGap(ctx, span{m.logCheck.missingFrom, m.edge() + 1, store.GapNoLog})
}

// checkLog compares an idle machine's counters with its log, if that is due.
func (m *machine) checkLog(ctx context.Context) (err error) {
	c, cursor := &m.logCheck, m.reader.cursor
	grown := cursor.Anchor.Lines > 0 && cursor.Anchor != c.anchor
	switch {
	case c.missingFrom != 0 && grown:
		c.missingFrom, c.suspect = 0, nil
		c.excuse(anyNumber)
	case c.suspect != nil && (grown || time.Since(c.suspect.taken) > flushPatience):
		err = m.judge(ctx, grown)
	case c.suspect == nil && m.edge() >= c.due && (cursor.Anchor.Lines == 0 || cursor.Through-cursor.From > countEvery):
		err = m.count(ctx)
	}
	if errors.Is(err, errNoCounters) {
		c.due, c.missingFrom, c.suspect = m.edge()+metric.Window(countersRetry/metric.WindowLength), 0, nil
		return nil
	}
	return err
}

// count reads the counters, and keeps them as suspect if the log lacks some of their calls.
func (m *machine) count(ctx context.Context) error {
	c, cursor := &m.logCheck, m.reader.cursor
	counters, err := m.probe().counters(ctx)
	if err != nil {
		return err
	}
	rd := reading{counters, time.Now(), counters.Clock.Unix() - sentinel.CountedSeconds}
	if cursor.Anchor.Lines > 0 {
		// Only a read that starts on an earlier line is served a later process's first second.
		rd.readFrom = min(rd.readFrom, (cursor.Earlier + cursor.Offset).Start(), (cursor.From + cursor.Offset).Start())
		c.accounted = max(c.accounted, cursor.From)
	}
	c.due, c.anchor = m.edge()+countEvery, cursor.Anchor
	verdict, err := m.compare(ctx, rd)
	switch {
	case err != nil:
		return err
	case verdict.lacks && cursor.Anchor.Lines == 0 && !c.opened && m.countsInMemory():
		// One burst of calls may be the first second. The next reading tells whether more follow.
		err = m.checkOpening(ctx)
		c.opened, c.due = err == nil, m.edge()+1
	case verdict.lacks && c.missingFrom == 0:
		c.suspect = &rd
	case verdict.lacks:
	case verdict.foreign:
		c.missingFrom = 0
	default:
		c.missingFrom, c.accounted = 0, metric.WindowAt(rd.taken.Add(-flushDelay))
	}
	return err
}

// judge looks for the suspect's calls once more, when the log has grown or has had time to.
func (m *machine) judge(ctx context.Context, grown bool) error {
	c := &m.logCheck
	verdict, err := m.compare(ctx, *c.suspect)
	if err != nil {
		return err
	}
	switch {
	case !verdict.lacks:
	case !grown:
		c.missingFrom = c.accounted
		err = m.extendMissing(ctx)
	case !verdict.passed && time.Since(c.suspect.taken) <= flushPatience:
		return nil // the writer is still at those seconds
	default:
		err = m.addGap(ctx, span{c.accounted, m.reader.cursor.From + 1, store.GapNoLog})
		c.excuse(anyNumber)
	}
	if err == nil {
		c.suspect = nil
	}
	return err
}

// A comparison says how a log differs from a reading of the counters.
type comparison struct {
	// lacks says that counted calls are not in the log.
	lacks bool
	// foreign says that the log has more, from a process before this one, which could hide a lack.
	foreign bool
	// passed says that the log has a later second, so it will not gain the calls.
	passed bool
}

func (m *machine) compare(ctx context.Context, rd reading) (result comparison, err error) {
	if rd.Clock.IsZero() {
		return result, nil
	}
	second, excused := rd.Clock.Unix(), int64(0)
	if rd.taken.Before(m.logCheck.excusedUntil) {
		excused = m.logCheck.excused
	}
	err = m.probe().read(ctx, rd.readFrom, second+int64(flushPatience/time.Second), func(reply *sentinel.Reply) {
		logged, recent := reply.Calls(second-sentinel.CountedSeconds, second).Total(), reply.Calls(second-1, second).Total()
		result.lacks = rd.Recent > 0 && recent == 0 || m.countsInMemory() && rd.Earlier.Total()-excused > logged
		result.foreign = logged-recent > rd.Earlier.Total()+rd.Recent
		result.passed = len(linesFrom(reply.Lines, second+1)) > 0
	})
	if err != nil && !transient(err) {
		return comparison{foreign: true}, nil // the reader deals with a log that cannot be read
	}
	return result, err
}
