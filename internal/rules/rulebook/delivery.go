package rulebook

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// shortestPush is how long an emergency push lasts even if the config centre has the version, so that every worker acts on it.
const shortestPush = 30 * time.Second

// A Delivery says what the config centre holds of a bound kind. Any other content there is someone else's edit.
type Delivery struct {
	// Version is the last that the centre is known to have held, and Time is since when. Version 0 is a document
	// that is yet to be created.
	Version int64     `json:"version"`
	Time    time.Time `json:"time"`
	// Pushed, if set, is when an emergency push began. Until that ends, machines get each version from Muster too.
	Pushed time.Time `json:"pushed,omitzero"`
}

// Waits reports whether a kind's latest version has yet to reach its config centre.
func (a App) Waits(kind rule.Kind) bool {
	return a.Sources[kind] != "" && a.Kinds[kind].Delivery.Version != a.Kinds[kind].Version
}

// LoadsFrom is Location, except that it is "" during an emergency push.
func (a App) LoadsFrom(kind rule.Kind) string {
	if !a.Kinds[kind].Delivery.Pushed.IsZero() {
		return ""
	}
	return a.Location(kind)
}

// MarkDelivered records that the config centre holds a version. It fails if the app has changed since it was read.
func MarkDelivered(ctx context.Context, session cluster.Session, app App, kind rule.Kind, version int64) error {
	head, now := app.Kinds[kind], time.Now().UTC()
	if head.Delivery.Version != version {
		head.Delivery.Version, head.Delivery.Time = version, now
	}
	if version == head.Version && now.Sub(head.Delivery.Pushed).Abs() >= shortestPush {
		head.Delivery.Pushed = time.Time{}
	}
	if head == app.Kinds[kind] {
		return nil
	}
	app.Kinds = maps.Clone(app.Kinds)
	app.Kinds[kind] = head
	save, err := app.save()
	if err != nil {
		return err
	}
	return session.Commit(ctx, save)
}

// Main returns the rules of the machines that are in no canary, which are those of a config centre's main document.
func (v Version) Main() []rule.Rule { return v.others().Rules }

// Same reports whether two lists have the same rules, whatever their order and ids.
func Same(kind rule.Kind, ours, theirs []rule.Rule) bool {
	numbered, _ := rule.Number(kind, withoutIDs(theirs), ours, rule.HighestID(ours))
	return len(rule.Diff(kind, ours, numbered)) == 0
}

// An OutsideEdit is what someone has made of a document in a config centre.
type OutsideEdit struct {
	// Base is the version that the centre held before.
	Base Version
	// Main has the rules of the main document. Beta has those of Base's canary, or is nil if that has been ended.
	Main, Beta     []rule.Rule
	Author, Reason string
}

// TakeEdit commits an outside edit as the next version. Changes that still wait for the centre follow in one more version,
// except those of rules that the edit has touched. It fails if the app has changed since it was read.
func (b Book) TakeEdit(ctx context.Context, session cluster.Session, app App, kind rule.Kind, current Version, edit OutsideEdit) error {
	r := Request{App: app.Name, Kind: kind, IfVersion: AnyVersion, Author: edit.Author, Reason: edit.Reason}
	found, err := b.newDraft(app, current, r, Outside, b.Clock.Now().Likeliest())
	if err != nil {
		return err
	}
	base, known := edit.Base, knownRules(edit.Base.others(), edit.Base.List, current.others(), current.List)
	changesOf := func(before List, rules []rule.Rule) []rule.Change {
		rules, found.head.LastID = rule.Number(kind, withoutIDs(rules), knownRules(before, List{Rules: known}), found.head.LastID)
		known = knownRules(List{Rules: rules}, List{Rules: known})
		return rule.Diff(kind, before.Rules, rules)
	}
	main := changesOf(base.others(), edit.Main)
	found.List, found.Canary = base.others().edited(main), nil
	wanted := current.withEdit(kind, main)
	if base.Canary != nil && edit.Beta != nil {
		beta := changesOf(base.List, edit.Beta)
		found.List, found.Canary = base.edited(beta), &Canary{base.Canary.Percent, base.Canary.Machines, found.List}
		if wanted.Canary != nil {
			wanted.List = wanted.edited(beta)
		}
	} else if base.Canary != nil && wanted.Canary != nil {
		wanted.List, wanted.Canary = wanted.others(), nil
	}
	if lost := overruled(kind, base, current, main); len(lost) > 0 {
		found.Reason += fmt.Sprintf("; it replaces a waiting change of %d rules, such as that of %.200q", len(lost), lost[0])
	}
	found.head.Delivery.Version, found.head.Delivery.Time = found.Number, found.Time
	found.Summary = summarize(found.Version, Compare(kind, current, found.Version))
	ops, err := found.ops(app, current)
	if err != nil {
		return err
	}
	rest := Compare(kind, found.Version, wanted)
	if !slices.Equal(wanted.canaryMachines(), found.canaryMachines()) || slices.ContainsFunc(rest, func(g Group) bool { return len(g.Changes) > 0 }) {
		again := &draft{Version: wanted, kind: kind, head: found.head, settings: found.settings}
		again.Stamp = Stamp{
			Number: found.Number + 1, Time: timeAfter(found.Version, found.Time), Author: current.Author, Action: Edit, Summary: summarize(wanted, rest),
			Reason: fmt.Sprintf("version %d again, on top of the change from outside", current.Number),
		}
		more, err := again.ops(app, found.Version)
		if err != nil {
			return err
		}
		ops = append(more, ops[1:]...) // the app's key is saved once, with the later head
	}
	if err := session.Commit(ctx, ops...); err != nil {
		return err
	}
	prune(ctx, session, app.Name, kind, found.Number-KeptVersions)
	return nil
}

// edited returns the list with an outside edit's changes. Those end the expiry of each rule that they touch.
func (l List) edited(changes []rule.Change) List {
	reverts := l.revertsByID()
	for _, change := range changes {
		delete(reverts, change.ID)
	}
	l.Rules = applied(l.Rules, changes)
	l.setReverts(reverts)
	return l
}

// withEdit makes changes of the main document on all machines, except for the rules that a canary is trying.
func (v Version) withEdit(kind rule.Kind, changes []rule.Change) Version {
	if v.Canary == nil {
		return Version{List: v.edited(changes)}
	}
	onTrial := v.OnTrial(kind)
	next := Version{Canary: &Canary{v.Canary.Percent, v.Canary.Machines, v.others().edited(changes)}}
	next.List = v.edited(slices.DeleteFunc(slices.Clone(changes), func(c rule.Change) bool {
		return slices.ContainsFunc(onTrial, func(e Effect) bool { return e.ID == c.ID })
	}))
	if len(rule.Diff(kind, next.Main(), next.Rules)) == 0 {
		next.Canary = nil
	}
	return next
}

// overruled returns the subjects of the waiting changes that an outside edit replaces by something else.
func overruled(kind rule.Kind, base, current Version, outside []rule.Change) (subjects []string) {
	was, is := byID(base.Main()), byID(current.Main())
	for _, change := range outside {
		if !sameRule(kind, was[change.ID], is[change.ID]) && !sameRule(kind, is[change.ID], change.After) {
			subjects = append(subjects, change.Subject)
		}
	}
	return subjects
}
