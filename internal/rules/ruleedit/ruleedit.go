// Package ruleedit changes one rule at a time, as the stock dashboard's routes do. For an adopted kind it
// changes the wanted rules. Otherwise it reads each machine's list, changes the one rule and writes the list
// back, so the machine keeps its other rules. It checks the caller's roles.
package ruleedit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer/turn"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// ErrNoRule reports an id that belongs to no rule.
var ErrNoRule = errors.New("no rule has this id")

// A Place is one machine of an app, or all if Machine is zero.
type Place struct {
	App     string
	Machine netip.AddrPort
}

// An Entry is a rule, and the id under which any node finds it again.
type Entry struct {
	Place
	ID   int64
	Rule rule.Rule
}

// An Editor lists and edits single rules. It is safe for concurrent use.
type Editor struct {
	book  rulebook.Book
	fleet *publish.Fleet
	// Each queue is a cluster-wide lock for some of the apps. Without it, two concurrent edits of one app would
	// each write a list that lacks the other's rule.
	queues [16]*turn.Queue
}

// New returns the editor of the node at an ip:port.
func New(book rulebook.Book, fleet *publish.Fleet, node string) *Editor {
	e := &Editor{book: book, fleet: fleet}
	for i := range e.queues {
		e.queues[i] = turn.NewQueue(book.Coordinator, fmt.Sprint("/rule-edits/", i), node)
	}
	return e
}

func (e *Editor) withAppLock(ctx context.Context, app string, edit func(context.Context) error) error {
	return e.queues[hash(app, 16)%int64(len(e.queues))].Do(ctx, edit)
}

// A list is one kind's rules at a place.
type list struct {
	*Editor
	kind rule.Kind
	// requested is the place that the caller named. Ids are derived from idPlace, which is the whole app for an adopted kind.
	requested, idPlace Place
	app                rulebook.App
	rules              []rule.Rule
	// version is the latest, if the kind is adopted.
	version rulebook.Version
	// targets hold the rules, unless the kind is adopted.
	targets []discovery.Target
}

func (l *list) adopted() bool { return l.app.Kinds[l.kind].Adopted }

func (l *list) entries() []Entry {
	entries := make([]Entry, len(l.rules))
	for i, slot := range slots(l.kind, l.rules) {
		entries[i] = Entry{l.requested, l.idPlace.id(slot), l.rules[i]}
	}
	return entries
}

func (e *Editor) read(ctx context.Context, kind rule.Kind, place Place) (l *list, err error) {
	l = &list{Editor: e, kind: kind, requested: place, idPlace: place}
	if l.app, err = e.book.App(ctx, place.App); err != nil {
		return nil, err
	}
	if place.Machine.IsValid() {
		l.targets = make([]discovery.Target, 1)
		l.targets[0], err = e.fleet.Machine(ctx, place.App, place.Machine)
	} else if !l.adopted() {
		l.targets, err = e.fleet.Targets(ctx, place.App)
	}
	switch {
	case err != nil:
		return nil, err
	case l.adopted():
		l.version, err = e.book.Version(ctx, place.App, kind, l.app.Kinds[kind].Version)
		l.idPlace, l.rules = Place{App: place.App}, l.version.Rules
		return l, err
	}
	// Anyone can announce an unverified machine, so read the app's rules from a verified one if possible.
	verified := slices.DeleteFunc(slices.Clone(l.targets), func(t discovery.Target) bool { return !t.Verified() })
	if len(verified) == 0 {
		verified = l.targets
	}
	const tries = 5
	err = fmt.Errorf("%w: app %.64q has none now", relay.ErrNoMachine, place.App)
	for _, target := range verified[:min(len(verified), tries)] {
		l.rules, err = l.held(ctx, target)
		if err == nil {
			break
		}
	}
	return l, err
}

