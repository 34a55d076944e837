package discovery

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

type machineKey struct {
	app     string
	address netip.AddrPort
}

func (k machineKey) item() string {
	return transport.Machine{App: k.app, IP: k.address.Addr(), Port: k.address.Port()}.Item()
}

func keyOf(stay store.Stay) machineKey { return machineKey{stay.App, stay.Address} }

func keyOfItem(it item) machineKey { return machineKey{it.Value.App, it.Value.Address()} }

// A stayTracker holds what the leader has seen in its term: the open stays, and the spans of time in which no
// heartbeat was missed. It never waits for the store, so it misses no machine while that is down. It is safe for
// concurrent use.
type stayTracker struct {
	config Config
	silent sync.Map // machineKeys whose item was removed for silence, until the watch shows that
	// changed tells the recorder that there is something to store.
	changed chan struct{}

	mu      sync.Mutex
	open    map[machineKey]store.Stay
	unsaved map[machineKey]bool
	// departed has the open stays that have ended, each with the time after which a heartbeat postpones that.
	departed map[machineKey]time.Time
	// renames has the host name changes of open stays. gaps has the resulting gaps that are not stored yet.
	renames map[machineKey]*hostnameChanges
	gaps    map[machineKey]store.Gap
	// listened has the spans whose current end is not stored yet. The last one may still grow.
	listened []store.Listening
	// first is the term's first snapshot, taken at firstAt. It is set to nil once the stored stays are merged in.
	first   *snapshot
	firstAt time.Time
}

func newStayTracker(config Config) *stayTracker {
	return &stayTracker{
		config: config, changed: make(chan struct{}, 1), open: map[machineKey]store.Stay{}, unsaved: map[machineKey]bool{},
		departed: map[machineKey]time.Time{}, renames: map[machineKey]*hostnameChanges{}, gaps: map[machineKey]store.Gap{},
	}
}

func (t *stayTracker) noteSilent(items []item) {
	for _, it := range items {
		t.silent.Store(keyOfItem(it), true)
	}
}

func (t *stayTracker) forgetSilent(items []item) {
	for _, it := range items {
		t.silent.Delete(keyOfItem(it))
	}
}

func (t *stayTracker) notify() {
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

// observe records the arrivals and departures since the last call.
func (t *stayTracker) observe(snap snapshot, now time.Time) {
	defer t.notify()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.firstAt.IsZero() {
		t.first, t.firstAt = &snap, now
	}
	present := make(map[machineKey]bool, len(snap.admitted))
	for _, it := range snap.admitted {
		present[keyOfItem(it)] = true
	}
	for key, stay := range t.open {
		if stay.Cause == "" && !present[key] {
			t.depart(stay, snap, now)
		}
	}
	for _, it := range snap.admitted {
		key := keyOfItem(it)
		stay, known := t.open[key]
		if !known {
			stay = store.Stay{App: key.app, Address: key.address, Arrived: it.Value.Since, ArrivedBy: arrivalCause(it), AwaitsFirstRead: true}
			if t.first == nil {
				t.logArrival(stay)
			}
		}
		if known && stay.Hostname != it.Value.Hostname {
			t.noteRename(stay, it.Value.Hostname, now)
		}
		if !known || stay.Hostname != it.Value.Hostname || stay.Cause != "" {
			stay.Hostname, stay.Departed, stay.Cause = it.Value.Hostname, time.Time{}, ""
			delete(t.departed, key)
			t.put(stay)
		}
	}
}

func (t *stayTracker) noteRename(stay store.Stay, hostname string, now time.Time) {
	key := keyOf(stay)
	if t.renames[key] == nil {
		t.renames[key] = &hostnameChanges{}
	}
	if gap, shared := t.renames[key].change(stay, hostname, now, t.config.Timeout); shared {
		t.gaps[key] = gap
	}
}

func (t *stayTracker) put(stay store.Stay) { t.open[keyOf(stay)], t.unsaved[keyOf(stay)] = stay, true }

func (t *stayTracker) logArrival(stay store.Stay) {
	t.config.Log.Info("machine arrived", zap.String("app", stay.App), zap.Stringer("address", stay.Address), zap.String("cause", string(stay.ArrivedBy)))
}

func (t *stayTracker) depart(stay store.Stay, snap snapshot, now time.Time) {
	holder := snap.byAddress[stay.Address]
	if holder != nil && holder.Value.App == stay.App {
		t.open[keyOf(stay)] = stay // its item is there, but past a limit
		return
	}
	stay.Departed, stay.Cause, t.departed[keyOf(stay)] = now, store.DepartureWithdrawn, now
	if _, silent := t.silent.LoadAndDelete(keyOf(stay)); silent {
		// Any recent heartbeat came after the decision to remove it.
		stay.Cause, t.departed[keyOf(stay)] = store.DepartureSilent, now.Add(-t.config.Timeout/2)
	} else if holder != nil && (holder.Value.Verified() || !t.isOpen(holder)) {
		stay.Cause = store.DepartureReplaced
	}
	t.put(stay)
	t.config.Log.Info("machine left", zap.String("app", stay.App), zap.Stringer("address", stay.Address), zap.String("cause", string(stay.Cause)))
}

// departedItems returns the item names of the machines that have left, and whose stays are still open.
func (t *stayTracker) departedItems() (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.departed {
		names = append(names, key.item())
	}
	return names
}

// hearDeparted takes the heartbeats that a poll found. A node whose mirror is behind makes no item for a machine that
// has just lost its own. That machine may run until its next heartbeat is due, so its departure is put off until then.
func (t *stayTracker) hearDeparted(beats map[string]Beat, asked time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now().UTC()
	for key, after := range t.departed {
		last, known := beats[key.item()]
		if heard := now.Add(-last.Age); known && heard.After(after) {
			t.departed[key] = asked
			if stay := t.open[key]; heard.Add(store.LeadIn).After(stay.Departed) {
				stay.Departed = heard.Add(store.LeadIn)
				t.put(stay)
				t.notify()
			}
		}
	}
}

// isOpen reports whether the item's machine already has an open stay. If so it was waiting for the address, and
// has not just taken it.
func (t *stayTracker) isOpen(it item) bool {
	_, open := t.open[keyOfItem(it)]
	return open
}

func arrivalCause(it item) store.ArrivalCause {
	switch {
	case it.Ephemeral:
		return store.ArrivalOwnItem
	case it.Value.Imported:
		return store.ArrivalDashboard
	}
	return store.ArrivalHeartbeat
}

// observed reports whether there has been a snapshot.
func (t *stayTracker) observed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return !t.firstAt.IsZero()
}

