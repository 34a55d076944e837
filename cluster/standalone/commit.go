package standalone

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// A change records a key's node before and after an operation. Nil means that the key does not exist.
type change struct {
	path          string
	before, after *node
}

// A transaction changes the tree in place, and remembers how to undo that.
type transaction struct {
	tree    *tree
	session *session
	now     time.Time
	changes []change
}

// commit applies all of ops or none, and hands the changes to the disk.
func (t *tree) commit(s *session, ops []cluster.Op) error {
	tx := transaction{tree: t, session: s, now: time.UnixMilli(time.Now().UnixMilli())}
	sequence := t.sequence
	for _, op := range ops {
		if err := tx.apply(op); err != nil {
			for _, c := range slices.Backward(tx.changes) {
				t.set(c.path, c.before)
			}
			t.sequence = sequence
			return backend.OpError(op, err)
		}
	}
	for _, c := range tx.changes {
		t.notify(c.path)
	}
	if t.disk != nil && len(tx.changes) > 0 {
		t.disk.enqueue(tx.changes, t.sequence)
	}
	return nil
}

func (tx *transaction) apply(op cluster.Op) error {
	switch op.Action {
	case cluster.ActionCreate:
		return tx.create(op.Path, op.Data, nil)
	case cluster.ActionCreateEphemeral:
		return tx.create(op.Path, op.Data, tx.session)
	case cluster.ActionCreateSequential:
		path := fmt.Sprintf("%s%010d", op.Path, tx.tree.sequence)
		tx.tree.sequence++
		return tx.create(path, op.Data, tx.session)
	}

	old := tx.tree.get(op.Path)
	switch {
	case old == nil:
		return cluster.ErrNotFound
	case op.Version != cluster.AnyVersion && op.Version != old.version:
		return cluster.ErrVersion
	case op.Action == cluster.ActionUpdate:
		tx.set(op.Path, &node{data: bytes.Clone(op.Data), version: old.version + 1, created: old.created, owner: old.owner})
	case op.Action == cluster.ActionDelete:
		if len(tx.tree.dirs[op.Path]) > 0 {
			return cluster.ErrNotEmpty
		}
		tx.set(op.Path, nil)
	}
	return nil
}

func (tx *transaction) create(path string, data []byte, owner *session) error {
	if tx.tree.get(path) != nil {
		return cluster.ErrExists
	}
	for parent := range backend.Parents(path) {
		if n := tx.tree.get(parent); n == nil {
			tx.set(parent, &node{created: tx.now})
		} else if n.owner != nil {
			return backend.ErrEphemeralParent
		}
	}
	tx.set(path, &node{data: bytes.Clone(data), created: tx.now, owner: owner})
	return nil
}

func (tx *transaction) set(path string, n *node) {
	tx.changes = append(tx.changes, change{path: path, before: tx.tree.set(path, n), after: n})
}
