package discovery

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/store"
)

type machineKey struct {
	app     string
	address netip.AddrPort
}

func keyOf(stay store.Stay) machineKey { return machineKey{stay.App, stay.Address} }

func keyOfItem(it item) machineKey { return machineKey{it.Value.App, it.Value.Address()} }

// A history is what the leader has seen in its term: the stays that are open, and the spans in
// which it listened. It never waits for the store, so it misses no machine while that is down.
// It is safe for concurrent use.
type history struct {
	config Config
	silent sync.Map // of machineKey, until the departure is seen
	// changed tells the recorder that there is something to store.
	changed chan struct{}

	mu      sync.Mutex
	open    map[machineKey]store.Stay
	unsaved map[machineKey]bool
	// rivalries are of the open stays whose host name has changed, and gaps those of theirs that are not stored.
	rivalries map[machineKey]*rivalry
	gaps      map[machineKey]store.Gap
	// listened are the spans that are not stored to their end. The last may still grow.
	listened []store.Listening
	// first is the term's first roll call, taken at firstAt. It is nil again once the stored stays are merged in.
	first   *rollCall
	firstAt time.Time
}

func newHistory(config Config) *history {
	return &history{
		config: config, changed: make(chan struct{}, 1), open: map[machineKey]store.Stay{}, unsaved: map[machineKey]bool{},
		rivalries: map[machineKey]*rivalry{}, gaps: map[machineKey]store.Gap{},
	}
}

func (h *history) noteSilent(items []item) {
	for _, it := range items {
		h.silent.Store(keyOfItem(it), true)
	}
}

func (h *history) forgetSilent(items []item) {
	for _, it := range items {
		h.silent.Delete(keyOfItem(it))
	}
}

func (h *history) notify() {
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

// observe records the arrivals and departures since the last call.
func (h *history) observe(call rollCall, now time.Time) {
	defer h.notify()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.firstAt.IsZero() {
		h.first, h.firstAt = &call, now
	}
	present := make(map[machineKey]bool, len(call.admitted))
	for _, it := range call.admitted {
		present[keyOfItem(it)] = true
	}
	for key, stay := range h.open {
		if stay.Cause == "" && !present[key] {
			h.depart(stay, call, now)
		}
	}
	for _, it := range call.admitted {
		key := keyOfItem(it)
		stay, known := h.open[key]
		if !known {
			stay = store.Stay{App: key.app, Address: key.address, Arrived: it.Value.Since, ArrivedBy: arrivalCause(it), AwaitsFirstRead: true}
			if h.first == nil {
				h.logArrival(stay)
			}
		}
		if known && stay.Hostname != it.Value.Hostname {
			h.noteRename(stay, it.Value.Hostname, now)
		}
		if !known || stay.Hostname != it.Value.Hostname || stay.Cause != "" {
			stay.Hostname, stay.Departed, stay.Cause = it.Value.Hostname, time.Time{}, ""
			h.put(stay)
		}
	}
}

func (h *history) noteRename(stay store.Stay, hostname string, now time.Time) {
	key := keyOf(stay)
	if h.rivalries[key] == nil {
		h.rivalries[key] = &rivalry{}
	}
	if gap, rivals := h.rivalries[key].change(stay, hostname, now, h.config.Timeout); rivals {
		h.gaps[key] = gap
	}
}

func (h *history) put(stay store.Stay) { h.open[keyOf(stay)], h.unsaved[keyOf(stay)] = stay, true }

func (h *history) logArrival(stay store.Stay) {
	h.config.Log.Info("machine arrived", zap.String("app", stay.App), zap.Stringer("address", stay.Address), zap.String("cause", string(stay.ArrivedBy)))
}

func (h *history) depart(stay store.Stay, call rollCall, now time.Time) {
	holder := call.byAddress[stay.Address]
	if holder != nil && holder.Value.App == stay.App {
		h.open[keyOf(stay)] = stay // its item is there, but past a limit
		return
	}
	stay.Departed, stay.Cause = now, store.DepartureWithdrawn
	if _, silent := h.silent.LoadAndDelete(keyOf(stay)); silent {
		stay.Cause = store.DepartureSilent
	} else if holder != nil && (holder.Value.Verified() || !h.isOpen(holder)) {
		stay.Cause = store.DepartureReplaced
	}
	h.put(stay)
	h.config.Log.Info("machine left", zap.String("app", stay.App), zap.Stringer("address", stay.Address), zap.String("cause", string(stay.Cause)))
}

// isOpen tells a machine that was already waiting for an address from one that has just taken it.
func (h *history) isOpen(it item) bool {
	_, open := h.open[keyOfItem(it)]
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

// observed reports whether there has been a roll call.
func (h *history) observed() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.firstAt.IsZero()
}

// merge continues the stays that earlier leaders left open. Call it once, after a roll call.
func (h *history) merge(stored []store.Stay) {
	h.mu.Lock()
	defer h.mu.Unlock()
	arrivals := maps.Clone(h.open)
	for _, stay := range stored {
		seen, known := h.open[keyOf(stay)]
		delete(arrivals, keyOf(stay))
		switch {
		case known && seen.Hostname == stay.Hostname && seen.Cause == "" && stay.Cause == "":
			h.open[keyOf(stay)] = stay
			delete(h.unsaved, keyOf(stay))
		case known:
			stay.Hostname, stay.Departed, stay.Cause = seen.Hostname, seen.Departed, seen.Cause
			h.put(stay)
		case stay.Cause == "":
			h.depart(stay, *h.first, h.firstAt)
		default:
			h.open[keyOf(stay)] = stay
		}
	}
	for _, stay := range arrivals {
		h.logArrival(stay)
	}
	h.first = nil
}

// listen notes a span, or that the last one has grown.
func (h *history) listen(span store.Listening) {
	defer h.notify()
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := len(h.listened) - 1; last >= 0 && h.listened[last].From.Equal(span.From) {
		h.listened[last] = span
	} else {
		h.listened = append(h.listened, span)
	}
}

// pending returns what is not stored. The spans hold only once the stays and the gaps are.
func (h *history) pending() (stays []store.Stay, gaps []store.Gap, spans []store.Listening) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key := range h.unsaved {
		stays = append(stays, h.open[key])
	}
	return stays, slices.Collect(maps.Values(h.gaps)), slices.Clone(h.listened)
}

// saved notes that the stays are stored as given. One that has changed since is stored again.
func (h *history) saved(stays []store.Stay) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, stay := range stays {
		key, closed := keyOf(stay), stay.Closed
		stay.Closed = false
		if h.open[key] != stay {
			h.unsaved[key] = true
			continue
		}
		delete(h.unsaved, key)
		if closed {
			delete(h.open, key)
			delete(h.rivalries, key)
		}
	}
}

func (h *history) savedGaps(gaps []store.Gap) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, gap := range gaps {
		if key := (machineKey{gap.App, gap.Address}); h.gaps[key] == gap {
			delete(h.gaps, key)
		}
	}
}

func (h *history) savedListening(span store.Listening) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.listened[0] == span {
		h.listened = h.listened[1:]
	}
}

// stays returns the open stays that pass the test.
func (h *history) stays(wanted func(store.Stay) bool) (found []store.Stay) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, stay := range h.open {
		if wanted(stay) {
			found = append(found, stay)
		}
	}
	return found
}

// noteFirstRead records that the log of a stay has been read up to its arrival.
func (h *history) noteFirstRead(key machineKey, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	stay := h.open[key]
	stay.AwaitsFirstRead, stay.FirstRead = false, now
	h.put(stay)
}