// merge continues the stays that earlier leaders left open. Call it once, after the first snapshot.
func (t *stayTracker) merge(stored []store.Stay) {
	t.mu.Lock()
	defer t.mu.Unlock()
	arrivals := maps.Clone(t.open)
	for _, stay := range stored {
		seen, known := t.open[keyOf(stay)]
		delete(arrivals, keyOf(stay))
		switch {
		case known && seen.Hostname == stay.Hostname && seen.Cause == "" && stay.Cause == "":
			t.open[keyOf(stay)] = stay
			delete(t.unsaved, keyOf(stay))
		case known:
			stay.Hostname, stay.Departed, stay.Cause = seen.Hostname, seen.Departed, seen.Cause
			t.put(stay)
		case stay.Cause == "":
			// The coordinator may have lost the item of a machine that runs on until its next heartbeat is due.
			t.depart(stay, *t.first, t.firstAt.Add(store.LeadIn))
			t.departed[keyOf(stay)] = t.firstAt
		default:
			t.open[keyOf(stay)], t.departed[keyOf(stay)] = stay, stay.Departed.Add(-store.LeadIn)
		}
	}
	for _, stay := range arrivals {
		t.logArrival(stay)
	}
	t.first = nil
}

// listen adds a span, or extends the last one.
func (t *stayTracker) listen(span store.Listening) {
	defer t.notify()
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.listened) - 1; last >= 0 && t.listened[last].From.Equal(span.From) {
		t.listened[last] = span
	} else {
		t.listened = append(t.listened, span)
	}
}

// pending returns what is not stored yet. The spans must be stored last, since they promise that the stays and
// gaps are known.
func (t *stayTracker) pending() (stays []store.Stay, gaps []store.Gap, spans []store.Listening) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.unsaved {
		stays = append(stays, t.open[key])
	}
	return stays, slices.Collect(maps.Values(t.gaps)), slices.Clone(t.listened)
}

// saved notes that the stays are stored as given. One that has changed since is stored again.
func (t *stayTracker) saved(stays []store.Stay) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stay := range stays {
		key, closed := keyOf(stay), stay.Closed
		stay.Closed = false
		if t.open[key] != stay {
			t.unsaved[key] = true
			continue
		}
		delete(t.unsaved, key)
		if closed {
			delete(t.open, key)
			delete(t.renames, key)
			delete(t.departed, key)
		}
	}
}

func (t *stayTracker) savedGaps(gaps []store.Gap) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, gap := range gaps {
		if key := (machineKey{gap.App, gap.Address}); t.gaps[key] == gap {
			delete(t.gaps, key)
		}
	}
}

func (t *stayTracker) savedListening(span store.Listening) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.listened[0] == span {
		t.listened = t.listened[1:]
	}
}

// stays returns the open stays that pass the test.
func (t *stayTracker) stays(wanted func(store.Stay) bool) (found []store.Stay) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, stay := range t.open {
		if wanted(stay) {
			found = append(found, stay)
		}
	}
	return found
}

// noteFirstRead records that the log of a stay has been read up to its arrival.
func (t *stayTracker) noteFirstRead(key machineKey, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stay := t.open[key]
	stay.AwaitsFirstRead, stay.FirstRead = false, now
	t.put(stay)
}
