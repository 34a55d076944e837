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
	// storeWait is how long a node waits to read the copy in the store, if the coordinator shows no sign of loss.
	storeWait          = 5 * time.Second
	maxConcurrentUnits = 32
)

// A guard compares the coordinator with the known records during one session, and restores what is lost.
type guard struct {
	*Keeper
	session     cluster.Session
	incarnation string
	// checked says that checkedKey is in place. While it is not, every node waits for the store.
	checked bool
	// loadNeeded is the number of the load from the store that must finish before the known records can be relied on.
	loadNeeded int
	// storeDeadline is when the guard stops waiting for that load, if checked is set.
	storeDeadline time.Time
	// postponed has the units that wait for the store.
	postponed map[unit]bool
}

// guard runs for as long as the session lasts.
func (k *Keeper) guard(ctx context.Context, session cluster.Session) error {
	g := &guard{Keeper: k, session: session, checked: true, storeDeadline: time.Now().Add(storeWait), postponed: map[unit]bool{}}
	defer func() {
		if g.checked {
			k.closeSession(access.ErrChecking)
		}
	}()
	if volatile, is := session.(cluster.Volatile); is {
		g.incarnation = volatile.Incarnation()
	}
	group, ctx := errgroup.WithContext(ctx)
	k.update(func() {
		k.pendingWatches = 0
		k.watchAll(ctx, group, session)
		g.recheckAll()
	})
	group.Go(func() error {
		for k.await(ctx, func() bool { return k.pendingWatches == 0 }) {
			copyLoaded, err := g.round(ctx)
			if err != nil {
				return err
			}
			g.waitForWork(ctx, copyLoaded)
		}
		return ctx.Err()
	})
	return group.Wait()
}

// recheckAll asks for the copy to be loaded again, and for all units to be examined. The caller holds the lock.
func (g *guard) recheckAll() {
	g.loadsRequested++
	g.loadNeeded = g.loadsRequested
	for u := range g.known {
		g.due[u] = true
	}
}

// copyLoaded reports whether the copy has been loaded, or need no longer be waited for. The caller holds the lock.
func (g *guard) copyLoaded() bool {
	return g.loadsDone >= g.loadNeeded || g.checked && (g.storeErr != nil || !time.Now().Before(g.storeDeadline))
}

// waitForWork waits until another round could do something.
func (g *guard) waitForWork(ctx context.Context, copyLoaded bool) {
	if !copyLoaded && g.checked {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, g.storeDeadline)
		defer cancel()
	}
	g.await(ctx, func() bool { return len(g.due) > 0 || !copyLoaded && g.copyLoaded() })
}

// round resolves the units that are due. Once all are resolved, it lets Keeper.Session return a session.
func (g *guard) round(ctx context.Context) (copyLoaded bool, err error) {
	var due map[unit]bool
	g.update(func() { copyLoaded, due, g.due = g.copyLoaded(), g.due, map[unit]bool{} })
	mark, err := readKey(ctx, g.session, checkedKey)
	if err != nil {
		return false, err
	}
	if checked := mark.exists && string(mark.Data) == g.incarnation; checked {
		g.checked = true
	} else if g.checked {
		g.suspendLocally()
		copyLoaded = false
	}
	if copyLoaded {
		maps.Copy(due, g.postponed)
		clear(g.postponed)
	}
	delete(due, checkedUnit)
	findings, err := g.examineAll(ctx, slices.Collect(maps.Keys(due)))
	if err != nil {
		return false, err
	}
	copyLoaded, resolved, err := g.resolve(ctx, findings, copyLoaded)
	if err != nil || !copyLoaded || !resolved {
		return copyLoaded, err
	}
	if !g.checked {
		if err := g.session.Commit(ctx, mark.set([]byte(g.incarnation))); cluster.IsConflict(err) {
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

// suspendLocally stops the use of the coordinator on this node.
func (g *guard) suspendLocally() {
	g.closeSession(access.ErrHealing)
	g.update(func() {
		g.checked = false
		g.recheckAll()
	})
}

// suspendEverywhere stops the use of the coordinator on every node.
func (g *guard) suspendEverywhere(ctx context.Context, lost unit) error {
	g.log.Warn("the coordinator has lost data, which will be put back from the copy", zap.String("key", string(lost)))
	g.suspendLocally()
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
	group.SetLimit(maxConcurrentUnits)
	for i := range count {
		group.Go(func() error { return work(i) })
	}
	return group.Wait()
}
