package alertbook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/util/suggest"
)

// Limits on the whole book.
const (
	maxAlerts    = 5000
	maxPerApp    = 200
	maxReceivers = 200
	// maxEntries is the most edits that get an audit entry each. A larger change gets one for all.
	maxEntries = 200
)

// A Change adds, replaces and removes alerts and receivers, all or none.
type Change struct {
	Alerts          []Alert             `json:"alerts,omitempty" doc:"Each replaces the one with its name"`
	Receivers       []receiver.Receiver `json:"receivers,omitempty" doc:"The same. A secret that is (kept) stays as it is"`
	RemoveAlerts    []string            `json:"removeAlerts,omitempty"`
	RemoveReceivers []string            `json:"removeReceivers,omitempty"`
	Prune           bool                `json:"prune,omitempty" doc:"Remove all other alerts that the caller may change, and for an admin all other receivers"`
	// IfAlerts and IfReceivers keep an editor from overwriting what they have not seen.
	IfAlerts    map[string]string `json:"ifAlerts,omitempty" doc:"By name, the tag that an alert must still have, or an empty one if it must not exist. Otherwise the answer is 409"`
	IfReceivers map[string]string `json:"ifReceivers,omitempty" doc:"The same for receivers"`
	DryRun      bool              `json:"dryRun,omitempty"`
	Reason      string            `json:"reason,omitempty" maxLength:"2000"`
}

// An Edit is what a change does to one alert. Before is nil if it is new, and After if it is removed.
type Edit struct {
	Name   string `json:"name"`
	App    string `json:"app,omitempty" doc:"Absent if the alert is, or was, not limited to one app"`
	Before *Alert `json:"before,omitempty"`
	After  *Alert `json:"after,omitempty"`
}

// A ReceiverEdit is the same for a receiver, with its secrets masked.
type ReceiverEdit struct {
	Name      string             `json:"name"`
	Before    *receiver.Receiver `json:"before,omitempty"`
	After     *receiver.Receiver `json:"after,omitempty"`
	NewSecret bool               `json:"newSecret,omitempty" doc:"A secret of an existing receiver has changed"`
}

// An Outcome lists what a change does. It is empty if everything is already as asked.
type Outcome struct {
	Alerts    []Edit         `json:"alerts" nullable:"false"`
	Receivers []ReceiverEdit `json:"receivers" nullable:"false"`
}

// An ItemError says which alert or receiver of a change is wrong.
type ItemError struct {
	// Receiver is false for an alert. Number counts the change's alerts or receivers from 1.
	Receiver bool
	Number   int
	Name     string
	Err      error
}

func (e *ItemError) Error() string {
	if e.Receiver {
		return fmt.Sprintf("receiver %.100q: %v", e.Name, e.Err)
	}
	return fmt.Sprintf("alert %.100q: %v", e.Name, e.Err)
}

func (e *ItemError) Unwrap() error { return e.Err }

// Apply makes a change for the caller in ctx. Alerts need the role editor on their app, or on all apps if they are
// not limited to one. Receivers need the role admin on all.
func (b Book) Apply(ctx context.Context, change Change) (outcome Outcome, err error) {
	err = b.update(ctx, func(c *contents) ([]cluster.Op, error) {
		d := newDraft(ctx, *c, change)
		for _, step := range []func() error{d.checkTags, d.putReceivers, d.putAlerts, d.removeAlerts, d.removeReceivers, d.checkLimits} {
			if err := step(); err != nil {
				return nil, err
			}
		}
		c.Alerts, c.Receivers, outcome = sortedValues(d.alerts), sortedValues(d.receivers), d.outcome
		if change.DryRun {
			return nil, nil
		}
		return d.auditEntries()
	})
	return outcome, err
}

func sortedValues[T any](byName map[string]T) (values []T) {
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		values = append(values, byName[name])
	}
	return values
}

// A draft is the book while a change is made to it.
type draft struct {
	Change
	ctx       context.Context
	now       time.Time
	alerts    map[string]storedAlert
	receivers map[string]storedReceiver
	outcome   Outcome
}

func newDraft(ctx context.Context, c contents, change Change) *draft {
	d := &draft{
		Change: change, ctx: ctx, now: time.Now().UTC().Truncate(time.Second),
		alerts: map[string]storedAlert{}, receivers: map[string]storedReceiver{}, outcome: Outcome{[]Edit{}, []ReceiverEdit{}},
	}
	for _, a := range c.Alerts {
		d.alerts[a.Name] = a
	}
	for _, r := range c.Receivers {
		d.receivers[r.Name] = r
	}
	return d
}