// List returns the wanted rules of an adopted kind, which during a canary depend on the machine. Otherwise they
// are the machine's, or for a whole app those of the first machine that answers.
func (e *Editor) List(ctx context.Context, kind rule.Kind, place Place) ([]Entry, error) {
	if err := access.Require(ctx, access.Viewer, place.App); err != nil {
		return nil, err
	}
	l, err := e.read(ctx, kind, place)
	if err != nil {
		return nil, err
	}
	if l.adopted() && place.Machine.IsValid() {
		l.rules, _ = l.version.For(place.Machine.String())
	}
	return l.entries(), nil
}

// Add adds a rule in the client's or the stock dashboard's shape. If the rule is already there, nothing changes.
func (e *Editor) Add(ctx context.Context, kind rule.Kind, place Place, r rule.Rule) (added Entry, err error) {
	if err := access.Require(ctx, access.Editor, place.App); err != nil {
		return added, err
	}
	err = e.withAppLock(ctx, place.App, func(ctx context.Context) error {
		l, err := e.read(ctx, kind, place)
		if err == nil {
			added, err = l.apply(ctx, change{slot: randomSlot(), after: r})
		}
		return err
	})
	return added, err
}

// Change replaces the rule with the id by the result of edit, or removes it if that is nil. Unless wholeApp is
// set, a kind that is not adopted changes on one machine only.
func (e *Editor) Change(ctx context.Context, kind rule.Kind, id int64, wholeApp bool, edit func(Entry) (rule.Rule, error)) (changed Entry, err error) {
	places, missing := e.placesOf(ctx, id)
	for _, place := range places {
		slot, _ := place.slot(id)
		if wholeApp {
			place.Machine = netip.AddrPort{}
		}
		found := false
		err := e.withAppLock(ctx, place.App, func(ctx context.Context) error {
			l, err := e.read(ctx, kind, place)
			if err != nil {
				return err
			}
			hasID := func(e Entry) bool { return e.ID == l.idPlace.id(slot) }
			entries := l.entries()
			if canary := l.version.Canary; canary != nil && !slices.ContainsFunc(entries, hasID) {
				l.rules = canary.Others.Rules // if only these have the rule, it is on trial, and apply refuses the change
				entries = l.entries()
			}
			at := slices.IndexFunc(entries, hasID)
			found = at >= 0 && (wholeApp || place.Machine.IsValid() || l.adopted())
			if !found {
				return nil
			}
			after, err := edit(entries[at])
			if err == nil {
				changed, err = l.apply(ctx, change{slot, l.rules[at], after})
			}
			return err
		})
		if found {
			return changed, err
		}
		missing = cmp.Or(missing, err)
	}
	return changed, cmp.Or(missing, ErrNoRule)
}

// placesOf returns the places that the id may belong to and that the caller may edit. The error says why the
// list may be incomplete.
func (e *Editor) placesOf(ctx context.Context, id int64) (places []Place, searchErr error) {
	names, err := e.fleet.Apps(ctx)
	ruled, ruledErr := e.book.Apps(ctx)
	for _, app := range ruled {
		names = append(names, app.Name)
	}
	searchErr = cmp.Or(err, ruledErr)
	names = slices.DeleteFunc(names, func(app string) bool { return !mayBelongTo(app, id) })
	for _, app := range slices.Compact(slices.Sorted(slices.Values(names))) {
		targets, err := e.fleet.Targets(ctx, app)
		searchErr = cmp.Or(searchErr, err)
		candidates := []Place{{App: app}}
		for _, target := range targets {
			candidates = append(candidates, Place{app, target.Address()})
		}
		for _, place := range candidates {
			switch _, possible := place.slot(id); {
			case !possible:
			case access.Require(ctx, access.Editor, app) != nil: // Require's own error would name an app that the caller may not see
				searchErr = fmt.Errorf("%w: this needs the role editor on the rule's app", access.ErrForbidden)
			default:
				places = append(places, place)
			}
		}
	}
	return places, searchErr
}
