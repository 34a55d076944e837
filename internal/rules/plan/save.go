package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/when"
	"github.com/muster-metrics/muster/store"
)

const (
	maxParts, maxName = 200, 100
	furthest          = 366 * 24 * time.Hour
	// repeatTime is how long after it was saved a request counts as a repeat, even if its plan is over.
	repeatTime = time.Minute
)

// A Proposal is a plan as its author wrote it.
type Proposal struct {
	Name          string                `json:"name,omitempty" maxLength:"100" doc:"It replaces a plan of this name that has not started, or is over. By default one is made up"`
	At            string                `json:"at,omitempty" example:"+10m" doc:"RFC 3339, or + and a length of time. By default now"`
	ExpiresIn     string                `json:"expiresIn,omitempty" example:"3h" doc:"Counted from at, even if the plan starts late"`
	Expiry        rulebook.ExpiryChoice `json:"expiry,omitempty" enum:"stays,ends" doc:"Without expiresIn: what becomes of the expiry of a temporary rule that it touches. With at, by default ends"`
	CanaryPercent int                   `json:"canaryPercent,omitempty" minimum:"0" maximum:"99" doc:"The machines are chosen at the start"`
	Judge         string                `json:"judge,omitempty" example:"5m" doc:"Judge each canary for this long, and then promote it"`
	Reason        string                `json:"reason,omitempty" maxLength:"2000"`
	Parts         []Draft               `json:"parts" nullable:"false" minItems:"1" maxItems:"200"`
	AllowUnknown  bool                  `json:"allowUnknown,omitempty" doc:"Admit fields that neither Muster nor the current rules know"`
	Confirmation
}

// A Confirmation has the members of a request that do not change what it asks for.
type Confirmation struct {
	IfRevision *int64 `json:"ifRevision,omitempty" doc:"The revision of the plan that the author saw, or 0 for none. If it has another, the answer is 409"`
	Shared     bool   `json:"shared,omitempty" doc:"Needed if the dry run's reaches name another app or kind"`
	DryRun     bool   `json:"dryRun,omitempty" doc:"Check and compare, and save nothing"`
}

// A Draft is a part as its author wrote it. A rule to set needs only the fields that change, and those that name it.
type Draft struct {
	App  string    `json:"app" minLength:"1" maxLength:"256"`
	Kind rule.Kind `json:"kind" enum:"flow,degrade,system,authority,param-flow,gateway-api,gateway-flow"`
	rulebook.Patch
	Rules     *[]rule.Rule `json:"rules,omitempty" doc:"In place of set and unset: a whole list. Only its differences from the wanted rules are planned"`
	IfVersion int64        `json:"ifVersion,omitempty" doc:"The version that the author saw. If there is a later one, the answer is 409"`
}

// A PartError is about one part of a plan.
type PartError struct {
	// Number counts from 1.
	Number int
	App    string
	Kind   rule.Kind
	Err    error
}

func (e *PartError) Error() string {
	return fmt.Sprintf("the %s rules of %.64q: %v", e.Kind, e.App, e.Err)
}

func (e *PartError) Unwrap() error { return e.Err }

func refuse(format string, values ...any) error {
	return rulebook.Refusal(fmt.Sprintf(format, values...))
}

func conflict(format string, values ...any) error {
	return &rulebook.Conflict{Message: fmt.Sprintf(format, values...)}
}

