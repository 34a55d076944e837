package fetcher

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// By default all processes of an app on one host write to one log directory, and every command port then serves
// the oldest process's lines. The oldest machine is read as usual. The worker of a younger one detects the
// shared log by asking both ports, and then stores no lines. So workers need not agree on anything.

const (
	// separateTTL is how long logs count as separate before they are compared again. A restart can change the log
	// settings.
	separateTTL = 10 * time.Minute
	// sharedTTL is how long any other result is kept. Comparing again makes both services read a minute of their log.
	sharedTTL = time.Minute
	// siblingTimeout is how long a machine waits for an older sibling that does not answer.
	siblingTimeout = 30 * time.Second
	// firstSecondMaxAge is how long after a machine's arrival its counters may still hold its hidden first second.
	firstSecondMaxAge = sentinel.CountedSeconds*time.Second + store.LeadIn
)

// A logRelation says whether a machine shares its log with an older sibling. With several siblings, the highest
// value applies.
type logRelation int

const (
	// unrelated means that the sibling does not answer.
	unrelated logRelation = iota
	// separate means that the port serves the machine's own lines, even if they equal the sibling's.
	separate
	// sharedIdle means that the port serves the sibling's lines, and the machine has no calls of its own.
	sharedIdle
	// sharedBusy means that the port serves the sibling's lines, and neither port serves the machine's own calls.
	sharedBusy
	// undecided means that the check must be repeated at the next firing.
	undecided
)

func (r logRelation) shared() bool { return r == sharedIdle || r == sharedBusy }

// An olderSibling is what a machine's worker has found out about a discovery.OlderSibling.
type olderSibling struct {
	// relation is the last result other than undecided. It need not be checked again before until.
	relation logRelation
	until    time.Time
	// head is the oldest second that both ports served at the last check in which they agreed.
	head logSample
	// failingSince is when its port stopped answering, or zero.
	failingSince time.Time
	// firstUnlogged and lastUnlogged come from the first and the latest comparison. They are valid once compared is set.
	firstUnlogged, lastUnlogged unloggedCalls
	compared                    bool
}

// unloggedCalls are the calls that were counted but not logged: first the machine's, then its sibling's.
type unloggedCalls [2]int64

// sharing is what a machine's worker knows about its older siblings.
type sharing struct {
	listed   []discovery.OlderSibling
	siblings map[netip.AddrPort]*olderSibling
	// readBy is the sibling whose worker was reading the shared log at the last pull, if any.
	readBy netip.AddrPort
	// missingFrom is where the gap of the calls that neither port serves begins, or 0.
	missingFrom metric.Window
}

func (s *sharing) relationTo(address netip.AddrPort) logRelation {
	if e := s.siblings[address]; e != nil {
		return e.relation
	}
	return unrelated
}

// checkSiblings returns the highest relation with any older sibling, and that sibling's address.
func (m *machine) checkSiblings(ctx context.Context) (worst logRelation, with netip.AddrPort, err error) {
	maps.DeleteFunc(m.sharing.siblings, func(address netip.AddrPort, _ *olderSibling) bool {
		return !slices.ContainsFunc(m.sharing.listed, func(e discovery.OlderSibling) bool { return e.Address == address })
	})
	for _, listed := range m.sharing.listed {
		if m.sharing.siblings == nil {
			m.sharing.siblings = map[netip.AddrPort]*olderSibling{}
		}
		if m.sharing.siblings[listed.Address] == nil {
			m.sharing.siblings[listed.Address] = &olderSibling{}
		}
		found, err := m.checkSibling(ctx, listed, m.sharing.siblings[listed.Address])
		if err != nil {
			return undecided, listed.Address, err
		}
		if found > worst {
			worst, with = found, listed.Address
		}
		if found.shared() {
			break
		}
	}
	return worst, with, nil
}

// checkSibling returns the relation with one sibling. Only a failure of the machine's own port is an error.
func (m *machine) checkSibling(ctx context.Context, listed discovery.OlderSibling, e *olderSibling) (logRelation, error) {
	if !e.relation.shared() && time.Now().Before(e.until) {
		return e.relation, nil
	}
	found, err := m.compareLogs(ctx, probe{m.fetcher, listed.Endpoint}, e)
	failure, fromSibling := errors.AsType[siblingError](err)
	switch {
	case err == nil:
		e.failingSince = time.Time{}
	case !transient(err):
		found, e.until = unrelated, time.Now().Add(sharedTTL)
	case !fromSibling:
		return undecided, err
	case e.relation.shared() && !listed.Departed:
		// The sibling may be restarting, and would then read on from its own cursor.
		found = undecided
	case errors.Is(failure, sentinel.ErrUnreachable) && time.Since(failure.asked) < time.Second:
		found = unrelated
	case e.failingSince.IsZero():
		found, e.failingSince = undecided, time.Now()
	case time.Since(e.failingSince) < siblingTimeout:
		found = undecided
	default:
		found, e.until = unrelated, time.Now().Add(sharedTTL)
	}
	if found != undecided {
		e.relation = found
	}
	return found, nil
}

