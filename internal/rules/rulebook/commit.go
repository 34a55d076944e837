package rulebook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

const (
	// KeptVersions is how many of a kind's versions the coordinator holds.
	KeptVersions = 20
	maxReason    = 2000
	// AnyVersion is for a request that depends on no version.
	AnyVersion = -1
)

// A Request names the list to change, and who asks.
type Request struct {
	App  string
	Kind rule.Kind
	// IfVersion is the version that the author saw, or AnyVersion.
	IfVersion      int64
	Author, Reason string
	// IfSettings, if set, is the settings that the author saw. Only Configure reads it.
	IfSettings *Settings
	// Intent tells the request from another of the same action, author and IfVersion. Change and Rollback set it themselves.
	Intent string
	// Shared says that the author knows that other apps or kinds read the same config.
	Shared bool
	// DryRun returns the outcome, and changes nothing.
	DryRun bool
	// Plan names the plan that the request is part of.
	Plan string
	// Unvetted saves the change whatever state its config centre is in, as an expiry is.
	Unvetted bool
}

// An Outcome is the version after a request, and how it differs from the one before.
type Outcome struct {
	Version
	Changed  bool          `json:"changed" doc:"False if the request left all as it was, and so made no version"`
	Diff     []rule.Change `json:"diff" nullable:"false" doc:"Of the member rules alone, which during a canary are the canary's. groups has every change"`
	Groups   []Group       `json:"groups" nullable:"false" doc:"What changes on each group of machines"`
	Repeated bool          `json:"repeated,omitempty" doc:"True if this request was saved before. The answer then has the version that it made"`
	Latest   int64         `json:"latest,omitempty" doc:"The latest version, if that is later than the one that a repeated request made"`
	Clashes  []Clash       `json:"conflicts,omitempty" doc:"Only in a dry run with baseVersion: the rules that someone else has changed too. Saving would be refused"`
	Reaches  []Reach       `json:"reaches,omitempty" doc:"Who else reads the config to which the change goes"`
	Waits    string        `json:"waits,omitempty" doc:"Why the change cannot reach its config centre now. It is saved all the same"`
	Uncopied bool          `json:"uncopied,omitempty" doc:"True if the change is in force, but the store is not known to have it yet"`
}

func outcomeOf(kind rule.Kind, before, after Version) Outcome {
	return Outcome{Version: after, Diff: rule.Diff(kind, before.Rules, after.Rules), Groups: Compare(kind, before, after)}
}

// A draft is the next version while it is decided. It begins as the current one.
type draft struct {
	Version
	current  Version
	kind     rule.Kind
	head     Head
	settings Settings
	// source describes the data source that only Muster writes, if the services load this kind from one.
	source *datasource.Info
	// unchanged says that there is nothing to commit.
	unchanged bool
	// olderNodes says that a node is running that would erase what this release adds to an app's key.
	olderNodes bool
}

func (d *draft) conflict(format string, values ...any) *Conflict {
	return &Conflict{Current: d.head.Version, Message: fmt.Sprintf(format, values...)}
}

// A Prepared is a version that is decided. Its operations fail if the app has changed since.
type Prepared struct {
	Outcome
	// Ops is empty if there is nothing to save.
	Ops []cluster.Op

	app  App
	kind rule.Kind
}

// commit makes the next version by calling decide on a draft. It starts over after a concurrent change of the app.
func (b Book) commit(ctx context.Context, r Request, action Action, decide func(*draft) error) (Outcome, error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return Outcome{}, err
	}
	for {
		p, err := b.prepare(ctx, session, r, action, decide)
		if err != nil || r.DryRun || len(p.Ops) == 0 {
			return p.Outcome, err
		}
		err = session.Commit(ctx, p.Ops...)
		switch {
		case err == nil:
			p.Prune(ctx, session)
			p.Uncopied = b.Uncopied(r.App)
			return p.Outcome, nil
		case !errors.Is(err, cluster.ErrVersion) && (p.app.exists || !errors.Is(err, cluster.ErrExists)):
			return Outcome{}, fmt.Errorf("the change may or may not be saved, so send the same request again: %w", err)
		}
	}
}

// CheckReason refuses a reason that is too long.
func CheckReason(reason string) error {
	if utf8.RuneCountInString(reason) > maxReason {
		return Refusal(fmt.Sprintf("the reason is longer than %d characters", maxReason))
	}
	return nil
}

func (b Book) prepare(ctx context.Context, session cluster.Session, r Request, action Action, decide func(*draft) error) (p Prepared, err error) {
	if err := CheckReason(r.Reason); err != nil {
		return p, err
	}
	app, err := ReadApp(ctx, session, r.App)
	if err != nil {
		return p, err
	}
	current, err := ReadVersion(ctx, session, r.App, r.Kind, app.Kinds[r.Kind].Version)
	if err != nil {
		return p, err
	}
	if outcome, found := b.repeated(ctx, r, action, current.Number); found {
		return Prepared{Outcome: outcome}, nil
	}
	d, err := b.newDraft(app, current, r, action, b.Clock.Now().Likeliest())
	if err == nil {
		err = decide(d)
	}
	p.Outcome = Outcome{Version: current, Diff: []rule.Change{}, Groups: []Group{}}
	switch conflict, is := errors.AsType[*Conflict](err); {
	case is && r.DryRun && conflict.Clashes != nil:
		p.Clashes = conflict.Clashes
		return p, nil
	case err != nil:
		return Prepared{}, err
	case d.unchanged:
		return p, nil
	}
	p = Prepared{Outcome: outcomeOf(r.Kind, current, d.Version), app: app, kind: r.Kind}
	d.Summary = summarize(d.Version, p.Groups)
	p.Summary, p.Changed = d.Summary, true
	p.Ops, err = d.ops(app, current)
	if err == nil && b.Vet != nil && app.Sources[r.Kind] != "" && action.needsCentre() && !r.Unvetted {
		err = b.Vet(ctx, app, r, current, &p.Outcome)
	}
	if err == nil && d.Verdict != nil && b.Announce != nil {
		var op cluster.Op
		op, err = b.Announce(ctx, session, Event{App: r.App, Kind: r.Kind, Time: d.Time, Version: d.Number, Verdict: d.Verdict})
		p.Ops = append(p.Ops, op)
	}
	return p, err
}

