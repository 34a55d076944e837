package zookeeper

import (
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// A trigger is one of the server's one-shot watches: on a key's list of
// children, or else on its data and existence.
type trigger struct {
	path     string
	children bool
}

// A triggerRequest is a request to set a trigger. It is confirmed once the server has answered.
type triggerRequest struct{ confirmed bool }

// watches hands a connection's events to its mirrors, and knows which triggers
// are set. The library keeps a channel for each request to set one, until it
// fires; so a trigger that is set already must not be asked for again.
type watches struct {
	mu      sync.Mutex
	armed   map[trigger]*triggerRequest
	mirrors map[*mirror]struct{}
}

func newWatches() *watches {
	return &watches{armed: map[trigger]*triggerRequest{}, mirrors: map[*mirror]struct{}{}}
}

// read runs a request, and tells it whether to set the trigger. If it succeeds,
// the next change after what it read will reach the mirrors.
func (w *watches) read(t trigger, request func(arm bool) error) error {
	w.mu.Lock()
	a := w.armed[t]
	if a != nil && a.confirmed {
		w.mu.Unlock()
		return request(false)
	}
	a = &triggerRequest{}
	w.armed[t] = a
	w.mu.Unlock()

	err := request(true)
	w.mu.Lock()
	defer w.mu.Unlock()
	// If the trigger has fired meanwhile, a is no longer in the map.
	a.confirmed = err == nil
	if err != nil && w.armed[t] == a {
		delete(w.armed, t)
	}
	return err
}

func (w *watches) fire(event zk.Event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	listOnly := event.Type == zk.EventNodeChildrenChanged
	if listOnly || event.Type == zk.EventNodeDeleted {
		delete(w.armed, trigger{path: event.Path, children: true})
	}
	if !listOnly {
		delete(w.armed, trigger{path: event.Path})
	}
	dir, name := backend.Split(event.Path)
	for m := range w.mirrors {
		switch {
		case m.dir == event.Path:
			m.due.list = true
		case m.dir == dir && !listOnly:
			m.due.names[name] = true
		default:
			continue
		}
		backend.Signal(m.stale)
	}
}

func (w *watches) add(m *mirror) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.mirrors[m] = struct{}{}
}

func (w *watches) remove(m *mirror) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.mirrors, m)
}

// take returns what the mirror has to read again, and forgets it.
func (w *watches) take(m *mirror) staleParts {
	w.mu.Lock()
	defer w.mu.Unlock()
	due := m.due
	m.due = staleParts{names: map[string]bool{}}
	return due
}
