package fetcher

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// exactAfter is how far into a second the live counters must be read to be exact.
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

// countsInMemory reports whether the live counters are independent of the log. A Go service computes them from
// its log.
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

// counters reads the live counters. Its error is errNoCounters, or transient.
func (p probe) counters(ctx context.Context) (sentinel.Counters, error) {
	counters, err := p.fetcher.config.Client.Counters(ctx, p.endpoint)
	if err != nil && !transient(err) {
		return counters, errNoCounters
	}
	p.count(ctx, err)
	return counters, err
}

// exactCounters reads the live counters, and retries late in a second if they are not exact. For a slow service
// the result may still be inexact.
func (p probe) exactCounters(ctx context.Context) (sentinel.Counters, error) {
	for tries := 1; ; tries++ {
		counters, err := p.counters(ctx)
		if err != nil || counters.Exact || tries == 3 {
			return counters, err
		}
		sleep.For(ctx, (time.Second+exactAfter-time.Duration(counters.Clock.Nanosecond()))%time.Second)
	}
}

// awaitFlush waits until the log has the current second. Clock is the machine's time now.
func awaitFlush(ctx context.Context, clock time.Time) {
	sleep.For(ctx, flushedAfter-time.Duration(clock.Nanosecond()))
}

// A logSample identifies the lines of some range: the second of the first line (0 if there is none), and a
// digest of all.
type logSample struct {
	second int64
	digest uint32
}

func sampleOf(lines []sentinel.Line) (s logSample) {
	if len(lines) > 0 {
		s = logSample{lines[0].Second, sentinel.AnchorOf(lines).Digest}
	}
	return s
}

// firstSecond samples the first second with lines from the given one on.
func (p probe) firstSecond(ctx context.Context, from int64) (logSample, error) {
	reply, err := p.fetcher.config.Client.FirstSecond(ctx, p.endpoint, from)
	if err != nil {
		return logSample{}, err
	}
	defer reply.Release()
	p.count(ctx, nil)
	if len(reply.Lines) == 0 {
		return logSample{}, nil
	}
	return sampleOf(linesBefore(reply.Lines, reply.Lines[0].Second+1)), nil
}

// head samples the oldest second that the log serves.
func (p probe) head(ctx context.Context) (logSample, error) { return p.firstSecond(ctx, 1) }

// read reads the seconds first to last, and calls use with the reply. A reply that was cut at the line limit is
// an error.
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
	if ctx.Err() != nil {
		return
	}
	result := "ok"
	if err != nil {
		result = explain(err).Code
	}
	p.fetcher.metrics.requests.WithLabelValues(result).Inc()
}
