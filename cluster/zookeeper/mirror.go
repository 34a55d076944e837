package zookeeper

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// maxRefreshRounds bounds how often one refresh reads, when changes keep coming.
const maxRefreshRounds = 3

// staleParts are the parts of a directory that have changed, and must be read again.
type staleParts struct {
	list  bool
	names map[string]bool
}

// A mirror copies one directory, and reads again only what events name.
type mirror struct {
	session *session
	dir     string // with the root in front
	stale   chan struct{}
	due     staleParts // guarded by watches.mu

	entries []cluster.Entry
	// forbidden holds the children that we may not read. We cannot watch them, so each listing reads them again.
	forbidden map[string]bool
}

func newMirror(s *session, dir string) *mirror {
	m := &mirror{
		session: s, dir: dir, stale: make(chan struct{}, 1),
		due: staleParts{list: true, names: map[string]bool{}}, forbidden: map[string]bool{},
	}
	s.watches.add(m)
	return m
}

func (m *mirror) Stale() <-chan struct{} { return m.stale }

func (m *mirror) Close() { m.session.watches.remove(m) }

// Refresh reads until no event came in meanwhile. An event arrives before any
// reply that shows its change, so the copy is then a state that the server had.
func (m *mirror) Refresh(ctx context.Context) ([]cluster.Entry, error) {
	for range maxRefreshRounds {
		due := m.session.watches.take(m)
		if !due.list && len(due.names) == 0 {
			break
		}
		if err := m.catchUp(ctx, due); err != nil {
			return nil, m.session.translate(err)
		}
	}
	return m.entries, nil
}

func (m *mirror) catchUp(ctx context.Context, due staleParts) error {
	changes := map[string]*cluster.Entry{}
	if due.list {
		names, err := m.list()
		if err != nil {
			return err
		}
		kept := make([]bool, len(m.entries))
		for _, name := range names {
			if i, known := backend.Find(m.entries, name); known {
				kept[i] = true
			} else {
				due.names[name] = true
			}
		}
		maps.Copy(due.names, m.forbidden)
		for i, entry := range m.entries {
			if !kept[i] {
				changes[entry.Name] = nil
				delete(due.names, entry.Name)
				delete(m.forbidden, entry.Name)
			}
		}
	}

	names := slices.Collect(maps.Keys(due.names))
	children, err := m.readAll(ctx, names)
	if err != nil {
		return err
	}
	for i, name := range names {
		changes[name] = children[i].entry
		if children[i].forbidden {
			m.forbidden[name] = true
		} else {
			delete(m.forbidden, name)
		}
	}
	m.entries = backend.Merge(m.entries, changes)
	return nil
}

// list returns the children's names. It leaves a trigger on them or, if the
// directory is missing, on its creation.
func (m *mirror) list() (names []string, err error) {
	conn, watches := m.session.conn, m.session.watches
	for exists := true; exists && err == nil; {
		err = watches.read(trigger{path: m.dir, children: true}, func(arm bool) (err error) {
			if arm {
				names, _, _, err = conn.ChildrenW(m.dir)
			} else {
				names, _, err = conn.Children(m.dir)
			}
			return err
		})
		if !errors.Is(err, zk.ErrNoNode) {
			return names, err
		}
		err = watches.read(trigger{path: m.dir}, func(arm bool) (err error) {
			if arm {
				exists, _, _, err = conn.ExistsW(m.dir)
			} else {
				exists, _, err = conn.Exists(m.dir)
			}
			return err
		})
	}
	return nil, err
}

type child struct {
	entry     *cluster.Entry // nil if it is gone
	forbidden bool
}

func (m *mirror) readAll(ctx context.Context, names []string) ([]child, error) {
	children := make([]child, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(pipelineDepth)
	for i, name := range names {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				children[i], err = m.read(name)
			}
			return err
		})
	}
	return children, group.Wait()
}

func (m *mirror) read(name string) (child, error) {
	var (
		conn, path = m.session.conn, m.dir + "/" + name
		data       []byte
		stat       *zk.Stat
	)
	err := m.session.watches.read(trigger{path: path}, func(arm bool) (err error) {
		if arm {
			data, stat, _, err = conn.GetW(path)
		} else {
			data, stat, err = conn.Get(path)
		}
		return err
	})
	switch {
	case err == nil:
		return child{entry: m.session.entry(name, data, stat)}, nil
	case errors.Is(err, zk.ErrNoNode):
		return child{}, nil
	case errors.Is(err, zk.ErrNoAuth):
		return m.readForbidden(name)
	case errors.Is(err, zk.ErrInvalidPath):
		// Another client made a name that the library will not send.
		return child{entry: &cluster.Entry{Name: name}}, nil
	}
	return child{}, err
}

// readForbidden returns what the server shows of a child that we may not read.
// Newer servers show only its name.
func (m *mirror) readForbidden(name string) (child, error) {
	exists, stat, err := m.session.conn.Exists(m.dir + "/" + name)
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		return child{entry: &cluster.Entry{Name: name}, forbidden: true}, nil
	case err != nil || !exists:
		return child{}, err
	}
	return child{entry: m.session.entry(name, nil, stat), forbidden: true}, nil
}
