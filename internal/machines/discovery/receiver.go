package discovery

import (
	"crypto/rand"
	"sync"
	"time"
)

// A ReceiverStatus is what a node tells the leader about its ability to receive heartbeats.
type ReceiverStatus struct {
	// ID changes whenever heartbeats to the node may have been lost.
	ID string `json:"id"`
	// Ready is how long the node has been asking the balancer for heartbeats, or 0 if it is not.
	Ready time.Duration `json:"ready,omitempty"`
	// Backlog is the age of its oldest heartbeat that is not recorded yet, or 0.
	Backlog time.Duration `json:"backlog,omitempty"`
	// Leaving says that it is stopping in good order, and takes heartbeats until none come.
	Leaving bool `json:"leaving,omitempty"`
}

// A receiver is the state behind a ReceiverStatus. It is safe for concurrent use.
type receiver struct {
	mu         sync.Mutex
	id         string
	checked    time.Time
	readySince time.Time
	leaving    bool
}

// check returns the status for the leader, which asks every second. A much longer time between two calls means
// that this process was paused, and heartbeats may have timed out.
func (r *receiver) check(ready bool) ReceiverStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	// The wall clock, unlike the monotonic one, also shows a suspended machine.
	if now.Round(0).Sub(r.checked).Abs() > maxPollInterval {
		r.id, r.readySince = rand.Text(), time.Time{}
	}
	r.checked = now.Round(0)
	status := ReceiverStatus{ID: r.id, Leaving: r.leaving}
	if !ready {
		r.readySince = time.Time{}
		return status
	}
	if r.readySince.IsZero() {
		r.readySince = now
	}
	status.Ready = max(1, now.Sub(r.readySince))
	return status
}

// interrupt notes that a machine's heartbeat was turned away for lack of room.
func (r *receiver) interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.id = rand.Text()
}

func (r *receiver) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leaving = true
}
