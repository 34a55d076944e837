package discovery

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/transport"
)

const (
	// debounce is the least time between two readings of the items, so that a burst of changes is handled at once.
	debounce = 100 * time.Millisecond
	// ownWriteWait bounds the wait for a write to show in the mirror. It never does if another undoes it at once.
	ownWriteWait = time.Second
)

// A mirror is a node's one decoded copy of the items. It follows the coordinator with a delay, and has nothing
// without a session. It is safe for concurrent use.
type mirror struct {
	mu      sync.Mutex
	current *view
	// unseen has this node's writes that the current view does not show yet, by item name.
	unseen map[string]ownWrite
}

// A view is one state of the mirror. It never changes.
type view struct {
	snapshot
	// byName has all items, admitted or not.
	byName []item
	// listed returns the admitted ones by app and address.
	listed func() []Listed
	// session is nil if the items are not being watched.
	session cluster.Session
	// superseded closes when there is a later view.
	superseded chan struct{}
}

// An ownWrite is a change that this node has made to an item.
type ownWrite struct {
	app string
	// shows is given the item, or nil if there is none.
	shows   func(item) bool
	expires time.Time
}

func newMirror() *mirror {
	return &mirror{current: &view{superseded: make(chan struct{})}, unseen: map[string]ownWrite{}}
}

// RunMirror keeps this node's copy of the items until ctx ends. Run and Shards wait for that copy. Heartbeats and
// listings read the coordinator while there is none.
func (d *Discovery) RunMirror(ctx context.Context) {
	cluster.Keep(ctx, d.config.Coordinator, d.config.Log, func(ctx context.Context, session cluster.Session) error {
		defer d.mirror.publish(&view{})
		var decoded cluster.Decoded[announcement]
		for entries := range session.Watch(ctx, transport.ItemsDir) {
			items := decoded.Update(entries, d.decode)
			snap := admit(slices.Clone(items), d.config)
			d.mirror.publish(&view{snapshot: snap, byName: items, listed: sync.OnceValue(snap.list), session: session})
			sleep.For(ctx, debounce)
		}
		return cluster.ErrWatchEnded
	})
}

func (m *mirror) publish(next *view) {
	next.superseded = make(chan struct{})
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(m.unseen, func(name string, w ownWrite) bool { return now.After(w.expires) || w.shows(next.find(name)) })
	close(m.current.superseded)
	m.current = next
}

// wrote notes a write of this node, so that its own heartbeats and listings do not act on the state before.
func (m *mirror) wrote(name string, shows func(item) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.current.live() && !shows(m.current.find(name)) {
		m.unseen[name] = ownWrite{appOfItem(name), shows, time.Now().Add(ownWriteWait)}
	}
}

// live reports whether a watch is keeping the view up to date.
func (v *view) live() bool {
	if v.session == nil {
		return false
	}
	select {
	case <-v.session.Lost():
		return false
	default:
		return true
	}
}

func (v *view) find(name string) item {
	if at, found := slices.BinarySearchFunc(v.byName, name, func(it item, name string) int { return strings.Compare(it.Name, name) }); found {
		return v.byName[at]
	}
	return nil
}

func (m *mirror) latest() *view {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.current
}

// await returns the current view, once that is live.
func (m *mirror) await(ctx context.Context) (*view, error) {
	for v := m.latest(); ; v = m.latest() {
		if v.live() {
			return v, nil
		}
		select {
		case <-v.superseded:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// withOwnWrites returns a live view that shows what this node has written so far, for one app or for all. It returns
// nil if the caller must read the coordinator. That is quicker than waiting for one app, but not for all.
func (m *mirror) withOwnWrites(ctx context.Context, app string) *view {
	last := time.Now().Add(ownWriteWait) // later writes are not waited for
	for {
		m.mu.Lock()
		v, wait := m.current, time.Duration(0)
		for _, w := range m.unseen {
			if (app == "" || w.app == app) && !w.expires.After(last) {
				wait = max(wait, time.Until(w.expires))
			}
		}
		m.mu.Unlock()
		switch {
		case !v.live(), wait > 0 && app != "":
			return nil
		case wait == 0:
			return v
		}
		select {
		case <-v.superseded:
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// unchanged returns the name of the machine's item, and true if the mirror shows that as already describing it.
func (m *mirror) unchanged(machine transport.Machine) (name string, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	it := m.current.byAddress[machine.Address()]
	// A service can withdraw its own item at any moment, and its heartbeat must then make one.
	if it == nil || it.Ephemeral || it.Name != it.Value.name || !m.current.live() {
		return "", false
	}
	_, overwritten := m.unseen[it.Name]
	return it.Name, !overwritten && describes(it.Value.Machine, machine)
}
