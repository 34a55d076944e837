// Package plan keeps changes of rules that start by themselves, in one app or many. All plans are one key of the
// coordinator. A part's new version and the note that it has started are one commit, so it starts exactly once.
package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/store"
)

// Dir has only Key, which holds all plans as packed JSON.
const (
	Dir = "/plans"
	Key = Dir + "/book"
)

const (
	format = 1
	// maxBytes bounds the key when a plan is saved. It can double as plans start and note what they have changed.
	maxBytes = 64 << 10
	// roomForVersions is what is left of a commit that also writes the key.
	roomForVersions = cluster.MaxCommitBytes - 2*maxBytes - 16<<10
	// keptFor is how long a plan is listed after it is over.
	keptFor = 30 * 24 * time.Hour
	// grace is how late a plan without an end may still start.
	grace = time.Hour
)

// Terms say when and how all parts of a plan come into force.
type Terms struct {
	At            time.Time             `json:"at"`
	Until         time.Time             `json:"until,omitzero" doc:"When its changes expire. Absent if they are permanent"`
	Expiry        rulebook.ExpiryChoice `json:"expiry,omitempty" enum:"stays,ends"`
	CanaryPercent int                   `json:"canaryPercent,omitempty"`
	JudgeSeconds  int64                 `json:"judgeSeconds,omitempty"`
	Shared        bool                  `json:"shared,omitempty"`
	Reason        string                `json:"reason,omitempty"`
}

// A Plan is the parts that start at one time.
type Plan struct {
	Name   string    `json:"name"`
	Author string    `json:"author"`
	Saved  time.Time `json:"saved"`
	// Revision rises each time that the plan is saved. Request is a digest by which a repeat is recognised.
	Revision int64  `json:"revision"`
	Request  string `json:"request"`
	Terms
	Parts []Part `json:"parts"`
}

// A State is what has become of a part, or of a whole plan.
type State string

// The states. No part is stored as Ended: that follows from the time.
const (
	Scheduled State = "scheduled"
	Started   State = "started"
	Ended     State = "ended"
	Missed    State = "missed"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Undone    State = "undone"
)

// A Part is a plan's change of one kind of one app's rules.
type Part struct {
	App  string    `json:"app"`
	Kind rule.Kind `json:"kind"`
	rulebook.Patch
	State State `json:"state"`
	// Time is when it came into its state. Version is the one that its start made, or found to be as wanted.
	Time    time.Time `json:"time,omitzero"`
	Version int64     `json:"version,omitempty"`
	Cause   string    `json:"cause,omitempty"`
	// Made is what an undo takes back.
	Made []rule.Change `json:"made,omitempty"`
}

// StateOf returns a part's state at a time.
func (p Plan) StateOf(part Part, now time.Time) State {
	if part.State == Started && !p.Until.IsZero() && !now.Before(p.Until) {
		return Ended
	}
	return part.State
}

// State returns the one among the parts' states that most needs to be known.
func (p Plan) State(now time.Time) State {
	for _, state := range []State{Scheduled, Failed, Missed, Started, Ended, Undone} {
		if p.has(state, now) {
			return state
		}
	}
	return Cancelled
}

func (p Plan) has(state State, now time.Time) bool {
	return slices.ContainsFunc(p.Parts, func(part Part) bool { return p.StateOf(part, now) == state })
}

// open reports whether the plan is still to start or to end.
func (p Plan) open(now time.Time) bool {
	return p.has(Scheduled, now) || p.has(Started, now) && !p.Until.IsZero()
}

// end returns when the plan has made its last change.
func (t Terms) end() time.Time {
	if t.Until.IsZero() {
		return t.At.Add(time.Second)
	}
	return t.Until
}

// ErrNoPlan reports a name that no plan has.
var ErrNoPlan = errors.New("no plan has this name")

// A Book reads and changes the plans. It is safe for concurrent use.
type Book struct {
	Rules rulebook.Book
	// Candidates returns the machines of an app that a canary may be on.
	Candidates func(ctx context.Context, app string, kind rule.Kind) ([]string, error)
}

// contents is what Key holds, in the order of saving.
type contents struct {
	Format int    `json:"format"`
	Plans  []Plan `json:"plans"`

	// entry is nil if the key does not exist.
	entry *cluster.Entry
}

func decode(entry *cluster.Entry) (c contents, err error) {
	if entry == nil || len(entry.Data) == 0 {
		return contents{Format: format, entry: entry}, nil
	}
	if c, err = packed.Unmarshal[contents](entry.Data); err == nil && c.Format != format {
		err = store.ErrFormat
	}
	if err != nil {
		return c, fmt.Errorf("read the plans: %w", err)
	}
	c.entry = entry
	return c, nil
}

func read(ctx context.Context, session cluster.Session) (contents, error) {
	entry, err := session.Get(ctx, Key)
	if errors.Is(err, cluster.ErrNotFound) {
		return decode(nil)
	} else if err != nil {
		return contents{}, fmt.Errorf("read the plans: %w", err)
	}
	return decode(&entry)
}

// write returns the operation that saves the contents, unless the key has changed since they were read.
func (c contents) write() (cluster.Op, error) {
	data, err := packed.Marshal(c)
	if c.entry == nil {
		return cluster.Create(Key, data), err
	}
	return cluster.Update(Key, data, c.entry.Version), err
}

// find returns nil if no plan has the name.
func (c contents) find(name string) *Plan {
	if at := slices.IndexFunc(c.Plans, func(p Plan) bool { return p.Name == name }); at >= 0 {
		return &c.Plans[at]
	}
	return nil
}

// List returns all plans, in the order of saving.
func (b Book) List(ctx context.Context) ([]Plan, error) {
	session, err := b.Rules.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	c, err := read(ctx, session)
	return c.Plans, err
}

// Get returns one plan, or ErrNoPlan.
func (b Book) Get(ctx context.Context, name string) (Plan, error) {
	plans, err := b.List(ctx)
	if err != nil {
		return Plan{}, err
	}
	if p := (contents{Plans: plans}).find(name); p != nil {
		return *p, nil
	}
	return Plan{}, ErrNoPlan
}

// Uncopied reports whether the store is not known to have the latest change of the plans.
func (b Book) Uncopied() bool { return b.Rules.Copy != nil && b.Rules.Copy.Uncopied(Key) }

// Now returns the time by which plans are saved and shown.
func (b Book) Now() time.Time {
	return b.Rules.Clock.Now().Likeliest().UTC().Truncate(time.Millisecond)
}