// schedule reads a start and a length. It leaves what is not given as it is, except that the end follows the start.
func (t *Terms) schedule(at, expiresIn string, now time.Time) (err error) {
	var length time.Duration
	if !t.Until.IsZero() {
		length = t.Until.Sub(t.At)
	}
	if at != "" {
		if t.At, err = when.Future(at, now); err != nil {
			return refuse("at: %v", err)
		}
	}
	if expiresIn != "" {
		if length, err = when.Length(expiresIn); err != nil || length < time.Second {
			return refuse("expiresIn %.64q is not a length of time such as 30m or 2h", expiresIn)
		}
	}
	if t.At, t.Until = t.At.UTC().Truncate(time.Millisecond), (time.Time{}); length != 0 {
		t.Until, t.Expiry = t.At.Add(length), ""
	}
	switch {
	case t.At.Before(now):
		return refuse("the start at %s has passed, since the node's time is %s: give a later one, or none to start now", t.At.Format(time.RFC3339), now.Format(time.RFC3339))
	case t.end().Sub(now) > furthest:
		return refuse("a plan must start and end within 366 days")
	case length != 0 && time.Duration(t.JudgeSeconds)*time.Second >= length:
		return refuse("the change would expire before its canary is judged: judge it for less time")
	}
	return nil
}

func (p Proposal) terms(now time.Time) (Terms, error) {
	t := Terms{At: now, Expiry: p.Expiry, CanaryPercent: p.CanaryPercent, Shared: p.Shared, Reason: p.Reason}
	if p.Judge != "" {
		length, err := when.Length(p.Judge)
		if err != nil || length < time.Second {
			return t, refuse("judge %.64q is not a length of time such as 5m", p.Judge)
		}
		t.JudgeSeconds = int64(length / time.Second)
	}
	switch {
	case p.Expiry != "" && p.ExpiresIn != "":
		return t, refuse("expiresIn sets a new expiry, so the old one can neither stay nor end: give only one of expiresIn and expiry")
	case p.At != "":
		t.Expiry = cmp.Or(t.Expiry, rulebook.Ends)
	}
	return t, cmp.Or(rulebook.CheckReason(p.Reason), t.schedule(p.At, p.ExpiresIn, now))
}

func (p Proposal) digest(author string) string {
	p.Confirmation, p.Parts = Confirmation{}, slices.Clone(p.Parts)
	for i := range p.Parts {
		p.Parts[i].IfVersion = 0
	}
	text, _ := json.Marshal(p) // it was read from JSON
	return store.Key(author, string(text))
}

func checkName(name string) error {
	if utf8.RuneCountInString(name) > maxName || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) || strings.TrimSpace(name) != name {
		return refuse("a plan's name has up to %d printable characters, and no space at either end", maxName)
	}
	return nil
}

// A Saved is the plan after a request, and what each of its parts would do to the rules as they are now.
type Saved struct {
	Plan
	// Previews is nil for a repeat.
	Previews []rulebook.Outcome
	Repeated bool
}

// Save checks every part, and only then stores the plan. One without a start time has started when Save returns,
// unless the coordinator was lost just then. The caller must be an editor of each app.
func (b Book) Save(ctx context.Context, p Proposal) (Saved, error) {
	if len(p.Parts) == 0 || len(p.Parts) > maxParts {
		return Saved{}, refuse("a plan changes 1 to %d lists of rules", maxParts)
	}
	author := audit.Actor(ctx)
	next := Plan{Author: author, Request: p.digest(author)}
	for _, d := range p.Parts {
		next.Parts = append(next.Parts, Part{App: d.App, Kind: d.Kind, State: Scheduled})
	}
	next.Name = cmp.Or(p.Name, fmt.Sprintf("%.60s-%s", strings.TrimSpace(p.Parts[0].App), strings.ToLower(next.Request[:6])))
	if err := cmp.Or(checkName(next.Name), next.mayEdit(ctx)); err != nil {
		return Saved{}, err
	}
	return b.put(ctx, next.Name, p.Confirmation, func(stored *Plan, now time.Time) (_ *Plan, err error) {
		switch {
		case stored == nil:
		case stored.Request == next.Request && (stored.open(now) || now.Sub(stored.Saved) < repeatTime && stored.has(Started, now)):
			return nil, errRepeated
		case stored.open(now) && stored.has(Started, now):
			return nil, conflict("the plan %q has started, so it cannot be replaced: undo it first, or give another name", stored.Name)
		}
		if next.Terms, err = p.terms(now); err != nil {
			return nil, err
		}
		return &next, next.eachPart(func(i int, part *Part) (err error) {
			if slices.ContainsFunc(p.Parts[:i], func(d Draft) bool { return d.App == part.App && d.Kind == part.Kind }) {
				return refuse("they are in the plan twice")
			}
			part.Patch, err = b.patchOf(ctx, p.Parts[i], p.AllowUnknown)
			return err
		})
	})
}

