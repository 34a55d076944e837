package discovery

import (
	"crypto/rand"
	"sync"
	"time"
)

// A Hearing is a node's account of its own part in taking heartbeats.
type Hearing struct {
	// ID changes whenever heartbeats to the node may have been lost.
	ID string `json:"id"`
	// Ready is how long the node has been asking the balancer for heartbeats, or 0 if it is not.
	Ready time.Duration `json:"ready,omitempty"`
	// Backlog is the age of its oldest heartbeat that is not recorded yet, or 0.
	Backlog time.Duration `json:"backlog,omitempty"`
	// Leaving says that it is stopping in good order, and takes heartbeats until none come.
	Leaving bool `json:"leaving,omitempty"`
}

// hearing is the state behind a Hearing. It is safe for concurrent use.
type hearing struct {
	mu         sync.Mutex
	id         string
	checked    time.Time
	readySince time.Time
	leaving    bool
}

// check answers the leader, who asks every second. A much longer time between two calls
// is taken for a pause of this process, in which services gave their heartbeats up.
func (h *hearing) check(ready bool) Hearing {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	// The wall clock, unlike the monotonic one, also shows a suspended machine.
	if now.Round(0).Sub(h.checked).Abs() > longestSweep {
		h.id, h.readySince = rand.Text(), time.Time{}
	}
	h.checked = now.Round(0)
	account := Hearing{ID: h.id, Leaving: h.leaving}
	if !ready {
		h.readySince = time.Time{}
		return account
	}
	if h.readySince.IsZero() {
		h.readySince = now
	}
	account.Ready = max(1, now.Sub(h.readySince))
	return account
}

// interrupt notes that a machine's heartbeat was turned away for lack of room.
func (h *hearing) interrupt() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.id = rand.Text()
}

func (h *hearing) leave() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leaving = true
}
