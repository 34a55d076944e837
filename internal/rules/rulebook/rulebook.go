// Package rulebook keeps each app's wanted rules in the coordinator, as versions.
// Every change is one commit with its audit entry, so all of it works while the
// store is down. docs/rules.md describes the model.
//
//	/rules/<app>                            its App, as JSON
//	/rules/<app>/<kind>/<version>           a Version, packed; it never changes
//	/rules/<app>/<kind>/<version>/<holder>  a Mark
package rulebook

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

// Dir has a key for each app.
const Dir = "/rules"

// A DriftPolicy says what becomes of a change that did not come through Muster.
type DriftPolicy string

// The policies. Both record the change.
const (
	Repair DriftPolicy = "repair"
	Leave  DriftPolicy = "leave"
)

// Settings are an app's, for all its kinds.
type Settings struct {
	Drift DriftPolicy `json:"drift" enum:"repair,leave" doc:"What becomes of a change that did not come through Muster"`
	// Znodes has the data source location of each kind that the services load themselves.
	Znodes  map[rule.Kind]string `json:"znodes,omitempty" doc:"By kind, the path from which the services read it. Those kinds are not pushed"`
	Sources map[rule.Kind]string `json:"sources,omitempty" doc:"By kind, the config in Nacos or Apollo to which it is bound"`
	// SettingsVersion tells settings that were changed and changed back from those that were never changed.
	SettingsVersion int64 `json:"settingsVersion,omitempty" doc:"Rises with each change of the settings"`
}

// Location returns where in a data source the services load a kind from, or "" if the kind is pushed.
func (s Settings) Location(kind rule.Kind) string { return cmp.Or(s.Sources[kind], s.Znodes[kind]) }

// An App is an app's settings, and the latest version of each kind.
type App struct {
	Name string `json:"-"`
	Settings
	Kinds map[rule.Kind]Head `json:"kinds"`
	// TokenRoles has, by ip:port, the role in cluster flow control that each machine is to keep.
	TokenRoles map[string]tokenserver.Setup `json:"tokenRoles,omitempty"`

	// revision is the key's version, if it exists.
	revision int32
	exists   bool
}

// A Head is the latest version of one kind.
type Head struct {
	Version int64 `json:"version"`
	Adopted bool  `json:"adopted"`
	// Due is when the next temporary change expires.
	Due    time.Time `json:"due,omitzero"`
	Canary bool      `json:"canary,omitempty"`
	LastID int64     `json:"lastId"`
	// Found is the digest of the rules that were adopted.
	Found    string   `json:"found,omitempty"`
	Delivery Delivery `json:"delivery,omitzero"`
	// Trial is set while the canary is being judged.
	Trial Trial `json:"trial,omitzero"`
}

// An Action is what made a version.
type Action string

// The actions.
const (
	Adopt     Action = "adopt"
	Edit      Action = "change"
	Rollback  Action = "rollback"
	Promote   Action = "promote"
	Abort     Action = "abort"
	Keep      Action = "keep"
	Expire    Action = "expire"
	Republish Action = "republish"
	Release   Action = "release"
	Bind      Action = "bind"
	Unbind    Action = "unbind"
	Outside   Action = "outside"
	Push      Action = "push"
	// Hold records a verdict that leaves the canary to a person.
	Hold Action = "hold"
)

// A Stamp says who made a version, when and why.
type Stamp struct {
	Number int64     `json:"version"`
	Time   time.Time `json:"time"`
	Author string    `json:"author"`
	Reason string    `json:"reason"`
	Action Action    `json:"action" enum:"adopt,change,rollback,promote,abort,keep,expire,republish,release,bind,unbind,outside,push,hold"`
	// Request and Summary are absent from the versions of older releases. Those ignore both, and never rewrite a version.
	Request string   `json:"request,omitempty" doc:"A digest of the request that made it, by which a repeat is recognised"`
	Summary *Summary `json:"summary,omitempty"`
	Plan    string   `json:"plan,omitempty" doc:"The plan that made it"`
	// JudgeSeconds and Verdict are the start and the end of a Trial.
	JudgeSeconds int64    `json:"judgeSeconds,omitempty" doc:"Present if it had its canary judged for this long"`
	Verdict      *Verdict `json:"verdict,omitempty" doc:"Present if the judge of a canary made it"`
}

