// Package alertbook keeps the alerts, receivers and silences. They are one key of the coordinator, so a change of
// any number of them is one commit with its audit entries, and all of it works while the store is down.
package alertbook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/store"
)

// Dir has only Key, which holds everything as packed JSON.
const (
	Dir = "/alerts"
	Key = Dir + "/book"
)

const (
	format = 1
	// maxBytes leaves half of a commit to the audit entries.
	maxBytes = cluster.MaxCommitBytes / 2
)

// contents is what Key holds. Alerts and receivers are sorted by name.
type contents struct {
	Format    int              `json:"format"`
	Alerts    []storedAlert    `json:"alerts,omitempty"`
	Receivers []storedReceiver `json:"receivers,omitempty"`
	Silences  []Silence        `json:"silences,omitempty"`
}

type storedAlert struct {
	Alert
	Saved time.Time `json:"saved"`
}

type storedReceiver struct {
	receiver.Receiver
	Saved time.Time `json:"saved"`
}

func decode(data []byte) (contents, error) {
	if len(data) == 0 {
		return contents{Format: format}, nil
	}
	c, err := packed.Unmarshal[contents](data)
	if err == nil && c.Format != format {
		err = store.ErrFormat
	}
	if err != nil {
		return c, fmt.Errorf("read the alerts: %w", err)
	}
	return c, nil
}

// A State is everything at one time, ready for use. It is never modified.
type State struct {
	// Conditions has the alerts, then the default ones if a receiver wants them. Each lists all its receivers.
	Conditions []*Condition
	Receivers  []receiver.Receiver
	// Silences includes those that have ended in the last day.
	Silences []Silence
	// Since is when the oldest alert or receiver was saved.
	Since time.Time

	written map[string]Alert
}

func (c contents) state() *State {
	s := &State{Silences: c.Silences, written: map[string]Alert{}}
	var (
		wanting []string
		since   time.Time
	)
	for _, r := range c.Receivers {
		s.Receivers, s.Since = append(s.Receivers, r.Receiver), earlier(s.Since, r.Saved)
		if r.Defaults != nil && *r.Defaults {
			wanting, since = append(wanting, r.Name), earlier(since, r.Saved)
		}
	}
	add := func(a storedAlert, isDefault bool) {
		if IsDefaultName(a.Name) && len(a.Receivers) == 0 {
			a.Receivers = wanting
		}
		if condition, err := Compile(a.Alert); err == nil { // each has passed before it was saved
			condition.Saved, condition.Default = a.Saved, isDefault
			s.Conditions = append(s.Conditions, condition)
		}
	}
	for _, a := range c.Alerts {
		s.written[a.Name], s.Since = a.Alert, earlier(s.Since, a.Saved)
		add(a, false)
	}
	for _, a := range defaults {
		if _, replaced := s.written[a.Name]; !replaced && len(wanting) > 0 {
			s.written[a.Name] = a
			add(storedAlert{a, since}, true)
		}
	}
	return s
}

// earlier takes a zero first time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || b.Before(a) {
		return b
	}
	return a
}

// Written returns an alert as its author wrote it.
func (s *State) Written(name string) Alert { return s.written[name] }

// Empty reports whether there is neither an alert nor a receiver.
func (s *State) Empty() bool { return len(s.Conditions)+len(s.Receivers) == 0 }

// Receiver looks a receiver up.
func (s *State) Receiver(name string) (receiver.Receiver, bool) {
	if at := slices.IndexFunc(s.Receivers, func(r receiver.Receiver) bool { return r.Name == name }); at >= 0 {
		return s.Receivers[at], true
	}
	return receiver.Receiver{}, false
}

// Tag returns a digest that changes with an alert or a masked receiver.
func Tag[T Alert | receiver.Receiver](value T) string {
	text, _ := json.Marshal(value) // it cannot fail
	return store.Key(string(text))
}

// A Book reads and changes the key. It is safe for concurrent use.
type Book struct {
	Coordinator cluster.Coordinator
	// Copy, if set, knows whether the store lacks a change of the key.
	Copy interface{ Uncopied(key string) bool }
}

// Uncopied reports whether the store is not known to have the latest change.
func (b Book) Uncopied() bool { return b.Copy != nil && b.Copy.Uncopied(Key) }

// State returns the present state.
func (b Book) State(ctx context.Context) (*State, error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := session.Get(ctx, Key)
	if err != nil && !errors.Is(err, cluster.ErrNotFound) {
		return nil, fmt.Errorf("read the alerts: %w", err)
	}
	c, err := decode(entry.Data)
	return c.state(), err
}

// Follow calls use with the state, first as it is and then after each change, until the watch ends.
func Follow(ctx context.Context, session cluster.Session, use func(*State)) error {
	for entries := range session.Watch(ctx, Dir) {
		var data []byte
		for _, entry := range entries {
			if Dir+"/"+entry.Name == Key {
				data = entry.Data
			}
		}
		c, err := decode(data)
		if err != nil {
			return err
		}
		use(c.state())
	}
	return cluster.ErrWatchEnded
}

// update commits what change makes of the contents, with the audit entries that it returns. Without an entry
// nothing is written. Change is called again after a conflict.
func (b Book) update(ctx context.Context, change func(*contents) ([]cluster.Op, error)) error {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	for {
		entry, err := session.Get(ctx, Key)
		exists := err == nil
		if !exists && !errors.Is(err, cluster.ErrNotFound) {
			return fmt.Errorf("read the alerts: %w", err)
		}
		c, err := decode(entry.Data)
		if err != nil {
			return err
		}
		c.Silences = slices.DeleteFunc(c.Silences, func(s Silence) bool { return time.Since(s.Until) > silenceKept })
		ops, err := change(&c)
		data, packErr := packed.Marshal(c)
		if len(data) > maxBytes && len(data) > len(entry.Data) {
			packErr = access.Refusal(fmt.Sprintf("the alerts, receivers and silences would take over %d KiB when compressed: remove some", maxBytes>>10))
		}
		if err = cmp.Or(err, packErr); err != nil || len(ops) == 0 {
			return err
		}
		write := cluster.Create(Key, data)
		if exists {
			write = cluster.Update(Key, data, entry.Version)
		}
		err = session.Commit(ctx, append(ops, write)...)
		if errors.Is(err, cluster.ErrTooLarge) {
			return access.Refusal("the change is too large to save at once: apply it in parts")
		}
		if !cluster.IsConflict(err) {
			return err
		}
	}
}
