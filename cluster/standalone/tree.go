package standalone

import (
	"sync"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// A node is the state of one key. A change replaces it and never modifies it.
type node struct {
	data    []byte
	version int32
	created time.Time
	owner   *session // nil if the key is persistent
}

func (n *node) entry(name string, reader *session) cluster.Entry {
	return cluster.Entry{
		Name: name, Data: n.data, Version: n.version, Created: n.created,
		Ephemeral: n.owner != nil, Mine: n.owner == reader,
	}
}

// A tree is what all clients share. Its methods need mu held.
type tree struct {
	disk *disk // nil if nothing is kept

	mu       sync.RWMutex
	dirs     map[string]map[string]*node // by directory, then name
	watchers map[chan<- struct{}]string  // each one's directory
	sequence uint64                      // the next sequential number, of any directory
	clients  int
}

func newTree() *tree {
	return &tree{dirs: map[string]map[string]*node{}, watchers: map[chan<- struct{}]string{}}
}

func (t *tree) get(path string) *node {
	dir, name := backend.Split(path)
	return t.dirs[dir][name]
}

// set puts n at path, or with nil removes the key. It returns what was there.
func (t *tree) set(path string, n *node) *node {
	dir, name := backend.Split(path)
	old := t.dirs[dir][name]
	if old != nil && old.owner != nil {
		delete(old.owner.ephemerals, path)
	}
	if n == nil {
		delete(t.dirs[dir], name)
		if len(t.dirs[dir]) == 0 {
			delete(t.dirs, dir)
		}
		return old
	}
	if t.dirs[dir] == nil {
		t.dirs[dir] = map[string]*node{}
	}
	t.dirs[dir][name] = n
	if n.owner != nil {
		n.owner.ephemerals[path] = struct{}{}
	}
	return old
}

// notify wakes those who watch the directory that holds path.
func (t *tree) notify(path string) {
	dir, _ := backend.Split(path)
	for changed, watched := range t.watchers {
		if watched == dir {
			backend.Signal(changed)
		}
	}
}

// end marks the session as lost and removes its ephemeral keys.
func (t *tree) end(s *session) {
	close(s.lost)
	for path := range s.ephemerals {
		t.set(path, nil)
		t.notify(path)
	}
}