// Owner is Condition.Owner for an alert that has passed Compile.
func Owner(a Alert) string {
	if c, err := Compile(a); err == nil {
		return c.Owner()
	}
	return ""
}

func (d *draft) mayEdit(a Alert) bool { return access.Require(d.ctx, access.Editor, Owner(a)) == nil }

func (d *draft) checkTags() error {
	for name, tag := range d.IfAlerts {
		// An alert that the caller may not change is refused later, whatever its tag.
		if a, exists := d.alerts[name]; !exists && tag != "" || exists && d.mayEdit(a.Alert) && tag != Tag(a.Alert) {
			return &ItemError{Name: name, Err: tagError(tag)}
		}
	}
	for name, tag := range d.IfReceivers {
		if err := access.Require(d.ctx, access.Admin, ""); err != nil {
			return err
		}
		if r, exists := d.receivers[name]; exists != (tag != "") || exists && tag != Tag(r.Masked()) {
			return &ItemError{Receiver: true, Name: name, Err: tagError(tag)}
		}
	}
	return nil
}

func tagError(expected string) error {
	if expected == "" {
		return access.ErrExists
	}
	return access.ErrChanged
}

func (d *draft) putReceivers() error {
	given := map[string]bool{}
	for i, r := range d.Receivers {
		if err := access.Require(d.ctx, access.Admin, ""); err != nil {
			return fmt.Errorf("change receivers: %w", err)
		}
		err := refuse("it is given twice")
		if !given[r.Name] {
			err = d.putReceiver(r)
		}
		if given[r.Name] = true; err != nil {
			return &ItemError{true, i + 1, r.Name, err}
		}
	}
	return nil
}

func (d *draft) putReceiver(r receiver.Receiver) (err error) {
	before, exists := d.receivers[r.Name]
	if r, err = r.WithSecretsOf(before.Receiver); err == nil {
		err = r.Check()
	}
	if err = cmp.Or(checkName(r.Name), err); err != nil {
		return access.Refusal(err.Error())
	}
	switch {
	case r.Heartbeat != nil && r.Defaults != nil && *r.Defaults:
		return refuse("a heartbeat gets no alerts: leave out defaults")
	case r.Heartbeat != nil:
		r.Defaults = nil
	case r.Defaults == nil && before.Defaults != nil:
		r.Defaults = before.Defaults
	case r.Defaults == nil:
		r.Defaults = new(!slices.ContainsFunc(d.Alerts, func(a Alert) bool { return slices.Contains(a.Receivers, r.Name) }))
	}
	if reflect.DeepEqual(r, before.Receiver) {
		return nil
	}
	edit, saved := ReceiverEdit{Name: r.Name, After: new(r.Masked())}, d.now
	if exists {
		kept, err := r.Masked().WithSecretsOf(before.Receiver)
		edit.Before, edit.NewSecret = new(before.Masked()), err != nil || !reflect.DeepEqual(kept, r)
		if reflect.DeepEqual(r.Defaults, before.Defaults) { // the default alerts count from when it first wanted them
			saved = before.Saved
		}
	}
	d.receivers[r.Name], d.outcome.Receivers = storedReceiver{r, saved}, append(d.outcome.Receivers, edit)
	return nil
}

func (d *draft) putAlerts() error {
	given := map[string]bool{}
	for i, a := range d.Alerts {
		err := refuse("it is given twice")
		if !given[a.Name] {
			err = d.putAlert(a)
		}
		if given[a.Name] = true; err != nil {
			return &ItemError{false, i + 1, a.Name, err}
		}
	}
	return nil
}

func (d *draft) putAlert(a Alert) error {
	if _, err := Compile(a); err != nil {
		return err
	}
	owner := Owner(a)
	if err := access.Require(d.ctx, access.Editor, owner); err != nil && owner == "" && !IsDefaultName(a.Name) {
		return fmt.Errorf("%w; to limit the alert to one app, start when with app = NAME and", err)
	} else if err != nil {
		return err
	}
	before, exists := d.alerts[a.Name]
	if exists && !d.mayEdit(before.Alert) {
		return fmt.Errorf("%w, and you may not change it: choose another name", access.ErrExists)
	}
	if len(a.Receivers) == 0 {
		a.Receivers = nil
	}
	for _, name := range a.Receivers {
		if r, known := d.receivers[name]; !known {
			return refuse("there is no receiver %.100q%s", name, suggest.Instead(name, slices.Sorted(maps.Keys(d.receivers))))
		} else if r.Heartbeat != nil {
			return refuse("receiver %q is a heartbeat, which gets no alerts", name)
		}
	}
	if reflect.DeepEqual(a, before.Alert) {
		return nil
	}
	edit := Edit{Name: a.Name, App: owner, After: &a}
	if exists {
		if edit.Before = &before.Alert; Owner(before.Alert) != owner {
			edit.App = "" // its audit entry names both apps
		}
	}
	d.alerts[a.Name], d.outcome.Alerts = storedAlert{a, d.now}, append(d.outcome.Alerts, edit)
	return nil
}

