package fetcher

import (
	"context"
	"errors"
	"hash/crc32"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// exactAfter is where in a second the counters are read, so that they are exact.
	exactAfter = 600 * time.Millisecond
	// flushedAfter is how long after its start a second is in the log.
	flushedAfter = 2*flushDelay + 200*time.Millisecond
)

// errNoCounters reports a machine that cannot say what it has counted.
var errNoCounters = errors.New("it has no live counters")

// A probe asks a command port for evidence about its log. Its seconds are on the machine's clock.
type probe struct {
	fetcher  *Fetcher
	endpoint sentinel.Endpoint
}

func (m *machine) probe() probe { return probe{m.fetcher, m.target.Endpoint()} }

// countsInMemory is false for a Go service, whose last minute comes from its log.
func (m *machine) countsInMemory() bool { return !strings.HasSuffix(m.target.Version, "-go") }

// transient reports whether the same request may well succeed soon.
func transient(err error) bool {
	for _, kind := range []error{
		sentinel.ErrUnreachable, sentinel.ErrTimeout, sentinel.ErrHungUp, sentinel.ErrCutShort, sentinel.ErrBusy,
		context.Canceled, context.DeadlineExceeded,
	} {
		if errors.Is(err, kind) {
			return true
		}
	}
	return false
}

// counters returns errNoCounters, or an error that is transient.
func (p probe) counters(ctx context.Context) (sentinel.Counters, error) {
	counters, err := p.fetcher.config.Client.Counters(ctx, p.endpoint)
	if err != nil && !transient(err) {
		return counters, errNoCounters
	}
	p.count(ctx, err)
	return counters, err
}

// exactCounters is counters, read again late in a second if need be. A slow service may still miss that.
func (p probe) exactCounters(ctx context.Context) (sentinel.Counters, error) {
	for tries := 1; ; tries++ {
		counters, err := p.counters(ctx)
		if err != nil || counters.Exact || tries == 3 {
			return counters, err
		}
		sleep.For(ctx, (time.Second+exactAfter-time.Duration(counters.Clock.Nanosecond()))%time.Second)
	}
}

// awaitFlush is given the machine's clock, and waits until its log has the current second.
func awaitFlush(ctx context.Context, clock time.Time) {
	sleep.For(ctx, flushedAfter-time.Duration(clock.Nanosecond()))
}

// A sample of a log is its lines in some range: the first one's second, or 0, and a digest of all.
type sample struct {
	second int64
	digest uint32
}

func sampleOf(lines []sentinel.Line) (s sample) {
	for i := range lines {
		s.second, s.digest = lines[0].Second, crc32.Update(s.digest, castagnoli, lines[i].Raw)
	}
	return s
}

// firstSecond samples the first second with lines from the given one on.
func (p probe) firstSecond(ctx context.Context, from int64) (sample, error) {
	reply, err := p.fetcher.config.Client.FirstSecond(ctx, p.endpoint, from)
	if err != nil {
		return sample{}, err
	}
	defer reply.Release()
	p.count(ctx, nil)
	if len(reply.Lines) == 0 {
		return sample{}, nil
	}
	return sampleOf(linesBefore(reply.Lines, reply.Lines[0].Second+1)), nil
}

// head samples the oldest second that the log serves.
func (p probe) head(ctx context.Context) (sample, error) { return p.firstSecond(ctx, 1) }

// read passes the reply for the seconds first to last to use. One that is cut at the line cap is an error.
func (p probe) read(ctx context.Context, first, last int64, use func(*sentinel.Reply)) error {
	reply, err := p.fetcher.config.Client.Metrics(ctx, p.endpoint, first, last)
	p.count(ctx, err)
	if err != nil {
		return err
	}
	defer reply.Release()
	if reply.Capped {
		return sentinel.ErrTooLarge
	}
	use(reply)
	return nil
}

func (p probe) count(ctx context.Context, err error) {
	if ctx.Err() == nil {
		p.fetcher.metrics.countRequest(err)
	}
}
