package rulebook

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

const (
	// retryTime is the wait after a failed revert. The other apps' reverts go on meanwhile.
	retryTime = time.Second
	// longestWait bounds how long a change of the clock goes unnoticed.
	longestWait = 10 * time.Second
)

// RunExpiry reverts temporary changes as they expire, until ctx ends. Every node runs it, so no node's death
// delays a revert. Only one node's commit succeeds.
func (b Book) RunExpiry(ctx context.Context, log *zap.Logger) {
	all := map[listName]*countdowns{} // outlives a session, so that no countdown starts again
	cluster.Keep(ctx, b.Coordinator, log, func(ctx context.Context, session cluster.Session) error {
		var lastChecked time.Time // zero until this session has seen the rules
		return FollowAndRepeat(ctx, session, func(ctx context.Context, apps []App) time.Duration {
			wait, before := longestWait, all
			all = map[listName]*countdowns{}
			for _, app := range apps {
				for kind, head := range app.Kinds {
					if head.Due.IsZero() {
						continue
					}
					name := listName{app.Name, kind}
					all[name] = cmp.Or(before[name], &countdowns{listName: name})
					left, err := b.expireDue(ctx, session, all[name], head.Version, !lastChecked.IsZero() && time.Since(lastChecked) < wallclock.Tolerance)
					if err != nil && ctx.Err() == nil {
						log.Warn("cannot undo a change that has expired", zap.String("app", app.Name), zap.String("kind", string(kind)), zap.Error(err))
					}
					wait = min(wait, left)
				}
			}
			lastChecked = time.Now()
			return wait
		})
	})
}

// expireDue reverts what is due in one list, and returns the time until the next check. Watching says that
// this node has been following the rules, so a version that is new to it was made just now.
func (b Book) expireDue(ctx context.Context, session cluster.Session, c *countdowns, version int64, watching bool) (time.Duration, error) {
	now := b.Clock.Now()
	if err := c.follow(ctx, session, version, watching, now); err != nil {
		return retryTime, err
	}
	wait := longestWait
	for _, one := range c.running {
		wait = min(wait, one.Left(now))
	}
	if wait > 0 {
		return wait, nil
	}
	return retryTime, b.expire(ctx, c.app, c.kind, func(r Revert) bool {
		one, known := c.running[nameOf(r)]
		return known && one.Left(now) <= 0
	})
}

// FollowAndRepeat is Follow, and also calls use again after the time that it returns.
func FollowAndRepeat(ctx context.Context, session cluster.Session, use func(context.Context, []App) time.Duration) error {
	return latest.Repeat(ctx, func(ctx context.Context, set func([]App)) error { return Follow(ctx, session, set) }, use)
}
