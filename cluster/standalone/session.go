package standalone

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

type session struct {
	tree       *tree
	lost       chan struct{}       // closed with tree.mu held
	ephemerals map[string]struct{} // paths; guarded by tree.mu
	watches    sync.WaitGroup
}

func newSession(t *tree) *session {
	return &session{tree: t, lost: make(chan struct{}), ephemerals: map[string]struct{}{}}
}

func (s *session) Lost() <-chan struct{} { return s.lost }

// checkUsable reports why a call must not go ahead. The answer holds while tree.mu is held.
func (s *session) checkUsable(ctx context.Context) error {
	select {
	case <-s.lost:
		return cluster.ErrLost
	default:
		return ctx.Err()
	}
}

func (s *session) Get(ctx context.Context, path string) (cluster.Entry, error) {
	if err := backend.CheckKey(path); err != nil {
		return cluster.Entry{}, err
	}
	s.tree.mu.RLock()
	defer s.tree.mu.RUnlock()
	if err := s.checkUsable(ctx); err != nil {
		return cluster.Entry{}, fmt.Errorf("get %s: %w", path, err)
	}
	n := s.tree.get(path)
	if n == nil {
		return cluster.Entry{}, fmt.Errorf("get %s: %w", path, cluster.ErrNotFound)
	}
	_, name := backend.Split(path)
	entry := n.entry(name, s)
	entry.Data = bytes.Clone(entry.Data)
	return entry, nil
}

func (s *session) List(ctx context.Context, dir string) ([]string, error) {
	if err := backend.CheckDir(dir); err != nil {
		return nil, err
	}
	s.tree.mu.RLock()
	defer s.tree.mu.RUnlock()
	if err := s.checkUsable(ctx); err != nil {
		return nil, fmt.Errorf("list %s: %w", dir, err)
	}
	return slices.Sorted(maps.Keys(s.tree.dirs[dir])), nil
}

func (s *session) Commit(ctx context.Context, ops ...cluster.Op) error {
	if err := backend.CheckCommit(ops); err != nil {
		return err
	}
	s.tree.mu.Lock()
	if err := s.checkUsable(ctx); err != nil {
		s.tree.mu.Unlock()
		return fmt.Errorf("commit: %w", err)
	}
	opErr := s.tree.commit(s, ops)
	s.tree.mu.Unlock()
	// A failed commit waits for the disk too: a caller that gets ErrExists relies on that key being durable.
	if s.tree.disk != nil {
		if err := s.tree.disk.wait(ctx); err != nil {
			return fmt.Errorf("commit: %w", err)
		}
	}
	return opErr
}

func (s *session) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	states := make(chan []cluster.Entry)
	s.tree.mu.Lock()
	defer s.tree.mu.Unlock()
	if s.checkUsable(ctx) != nil || backend.CheckDir(dir) != nil {
		close(states)
		return states
	}
	changed := make(chan struct{}, 1)
	s.tree.watchers[changed] = dir
	s.watches.Go(func() {
		defer close(states)
		s.follow(ctx, dir, changed, states)
		s.tree.mu.Lock()
		defer s.tree.mu.Unlock()
		delete(s.tree.watchers, changed)
	})
	return states
}

func (s *session) follow(ctx context.Context, dir string, changed <-chan struct{}, states chan<- []cluster.Entry) {
	for {
		entries := s.snapshot(dir, changed)
		if s.checkUsable(ctx) != nil {
			return
		}
		slices.SortFunc(entries, backend.ByName)
		select {
		case states <- entries:
		case <-ctx.Done():
		case <-s.lost:
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-s.lost:
		}
	}
}

// snapshot returns dir's children unsorted, and clears the pending signal, whose change they include.
func (s *session) snapshot(dir string, changed <-chan struct{}) []cluster.Entry {
	s.tree.mu.RLock()
	defer s.tree.mu.RUnlock()
	select {
	case <-changed:
	default:
	}
	entries := make([]cluster.Entry, 0, len(s.tree.dirs[dir]))
	for name, n := range s.tree.dirs[dir] {
		entries = append(entries, n.entry(name, s))
	}
	return entries
}
