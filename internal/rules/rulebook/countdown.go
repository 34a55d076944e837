package rulebook

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

// A listName is one kind of one app's rules.
type listName struct {
	app  string
	kind rule.Kind
}

// A revertName is the same in every version that carries the revert on.
type revertName struct{ id, atMillis int64 }

func nameOf(r Revert) revertName { return revertName{r.ID, r.At.UnixMilli()} }

// A countdown ends when its length has been measured, or the confirmed time has reached
// its end. So a wrong clock neither ends a change early nor makes it last.
type countdown struct {
	// measured is on the monotonic clock: when this node first saw the revert, plus its length.
	measured time.Time
	// at is zero if the clock that made the revert was behind.
	at time.Time
}

func (c countdown) left(now wallclock.Verdict) time.Duration {
	left := time.Until(c.measured)
	if !c.at.IsZero() && !now.Confirmed.IsZero() {
		left = min(left, c.at.Sub(now.Confirmed))
	}
	return left
}

// countdowns are those of one version of a list.
type countdowns struct {
	listName
	version int64
	running map[revertName]countdown
}

// follow starts a countdown for each revert of the version that has none.
func (c *countdowns) follow(ctx context.Context, session cluster.Session, number int64, justMade bool, now wallclock.Verdict) error {
	if number == c.version {
		return nil
	}
	version, err := ReadVersion(ctx, session, c.app, c.kind, number)
	if err != nil {
		return err
	}
	running := map[revertName]countdown{}
	var unseen []Revert
	for _, r := range version.pending() {
		if one, known := c.running[nameOf(r)]; known {
			running[nameOf(r)] = one
		} else {
			unseen = append(unseen, r)
		}
	}
	// A revert's length counts from the first version that has it, whose stamp is by the same clock.
	for seen := time.Now(); len(unseen) > 0; {
		for _, r := range unseen {
			one := countdown{measured: seen.Add(r.At.Sub(version.Time)), at: r.At}
			if justMade && max(now.Services.Sub(version.Time), now.Confirmed.Sub(version.Time)) > wallclock.Tolerance {
				one.at = time.Time{}
			}
			running[nameOf(r)] = one
		}
		if version, err = ReadVersion(ctx, session, c.app, c.kind, version.Number-1); Damaged(err) {
			break
		} else if err != nil {
			return err
		}
		earlier := map[revertName]bool{}
		for _, r := range version.pending() {
			earlier[nameOf(r)] = true
		}
		unseen = slices.DeleteFunc(unseen, func(r Revert) bool { return !earlier[nameOf(r)] })
	}
	c.version, c.running = number, running
	return nil
}
