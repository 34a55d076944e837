package zookeeper

import (
	"context"
	"errors"
	"strings"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// A keyState is what the earlier operations of a commit imply about a key.
type keyState int

const (
	unknown keyState = iota
	present          // it exists, or an earlier operation fails
	created          // this commit creates it, so it has only the children that the commit adds
	deleted
)

// planParents works out the parents that ops need. Most can be created before the commit, and are returned in before,
// grouped by depth. If the commit itself deletes a parent or creates a key above it, the parent's create is added to
// planned.
func planParents(ops []cluster.Op) (before [][]string, planned []cluster.Op) {
	states := map[string]keyState{}
	for _, op := range ops {
		above := unknown
		for parent := range backend.Parents(op.Path) {
			switch f := states[parent]; {
			case f == present || f == created:
			case !creates(op):
				states[parent] = present
			case f == deleted || above == created:
				planned = append(planned, cluster.Create(parent, nil))
				states[parent] = created
			default:
				depth := strings.Count(parent, "/")
				for len(before) < depth {
					before = append(before, nil)
				}
				before[depth-1] = append(before[depth-1], parent)
				states[parent] = present
			}
			above = states[parent]
		}
		planned = append(planned, op)
		switch {
		case op.Action == cluster.ActionCreateSequential:
		case creates(op):
			states[op.Path] = created
		case op.Action == cluster.ActionDelete:
			states[op.Path] = deleted
		case states[op.Path] == unknown:
			states[op.Path] = present
		}
	}
	return before, planned
}

// ensureAll makes as many of the keys as it can, and returns the first error.
func (s *session) ensureAll(ctx context.Context, levels [][]string) error {
	var group errgroup.Group
	group.SetLimit(pipelineDepth)
	var first error
	for _, level := range levels {
		for _, path := range level {
			group.Go(func() error {
				if err := ctx.Err(); err != nil {
					return err
				}
				// If the key above is missing, the commit will say why.
				if err := s.ensure(path); !errors.Is(err, cluster.ErrNotFound) {
					return err
				}
				return nil
			})
		}
		first = group.Wait()
	}
	return first
}

// ensure creates an empty key unless there is one. It looks first, because a
// create is a write, and needs permission, even where the key exists.
func (s *session) ensure(path string) error {
	exists, _, err := s.conn.Exists(path)
	if err == nil && !exists {
		_, err = s.conn.Create(path, nil, zk.FlagPersistent, s.access.list(path))
	} else if errors.Is(err, zk.ErrNoAuth) {
		return nil // it exists, and the server hides it from us
	}
	if errors.Is(err, zk.ErrNodeExists) {
		return nil
	}
	return s.translate(err)
}
