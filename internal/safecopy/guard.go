package safecopy

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
)

const (
	// storePatience is how long a coordinator that shows no sign of loss waits for the store's word.
	storePatience = 5 * time.Second
	unitsAtOnce   = 32
)

// A guard compares one session's view with the records, and puts back what is lost.
type guard struct {
	*Keeper
	session     cluster.Session
	incarnation string
	// checked says that checkedKey is in place. While it is not, every node waits for the store.
	checked bool
	// reading is the one that must be done before the store has had its say.
	reading int
	// patience is when a checked coordinator stops waiting for that.
	patience time.Time
	// postponed has the units that wait for the store.
	postponed map[unit]bool
}

// guard runs for as long as the session lasts.
func (k *Keeper) guard(ctx context.Context, session cluster.Session) error {
	g := &guard{Keeper: k, session: session, checked: true, patience: time.Now().Add(storePatience), postponed: map[unit]bool{}}
	defer func() {
		if g.checked {
			k.shut(access.ErrChecking)
		}
	}()
	if volatile, is := session.(cluster.Volatile); is {
		g.incarnation = volatile.Incarnation()
	}
	group, ctx := errgroup.WithContext(ctx)
	k.update(func() {
		k.unlisted = 0
		k.watchAll(ctx, group, session)
		g.doubtAll()
	})
	group.Go(func() error {
		for k.await(ctx, func() bool { return k.unlisted == 0 }) {
			informed, err := g.round(ctx)
			if err != nil {
				return err
			}
			g.rest(ctx, informed)
		}
		return ctx.Err()
	})
	return group.Wait()
}

// doubtAll asks for the copy to be read anew, and all units to be examined. The caller holds the lock.
func (g *guard) doubtAll() {
	g.readingWanted++
	g.reading = g.readingWanted
	for u := range g.known {
		g.due[u] = true
	}
}

// informed reports whether the store has had its say, or need not. The caller holds the lock.
func (g *guard) informed() bool {
	return g.readingDone >= g.reading || g.checked && (g.storeErr != nil || !time.Now().Before(g.patience))
}

// rest waits until another round could do something.
func (g *guard) rest(ctx context.Context, informed bool) {
	if !informed && g.checked {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, g.patience)
		defer cancel()
	}
	g.await(ctx, func() bool { return len(g.due) > 0 || !informed && g.informed() })
}

// round settles the units that are due, and gives out the session once none is in doubt.
func (g *guard) round(ctx context.Context) (informed bool, err error) {
	var due map[unit]bool
	g.update(func() { informed, due, g.due = g.informed(), g.due, map[unit]bool{} })
	mark, err := readSlot(ctx, g.session, checkedKey)
	if err != nil {
		return false, err
	}
	if checked := mark.exists && string(mark.Data) == g.incarnation; checked {
		g.checked = true
	} else if g.checked {
		g.distrust()
		informed = false
	}
	if informed {
		maps.Copy(due, g.postponed)
		clear(g.postponed)
	}
	delete(due, checkedUnit)
	findings, err := g.examineAll(ctx, slices.Collect(maps.Keys(due)))
	if err != nil {
		return false, err
	}
	informed, settled, err := g.settle(ctx, findings, informed)
	if err != nil || !informed || !settled {
		return informed, err
	}
	if !g.checked {
		if err := g.session.Commit(ctx, mark.set([]byte(g.incarnation))); isConflict(err) {
			g.update(func() { g.due[checkedUnit] = true })
			return true, nil
		} else if err != nil {
			return false, err
		}
		g.checked = true
	}
	g.update(func() {
		if g.open == nil {
			g.open, g.closedBy = newSession(ctx, g.Keeper, g.session), access.ErrChecking
		}
	})
	return true, nil
}

// distrust stops the use of the coordinator on this node.
func (g *guard) distrust() {
	g.shut(access.ErrHealing)
	g.update(func() {
		g.checked = false
		g.doubtAll()
	})
}

// alarm stops the use of the coordinator on every node.
func (g *guard) alarm(ctx context.Context, lost unit) error {
	g.log.Warn("the coordinator has lost data, which will be put back from the copy", zap.String("key", string(lost)))
	g.distrust()
	if err := g.session.Commit(ctx, cluster.Delete(checkedKey, cluster.AnyVersion)); !errors.Is(err, cluster.ErrNotFound) {
		return err
	}
	return nil
}

func (g *guard) examineAll(ctx context.Context, units []unit) ([]finding, error) {
	findings := make([]finding, len(units))
	return findings, each(len(units), func(i int) (err error) {
		findings[i], err = examine(ctx, g.session, units[i], g.latest(units[i]))
		return err
	})
}

func each(count int, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(unitsAtOnce)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