// A siblingError is the failure of a request to an older sibling's port.
type siblingError struct {
	error
	asked time.Time
}

func (e siblingError) Unwrap() error { return e.error }

// compareLogs compares the oldest lines that the two ports serve. Ports that share a log serve the same ones.
func (m *machine) compareLogs(ctx context.Context, other probe, e *olderSibling) (logRelation, error) {
	own, err := m.probe().head(ctx)
	if errors.Is(err, sentinel.ErrBrokenLog) {
		return m.compareCalls(ctx, other, e)
	}
	if err != nil || own.second == 0 {
		return separate, err
	}
	asked := time.Now()
	theirs, err := other.head(ctx)
	if err != nil {
		return unrelated, siblingError{err, asked}
	}
	if own == theirs && own != e.head { // what was found out is about another log
		e.head, e.until, e.compared = own, time.Time{}, false
	}
	if own == theirs && e.relation == sharedBusy && time.Now().Before(e.until) {
		return sharedBusy, nil
	}
	if own == theirs {
		return m.compareCalls(ctx, other, e)
	}
	if again, err := m.probe().head(ctx); err != nil || again != own { // the log rolled or grew in between
		return undecided, err
	}
	e.until = time.Now().Add(separateTTL)
	return separate, nil
}

// compareCalls tells one shared log from two logs that begin with equal lines. Each process counts its own
// calls, so if both ports serve exactly what they have counted, it is right to store both.
func (m *machine) compareCalls(ctx context.Context, other probe, e *olderSibling) (logRelation, error) {
	probes, counters := [2]probe{m.probe(), other}, [2]sentinel.Counters{}
	blame := func(side int, err error) error {
		if side == 0 {
			return err
		}
		return siblingError{err, time.Now()}
	}
	counted := m.countsInMemory()
	for side := 0; side < 2 && counted; side++ {
		var err error
		counters[side], err = probes[side].exactCounters(ctx)
		if transient(err) {
			return undecided, blame(side, err)
		}
		counted = counters[side].Exact
		if counted && counters[0].Clock.IsZero() {
			return sharedIdle, nil // the machine has no calls, so it has nothing to store either way
		}
	}
	now := time.Now().Add(m.clock.skew)
	if counted {
		now = counters[0].Clock
	}
	awaitFlush(ctx, now)
	var (
		samples  [2]logSample
		unlogged unloggedCalls
		extra    bool
	)
	for side := range probes {
		second := max(now.Unix(), counters[side].Clock.Unix())
		err := probes[side].read(ctx, now.Unix()-sentinel.CountedSeconds, second, func(reply *sentinel.Reply) {
			samples[side] = sampleOf(linesBefore(reply.Lines, now.Unix()))
			more, fewer := difference(counters[side].Earlier, reply.Calls(second-sentinel.CountedSeconds, second-1))
			unlogged[side], extra = more, extra || fewer > 0
		})
		if errors.Is(err, sentinel.ErrTooLarge) {
			extra, samples = true, [2]logSample{} // two logs this busy do not begin with equal lines by chance
			break
		} else if err != nil {
			return undecided, blame(side, err)
		}
	}
	switch {
	case samples[0] != samples[1]:
		e.until = time.Now().Add(sharedTTL)
		return separate, nil
	case !counted && samples[0].second == 0:
		return sharedIdle, nil
	}
	found := sharedBusy
	if counted && !extra {
		// A quick restart keeps the machine's arrival, and shows only in the new log.
		young := min(time.Since(m.target.Since), now.Sub(time.Unix(e.head.second, 0))) < firstSecondMaxAge
		found = e.classify(unlogged, young)
	}
	e.until = time.Time{}
	if found == sharedBusy && counted {
		e.until = time.Now().Add(sharedTTL)
	}
	return found, nil
}

// difference returns how many calls are counted but not logged, and how many the other way round.
func difference(counted, logged sentinel.Calls) (more, fewer int64) {
	delta := maps.Clone(logged)
	for resource, count := range counted {
		delta.Add(resource, sentinel.Count{Pass: -count.Pass, Block: -count.Block, Exception: -count.Exception})
	}
	for _, d := range delta {
		for _, n := range [...]int64{d.Pass, d.Block, d.Exception} {
			more, fewer = more+max(0, -n), fewer+max(0, n)
		}
	}
	return more, fewer
}

// classify decides on two logs that have equal lines, and no call that their processes did not count. Unlogged
// calls must show in two comparisons, since a call can fall between the readings of the two counters. In a young
// machine, a number that never changes is only its hidden first second.
func (e *olderSibling) classify(now unloggedCalls, young bool) logRelation {
	before, compared := e.lastUnlogged, e.compared
	e.lastUnlogged, e.compared = now, true
	if !compared {
		e.firstUnlogged = now
	}
	explained := func(x unloggedCalls) bool {
		return (x[0] == 0 || young && x[0] == e.firstUnlogged[0]) && (x[1] == 0 || young && x[1] == e.firstUnlogged[1])
	}
	switch {
	case now == unloggedCalls{}, compared && explained(now):
		return separate
	case !compared, explained(before):
		return undecided
	}
	return sharedBusy
}
