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

// By default all processes of an app on one host write to one directory, and each command port
// serves the oldest one's lines. The elder machine is read as ever. The younger one's worker
// finds out by asking both ports, and then stores no line, so workers need not agree on anything.

const (
	// separateFor is how long a finding of separate logs stands. A restart can change a setting.
	separateFor = 10 * time.Minute
	// sharedFor is how long another finding stands, since it costs the services a minute of their log.
	sharedFor = time.Minute
	// elderPatience is how long a machine waits for an elder that does not answer.
	elderPatience = 30 * time.Second
	// youth is how long after its arrival a machine's hidden first second may be in its counters.
	youth = sentinel.CountedSeconds*time.Second + store.LeadIn
)

// A relation says how a machine's log stands to an elder's. Of several, the last one here holds.
type relation int

const (
	// unrelated has an elder that does not answer.
	unrelated relation = iota
	// separate has only lines that are the machine's own, even if they equal the elder's.
	separate
	// sharedIdle has the elder's lines, and no calls of its own.
	sharedIdle
	// sharedBusy has the elder's lines, so that calls are served by neither.
	sharedBusy
	// undecided must wait for the next firing.
	undecided
)

func (r relation) shared() bool { return r == sharedIdle || r == sharedBusy }

// An elder is what a machine's worker has found out about a discovery.Elder.
type elder struct {
	// relation is never undecided, and stands until the time.
	relation relation
	until    time.Time
	// failingSince is when its port stopped answering, or zero.
	failingSince time.Time
	// firstExcess and lastExcess are from the first and the latest comparison, once compared is set.
	firstExcess, lastExcess excess
	compared                bool
}

// An excess is how many more calls than their logs have the machine and its elder have counted.
type excess [2]int64

// sharing is what a machine's worker knows about its elders.
type sharing struct {
	listed []discovery.Elder
	elders map[netip.AddrPort]*elder
	// leftTo is the elder to which the last pull left the log, if any.
	leftTo netip.AddrPort
	// missingFrom is where the gap of the calls that neither port serves begins, or 0.
	missingFrom metric.Window
}

func (s *sharing) relationTo(address netip.AddrPort) relation {
	if e := s.elders[address]; e != nil {
		return e.relation
	}
	return unrelated
}

// checkElders returns the relation that holds, and the elder that it is with.
func (m *machine) checkElders(ctx context.Context) (worst relation, with netip.AddrPort, err error) {
	maps.DeleteFunc(m.sharing.elders, func(address netip.AddrPort, _ *elder) bool {
		return !slices.ContainsFunc(m.sharing.listed, func(e discovery.Elder) bool { return e.Address == address })
	})
	for _, listed := range m.sharing.listed {
		if m.sharing.elders == nil {
			m.sharing.elders = map[netip.AddrPort]*elder{}
		}
		if m.sharing.elders[listed.Address] == nil {
			m.sharing.elders[listed.Address] = &elder{}
		}
		found, err := m.checkElder(ctx, listed, m.sharing.elders[listed.Address])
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

// checkElder returns only the errors of the machine's own port.
func (m *machine) checkElder(ctx context.Context, listed discovery.Elder, e *elder) (relation, error) {
	if !e.relation.shared() && time.Now().Before(e.until) {
		return e.relation, nil
	}
	found, err := m.relate(ctx, probe{m.fetcher, listed.Endpoint}, e)
	failure, ofElder := errors.AsType[elderError](err)
	switch {
	case err == nil:
		e.failingSince = time.Time{}
	case !transient(err):
		found, e.until = unrelated, time.Now().Add(sharedFor)
	case !ofElder:
		return undecided, err
	case e.relation.shared() && !listed.Departed:
		// It may be restarting, and would then read on from its own cursor.
		found = undecided
	case errors.Is(failure, sentinel.ErrUnreachable) && time.Since(failure.asked) < time.Second:
		found = unrelated
	case e.failingSince.IsZero():
		found, e.failingSince = undecided, time.Now()
	case time.Since(e.failingSince) < elderPatience:
		found = undecided
	default:
		found, e.until = unrelated, time.Now().Add(sharedFor)
	}
	if found != undecided {
		e.relation = found
	}
	return found, nil
}

// An elderError is the failure of a request to an elder's port.
type elderError struct {
	error
	asked time.Time
}

func (e elderError) Unwrap() error { return e.error }

// relate compares the oldest lines that the two ports serve. Ports on one log agree in those.
func (m *machine) relate(ctx context.Context, other probe, e *elder) (relation, error) {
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
		return unrelated, elderError{err, asked}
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
	e.until = time.Now().Add(separateFor)
	return separate, nil
}

// compareCalls tells one log from two that began alike. Each process counts its own calls, so
// if both serve just what they have counted, storing both is right.
func (m *machine) compareCalls(ctx context.Context, other probe, e *elder) (relation, error) {
	probes, counters := [2]probe{m.probe(), other}, [2]sentinel.Counters{}
	blame := func(side int, err error) error {
		if side == 0 {
			return err
		}
		return elderError{err, time.Now()}
	}
	counted := m.countsInMemory()
	for side := 0; side < 2 && counted; side++ {
		var err error
		counters[side], err = probes[side].exactCounters(ctx)
		if transient(err) {
			return undecided, blame(side, err)
		}
		if counted = counters[side].Exact; counted && counters[0].Clock.IsZero() {
			return sharedIdle, nil // there is nothing of its own to store, whichever log it is
		}
	}
	now := time.Now().Add(m.clock.skew)
	if counted {
		now = counters[0].Clock
	}
	awaitFlush(ctx, now)
	var (
		samples [2]sample
		surplus excess
		foreign bool
	)
	for side := range probes {
		second := max(now.Unix(), counters[side].Clock.Unix())
		err := probes[side].read(ctx, now.Unix()-sentinel.CountedSeconds, second, func(reply *sentinel.Reply) {
			samples[side] = sampleOf(linesBefore(reply.Lines, now.Unix()))
			more, fewer := difference(counters[side].Earlier, reply.Calls(second-sentinel.CountedSeconds, second-1))
			surplus[side], foreign = more, foreign || fewer > 0
		})
		if errors.Is(err, sentinel.ErrTooLarge) {
			foreign, samples = true, [2]sample{} // logs so busy do not begin alike by chance
			break
		} else if err != nil {
			return undecided, blame(side, err)
		}
	}
	switch {
	case samples[0] != samples[1]:
		e.until = time.Now().Add(sharedFor)
		return separate, nil
	case !counted && samples[0].second == 0:
		return sharedIdle, nil
	}
	found := sharedBusy
	if counted && !foreign {
		found = e.weigh(surplus, time.Since(m.target.Since) < youth)
	}
	e.until = time.Time{}
	if found == sharedBusy && counted {
		e.until = time.Now().Add(sharedFor)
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

// weigh judges logs that are alike, and have no call that their processes did not count. An excess must
// show twice, since a call can fall between two counters. In a young machine, one that was there from
// the start and does not change is its hidden first second.
func (e *elder) weigh(now excess, young bool) relation {
	before, compared := e.lastExcess, e.compared
	if e.lastExcess, e.compared = now, true; !compared {
		e.firstExcess = now
	}
	explained := func(x excess) bool {
		return (x[0] == 0 || young && x[0] == e.firstExcess[0]) && (x[1] == 0 || young && x[1] == e.firstExcess[1])
	}
	switch {
	case now == excess{}, compared && explained(now):
		return separate
	case !compared, explained(before):
		return undecided
	}
	return sharedBusy
}
