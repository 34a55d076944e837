package rulebook

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// retimable returns the ids of the rules that an expiry is meant for when a request changes and names none:
// those of the canary if it is sent there, and else the temporary ones.
func (d *draft) retimable(outsideCanary bool) (ids []int64) {
	onTrial := map[int64]bool{}
	for _, effect := range d.current.OnTrial(d.kind) {
		ids, onTrial[effect.ID] = append(ids, effect.ID), true
	}
	if d.Canary != nil && !outsideCanary {
		return ids
	}
	ids = nil
	for _, revert := range d.Reverts {
		if !onTrial[revert.ID] {
			ids = append(ids, revert.ID)
		}
	}
	return ids
}

// setExpiries decides which of the touched rules are temporary, now that the draft has its new rules. A
// temporary rule goes back to its last permanent state, not to an earlier temporary one. Restored has the
// expiries of the version that a rollback brings back.
func (d *draft) setExpiries(before List, touched []int64, g Guard, restored map[int64]*Revert) error {
	if err := g.checkExpiry(); err != nil {
		return err
	}
	pending, reverts := before.revertsByID(), before.revertsByID()
	was, is, elsewhere := byID(before.Rules), byID(d.Rules), d.others().permanent()
	for _, id := range touched {
		revert := Revert{ID: id, To: was[id]}
		switch {
		case pending[id] != nil:
			revert = *pending[id]
		case restored[id] != nil:
			revert.At = restored[id].At
		case d.Canary != nil && sameRule(d.kind, was[id], is[id]): // the canary's own change is the one to undo
			revert.To = elsewhere[id]
		}
		delete(reverts, id)
		switch {
		case sameRule(d.kind, revert.To, is[id]): // there is nothing to go back to
		case g.Expiry != 0:
			revert.At, reverts[id] = d.Time.Add(g.Expiry), &revert
		case revert.At.IsZero() || g.Existing == Ends:
		case pending[id] == nil && !revert.At.After(d.Time):
			return d.undecided(revert, is[id], "was temporary in that version, and expired at", "give a new expiresIn (--expires-in), or expiry: ends (--expiry ends) to make it permanent")
		case g.Existing == Stays:
			reverts[id] = &revert
		default:
			return d.undecided(revert, is[id], "is temporary, until", "say whether that expiry stays or ends, with expiry (--expiry), or give a new expiresIn (--expires-in)")
		}
	}
	d.setReverts(reverts)
	return nil
}

func (d *draft) undecided(revert Revert, r rule.Rule, state, advice string) error {
	if r == nil {
		r = revert.To
	}
	conflict := d.conflict("the %s rule of %.200q %s %s: %s", d.kind, rule.Subject(d.kind, r), state, revert.At.UTC().Format(time.RFC3339), advice)
	conflict.Field = "expiry"
	return conflict
}

// pending returns the reverts of the canary's list and of the other machines' list.
func (v Version) pending() []Revert {
	if v.Canary == nil {
		return v.Reverts
	}
	return slices.Concat(v.Reverts, v.Canary.Others.Reverts)
}

func (v Version) due() (due time.Time) {
	for _, revert := range v.pending() {
		if due.IsZero() || revert.At.Before(due) {
			due = revert.At
		}
	}
	return due
}

// expire applies the reverts that are due.
func (b Book) expire(ctx context.Context, app string, kind rule.Kind, isDue func(Revert) bool) error {
	r := Request{App: app, Kind: kind, IfVersion: AnyVersion, Author: audit.System, Reason: "a temporary change expired"}
	_, err := b.commit(ctx, r, Expire, func(d *draft) error {
		d.unchanged = !slices.ContainsFunc(d.pending(), isDue)
		d.editLists(func(l List) List { return afterExpiry(kind, l, isDue) })
		return nil
	})
	return err
}

func afterExpiry(kind rule.Kind, l List, isDue func(Revert) bool) (next List) {
	var changes []rule.Change
	restored := map[int64]bool{}
	for _, revert := range l.Reverts {
		if isDue(revert) {
			changes, restored[revert.ID] = append(changes, rule.Change{ID: revert.ID, After: revert.To}), true
		} else {
			next.Reverts = append(next.Reverts, revert)
		}
	}
	// If a restored rule conflicts with a permanent one that was added meanwhile, the permanent one wins.
	next.Rules = rule.DropConflicting(kind, applied(l.Rules, changes), func(r rule.Rule) bool { return restored[r.ID()] })
	return next
}