func (b Book) patchOf(ctx context.Context, d Draft, allowUnknown bool) (patch rulebook.Patch, err error) {
	current, err := b.Rules.Current(ctx, d.App, d.Kind)
	switch {
	case err != nil:
		return patch, err
	case !current.Adopted():
		return patch, conflict("they are only observed, or there is no such app: adopt them first")
	case d.IfVersion != 0 && d.IfVersion != current.Number:
		return patch, &rulebook.Conflict{Current: current.Number, Message: fmt.Sprintf("they are at version %d, not %d: look at what changed, and try again", current.Number, d.IfVersion)}
	case d.Rules == nil:
		patch, err = current.Complete(d.Kind, d.Patch, allowUnknown)
	case len(d.Set)+len(d.Unset) > 0:
		return patch, refuse("give either rules, or set and unset")
	default:
		patch, err = current.PatchTo(d.Kind, *d.Rules, allowUnknown)
	}
	if err == nil && len(patch.Set)+len(patch.Unset) == 0 {
		err = refuse("no rule would change")
	}
	return patch, err
}

// Move gives a plan that has not started another start, another length or both.
func (b Book) Move(ctx context.Context, name, at, expiresIn string, c Confirmation) (Saved, error) {
	return b.put(ctx, name, c, func(stored *Plan, now time.Time) (*Plan, error) {
		switch {
		case stored == nil:
			return nil, ErrNoPlan
		case at == "" && expiresIn == "":
			return nil, refuse("give at, expiresIn or both")
		case slices.ContainsFunc(stored.Parts, func(part Part) bool { return part.State != Scheduled }):
			return nil, conflict("the plan %q is %s, so its time cannot be changed", name, stored.State(now))
		}
		next := *stored
		next.Request, next.Shared = "", next.Shared || c.Shared
		return &next, next.schedule(at, expiresIn, now)
	})
}

var errRepeated = errors.New("the request was saved before")

// put saves what change makes of the plan with the name, which is nil if there is none. It starts over after a conflict.
func (b Book) put(ctx context.Context, name string, confirm Confirmation, change func(*Plan, time.Time) (*Plan, error)) (Saved, error) {
	session, err := b.Rules.Coordinator.Session(ctx)
	for err == nil {
		var c contents
		if c, err = read(ctx, session); err != nil {
			break
		}
		now, stored, revision := b.Now(), c.find(name), int64(0)
		if stored != nil {
			if revision, err = stored.Revision, stored.mayEdit(ctx); err != nil {
				break
			}
		}
		next, err := change(stored, now)
		switch {
		case errors.Is(err, errRepeated):
			return Saved{Plan: *stored, Repeated: true}, nil
		case err != nil:
			return Saved{}, err
		case confirm.IfRevision != nil && *confirm.IfRevision == 0 && stored != nil:
			return Saved{}, conflict("a plan is called %q already: look at it, or give another name", name)
		case confirm.IfRevision != nil && *confirm.IfRevision != revision:
			return Saved{}, conflict("the plan %q was changed after you read it: look at it, and try again", name)
		}
		next.Saved, next.Revision = now, revision+1
		saved, ops, err := b.check(ctx, session, c, *next, confirm.DryRun)
		if err != nil || confirm.DryRun {
			saved.Revision = revision
			return saved, err
		}
		switch err = session.Commit(ctx, ops...); {
		case cluster.IsConflict(err):
		case err != nil:
			return Saved{}, fmt.Errorf("the plan may or may not be saved, so send the same request again: %w", err)
		case next.At.After(now):
			return saved, nil
		default:
			saved.Plan, err = b.start(ctx, session, *next)
			return saved, err
		}
	}
	return Saved{}, err
}