// A Version is one state of one kind of an app's rules.
type Version struct {
	Stamp
	List
	Canary *Canary `json:"canary,omitempty" doc:"Present while only some machines are to hold the rules"`
}

// A List is rules, and the reverts of those that are temporary.
type List struct {
	Rules   []rule.Rule `json:"rules" nullable:"false"`
	Reverts []Revert    `json:"reverts,omitempty"`
}

// A Revert undoes a temporary change of one rule.
type Revert struct {
	ID int64     `json:"id" doc:"The rule's"`
	At time.Time `json:"at"`
	To rule.Rule `json:"to,omitempty" doc:"Absent if the rule is to be removed"`
}

// A Canary is the machines that hold a version first.
type Canary struct {
	Percent  int      `json:"percent"`
	Machines []string `json:"machines" nullable:"false" doc:"Sorted, as ip:port"`
	Others   List     `json:"others" doc:"What all other machines hold"`
}

// For returns the rules that the machine at an ip:port is to hold.
func (v Version) For(machine string) (rules []rule.Rule, canary bool) {
	if v.Canary == nil {
		return v.Rules, false
	}
	if _, chosen := slices.BinarySearch(v.Canary.Machines, machine); chosen {
		return v.Rules, true
	}
	return v.Canary.Others.Rules, false
}

// A Refusal is the error for a request that is invalid, whatever the current version is.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Conflict says why a request does not fit the current version.
type Conflict struct {
	Current int64
	Message string
	// Field names the member of the request that would settle it, if there is one.
	Field string
	// Clashes has the rules that both the request and a later version than its base change.
	Clashes []Clash
}

func (c *Conflict) Error() string { return c.Message }

// Refused reports whether an error is about a change itself, so that trying again would not help.
func Refused(err error) bool {
	_, conflict := errors.AsType[*Conflict](err)
	_, refusal := errors.AsType[Refusal](err)
	_, mistake := errors.AsType[*rule.Mistake](err)
	return conflict || refusal || mistake || Damaged(err)
}

// ErrNoVersion reports a version that never existed.
var ErrNoVersion = errors.New("no such version")

// A Book reads and changes the wanted rules. It is safe for concurrent use.
type Book struct {
	Coordinator cluster.Coordinator
	// Audit has the versions that the coordinator no longer keeps.
	Audit audit.Log
	// Copy, if set, knows which keys have changes that the store lacks.
	Copy interface{ Uncopied(key string) bool }
	// Sources check the locations and sizes of rules that services load from a data source.
	Sources datasource.Sources
	// Clock checks the node's clock before a change expires by it. If it is nil, the node's clock is trusted.
	Clock *wallclock.Judge
	// HasOlderNodes, if set, reports whether a node is running that would erase or misread what this release adds
	// to an app's keys.
	HasOlderNodes func() bool
	// Vet, if set, sees each change that a user asks of a kind which is bound to a config centre, before that is saved.
	// It may refuse the change, or add to its outcome.
	Vet func(ctx context.Context, app App, r Request, before Version, outcome *Outcome) error
	// Announce, if set, returns the operation by which an app's alert receivers learn of what nobody has watched.
	Announce func(context.Context, cluster.Session, Event) (cluster.Op, error)
}

// An Event is the Verdict on a canary, or else the Cause for which an app's part of a Plan has not started.
type Event struct {
	App     string
	Kind    rule.Kind
	Time    time.Time
	Version int64
	Verdict *Verdict
	// Missed says that the plan's time had passed before any node could start it.
	Missed      bool
	Plan, Cause string
}

