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

// A Patch changes single rules, whatever else the list has by then. Each of its rules stands for the one with the
// same rule.Identity.
type Patch struct {
	Set   []rule.Rule `json:"set,omitempty" doc:"Each replaces the rule with the same resource, grade and so on, or is added"`
	Unset []rule.Rule `json:"unset,omitempty" doc:"The rules with the same resource, grade and so on are removed"`
}

// Identities returns the rule.Identity of each rule that the patch touches.
func (p Patch) Identities(kind rule.Kind) (all []string) {
	for _, r := range slices.Concat(p.Set, p.Unset) {
		all = append(all, rule.Identity(kind, r))
	}
	return all
}

func byIdentity(kind rule.Kind, rules []rule.Rule) map[string][]rule.Rule {
	found := map[string][]rule.Rule{}
	for _, r := range rules {
		found[rule.Identity(kind, r)] = append(found[rule.Identity(kind, r)], r)
	}
	return found
}

// PatchTo returns the patch that makes a whole list of the version's rules.
func (v Version) PatchTo(kind rule.Kind, list []rule.Rule, allowUnknown bool) (p Patch, err error) {
	if list, err = rule.Read(kind, list); err != nil {
		return p, err
	}
	if err := v.checkNew(kind, list, allowUnknown); err != nil {
		return p, err
	}
	list, _ = rule.Number(kind, withoutIDs(list), v.Rules, rule.HighestID(v.Rules))
	for _, change := range rule.Diff(kind, v.Rules, list) {
		if change.After == nil {
			p.Unset = append(p.Unset, change.Before.WithID(0))
		} else {
			p.Set = append(p.Set, change.After.WithID(0))
		}
	}
	return p, p.checkClear(kind, v.Rules, list)
}

// Complete returns a patch as a user wrote it, with whole rules. A rule to set keeps the fields that the patch does not name.
func (v Version) Complete(kind rule.Kind, written Patch, allowUnknown bool) (p Patch, err error) {
	if p.Set, err = rule.Read(kind, written.Set); err != nil {
		return p, err
	}
	held := byIdentity(kind, v.Rules)
	for i, r := range p.Set {
		if same := held[rule.Identity(kind, r)]; len(same) > 0 {
			p.Set[i] = maps.Clone(same[0])
			maps.Copy(p.Set[i], rule.Brief(kind, r))
			for name := range written.Set[i] {
				if value, kept := r[name]; kept {
					p.Set[i][name] = value
				}
			}
		}
	}
	if p.Unset, err = rule.Read(kind, written.Unset); err != nil {
		return p, Refusal(fmt.Sprintf("among the rules to remove, %v", err))
	}
	for _, r := range p.Unset {
		if held[rule.Identity(kind, r)] == nil {
			return p, Refusal(fmt.Sprintf("there is no such %s rule of %.200q to remove", kind, rule.Subject(kind, r)))
		}
	}
	p.Set, p.Unset = withoutIDs(p.Set), withoutIDs(p.Unset)
	if err := p.checkClear(kind, v.Rules, slices.Concat(p.Set, p.Unset)); err != nil {
		return p, err
	}
	return p, v.checkNew(kind, p.Set, allowUnknown)
}

func (v Version) checkNew(kind rule.Kind, rules []rule.Rule, allowUnknown bool) error {
	if err := rule.CheckKnown(kind, rules, knownRules(v.List, v.others())); err != nil && !allowUnknown {
		return err
	}
	d := draft{kind: kind, head: Head{LastID: rule.HighestID(v.Rules)}}
	return d.check(v.Rules, rules)
}

// checkClear refuses a patch of a rule that could stand for two in any of the lists.
func (p Patch) checkClear(kind rule.Kind, lists ...[]rule.Rule) error {
	for _, list := range lists {
		same := byIdentity(kind, list)
		for _, identity := range p.Identities(kind) {
			if len(same[identity]) > 1 {
				return Refusal(fmt.Sprintf("two %s rules of %.200q differ only in their limits, so it is not clear which is meant: keep one", kind, rule.Subject(kind, same[identity][0])))
			}
		}
	}
	return nil
}