func (d *draft) removeAlerts() error {
	names := slices.Clone(d.RemoveAlerts)
	for _, a := range sortedValues(d.alerts) {
		if d.Prune && d.mayEdit(a.Alert) && !slices.ContainsFunc(d.Alerts, func(kept Alert) bool { return kept.Name == a.Name }) {
			names = append(names, a.Name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		a, exists := d.alerts[name]
		owner := Owner(a.Alert)
		switch {
		case !exists && IsDefaultName(name):
			return &ItemError{Name: name, Err: refuse("a default alert cannot be removed: save it as disabled")}
		case !exists || access.Hides(d.ctx)(owner):
			return &ItemError{Name: name, Err: access.ErrNotFound}
		}
		if err := access.Require(d.ctx, access.Editor, owner); err != nil {
			return &ItemError{Name: name, Err: err}
		}
		delete(d.alerts, name)
		d.outcome.Alerts = append(d.outcome.Alerts, Edit{Name: name, App: owner, Before: &a.Alert})
	}
	return nil
}

func (d *draft) removeReceivers() error {
	names, denied := slices.Clone(d.RemoveReceivers), access.Require(d.ctx, access.Admin, "")
	if len(names) > 0 && denied != nil {
		return fmt.Errorf("change receivers: %w", denied)
	}
	for name := range d.receivers {
		if d.Prune && denied == nil && !slices.ContainsFunc(d.Receivers, func(kept receiver.Receiver) bool { return kept.Name == name }) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		r, exists := d.receivers[name]
		if !exists {
			return &ItemError{Receiver: true, Name: name, Err: access.ErrNotFound}
		}
		delete(d.receivers, name)
		d.outcome.Receivers = append(d.outcome.Receivers, ReceiverEdit{Name: name, Before: new(r.Masked())})
	}
	for _, a := range sortedValues(d.alerts) {
		for _, name := range a.Receivers {
			if r, exists := d.receivers[name]; !exists || r.Heartbeat != nil {
				return &ItemError{Receiver: true, Name: name, Err: refuse("alert %q still goes to it: change that first", a.Name)}
			}
		}
	}
	return nil
}

func (d *draft) checkLimits() error {
	byApp := map[string]int{}
	for _, a := range d.alerts {
		byApp[Owner(a.Alert)]++
	}
	for _, edit := range d.outcome.Alerts {
		if edit.After != nil && (len(d.alerts) > maxAlerts || byApp[Owner(*edit.After)] > maxPerApp) {
			return refuse("there may be %d alerts, of which %d for one app and as many for all apps", maxAlerts, maxPerApp)
		}
	}
	if len(d.receivers) > maxReceivers {
		return refuse("there may be %d receivers", maxReceivers)
	}
	return nil
}

func (d *draft) auditEntries() (ops []cluster.Op, err error) {
	entry := func(action, app, subject string) audit.Entry {
		return audit.Entry{Actor: audit.Actor(d.ctx), Action: action, App: app, Subject: subject, Reason: d.Reason}
	}
	add := func(op cluster.Op, opErr error) { ops, err = append(ops, op), errors.Join(err, opErr) }
	if len(d.outcome.Alerts)+len(d.outcome.Receivers) > maxEntries {
		add(audit.Op[*struct{}](entry("alerts.apply", "", ""), nil, d.outcome))
		return ops, err
	}
	for _, e := range d.outcome.Receivers {
		action := "receivers." + verb(e.Before, e.After)
		if e.NewSecret {
			action = "receivers.change_secret"
		}
		add(audit.Op(entry(action, "", e.Name), e.Before, e.After))
	}
	for _, e := range d.outcome.Alerts {
		add(audit.Op(entry("alerts."+verb(e.Before, e.After), e.App, e.Name), e.Before, e.After))
	}
	return ops, err
}

func verb[T any](before, after *T) string {
	switch {
	case before == nil:
		return "add"
	case after == nil:
		return "remove"
	}
	return "change"
}
