package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// ErrDeposed reports that the leader's latch key is gone, which ends its leadership.
var ErrDeposed = errors.New("no longer the leader")

const sequenceDigits = 10

// An Election is one candidate's part in choosing a leader. Candidates queue
// under <dir>/latch, and the first writes its id to <dir>/instance.
type Election struct {
	latch, instance string
	id              []byte
	// token is the prefix of this candidate's latch keys. If the reply to a create is lost, the candidate finds its
	// key by this prefix, and does not queue behind it.
	token string
}

// NewElection returns a candidate. Keep it across sessions.
func NewElection(dir, id string) *Election {
	return &Election{latch: dir + "/latch", instance: dir + "/instance", id: []byte(id), token: rand.Text() + "-"}
}

// Lead blocks until the candidate is first in the queue, calls lead, and resigns when that returns. Lead's context
// ends if the leadership does. The session that lead gets is fenced: once another candidate has taken over, every
// commit fails with ErrNotFound.
func (e *Election) Lead(ctx context.Context, session Session, lead func(context.Context, Session) error) error {
	defer e.resign(ctx, session)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	queue := session.Watch(ctx, e.latch)
	ownKey, err := e.awaitFirst(ctx, session, queue)
	if err != nil {
		return fmt.Errorf("queue in %s: %w", e.latch, err)
	}
	fence := Check(e.latch+"/"+ownKey, AnyVersion)
	if err := takeOver(ctx, session, e.instance, e.id, fence); err != nil {
		return fmt.Errorf("write %s: %w", e.instance, err)
	}
	watcher.Go(func() {
		defer cancel(ErrDeposed)
		for entries := range queue {
			if !slices.ContainsFunc(entries, func(entry Entry) bool { return entry.Name == ownKey }) {
				return
			}
		}
	})
	err = lead(ctx, fenced{session, fence})
	return cmp.Or(context.Cause(ctx), err)
}

// awaitFirst returns the name of our latch key once it is the first.
func (e *Election) awaitFirst(ctx context.Context, session Session, queue <-chan []Entry) (string, error) {
	for entries := range queue {
		entries = slices.SortedFunc(slices.Values(entries), func(a, b Entry) int {
			return strings.Compare(sequence(a.Name), sequence(b.Name))
		})
		ownKey := ""
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name, e.token) {
				continue
			}
			if entry.Mine && ownKey == "" {
				ownKey = entry.Name
				continue
			}
			// A duplicate, or the key of a dead session of ours, would block the queue.
			if err := session.Commit(ctx, Delete(e.latch+"/"+entry.Name, AnyVersion)); err != nil && !errors.Is(err, ErrNotFound) {
				return "", err
			}
		}
		if ownKey == "" {
			if err := session.Commit(ctx, CreateSequential(e.latch+"/"+e.token, e.id)); err != nil {
				return "", err
			}
		} else if entries[0].Name == ownKey {
			return ownKey, nil
		}
	}
	return "", ErrWatchEnded
}

func sequence(name string) string { return name[max(0, len(name)-sequenceDigits):] }

// resign deletes the candidate's keys. A key that it cannot delete times out, or is used again by the next call of
// Lead.
func (e *Election) resign(ctx context.Context, session Session) {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	names, _ := session.List(ctx, e.latch)
	for _, name := range names {
		if !strings.HasPrefix(name, e.token) {
			continue
		}
		leave := Delete(e.latch+"/"+name, AnyVersion)
		if entry, err := session.Get(ctx, e.instance); err == nil && entry.Mine && slices.Equal(entry.Data, e.id) {
			_ = session.Commit(ctx, Delete(e.instance, AnyVersion), leave)
		} else {
			_ = session.Commit(ctx, leave)
		}
	}
}

// fenced is a session whose commits require the leader's latch key.
type fenced struct {
	Session
	fence Op
}

func (f fenced) Commit(ctx context.Context, ops ...Op) error {
	return f.Session.Commit(ctx, append([]Op{f.fence}, ops...)...)
}