// Prune deletes the versions that the coordinator no longer keeps, now that the operations are committed.
func (p Prepared) Prune(ctx context.Context, session cluster.Session) {
	if len(p.Ops) > 0 {
		prune(ctx, session, p.app.Name, p.kind, p.Number-KeptVersions)
	}
}

// needsCentre reports whether the action is one by which a user has something written to a config centre.
func (a Action) needsCentre() bool {
	return slices.Contains([]Action{Edit, Rollback, Promote, Republish}, a)
}

func (b Book) newDraft(app App, current Version, r Request, action Action, now time.Time) (*draft, error) {
	d := &draft{Version: current, current: current, kind: r.Kind, head: app.Kinds[r.Kind], settings: app.Settings}
	d.olderNodes = b.HasOlderNodes != nil && b.HasOlderNodes()
	if location := app.Znodes[r.Kind]; location != "" {
		source, err := b.Sources.For(location)
		if err != nil {
			return nil, err
		}
		d.source = new(source.Info())
	}
	switch {
	case action == Adopt && current.Adopted():
		return nil, d.conflict("the %s rules of %.64q are adopted already", r.Kind, r.App)
	case action != Adopt && action != Bind && !current.Adopted():
		return nil, d.conflict("the %s rules of %.64q are only observed: adopt them first", r.Kind, r.App)
	case r.IfVersion != AnyVersion && r.IfVersion != current.Number:
		return nil, d.conflict("the %s rules are at version %d, not %d: it is by %.64q, for the reason %.200q. Look at what changed, and try again",
			r.Kind, current.Number, r.IfVersion, current.Author, current.Reason)
	}
	d.Stamp = Stamp{Number: current.Number + 1, Time: timeAfter(current, now), Author: r.Author, Reason: r.Reason, Action: action, Request: r.digest(action), Plan: r.Plan}
	return d, nil
}

// timeAfter returns the time for the version after current. It is later than current's, unless that came from
// a clock that was far ahead: expiries count from this time, so it must not inherit the error.
func timeAfter(current Version, now time.Time) time.Time {
	now = now.UTC().Truncate(time.Millisecond)
	if !now.After(current.Time) && current.Time.Sub(now) <= wallclock.Tolerance {
		now = current.Time.Add(time.Millisecond)
	}
	return now
}

func (d *draft) ops(app App, current Version) ([]cluster.Op, error) {
	d.head.Version, d.head.Adopted, d.head.Due, d.head.Canary = d.Number, d.Adopted(), d.due(), d.Canary != nil
	d.updateTrial(current)
	app.Kinds, app.Settings = maps.Clone(app.Kinds), d.settings
	app.Kinds[d.kind] = d.head
	var before *Version
	if current.Number != 0 {
		before = &current
	}
	save, saveErr := app.save()
	data, packErr := packed.Marshal(d.Version)
	record, err := audit.Op(audit.Entry{
		Time: d.Time, Actor: d.Author, Action: "rules." + string(d.Action), App: app.Name, Subject: string(d.kind), Version: d.Number, Reason: d.Reason,
	}, before, d.Version)
	create := cluster.Create(versionKey(app.Name, d.kind, d.Number), data)
	if size := save.Size() + create.Size() + record.Size(); size > cluster.MaxCommitBytes {
		return nil, Refusal(fmt.Sprintf("the rules and their audit entry take %d KiB when compressed, and the limit is %d: use fewer, such as one with regex for many",
			size>>10, cluster.MaxCommitBytes>>10))
	}
	if size := len(rule.Encode(d.Rules)); d.source != nil && size > d.source.MaxBytes {
		return nil, Refusal(fmt.Sprintf("the rules take %d KiB, and the limit for the services' %s is %d", size>>10, d.source.Noun, d.source.MaxBytes>>10))
	}
	return []cluster.Op{save, create, record}, errors.Join(saveErr, packErr, err)
}

// prune deletes the versions up to and including last. The next commit retries what fails.
func prune(ctx context.Context, session cluster.Session, app string, kind rule.Kind, last int64) {
	if last < 1 {
		return
	}
	names, _ := session.List(ctx, kindDir(app, kind))
	for _, name := range names {
		if number, err := strconv.ParseInt(name, 10, 64); err == nil && number <= last {
			key := versionKey(app, kind, number)
			marks, _ := session.List(ctx, key)
			var ops []cluster.Op
			for _, mark := range marks {
				ops = append(ops, cluster.Delete(key+"/"+mark, cluster.AnyVersion))
			}
			_ = cluster.CommitAll(ctx, session, append(ops, cluster.Delete(key, cluster.AnyVersion)))
		}
	}
}
