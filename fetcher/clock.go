package fetcher

import (
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// maxSkew is the largest clock difference that is corrected. Beyond it the machine is not read.
	maxSkew = 24 * time.Hour
	// flushDelay is how long after its end a second is usually in the log.
	flushDelay = time.Second
)

// A clock estimates how far a machine's clock is ahead of ours.
type clock struct {
	skew time.Duration
	// fromReplies says that the machine's replies carry its time, so the skew from heartbeats is ignored.
	fromReplies bool
	// localSuspect says that this node's own clock may be the wrong one, so the skew must not be applied.
	localSuspect bool
	// scannedThrough is cursor.Through as of the last scan for blocks in the future. It avoids repeating that scan.
	scannedThrough metric.Window
}

// observe updates the skew from a reply's time, but only as far as the reply proves the estimate wrong. A reply
// gives whole seconds, so a more precise value from a heartbeat is kept.
func (c *clock) observe(reply *sentinel.Reply) {
	if reply.Clock == 0 {
		return
	}
	c.fromReplies = true
	second := time.Unix(reply.Clock, 0)
	least, most := second.Sub(reply.Received), second.Add(time.Second).Sub(reply.Sent)
	nearest := min(max(c.skew, least), most)
	if (nearest - c.skew).Abs() > time.Second {
		nearest = least + (most-least)/2
	}
	c.skew = nearest
}

// unusable reports whether the skew must not be applied, in which case the machine is not read.
func (c clock) unusable() bool { return c.localSuspect || c.skew.Abs() > maxSkew }

// offset returns the skew in whole windows. It keeps the current offset until that is wrong by more than a window.
func (c clock) offset(current metric.Window) metric.Window {
	if (c.skew - time.Duration(current)*metric.WindowLength).Abs() <= metric.WindowLength {
		return current
	}
	return metric.Window(c.skew.Round(metric.WindowLength) / metric.WindowLength)
}

// edge returns the end of the readable windows: those that the machine has finished and flushed. When the offset
// is about to change, it is the end of the windows to read under the old offset.
func (c clock) edge(offset metric.Window, now time.Time) metric.Window {
	if c.offset(offset) != offset {
		return metric.WindowAt(now.Add(-flushDelay))
	}
	return metric.WindowAt(now.Add(c.skew-flushDelay)) - offset
}

// changeOffset returns the step that applies a new offset from the first unwritten window on. No second is read
// twice, and no block moves. A clock that went back logs nothing until it has caught up, so that time is
// skipped.
func (r *reader) changeOffset(offset metric.Window, now time.Time) *step {
	c := r.cursor
	resume := c.Through + max(0, c.Offset-offset)
	s := r.skip(gapSpan{min(c.From, c.Through-1, metric.WindowAt(now)), resume + 1, store.GapClockStep}, resume, now)
	s.cursor.Offset = offset
	// Waiting for the skipped time must not count as a loss of contact.
	s.cursor.Seen = max(s.cursor.Seen, resume)
	s.mark(c.Through)
	return s
}