func appKey(app string) string { return Dir + "/" + cluster.Escape(app) }

func kindDir(app string, kind rule.Kind) string { return appKey(app) + "/" + string(kind) }

func versionKey(app string, kind rule.Kind, number int64) string {
	return fmt.Sprintf("%s/%010d", kindDir(app, kind), number)
}

// App returns the zero state for an app that was never adopted.
func (b Book) App(ctx context.Context, name string) (App, error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return App{}, err
	}
	return ReadApp(ctx, session, name)
}

// ReadApp is Book.App on a given session.
func ReadApp(ctx context.Context, session cluster.Session, name string) (App, error) {
	entry, err := session.Get(ctx, appKey(name))
	if err != nil && !errors.Is(err, cluster.ErrNotFound) {
		return App{}, fmt.Errorf("read the wanted rules: %w", err)
	}
	exists := err == nil
	entry.Name = cluster.Escape(name)
	app, err := decodeApp(entry)
	app.exists = exists
	return app, err
}

func decodeApp(entry cluster.Entry) (app App, err error) {
	app = App{Settings: Settings{Drift: Repair}, Kinds: map[rule.Kind]Head{}, revision: entry.Version, exists: true}
	app.Name, err = cluster.Unescape(entry.Name)
	if err == nil && len(entry.Data) > 0 {
		err = json.Unmarshal(entry.Data, &app)
	}
	if err != nil {
		return app, fmt.Errorf("read %s/%s: %w", Dir, entry.Name, err)
	}
	return app, nil
}

func (a App) save() (cluster.Op, error) {
	data, err := json.Marshal(a)
	if a.exists {
		return cluster.Update(appKey(a.Name), data, a.revision), err
	}
	return cluster.Create(appKey(a.Name), data), err
}

// Apps returns every app that was ever adopted or has settings. It skips keys that cannot be decoded.
func (b Book) Apps(ctx context.Context) (apps []App, err error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := cluster.Children(ctx, session, Dir, nil)
	for _, entry := range entries {
		if app, err := decodeApp(entry); err == nil {
			apps = append(apps, app)
		}
	}
	return apps, err
}

// Follow calls use with all apps, first as they are and then after each change,
// until the watch ends. Use must not modify them.
func Follow(ctx context.Context, session cluster.Session, use func([]App)) error {
	var decoded cluster.Decoded[App]
	for entries := range session.Watch(ctx, Dir) {
		var apps []App
		for _, entry := range decoded.Update(entries, decodeApp) {
			if entry.Err == nil {
				apps = append(apps, entry.Value)
			}
		}
		use(apps)
	}
	return cluster.ErrWatchEnded
}

// ReadVersion reads a version from the coordinator, or returns cluster.ErrNotFound. Version 0 is the state
// before the first adoption.
func ReadVersion(ctx context.Context, session cluster.Session, app string, kind rule.Kind, number int64) (Version, error) {
	if number == 0 {
		return Version{Stamp: Stamp{Action: Release}, List: List{Rules: []rule.Rule{}}}, nil
	}
	entry, err := session.Get(ctx, versionKey(app, kind, number))
	var version Version
	if err == nil {
		if version, err = packed.Unmarshal[Version](entry.Data); err != nil {
			err = fmt.Errorf("%w: %w", errDamaged, err)
		}
	}
	if err != nil {
		return version, fmt.Errorf("read version %d of the %s rules: %w", number, kind, err)
	}
	return version, nil
}

var errDamaged = errors.New("its key is damaged")

// Damaged reports whether an error of ReadVersion is permanent: the version is missing or cannot be decoded.
func Damaged(err error) bool {
	return errors.Is(err, errDamaged) || errors.Is(err, cluster.ErrNotFound)
}

// Adopted reports whether Muster enforces this version on the machines.
func (v Version) Adopted() bool { return v.Action != Release }
