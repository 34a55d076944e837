package fetcher

import (
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// maxSkew is where a clock is too wrong to be corrected.
	maxSkew = 24 * time.Hour
	// flushDelay is how long after its end a second is usually in the log.
	flushDelay = time.Second
)

// A clock estimates how far a machine's clock is ahead of ours.
type clock struct {
	skew time.Duration
	// gauged says that replies tell the time, so heartbeats are not needed for it.
	gauged bool
	// blamed says that the skew may be the fault of our own clock, and so is not followed.
	blamed bool
	// inspected is the cursor's end when the machine's blocks were last searched for ones in the future.
	inspected metric.Window
}

// observe moves the estimate only as far as the reply proves it wrong. A reply
// gives whole seconds, so a finer reading from a heartbeat survives.
func (c *clock) observe(reply *sentinel.Reply) {
	if reply.Clock == 0 {
		return
	}
	c.gauged = true
	second := time.Unix(reply.Clock, 0)
	least, most := second.Sub(reply.Received), second.Add(time.Second).Sub(reply.Sent)
	nearest := min(max(c.skew, least), most)
	if (nearest - c.skew).Abs() > time.Second {
		nearest = least + (most-least)/2
	}
	c.skew = nearest
}

func (c clock) refused() bool { return c.blamed || c.skew.Abs() > maxSkew }

// offset returns the offset to use in place of the current one, which stands
// until it is wrong by more than a window.
func (c clock) offset(current metric.Window) metric.Window {
	if (c.skew - time.Duration(current)*metric.WindowLength).Abs() <= metric.WindowLength {
		return current
	}
	return metric.Window(c.skew.Round(metric.WindowLength) / metric.WindowLength)
}

// edge returns the end of the windows that the machine has finished and flushed.
// When the offset is about to change, it is the end of those to read under the old one.
func (c clock) edge(offset metric.Window, now time.Time) metric.Window {
	if c.offset(offset) != offset {
		return metric.WindowAt(now.Add(-flushDelay))
	}
	return metric.WindowAt(now.Add(c.skew-flushDelay)) - offset
}

// shift returns the step that changes the offset from the first unwritten window
// on. No second is read twice, and no block moves. A clock that went back logs
// nothing until it has made up the time, so that is passed over.
func (r *reader) shift(offset metric.Window, now time.Time) *step {
	c := r.cursor
	resume := c.Through + max(0, c.Offset-offset)
	s := r.skip(span{min(c.From, c.Through-1, metric.WindowAt(now)), resume + 1, store.GapClockStep}, resume, now)
	s.cursor.Offset = offset
	// The wait is ours, and no break in contact.
	s.cursor.Seen = max(s.cursor.Seen, resume)
	s.mark(c.Through)
	return s
}
