package wallclock

import "time"

// A Countdown ends when this node has measured its whole length, or when the confirmed wall time reaches its
// end. So a wrong clock neither ends it early nor prolongs it.
type Countdown struct {
	// measured and soon are on the monotonic clock. Soon is set if the wall clock showed the end to be just ahead.
	measured, soon time.Time
	// at is the end on the wall clock. It is zero if the clock of the node that set it was behind.
	at time.Time
}

// CountDown begins on an end that some node set, when its clock showed made. JustMade says that this was just now.
func (v Verdict) CountDown(made, end time.Time, justMade bool) Countdown {
	c := Countdown{measured: time.Now().Add(end.Sub(made)), at: end}
	if justMade && max(v.Services.Sub(made), v.Confirmed.Sub(made)) > Tolerance {
		c.at = time.Time{}
	}
	// A node that has just started has no confirmed time yet. A wrong clock would hardly show the end to be this near.
	if left := end.Sub(v.Wall); 0 < left && left <= Tolerance {
		c.soon = time.Now().Add(left)
	}
	return c
}

// Left returns the time until the end, which is not positive once that has come.
func (c Countdown) Left(now Verdict) time.Duration {
	switch left := time.Until(c.measured); {
	case c.at.IsZero():
		return left
	case !now.Confirmed.IsZero() && (c.soon.IsZero() || now.State != Unproven || now.Contradicted):
		return min(left, c.at.Sub(now.Confirmed))
	case !c.soon.IsZero():
		return min(left, time.Until(c.soon))
	default:
		return left
	}
}