// PreparePatch decides the version that has the patch on top of the latest. If until is set, the change expires then.
// It also returns what to give PrepareUndo.
func (b Book) PreparePatch(ctx context.Context, session cluster.Session, r Request, p Patch, g Guard, until time.Time) (_ Prepared, made []rule.Change, err error) {
	prepared, err := b.prepare(ctx, session, r, Edit, func(d *draft) error {
		if g.Percent != 0 && d.Canary != nil {
			return d.conflict("another canary of the %s rules is under way: promote or abort it first", d.kind)
		}
		if !until.IsZero() {
			g.Expiry, g.Existing = max(until.Sub(d.Time), time.Second), ""
		}
		proposal, before := Proposal{OutsideCanary: g.Percent == 0, AllowUnknown: true, Guard: g}, d.permanent()
		proposal.Rules, proposal.Retime = p.on(d.kind, d.List)
		if len(proposal.Retime)+len(p.Set) == 0 {
			d.unchanged = true
			return nil
		}
		if err := d.change(proposal, d.current); err != nil {
			return err
		}
		after, ids := byID(d.Rules), slices.Concat(proposal.Retime, changedIDs(d.kind, d.current.Rules, d.Rules))
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if !sameRule(d.kind, before[id], after[id]) {
				made = append(made, rule.Change{ID: id, Before: before[id], After: after[id]})
			}
		}
		return nil
	})
	return prepared, made, err
}

// on returns a list's rules after the patch, and the ids of those that it touches among the list's own.
func (p Patch) on(kind rule.Kind, l List) (rules []rule.Rule, touched []int64) {
	known := byIdentity(kind, knownRules(l))
	var changes []rule.Change
	for _, r := range p.Set {
		change := rule.Change{After: r}
		if same := known[rule.Identity(kind, r)]; same != nil {
			change.ID, change.After, touched = same[0].ID(), r.WithID(same[0].ID()), append(touched, same[0].ID())
		}
		changes = append(changes, change)
	}
	for _, r := range p.Unset {
		for _, same := range known[rule.Identity(kind, r)] {
			changes, touched = append(changes, rule.Change{ID: same.ID()}), append(touched, same.ID())
		}
	}
	return applied(l.Rules, changes), touched
}

// Holds counts the changes that the list still has.
func (l List) Holds(kind rule.Kind, made []rule.Change) (count int) {
	rules := byID(l.Rules)
	for _, change := range made {
		if sameRule(kind, rules[change.ID], change.After) {
			count++
		}
	}
	return count
}

// PrepareUndo decides the version in which the rules that a patch has changed are back in their last permanent state.
// It leaves those that someone has changed since, and counts them.
func (b Book) PrepareUndo(ctx context.Context, session cluster.Session, r Request, made []rule.Change) (_ Prepared, left int, err error) {
	prepared, err := b.prepare(ctx, session, r, Rollback, func(d *draft) error {
		now := byID(d.Rules)
		for _, change := range made {
			if !sameRule(d.kind, now[change.ID], change.After) && !sameRule(d.kind, now[change.ID], change.Before) {
				left++
			}
		}
		d.editLists(func(l List) List { return l.undone(d.kind, made) })
		d.unchanged = !slices.ContainsFunc(Compare(d.kind, d.current, d.Version), func(g Group) bool { return len(g.Changes) > 0 })
		return nil
	})
	return prepared, left, err
}

func (l List) undone(kind rule.Kind, made []rule.Change) List {
	rules, reverts, due := byID(l.Rules), l.revertsByID(), map[int64]bool{}
	for _, change := range made {
		if sameRule(kind, rules[change.ID], change.After) {
			reverts[change.ID], due[change.ID] = &Revert{ID: change.ID, To: change.Before}, true
		} else if later := reverts[change.ID]; later != nil && sameRule(kind, later.To, change.After) {
			later.To = change.Before // a temporary change on top must not bring the patch back
		}
	}
	l.setReverts(reverts)
	return afterExpiry(kind, l, func(r Revert) bool { return due[r.ID] })
}
