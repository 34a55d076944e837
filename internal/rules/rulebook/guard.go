package rulebook

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/store"
)

const longestExpiry = 366 * 24 * time.Hour

// A Guard limits a change in time, or to a canary. The zero value makes it permanent, on all machines.
type Guard struct {
	// Expiry is the time after which the changed rules are reverted.
	Expiry time.Duration
	// Percent is the share of the Machines, by ip:port, that get it first.
	Percent  int
	Machines []string
}

func (d *draft) checkGuard(g Guard) error {
	switch {
	case g.Expiry != 0 && (g.Expiry < time.Second || g.Expiry > longestExpiry):
		return Refusal("a change can expire after 1 second to 366 days")
	case g.Percent < 0 || g.Percent > 99:
		return Refusal("a canary takes 1 to 99 percent of the machines")
	case g.Percent > 0 && d.source != nil:
		return Refusal(fmt.Sprintf("all machines read their %s rules from one %s, so there can be no canary", d.kind, d.source.Noun))
	case g.Percent > 0 && len(g.Machines) < 2:
		return d.conflict("a canary needs two machines that take %s rules, and the app has %d", d.kind, len(g.Machines))
	}
	return nil
}

// replace applies a change to the draft. During a canary it changes what the canary holds.
func (d *draft) replace(rules []rule.Rule, g Guard) error {
	if err := d.checkGuard(g); err != nil {
		return err
	}
	before := d.List
	d.Rules, d.head.LastID = rule.Number(d.kind, append([]rule.Rule{}, rules...), before.Rules, d.head.LastID)
	changes := rule.Diff(d.kind, before.Rules, d.Rules)
	var expires time.Time
	if g.Expiry != 0 {
		expires = d.Time.Add(g.Expiry)
	}
	d.Reverts, d.unchanged = revertsAfter(before.Reverts, changes, expires), len(changes) == 0
	if g.Percent == 0 || d.unchanged && d.Canary == nil {
		return nil
	}
	canary := Canary{Percent: g.Percent, Others: before}
	if d.Canary != nil {
		canary.Others, canary.Machines = d.Canary.Others, d.Canary.Machines
	}
	canary.Machines = chooseCanary(g, canary.Machines)
	d.unchanged = d.unchanged && slices.Equal(canary.Machines, d.Canary.Machines)
	d.Canary = &canary
	return nil
}

// revertsAfter returns the reverts that are pending after the changes. A rule's latest change decides whether
// it expires. If it does, the rule goes back to its last permanent state, not to an earlier temporary one.
func revertsAfter(pending []Revert, changes []rule.Change, expires time.Time) (reverts []Revert) {
	byID := map[int64]Revert{}
	for _, revert := range pending {
		byID[revert.ID] = revert
	}
	for _, change := range changes {
		revert, temporary := byID[change.ID]
		if !temporary {
			revert = Revert{ID: change.ID, To: change.Before}
		}
		revert.At = expires
		if expires.IsZero() {
			delete(byID, change.ID)
		} else {
			byID[change.ID] = revert
		}
	}
	for _, revert := range byID {
		reverts = append(reverts, revert)
	}
	slices.SortFunc(reverts, func(a, b Revert) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
	return reverts
}

// chooseCanary returns at least one machine and never all. It prefers those that were chosen before.
func chooseCanary(g Guard, before []string) []string {
	order := map[string]string{}
	for _, machine := range g.Machines {
		if _, had := slices.BinarySearch(before, machine); !had {
			order[machine] = store.Key(machine) // spreads them over hosts and networks
		}
	}
	all := slices.SortedFunc(slices.Values(g.Machines), func(a, b string) int { return cmp.Or(cmp.Compare(order[a], order[b]), cmp.Compare(a, b)) })
	return slices.Sorted(slices.Values(all[:min((len(all)*g.Percent+99)/100, len(all)-1)]))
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

// expire applies the reverts that are due. A canary ends if it then equals the other machines' list.
func (b Book) expire(ctx context.Context, app string, kind rule.Kind, isDue func(Revert) bool) error {
	r := Request{App: app, Kind: kind, IfVersion: AnyVersion, Author: audit.System, Reason: "a temporary change expired"}
	_, err := b.commit(ctx, r, Expire, func(d *draft) error {
		if !slices.ContainsFunc(d.pending(), isDue) {
			d.unchanged = true
			return nil
		}
		d.List = d.afterExpiry(d.List, isDue)
		if d.Canary != nil {
			canary := *d.Canary
			canary.Others = d.afterExpiry(canary.Others, isDue)
			if len(rule.Diff(kind, canary.Others.Rules, d.Rules)) > 0 {
				d.Canary = &canary
			} else {
				d.List, d.Canary = canary.Others, nil
			}
		}
		return nil
	})
	return err
}

func (d *draft) afterExpiry(l List, isDue func(Revert) bool) List {
	next := List{Rules: append([]rule.Rule{}, l.Rules...)}
	places, restored := map[int64]int{}, map[int64]bool{}
	for i, r := range l.Rules {
		places[r.ID()] = i
	}
	for _, revert := range l.Reverts {
		at, present := places[revert.ID]
		switch {
		case !isDue(revert):
			next.Reverts = append(next.Reverts, revert)
			continue
		case present:
			next.Rules[at] = revert.To
		default:
			next.Rules = append(next.Rules, revert.To)
		}
		restored[revert.ID] = true
	}
	next.Rules = slices.DeleteFunc(next.Rules, func(r rule.Rule) bool { return r == nil })
	// If a restored rule conflicts with a permanent one that was added meanwhile, the permanent one wins.
	next.Rules = rule.DropConflicting(d.kind, next.Rules, func(r rule.Rule) bool { return restored[r.ID()] })
	return next
}
