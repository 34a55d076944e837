// Package safecopy protects users' data in the coordinator, such as accounts and rules, against
// a coordinator that loses its data or is restored to an older state.
//
// Each state of a unit, such as a user or an app's wanted rules, gets a stamp in the
// coordinator, with a serial that only rises. Every node remembers the latest state of each
// unit, and copies it to the store. A unit whose stamp is older than a node's or the store's
// has been lost, and is restored. Any node may do any step, and a step may be repeated or interrupted.
//
//	/copy/<unit>   its stamp, as JSON
//	/copy/checked  present if a node has compared the coordinator with the store since the last sign of loss
package safecopy

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/store"
)

const (
	stampsDir = "/copy"
	// checkedKey holds the server's incarnation, if it has any.
	checkedKey = stampsDir + "/checked"
)

// A Keeper maintains the copy on one node. It is also a cluster.Coordinator that gives a session only while
// nothing is known to be lost. It is safe for concurrent use.
type Keeper struct {
	coordinator cluster.Coordinator
	documents   store.Documents
	audit       audit.Log
	log         *zap.Logger

	mu sync.Mutex
	// changed is closed and replaced after each change of the fields below.
	changed chan struct{}
	known   map[unit]record
	// logins is the sorted keys in access.LoginsDir, as last seen.
	logins []cluster.Entry
	// due has the units that are to be examined. pendingWatches counts the watches that have not sent their first state.
	due            map[unit]bool
	pendingWatches int

	// stored has the serials that the store is known to hold.
	stored map[unit]int64
	// Loads of the whole copy are numbered, so that a caller can wait for one that starts after its request.
	loadsRequested, loadsDone int
	storeErr                  error

	open *session
	// closedBy says why there is no open session.
	closedBy error
}

// New returns a keeper. It does no I/O until Run.
func New(coordinator cluster.Coordinator, documents store.Documents, log *zap.Logger) *Keeper {
	return &Keeper{
		coordinator: coordinator, documents: documents, audit: audit.Log{Coordinator: coordinator, Documents: documents}, log: log,
		changed: make(chan struct{}), known: map[unit]record{}, due: map[unit]bool{}, stored: map[unit]int64{}, closedBy: access.ErrChecking,
	}
}

// Run keeps the copy until ctx ends.
func (k *Keeper) Run(ctx context.Context) {
	var copying sync.WaitGroup
	defer copying.Wait()
	copying.Go(func() { k.syncStore(ctx) })
	cluster.Keep(ctx, k.coordinator, k.log, k.guard)
}

// update makes a change under the lock, and wakes all who wait.
func (k *Keeper) update(change func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	change()
	close(k.changed)
	k.changed = make(chan struct{})
}

// await reports whether the condition, which it tests under the lock, came true before ctx ended.
func (k *Keeper) await(ctx context.Context, condition func() bool) bool {
	for {
		k.mu.Lock()
		met, changed := condition(), k.changed
		k.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// learn keeps the record if it is the latest so far, and reports whether it was. The caller holds the lock.
func (k *Keeper) learn(r record) bool {
	later := r.Serial > k.known[r.Unit].Serial
	if later {
		k.known[r.Unit] = r
	}
	return later
}

func (k *Keeper) remember(r record) { k.update(func() { k.learn(r) }) }

func (k *Keeper) latest(u unit) record {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.known[u]
}

// Uncopied reports whether the store lacks a change of the key, or of any below it.
func (k *Keeper) Uncopied(key string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if u := unitOf(key); u != "" {
		return k.uncopied(u)
	}
	return slices.ContainsFunc(slices.Collect(maps.Keys(k.known)), func(u unit) bool { return strings.HasPrefix(string(u), key+"/") && k.uncopied(u) })
}

func (k *Keeper) uncopied(u unit) bool { return k.known[u].Serial > k.stored[u] }

// Superseded reports whether a user's, token's or login's key held other data, or none,
// when this node last saw it. It needs no coordinator.
func (k *Keeper) Superseded(key string, data []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if name, isLogin := strings.CutPrefix(key, access.LoginsDir+"/"); isLogin {
		_, found := slices.BinarySearchFunc(k.logins, name, func(e cluster.Entry, name string) int { return strings.Compare(e.Name, name) })
		return !found
	}
	return string(k.known[unit(key)].top()) != string(data)
}

// Session implements cluster.Coordinator. If ctx ends while the coordinator is in reach,
// the error wraps access.ErrChecking or access.ErrHealing.
func (k *Keeper) Session(ctx context.Context) (cluster.Session, error) {
	if _, err := k.coordinator.Session(ctx); err != nil {
		return nil, err
	}
	var (
		open             *session
		reason, storeErr error
	)
	opened := k.await(ctx, func() bool {
		open, reason, storeErr = k.open, k.closedBy, k.storeErr
		return open != nil && open.err() == nil
	})
	switch {
	case opened:
		return open, nil
	case storeErr != nil:
		return nil, fmt.Errorf("%w, which cannot be read: %s", reason, storeErr.Error())
	}
	return nil, reason
}

// Close implements cluster.Coordinator. It does not close the wrapped coordinator.
func (*Keeper) Close() error { return nil }

// closeSession ends the session that the Keeper has given out.
func (k *Keeper) closeSession(reason error) {
	k.update(func() {
		if k.open != nil {
			k.open.end()
		}
		k.open, k.closedBy = nil, reason
	})
}
