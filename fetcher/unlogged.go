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

// An idle window is shown as provisional for a minute. countEvery and flushTimeout must add up to less, so that
// a gap is stored before the window is shown as complete.
const (
	// countEvery is how many idle windows pass between two readings of the counters.
	countEvery metric.Window = 4
	// flushTimeout is how long counted calls may take to reach the log.
	flushTimeout = 24 * time.Second
	// countersRetry is how long to wait before asking a machine without live counters again.
	countersRetry = 10 * time.Minute
)

// allCalls is passed to noteMissing when a gap already covers any number of missing calls.
const allCalls = math.MaxInt64 / 2

// A logCheck is the state of checking that a machine whose log is silent really has no calls.
// An empty log alone does not show that: the service may be unable to write one.
type logCheck struct {
	// due is the edge at which the counters are next read.
	due metric.Window
	// uncheckedFrom is the first window whose calls may be missing from the log.
	uncheckedFrom metric.Window
	// knownMissing is the number of missing calls that a gap already covers. They stay in the counters until
	// knownMissingUntil.
	knownMissing      int64
	knownMissingUntil time.Time
	// startChecked says that checkLogStart has run for a log without lines, and startCheckedWithLines that it has
	// run since the log showed one.
	startChecked, startCheckedWithLines bool
	startCheckFailures                  int

	// suspect is a reading of the counters with calls that the log did not have yet.
	suspect *counterReading
	// missingFrom is where the gap of a machine that is not logging begins, or 0.
	missingFrom metric.Window
	// anchor is the cursor's anchor at the last reading. If the cursor now has another, the log has grown.
	anchor metric.Anchor
}

// A counterReading is a machine's live counters, and the second from which its log is read to compare them.
type counterReading struct {
	sentinel.Counters
	taken    time.Time
	readFrom int64
}

func (c *logCheck) noteMissing(calls int64) {
	c.knownMissing, c.knownMissingUntil = calls, time.Now().Add((sentinel.CountedSeconds+2)*time.Second)
}

// extendMissing extends the gap of a machine that is not logging, so that it covers the empty blocks that are
// stored next.
func (m *machine) extendMissing(ctx context.Context) error {
	if m.logCheck.missingFrom == 0 {
		return nil
	}
	return m.addGap(ctx, gapSpan{m.logCheck.missingFrom, m.edge() + 1, store.GapNoLog})
}

// checkLog compares an idle machine's counters with its log, if that is due.
func (m *machine) checkLog(ctx context.Context) (err error) {
	c, cursor := &m.logCheck, m.reader.cursor
	grown := cursor.Anchor.Lines > 0 && cursor.Anchor != c.anchor
	switch {
	case c.missingFrom != 0 && grown:
		c.missingFrom, c.suspect = 0, nil
		c.noteMissing(allCalls)
	case c.suspect != nil && (grown || time.Since(c.suspect.taken) > flushTimeout):
		err = m.recheckSuspect(ctx, grown)
	case c.suspect == nil && m.edge() >= c.due && (cursor.Anchor.Lines == 0 || cursor.Through-cursor.From > countEvery):
		err = m.checkCounters(ctx)
	}
	if errors.Is(err, errNoCounters) {
		c.due, c.missingFrom, c.suspect = m.edge()+metric.Window(countersRetry/metric.WindowLength), 0, nil
		return nil
	}
	return err
}

// checkCounters reads the live counters, and keeps them as suspect if the log lacks some of their calls.
func (m *machine) checkCounters(ctx context.Context) error {
	c, cursor := &m.logCheck, m.reader.cursor
	counters, err := m.probe().counters(ctx)
	if err != nil {
		return err
	}
	rd := counterReading{counters, time.Now(), counters.Clock.Unix() - sentinel.CountedSeconds}
	if cursor.Anchor.Lines > 0 {
		// Only a read that starts on an earlier line is served a later process's first second.
		rd.readFrom = min(rd.readFrom, (cursor.Earlier + cursor.Offset).Start(), (cursor.From + cursor.Offset).Start())
		c.uncheckedFrom = max(c.uncheckedFrom, cursor.From)
	}
	c.due, c.anchor = m.edge()+countEvery, cursor.Anchor
	result, err := m.compare(ctx, rd)
	switch {
	case err != nil:
		return err
	case result.missing && cursor.Anchor.Lines == 0 && !c.startChecked && m.countsInMemory():
		// One burst of calls may be the first second. The next reading tells whether more follow.
		err = m.checkLogStart(ctx)
		c.startChecked, c.due = err == nil, m.edge()+1
	case result.missing && c.missingFrom == 0:
		c.suspect = &rd
	case result.missing:
	case result.extra:
		c.missingFrom = 0
	default:
		c.missingFrom, c.uncheckedFrom = 0, metric.WindowAt(rd.taken.Add(-flushDelay))
	}
	return err
}

// recheckSuspect looks for the suspect's calls again, once the log has grown or has had time to. Calls that are
// still missing become a gap.
func (m *machine) recheckSuspect(ctx context.Context, grown bool) error {
	c := &m.logCheck
	result, err := m.compare(ctx, *c.suspect)
	if err != nil {
		return err
	}
	switch {
	case !result.missing:
	case !grown:
		c.missingFrom = c.uncheckedFrom
		err = m.extendMissing(ctx)
	case !result.movedOn && time.Since(c.suspect.taken) <= flushTimeout:
		return nil // the service may still be flushing those seconds
	default:
		err = m.addGap(ctx, gapSpan{c.uncheckedFrom, m.reader.cursor.From + 1, store.GapNoLog})
		c.noteMissing(allCalls)
	}
	if err == nil {
		c.suspect = nil
	}
	return err
}

// A comparison says how a log differs from a reading of the counters.
type comparison struct {
	// missing says that some counted calls are not in the log.
	missing bool
	// extra says that the log has more calls than were counted. They are an earlier process's, and could hide
	// missing ones.
	extra bool
	// movedOn says that the log has a later second, so it will not gain the missing calls.
	movedOn bool
}

func (m *machine) compare(ctx context.Context, rd counterReading) (result comparison, err error) {
	if rd.Clock.IsZero() {
		return result, nil
	}
	second, knownMissing := rd.Clock.Unix(), int64(0)
	if rd.taken.Before(m.logCheck.knownMissingUntil) {
		knownMissing = m.logCheck.knownMissing
	}
	err = m.probe().read(ctx, rd.readFrom, second+int64(flushTimeout/time.Second), func(reply *sentinel.Reply) {
		logged, recent := reply.Calls(second-sentinel.CountedSeconds, second).Total(), reply.Calls(second-1, second).Total()
		result.missing = rd.Recent > 0 && recent == 0 || m.countsInMemory() && rd.Earlier.Total()-knownMissing > logged
		result.extra = logged-recent > rd.Earlier.Total()+rd.Recent
		result.movedOn = len(linesFrom(reply.Lines, second+1)) > 0
	})
	if err != nil && !transient(err) {
		return comparison{extra: true}, nil // the reader deals with a log that cannot be read
	}
	return result, err
}
