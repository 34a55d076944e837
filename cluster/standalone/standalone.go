// Package standalone is the coordinator of a single process: a tree in memory,
// whose persistent keys survive a crash in a directory.
//
// Commit returns once its changes are on disk. Reads do not wait for the disk, so they can show a commit that has not
// returned yet.
package standalone

import (
	"context"
	"fmt"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// A Coordinator is one client of a tree.
type Coordinator struct {
	tree    *tree
	session *session // guarded by tree.mu; nil once closed
}

var _ cluster.Coordinator = (*Coordinator)(nil)

// Open loads the tree kept in dir, which it creates if need be and locks until
// the last client closes. With an empty dir nothing is kept.
func Open(dir string) (*Coordinator, error) {
	t := newTree()
	if dir != "" {
		var err error
		if t.disk, err = openDisk(dir, t); err != nil {
			return nil, fmt.Errorf("open coordinator data in %s: %w", dir, err)
		}
	}
	t.clients = 1
	return &Coordinator{tree: t, session: newSession(t)}, nil
}

// Connect returns another client of the same tree, with a session of its own.
// It needs its own Close. A closed coordinator returns a closed one.
func (c *Coordinator) Connect() *Coordinator {
	c.tree.mu.Lock()
	defer c.tree.mu.Unlock()
	if c.session == nil {
		return &Coordinator{tree: c.tree}
	}
	c.tree.clients++
	return &Coordinator{tree: c.tree, session: newSession(c.tree)}
}

// Session implements cluster.Coordinator. It never blocks.
func (c *Coordinator) Session(ctx context.Context) (cluster.Session, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.tree.mu.RLock()
	defer c.tree.mu.RUnlock()
	if c.session == nil {
		return nil, backend.ErrClosed
	}
	return c.session, nil
}

// Expire ends the current session as a time-out would: it is lost, its
// ephemeral keys go, and Session returns a new one.
func (c *Coordinator) Expire() {
	c.tree.mu.Lock()
	ended := c.session
	if ended == nil {
		c.tree.mu.Unlock()
		return
	}
	c.tree.end(ended)
	c.session = newSession(c.tree)
	c.tree.mu.Unlock()
	ended.watches.Wait()
}

// Close implements cluster.Coordinator. Other clients of the tree carry on.
func (c *Coordinator) Close() error {
	c.tree.mu.Lock()
	ended := c.session
	if ended == nil {
		c.tree.mu.Unlock()
		return nil
	}
	c.tree.end(ended)
	c.session = nil
	c.tree.clients--
	last := c.tree.clients == 0
	c.tree.mu.Unlock()
	ended.watches.Wait()
	if last && c.tree.disk != nil {
		return c.tree.disk.close()
	}
	return nil
}