// check tries each part on the rules as they are now, and returns the operations that save the plan.
func (b Book) check(ctx context.Context, session cluster.Session, c contents, p Plan, dryRun bool) (saved Saved, ops []cluster.Op, err error) {
	before := c.find(p.Name)
	c.Plans = slices.DeleteFunc(slices.Clone(c.Plans), func(other Plan) bool { return other.Name == p.Name || p.Saved.Sub(other.end()) > keptFor })
	saved, ops = Saved{Plan: p, Previews: make([]rulebook.Outcome, len(p.Parts))}, make([]cluster.Op, len(p.Parts))
	err = p.eachPart(func(i int, part *Part) error {
		r := p.request(*part)
		r.DryRun, r.Unvetted = dryRun, false
		prepared, _, err := b.prepare(ctx, session, p, *part, r)
		if saved.Previews[i] = prepared.Outcome; err != nil {
			return err
		}
		ops[i], err = record(audit.Actor(ctx), "rules.plan", p, before, *part)
		return cmp.Or(c.checkOverlap(p, *part), err)
	})
	for c.Plans = append(c.Plans, p); err == nil; {
		var write cluster.Op
		if write, err = c.write(); write.Size() <= maxBytes {
			return saved, append(ops, write), err
		}
		oldest := slices.IndexFunc(c.Plans, func(other Plan) bool { return !other.open(p.Saved) })
		if oldest < 0 {
			return saved, nil, refuse("the plans that are not over would take more than %d KiB when compressed: change fewer rules", maxBytes>>10)
		}
		c.Plans = slices.Delete(c.Plans, oldest, oldest+1)
	}
	return saved, nil, err
}

// checkOverlap refuses two plans for one rule at one time, since the first to end would end the other too.
func (c contents) checkOverlap(p Plan, part Part) error {
	for _, other := range c.Plans {
		for _, theirs := range other.Parts {
			inForce := theirs.State == Scheduled || theirs.State == Started && !other.Until.IsZero()
			if !inForce || theirs.App != part.App || theirs.Kind != part.Kind || !p.At.Before(other.end()) || !other.At.Before(p.end()) {
				continue
			}
			taken := theirs.Identities(part.Kind)
			for _, r := range slices.Concat(part.Set, part.Unset) {
				if slices.Contains(taken, rule.Identity(part.Kind, r)) {
					return conflict("the plan %q changes the rule of %.200q in that time too: change or undo that plan first", other.Name, rule.Subject(part.Kind, r))
				}
			}
		}
	}
	return nil
}

// eachPart works on the parts at once, and returns the first part's error as a *PartError.
func (p Plan) eachPart(work func(int, *Part) error) error {
	for i, err := range relay.Each(p.Parts, func(i int) error { return work(i, &p.Parts[i]) }) {
		if err != nil {
			return &PartError{i + 1, p.Parts[i].App, p.Parts[i].Kind, err}
		}
	}
	return nil
}

// mayEdit names no app in its error, since the caller may not know of it.
func (p Plan) mayEdit(ctx context.Context) error {
	for _, part := range p.Parts {
		if access.Require(ctx, access.Editor, part.App) != nil {
			return fmt.Errorf("%w: this needs the role editor on every app of the plan %q", access.ErrForbidden, p.Name)
		}
	}
	return nil
}

// record returns the audit entry for one part. It shows no other, since its readers may know only that app.
func record(actor, action string, p Plan, before *Plan, part Part) (cluster.Op, error) {
	type entry struct {
		Terms
		Part
	}
	var was *entry
	for i := 0; before != nil && i < len(before.Parts); i++ {
		if old := before.Parts[i]; old.App == part.App && old.Kind == part.Kind {
			was = &entry{before.Terms, old}
		}
	}
	return audit.Op(audit.Entry{Actor: actor, Action: action, App: part.App, Subject: p.Name, Reason: cmp.Or(part.Cause, p.Reason)}, was, entry{p.Terms, part})
}
