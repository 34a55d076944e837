package fetcher

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unique"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// liveDelay is how long after its start a second is read. It ends after one second, and Sentinel flushes once a
	// second, at a phase of its own. An earlier read could not tell a part of a second from all of it.
	liveDelay = 2*time.Second + 100*time.Millisecond
	// lateFlush is for how many seconds a busy log that falls silent is taken to be late, and not idle.
	lateFlush = 3
)

// NewestLiveSecond returns the second that is due to be read nearest to now, and how long it is until then.
func NewestLiveSecond(now time.Time) (second int64, wait time.Duration) {
	due := now.Add(-liveDelay).Round(time.Second)
	return due.Unix(), due.Add(liveDelay).Sub(now)
}

// A liveSample is one resource's second on one machine.
type liveSample struct {
	resource unique.Handle[string]
	LiveCounts
}

// A liveSecond has a machine's samples of one second on Muster's clock. One is the sum of all, named "".
type liveSecond struct {
	second  int64
	samples []liveSample
}

// liveSeconds are what a machine has delivered: every second s with from <= s < to. Only those with lines are
// listed, in order. They are never modified.
type liveSeconds struct {
	from, to int64
	listed   []liveSecond
}

// A liveTail follows the end of one machine's log.
type liveTail struct {
	// reading is held during a request, and guards the fields below it.
	reading ctxlock.Mutex
	// asked is the newest second that has been asked for, on the machine's clock.
	asked int64
	// mark continues the reads that began under an offer with this from and shift. Without an anchor, the next read
	// begins anew from the offer's mark.
	mark        logMark
	from, shift int64
	// failed is the offer under which a read has failed. The next pull must vouch for the machine again.
	failed *liveOffer

	mu        sync.Mutex
	delivered liveSeconds
}

func (t *liveTail) seconds() liveSeconds {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.delivered
}

// A liveRequest reads the seconds first to last from a machine.
type liveRequest func(ctx context.Context, target sentinel.Endpoint, first, last int64) (*sentinel.Reply, error)

// refresh reads the second that is due, unless another caller has. Any failure only leaves it undelivered: the
// next pull meets the same fault, and explains it.
func (t *liveTail) refresh(ctx context.Context, offer *liveOffer, request liveRequest) {
	last, wait := NewestLiveSecond(time.Now().Add(offer.skew))
	if !sleep.For(ctx, wait) || t.reading.Lock(ctx) != nil {
		return
	}
	defer t.reading.Unlock()
	if t.failed == offer || last <= t.asked && t.shift == offer.shift {
		return
	}
	t.asked = last
	from, mark, kept := max(offer.from, last-offer.shift+1-LiveSeconds), t.mark, t.seconds().listed
	if mark.anchor.Lines == 0 || t.from != offer.from || t.shift != offer.shift {
		mark, kept = offer.mark, nil
		mark.readFrom = min(mark.readFrom, from+offer.shift)
		t.mark, t.from, t.shift = logMark{}, offer.from, offer.shift
	}
	if last < mark.second || last-offer.shift < from {
		return
	}
	reply, err := request(ctx, offer.endpoint, mark.readFrom, last)
	if err != nil {
		if ctx.Err() != context.Canceled {
			t.failed = offer
		}
		return
	}
	defer reply.Release()
	lines := linesBefore(linesFrom(reply.Lines, mark.readFrom), last+1)
	if !mark.isIn(lines) || reply.Capped || reply.Backwards || slices.ContainsFunc(lines, func(l sentinel.Line) bool { return l.Broken }) {
		t.mark, t.failed = logMark{}, offer
		return
	}
	if mark.anchor.Lines > 0 {
		t.mark = markAtEnd(lines, mark)
	}
	kept = slices.DeleteFunc(slices.Clone(kept), func(s liveSecond) bool { return s.second < from || s.second >= mark.readFrom-offer.shift })
	listed := appendLiveSeconds(kept, linesFrom(lines, from+offer.shift), offer.shift)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.delivered = liveSeconds{from, deliveredTo(listed, last-offer.shift), listed}
}

// isIn reports whether the lines are of the marked log. The first lines of a log can only be accepted by a pull.
func (k logMark) isIn(lines []sentinel.Line) bool {
	lines = linesFrom(lines, k.second)
	if k.anchor.Lines == 0 {
		return len(lines) == 0
	}
	return len(lines) >= int(k.anchor.Lines) && sentinel.AnchorOf(lines[:k.anchor.Lines]) == k.anchor
}

// markAtEnd marks the last second of lines that hold the mark before. The next read has that second again, and
// so corrects a flush that was caught halfway.
func markAtEnd(lines []sentinel.Line, before logMark) logMark {
	second := lines[len(lines)-1].Second
	mark := logMark{second, second, sentinel.AnchorOf(linesFrom(lines, second))}
	if second == linesFrom(lines, before.second)[0].Second { // it may be a first second, which only an earlier start is served
		mark.readFrom = before.readFrom
	}
	return mark
}

// deliveredTo returns the end of the seconds that a log has delivered, once it was read through the second last.
func deliveredTo(listed []liveSecond, last int64) int64 {
	if n := len(listed); n >= lateFlush {
		newest := listed[n-1].second
		if busy := newest-listed[n-lateFlush].second == lateFlush-1; busy && last-newest <= lateFlush {
			return newest + 1
		}
	}
	return last + 1
}

func appendLiveSeconds(dst []liveSecond, lines []sentinel.Line, shift int64) []liveSecond {
	for len(lines) > 0 {
		own := linesBefore(lines, lines[0].Second+1)
		dst, lines = append(dst, liveSecond{own[0].Second - shift, liveSamplesOf(own)}), lines[len(own):]
	}
	return dst
}

// liveSamplesOf adds up the lines of one second by name.
func liveSamplesOf(lines []sentinel.Line) []liveSample {
	samples := append(make([]liveSample, 0, len(lines)+1), liveSample{resource: unique.Make("")})
	indexOf := make(map[unique.Handle[string]]int, len(lines))
	for i := range lines {
		name, v := strings.ToValidUTF8(string(lines[i].Resource), "\uFFFD"), lines[i].Values
		counts := LiveCounts{Pass: v.Pass, Block: v.Block, Success: v.Success, Exception: v.Exception, TotalRT: v.TotalRT}
		if name != sentinel.InboundTotal {
			samples[0].add(counts)
		}
		resource := unique.Make(name)
		if at, seen := indexOf[resource]; seen {
			samples[at].add(counts)
		} else if name != "" {
			indexOf[resource], samples = len(samples), append(samples, liveSample{resource, counts})
		}
	}
	return samples
}
