// Package backend is what the coordinator back ends share: checks of their arguments and, for those with a server, the
// code that reconnects and runs watches.
package backend

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/muster-metrics/muster/cluster"
)

var (
	// ErrClosed is what Session returns after Close. It is not cluster.ErrLost,
	// because asking again cannot help.
	ErrClosed = errors.New("the coordinator is closed")
	// ErrEphemeralParent refuses a create below an ephemeral key.
	ErrEphemeralParent = errors.New("an ephemeral key cannot have children")
)

// CheckDir accepts what CheckKey does, and the root.
func CheckDir(dir string) error {
	if dir == "/" {
		return nil
	}
	return CheckKey(dir)
}

// CheckKey accepts an absolute path of printable ASCII, other than the root.
func CheckKey(path string) error {
	rest, ok := strings.CutPrefix(path, "/")
	for segment := range strings.SplitSeq(rest, "/") {
		ok = ok && segment != "" && segment != "." && segment != ".."
	}
	if !ok || strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("invalid path %q: start it with a slash, and pass outside text through cluster.Escape", path)
	}
	return nil
}

// CheckCommit refuses a commit that is malformed or too large.
func CheckCommit(ops []cluster.Op) error {
	size := 0
	for _, op := range ops {
		path := op.Path
		if op.Action == cluster.ActionCreateSequential {
			path += "0"
		}
		if err := CheckKey(path); err != nil {
			return err
		}
		if op.Action > cluster.ActionDelete {
			return fmt.Errorf("unknown action %d on %s", op.Action, op.Path)
		}
		size += op.Size()
	}
	if size > cluster.MaxCommitBytes {
		return fmt.Errorf("%w: split its %d bytes into commits of at most %d", cluster.ErrTooLarge, size, cluster.MaxCommitBytes)
	}
	return nil
}

// OpError names the operation that failed a commit.
func OpError(op cluster.Op, cause error) error {
	verb := "create"
	switch op.Action {
	case cluster.ActionCheck:
		verb = "check"
	case cluster.ActionUpdate:
		verb = "update"
	case cluster.ActionDelete:
		verb = "delete"
	}
	return fmt.Errorf("%s %s: %w", verb, op.Path, cause)
}

// Split returns the directory and the last segment of a checked path.
func Split(path string) (dir, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 1)], path[slash+1:]
}

// Parents yields the keys above a checked path, from the top and without the root.
func Parents(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := 1; i < len(path); i++ {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// ByName orders entries as a watch sends them.
func ByName(a, b cluster.Entry) int { return strings.Compare(a.Name, b.Name) }

// CheckRoot accepts an installation's name that is one segment and needs no escaping.
func CheckRoot(root string) error {
	if root == "" || cluster.Escape(root) != root {
		return fmt.Errorf("invalid installation name %q: use letters, digits and -_.~", root)
	}
	return nil
}
