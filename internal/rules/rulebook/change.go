package rulebook

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// Adopt makes the rules that machines hold the wanted ones. They must have come through rule.Read.
func (b Book) Adopt(ctx context.Context, r Request, held []rule.Rule) (Outcome, error) {
	return b.commit(ctx, r, Adopt, func(d *draft) error {
		d.head.Found = rule.Digest(d.kind, held)
		d.Rules, d.head.LastID = rule.Number(d.kind, append([]rule.Rule{}, held...), d.Rules, d.head.LastID)
		return nil
	})
}

// Release stops managing a kind. The machines keep the rules that they hold, and so does a bound config.
func (b Book) Release(ctx context.Context, r Request) (Outcome, error) {
	return b.commit(ctx, r, Release, func(d *draft) error {
		if d.Canary != nil || len(d.Reverts) > 0 {
			return d.conflict("the %s rules have a canary or a change that is to expire, and would stay so for good: end that first", d.kind)
		}
		d.setSource("")
		return nil
	})
}

// A Proposal is a whole new list.
type Proposal struct {
	// Rules may have the client's or the stock dashboard's shape, and need no ids.
	Rules []rule.Rule
	// Base, if set, is the earlier version from which Rules were edited. Only the rules that differ from it change.
	Base int64
	// Retime has the ids of rules that get the guard's expiry although they do not change.
	Retime []int64
	// OutsideCanary sends the change to all machines while a canary of other rules goes on.
	OutsideCanary bool
	// AllowUnknown admits fields that neither Muster nor the current rules know.
	AllowUnknown bool
	Guard
}

// Change replaces a kind's list. It returns a *rule.Mistake for a rule that a client would drop.
func (b Book) Change(ctx context.Context, r Request, p Proposal) (_ Outcome, err error) {
	if p.Rules, err = rule.Read(r.Kind, p.Rules); err != nil {
		return Outcome{}, err
	}
	if p.OutsideCanary && p.Percent != 0 {
		return Outcome{}, Refusal("a change goes either to a canary or outside it, not both")
	}
	r.Intent = fingerprint(p.Rules, p.Base, p.Retime, p.intent())
	return b.commit(ctx, r, Edit, func(d *draft) (err error) {
		base := d.current
		if p.Base != 0 && p.Base != base.Number {
			if base, err = b.Version(ctx, r.App, r.Kind, p.Base); err != nil {
				return err
			}
		}
		return d.change(p, base)
	})
}

func (d *draft) change(p Proposal, base Version) error {
	known := knownRules(d.List, d.others())
	if !p.AllowUnknown {
		if err := rule.CheckKnown(d.kind, p.Rules, slices.Concat(known, base.Rules)); err != nil {
			return err
		}
	}
	if err := d.check(base.Rules, p.Rules); err != nil {
		return err
	}
	m := merger{rules: p.Rules}
	if base.Number != d.current.Number {
		m = merge(d.kind, base.Rules, d.Rules, p.Rules, d.head.LastID)
		if len(m.clashes) > 0 {
			conflict := d.conflict("since version %d, someone else has changed %d of the %s rules that you change, such as that of %.200q: choose between theirs and yours",
				base.Number, len(m.clashes), d.kind, m.clashes[0].Subject)
			conflict.Clashes = m.clashes
			return conflict
		}
		if err := d.check(d.Rules, m.rules); err != nil {
			return d.conflict("your %s rules do not fit with those that were saved since version %d: in the merged list, %v", d.kind, base.Number, err)
		}
	}
	before := d.List
	d.Rules, d.head.LastID = rule.Number(d.kind, append([]rule.Rule{}, m.rules...), known, d.head.LastID)
	touched := slices.Concat(m.agreed, changedIDs(d.kind, before.Rules, d.Rules))
	if d.Canary != nil && p.Percent == 0 && !p.OutsideCanary {
		return d.conflict("a canary of the %s rules is under way, and this change would take it to all machines: promote or abort it first. "+
			"To change other rules on all machines meanwhile, give outsideCanary (--outside-canary)", d.kind)
	}
	if p.setsExpiry() {
		touched = append(touched, p.Retime...)
		if len(touched) == 0 {
			touched = d.retimable(p.OutsideCanary)
		}
	}
	if err := d.setExpiries(before, touched, p.Guard, nil); err != nil {
		return err
	}
	return d.send(before, touched, p.Guard)
}

