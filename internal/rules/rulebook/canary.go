package rulebook

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/store"
)

// send decides which machines get the draft's list, and whether that changes anything. Before is the list
// that the change began with.
func (d *draft) send(before List, touched []int64, g Guard) (err error) {
	switch {
	case g.Percent < 0 || g.Percent > Everywhere:
		return Refusal("a canary takes 1 to 99 percent of the machines, and 100 ends it")
	case g.Judge != 0 && (g.Percent == 0 || g.Percent == Everywhere):
		return Refusal("only a canary can be judged: give canaryPercent (--canary) too")
	case g.Percent > 0 && g.Percent < Everywhere:
		err = d.sendToCanary(before, g)
	case d.Canary == nil:
	case g.Percent == Everywhere:
		d.Canary, d.Action = nil, Promote
	default:
		err = d.sendOutsideCanary(touched)
	}
	if err == nil && g.Judge != 0 {
		err = d.askForTrial(g.Judge)
	}
	d.unchanged = d.JudgeSeconds == 0 && slices.Equal(d.canaryMachines(), d.current.canaryMachines()) &&
		!slices.ContainsFunc(Compare(d.kind, d.current, d.Version), func(g Group) bool { return len(g.Changes) > 0 })
	return err
}

func (d *draft) sendToCanary(before List, g Guard) error {
	switch {
	case d.source != nil:
		return Refusal(fmt.Sprintf("all machines read their %s rules from one %s, so there can be no canary", d.kind, d.source.Noun))
	case len(g.Machines) < 2:
		return d.conflict("a canary needs two machines that take %s rules, and the app has %d", d.kind, len(g.Machines))
	}
	if d.Canary != nil {
		before = d.Canary.Others
	}
	d.Canary = &Canary{Percent: g.Percent, Machines: chooseCanary(g, d.current.canaryMachines()), Others: before}
	switch {
	case len(d.OnTrial(d.kind)) == 0:
		d.Canary = nil
	case len(rule.Diff(d.kind, before.Rules, d.Rules)) == 0:
		return d.conflict("the canary would differ from the other machines only in an expiry: send that to all machines")
	case slices.ContainsFunc(d.OnTrial(d.kind), func(e Effect) bool { return rule.FlowID(d.kind, e.Before)|rule.FlowID(d.kind, e.After) != 0 }):
		return Refusal("a rule in cluster mode has one limit for all machines, so it can have no canary")
	case g.Shown != nil && !slices.Equal(g.Shown, d.Canary.Machines):
		return d.conflict("machines have come or gone, and the canary would now be on others than you saw: look at the change again")
	}
	return nil
}

// sendOutsideCanary gives the touched rules to the other machines too, so that neither a promotion nor an
// abort affects them.
func (d *draft) sendOutsideCanary(touched []int64) error {
	rules, reverts, otherReverts := byID(d.Rules), d.revertsByID(), d.Canary.Others.revertsByID()
	var changes []rule.Change
	isTouched := map[int64]bool{}
	for _, id := range touched {
		if !isTouched[id] {
			changes = append(changes, rule.Change{ID: id, After: rules[id]})
		}
		isTouched[id], otherReverts[id] = true, reverts[id]
	}
	for _, effect := range d.current.OnTrial(d.kind) {
		if isTouched[effect.ID] {
			return d.conflict("the %s rule of %.200q is in a canary: change it there, or promote or abort that first", d.kind, effect.Subject)
		}
	}
	canary := *d.Canary
	canary.Others.Rules = applied(canary.Others.Rules, changes)
	canary.Others.setReverts(otherReverts)
	if err := d.check(d.Canary.Others.Rules, canary.Others.Rules); err != nil {
		return d.conflict("the change does not fit the %s rules of the machines outside the canary: in their list, %v", d.kind, err)
	}
	d.Canary = &canary
	return nil
}

// editLists applies edit to the list of each group of machines. A canary ends if it then equals the others.
func (d *draft) editLists(edit func(List) List) {
	d.List = edit(d.List)
	if d.Canary == nil {
		return
	}
	d.Canary = &Canary{Percent: d.Canary.Percent, Machines: d.Canary.Machines, Others: edit(d.Canary.Others)}
	if len(d.OnTrial(d.kind)) == 0 {
		d.Canary = nil
	}
}

// chooseCanary returns at least one machine and never all. It prefers those that were chosen before.
func chooseCanary(g Guard, before []string) []string {
	order := map[string]string{}
	for _, machine := range without(g.Machines, before) {
		order[machine] = store.Key(machine) // spreads them over hosts and networks
	}
	all := slices.SortedFunc(slices.Values(g.Machines), func(a, b string) int { return cmp.Or(cmp.Compare(order[a], order[b]), cmp.Compare(a, b)) })
	return slices.Sorted(slices.Values(all[:min((len(all)*g.Percent+99)/100, len(all)-1)]))
}
