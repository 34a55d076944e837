package rulebook

import (
	"context"
	"slices"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

// A listName is one kind of one app's rules.
type listName struct {
	app  string
	kind rule.Kind
}

// A revertName identifies a revert across all the versions that contain it.
type revertName struct{ id, atMillis int64 }

func nameOf(r Revert) revertName { return revertName{r.ID, r.At.UnixMilli()} }

// countdowns has a countdown for each revert in one version of a list.
type countdowns struct {
	listName
	version int64
	running map[revertName]wallclock.Countdown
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
	running := map[revertName]wallclock.Countdown{}
	var unseen []Revert
	for _, r := range version.pending() {
		if one, known := c.running[nameOf(r)]; known {
			running[nameOf(r)] = one
		} else {
			unseen = append(unseen, r)
		}
	}
	// Walk back to the first version that has each revert. That version's time came from the same clock as the
	// revert's end, so their difference is the true length.
	for len(unseen) > 0 {
		for _, r := range unseen {
			running[nameOf(r)] = now.CountDown(version.Time, r.At, justMade)
		}
		version, err = ReadVersion(ctx, session, c.app, c.kind, version.Number-1)
		if Damaged(err) {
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
