package safecopy

import (
	"context"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// checkedUnit is a pseudo-unit without keys. It becomes due when checkedKey changes.
const checkedUnit unit = ""

// watchAll makes each unit due at once, and again whenever it or its stamp changes.
func (k *Keeper) watchAll(ctx context.Context, group *errgroup.Group, session cluster.Session) {
	for _, dir := range [...]string{stampsDir, rulebook.Dir, access.UsersDir, access.TokensDir, access.LoginsDir, jobsDir, alertbook.Dir, plan.Dir} {
		k.pendingWatches++
		group.Go(func() error { return k.watch(ctx, group, session, dir) })
	}
}

func (k *Keeper) watch(ctx context.Context, group *errgroup.Group, session cluster.Session, dir string) error {
	type state struct {
		version int32
		created int64
	}
	var before map[string]state
	jobs := map[string]bool{}
	for entries := range session.Watch(ctx, dir) {
		now := make(map[string]state, len(entries))
		for _, e := range entries {
			now[dir+"/"+e.Name] = state{e.Version, e.Created.UnixMilli()}
		}
		k.update(func() {
			for key, s := range now {
				if before[key] != s {
					k.markDue(key)
				}
				if dir == jobsDir && !jobs[key] {
					jobs[key] = true
					k.pendingWatches++
					group.Go(func() error { return k.watch(ctx, group, session, key) })
				}
			}
			for key := range before {
				if _, stays := now[key]; !stays {
					k.markDue(key)
				}
			}
			if dir == access.LoginsDir {
				k.logins, k.due[access.LoginsDir] = entries, true
			}
			if before == nil {
				k.pendingWatches--
			}
		})
		before = now
	}
	return cluster.ErrWatchEnded
}

// markDue makes the unit of a key or of a stamp due. The caller holds the lock.
func (k *Keeper) markDue(key string) {
	u := unitOf(key)
	if path.Dir(key) == stampsDir {
		if name, _ := cluster.Unescape(path.Base(key)); name == access.LoginsDir || unitOf(name) == unit(name) {
			u = unit(name)
		}
	}
	if u != "" || key == checkedKey {
		k.due[u] = true
	}
}
