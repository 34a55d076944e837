package rulebook

import (
	"context"
	"fmt"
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

// Release stops managing a kind. The machines keep the rules that they hold.
func (b Book) Release(ctx context.Context, r Request) (Outcome, error) {
	return b.commit(ctx, r, Release, func(d *draft) error {
		if d.Canary != nil || len(d.Reverts) > 0 {
			return d.conflict("the %s rules have a canary or a change that is to expire, and would stay so for good: end that first", d.kind)
		}
		return nil
	})
}

// A Proposal is a whole new list.
type Proposal struct {
	// Rules may have the client's or the stock dashboard's shape, and need no ids.
	Rules []rule.Rule
	// AllowUnknown admits fields that neither Muster nor the current rules know.
	AllowUnknown bool
	Guard
}

// Change replaces a kind's list. It returns a *rule.Mistake for a rule that a client would drop.
func (b Book) Change(ctx context.Context, r Request, p Proposal) (Outcome, error) {
	rules, err := rule.Read(r.Kind, p.Rules)
	if err != nil {
		return Outcome{}, err
	}
	return b.commit(ctx, r, Edit, func(d *draft) error {
		if !p.AllowUnknown {
			if err := rule.CheckKnown(d.kind, rules, d.Rules); err != nil {
				return err
			}
		}
		if err := rule.Check(d.kind, rules, d.Rules); err != nil {
			return err
		}
		if d.Canary != nil && p.Percent == 0 && len(d.differenceTo(rules)) > 0 {
			return d.conflict("a canary of the %s rules is under way, and this change would take it to all machines: promote or abort it first", d.kind)
		}
		return d.replace(rules, p.Guard)
	})
}

func (d *draft) differenceTo(rules []rule.Rule) []rule.Change {
	rules, _ = rule.Number(d.kind, rules, d.Rules, d.head.LastID)
	return rule.Diff(d.kind, d.Rules, rules)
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
	return b.commit(ctx, r, Rollback, func(d *draft) error {
		canary := d.Canary
		if canary != nil {
			d.List, d.Canary = canary.Others, nil
		}
		err := d.replace(slices.Clone(earlier.Rules), guard)
		d.unchanged = d.unchanged && canary == nil
		return err
	})
}

// Step does one of the actions that need no rules: Promote, Abort, Keep or Republish.
func (b Book) Step(ctx context.Context, r Request, action Action) (Outcome, error) {
	return b.commit(ctx, r, action, func(d *draft) error {
		switch {
		case action == Republish:
		case action == Keep && len(d.Reverts) == 0:
			return d.conflict("no change of the %s rules is to expire", d.kind)
		case action == Keep:
			d.Reverts = nil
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
