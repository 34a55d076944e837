package rulebook

import (
	"cmp"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// others returns the list of the machines that are in no canary.
func (v Version) others() List {
	if v.Canary == nil {
		return v.List
	}
	return v.Canary.Others
}

func (v Version) canaryMachines() []string {
	if v.Canary == nil {
		return nil
	}
	return v.Canary.Machines
}

func (l List) revertsByID() map[int64]*Revert {
	reverts := map[int64]*Revert{}
	for _, revert := range l.Reverts {
		reverts[revert.ID] = &revert
	}
	return reverts
}

// setReverts stores the reverts with the earliest first. It skips those that are nil.
func (l *List) setReverts(reverts map[int64]*Revert) {
	l.Reverts = nil
	for _, revert := range reverts {
		if revert != nil {
			l.Reverts = append(l.Reverts, *revert)
		}
	}
	slices.SortFunc(l.Reverts, func(a, b Revert) int { return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.ID, b.ID)) })
}

// permanent returns, by id, the rules that are left when all temporary changes have expired.
func (l List) permanent() map[int64]rule.Rule {
	rules := byID(l.Rules)
	for _, revert := range l.Reverts {
		rules[revert.ID] = revert.To
	}
	return rules
}

// knownRules returns one rule for each id that the lists hold, or will hold again after an expiry. A new rule
// must take the id of the one that it stands for, or machines could end up with both.
func knownRules(lists ...List) (known []rule.Rule) {
	seen := map[int64]bool{}
	add := func(r rule.Rule) {
		if r != nil && !seen[r.ID()] {
			known, seen[r.ID()] = append(known, r), true
		}
	}
	for _, l := range lists {
		for _, r := range l.Rules {
			add(r)
		}
		for _, revert := range l.Reverts {
			add(revert.To)
		}
	}
	return known
}

func byID(rules []rule.Rule) map[int64]rule.Rule {
	found := make(map[int64]rule.Rule, len(rules))
	for _, r := range rules {
		found[r.ID()] = r
	}
	return found
}

func withoutIDs(rules []rule.Rule) []rule.Rule {
	bare := make([]rule.Rule, len(rules))
	for i, r := range rules {
		bare[i] = r.WithID(0)
	}
	return bare
}

// sameRule ignores ids. Nil stands for no rule.
func sameRule(kind rule.Kind, a, b rule.Rule) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return len(rule.Diff(kind, []rule.Rule{a.WithID(0)}, []rule.Rule{b.WithID(0)})) == 0
}

// applied returns a copy of the rules with the changes made.
func applied(rules []rule.Rule, changes []rule.Change) []rule.Rule {
	next, places := append([]rule.Rule{}, rules...), map[int64]int{}
	for i, r := range rules {
		places[r.ID()] = i
	}
	for _, change := range changes {
		if at, present := places[change.ID]; present {
			next[at] = change.After
		} else {
			next = append(next, change.After)
		}
	}
	return slices.DeleteFunc(next, func(r rule.Rule) bool { return r == nil })
}