// check refuses only what is new in a list, so that a rule which an earlier release accepted blocks no edit of
// another. Rules are compared by value, since a browser or a file sends 1.0 back as 1.
func (d *draft) check(before, after []rule.Rule) error {
	numbered, _ := rule.Number(d.kind, after, before, d.head.LastID)
	kept := byID(numbered)
	for _, id := range changedIDs(d.kind, before, numbered) {
		delete(kept, id)
	}
	return rule.Check(d.kind, after, slices.Collect(maps.Values(kept)))
}

func changedIDs(kind rule.Kind, before, after []rule.Rule) (ids []int64) {
	for _, change := range rule.Diff(kind, before, after) {
		ids = append(ids, change.ID)
	}
	return ids
}

// Rollback makes an earlier version's rules the next version's, on all machines
// unless the guard says otherwise. It ends a canary.
func (b Book) Rollback(ctx context.Context, r Request, to int64, guard Guard) (Outcome, error) {
	earlier, err := b.Version(ctx, r.App, r.Kind, to)
	if err != nil {
		return Outcome{}, err
	}
	if to == 0 {
		return Outcome{}, fmt.Errorf("%w: the first is 1", ErrNoVersion)
	}
	if r.Reason == "" {
		r.Reason = fmt.Sprint("back to version ", to)
	}
	r.Intent = fingerprint(to, guard.intent())
	return b.commit(ctx, r, Rollback, func(d *draft) error {
		before := d.others()
		target := d.withCurrentIDs(earlier.List)
		d.Rules, d.Canary = target.Rules, nil
		touched := changedIDs(d.kind, before.Rules, d.Rules)
		for i := 0; guard.setsExpiry() && i < len(target.Reverts); i++ {
			touched = append(touched, target.Reverts[i].ID)
		}
		restored := target.revertsByID()
		for _, revert := range before.Reverts {
			if restored[revert.ID] == nil && !slices.Contains(touched, revert.ID) { // the same rule, but permanent then
				touched = append(touched, revert.ID)
			}
		}
		if err := d.setExpiries(before, touched, guard, restored); err != nil {
			return err
		}
		return d.send(before, touched, guard)
	})
}

// withCurrentIDs returns an earlier list in which a rule that was removed and added again has its present id.
func (d *draft) withCurrentIDs(earlier List) List {
	old, known := knownRules(earlier), knownRules(d.others(), d.List)
	matched, present := slices.Clone(old), byID(known)
	for i, r := range old {
		if present[r.ID()] == nil {
			matched[i] = r.WithID(0)
		}
	}
	matched, _ = rule.Number(d.kind, matched, known, d.head.LastID)
	ids := map[int64]int64{}
	for i, r := range old {
		if ids[r.ID()] = r.ID(); present[matched[i].ID()] != nil {
			ids[r.ID()] = matched[i].ID()
		}
	}
	list := List{Rules: []rule.Rule{}}
	for _, r := range earlier.Rules {
		list.Rules = append(list.Rules, r.WithID(ids[r.ID()]))
	}
	for _, revert := range earlier.Reverts {
		list.Reverts = append(list.Reverts, Revert{ID: ids[revert.ID], At: revert.At})
	}
	return list
}

// Step does one of the actions that need no rules: Promote, Abort, Keep, Republish or Push.
func (b Book) Step(ctx context.Context, r Request, action Action) (Outcome, error) {
	return b.commit(ctx, r, action, func(d *draft) error {
		switch {
		case action == Republish:
		case action == Push && d.settings.Sources[d.kind] == "":
			return d.conflict("the %s rules are bound to no config centre, so they are always pushed", d.kind)
		case action == Push:
			d.head.Delivery.Pushed = d.Time
		case action == Keep && len(d.pending()) == 0:
			return d.conflict("no change of the %s rules is to expire", d.kind)
		case action == Keep:
			d.editLists(func(l List) List { return List{Rules: l.Rules} })
		case d.Canary == nil:
			return d.conflict("the %s rules have no canary", d.kind)
		case action == Promote:
			d.Canary = nil
		default:
			d.List, d.Canary = d.Canary.Others, nil
		}
		return nil
	})
}
