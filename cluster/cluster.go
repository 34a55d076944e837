// Package cluster coordinates nodes. It offers a tree of small versioned keys with watches and atomic commits, and
// builds elections and membership on that. The back ends are in its subpackages.
//
// Paths look like "/jobs/fetch/config". The back end puts the installation's
// name in front. Text from outside goes through Escape to become a segment.
package cluster

import (
	"context"
	"errors"
	"time"
)

// MaxCommitBytes bounds the sum of Op.Size over one commit. It is half of what
// ZooKeeper takes by default.
const MaxCommitBytes = 512 << 10

// These errors mean that a call changed nothing. After any other error from
// Commit the outcome is unknown.
var (
	ErrNotFound = errors.New("no such key")
	ErrExists   = errors.New("key exists")
	ErrVersion  = errors.New("key has another version")
	ErrNotEmpty = errors.New("key has children")
	ErrTooLarge = errors.New("commit is too large")
)

// IsConflict reports whether a commit was refused because a key was not as it had been read.
func IsConflict(err error) bool {
	return errors.Is(err, ErrVersion) || errors.Is(err, ErrExists) || errors.Is(err, ErrNotFound)
}

// ErrLost reports a call on a session that was lost before or during it.
var ErrLost = errors.New("lost contact with the coordinator")

// A Coordinator is one process's link to a back end. It is safe for concurrent use.
type Coordinator interface {
	// Session returns the current session, which all callers share. While there
	// is none it blocks, until ctx ends or the coordinator is closed.
	Session(ctx context.Context) (Session, error)
	// Close ends the session, and removes its ephemeral keys if it can.
	Close() error
}

// A Session is one uninterrupted connection with the back end. It is safe for concurrent use, and every call returns
// soon after its context ends.
//
// The ephemeral keys of a lost session may be gone, may linger until they time
// out, or may carry over to the next session, where they show as Mine.
type Session interface {
	// Get returns a key, or ErrNotFound.
	Get(ctx context.Context, path string) (Entry, error)
	// List returns the sorted names of dir's children: none if dir is missing.
	List(ctx context.Context, dir string) ([]string, error)
	// Watch sends all of dir's children, sorted by name: first as they are, then
	// after any is created, changed or deleted. Dir need not exist. A slow
	// receiver skips states but gets the last. Receivers must not modify Data.
	// The channel closes when ctx ends, the session is lost, or dir cannot be read.
	Watch(ctx context.Context, dir string) <-chan []Entry
	// Commit applies the operations in order, all or none. The error is that of
	// the first one to fail. A create makes missing parents as empty persistent
	// keys, which may remain though the commit fails.
	Commit(ctx context.Context, ops ...Op) error
	// Lost closes as soon as the connection may have failed: before any other session can see this one's ephemeral
	// keys time out, unless this process was paused.
	Lost() <-chan struct{}
}

// Volatile is implemented by the sessions of a server that can lose commits when it restarts.
type Volatile interface {
	// Incarnation changes with each start of the server, and ends the session when it does.
	// It is empty if the server does not tell.
	Incarnation() string
}

// An Entry is a key and its value.
type Entry struct {
	Name string // the last segment of the path
	Data []byte
	// Version is 0 at creation, and rises by one with each update.
	Version int32
	// Created is on the back end's clock, to the millisecond.
	Created   time.Time
	Ephemeral bool
	// Mine marks an ephemeral key that lives as long as the reading session.
	Mine bool
}
