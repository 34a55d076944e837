package notifier

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// statusDir has each receiver's Status. paceDir has, for each destination, the time from which it takes the next message.
	statusDir = "/alerting/receivers"
	paceDir   = "/alerting/pace"
	// statusPrecision keeps a busy receiver from costing a write for each message.
	statusPrecision = time.Minute
	// longestPause is more than any service asks for. A later time was written by a wrong clock.
	longestPause = 15 * time.Minute
	// testPatience is how long a test waits for its turn.
	testPatience = 8 * time.Second
)

// A Status is how sending to a receiver has gone.
type Status struct {
	LastSent    time.Time `json:"lastSent,omitzero" doc:"To the minute"`
	LastFailure time.Time `json:"lastFailure,omitzero" doc:"To the minute"`
	Failure     string    `json:"failure,omitempty" doc:"The cause of the last failure. Only an admin of all apps is told"`
	Failing     bool      `json:"failing,omitempty" doc:"The last attempt failed"`
}

// change replaces a key's JSON with what edit makes of it, unless that returns false. A damaged value counts as none.
func change[T any](ctx context.Context, session cluster.Session, key string, edit func(*T) bool) (err error) {
	const tries = 5
	for range tries {
		entry, readErr := session.Get(ctx, key)
		if readErr != nil && !errors.Is(readErr, cluster.ErrNotFound) {
			return readErr
		}
		var value T
		if _ = json.Unmarshal(entry.Data, &value); !edit(&value) {
			return nil
		}
		data, _ := json.Marshal(value) // it cannot fail
		op := cluster.Update(key, data, entry.Version)
		if readErr != nil {
			op = cluster.Create(key, data)
		}
		if err = session.Commit(ctx, op); !cluster.IsConflict(err) {
			break
		}
	}
	return err
}

// takeTurn claims the destination for one message now, or returns how long that must wait. All nodes share the turns.
func takeTurn(ctx context.Context, session cluster.Session, pace receiver.Pace) (wait time.Duration, err error) {
	if pace.Gap == 0 {
		return 0, nil
	}
	err = change(ctx, session, paceDir+"/"+cluster.Escape(pace.Destination), func(next *time.Time) bool {
		if wait = time.Until(*next); wait <= 0 || wait > longestPause {
			wait, *next = 0, time.Now().Add(pace.Gap)
		}
		return wait == 0
	})
	return wait, err
}

// noteResult records one attempt, and the pause that the service has asked for.
func noteResult(ctx context.Context, session cluster.Session, r receiver.Receiver, failure *receiver.Failure) (err error) {
	now := time.Now().UTC().Truncate(time.Second)
	if pace := r.Pace(); failure != nil && failure.Wait > 0 && pace.Gap > 0 {
		err = change(ctx, session, paceDir+"/"+cluster.Escape(pace.Destination), func(next *time.Time) bool {
			*next = time.Now().Add(max(failure.Wait, pace.Gap))
			return true
		})
	}
	return errors.Join(err, change(ctx, session, statusDir+"/"+cluster.Escape(r.Name), func(s *Status) (changed bool) {
		if failure == nil {
			changed, s.LastSent, s.Failing = s.Failing || now.Sub(s.LastSent) >= statusPrecision, now, false
			return changed
		}
		changed = !s.Failing || s.Failure != failure.Message || now.Sub(s.LastFailure) >= statusPrecision
		s.LastFailure, s.Failure, s.Failing = now, failure.Message, true
		return changed
	}))
}

func forgetStatus(ctx context.Context, session cluster.Session, name string) error {
	if err := session.Commit(ctx, cluster.Delete(statusDir+"/"+cluster.Escape(name), cluster.AnyVersion)); !errors.Is(err, cluster.ErrNotFound) {
		return err
	}
	return nil
}

// Statuses returns the status of each receiver that has one, by name. It works on any node.
func (n *Notifier) Statuses(ctx context.Context) (map[string]Status, error) {
	session, err := n.config.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := cluster.Children(ctx, session, statusDir, nil)
	statuses := map[string]Status{}
	for _, entry := range entries {
		var s Status
		if name, err := cluster.Unescape(entry.Name); err == nil && json.Unmarshal(entry.Data, &s) == nil {
			statuses[name] = s
		}
	}
	return statuses, err
}

// ErrTooSoon reports a test that would take a service past its rate.
var ErrTooSoon = errors.New("the service takes no message just now")

// Test sends a test message from this node, within the rate that all nodes share. If the service does not take it,
// the error is a *receiver.Failure.
func (n *Notifier) Test(ctx context.Context, name string) error {
	state, err := n.config.Book.State(ctx)
	if err != nil {
		return err
	}
	r, exists := state.Receiver(name)
	if !exists {
		return fmt.Errorf("receiver %.100q: %w", name, access.ErrNotFound)
	}
	session, err := n.config.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(testPatience); ; {
		wait, err := takeTurn(ctx, session, r.Pace())
		if err != nil {
			return err
		} else if wait == 0 {
			break
		}
		if wait > time.Until(deadline) || !sleep.For(ctx, wait) {
			return fmt.Errorf("%w: try again in %d s", ErrTooSoon, 1+int(wait.Seconds()))
		}
	}
	_, failure := n.config.Sender.Send(ctx, r, receiver.Batch{Console: n.config.Console(), Test: true})
	if err := noteResult(ctx, session, r, failure); failure == nil {
		return err
	}
	return failure
}
