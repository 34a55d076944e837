package rulebook

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// A GroupName says what the machines of a Group have in common.
type GroupName string

// The groups. Joining and Leaving appear only while a canary goes on with other machines.
const (
	AllMachines GroupName = "all"
	InCanary    GroupName = "canary"
	Joining     GroupName = "joining"
	Leaving     GroupName = "leaving"
	Others      GroupName = "others"
	// Holding machines were read, and hold one list. Unread machines did not answer, so their changes are unknown.
	Holding GroupName = "holding"
	Unread  GroupName = "unread"
)

// A Group is machines that go through the same changes. Previews, answers and the history all describe a
// change as groups, and every machine is in exactly one.
type Group struct {
	Name     GroupName `json:"name" enum:"all,canary,joining,leaving,others,holding,unread" doc:"joining and leaving: of a canary that goes on. holding and unread: by what the machines answered"`
	Machines []string  `json:"machines,omitempty" doc:"As ip:port. Absent for all and others"`
	Changes  []Effect  `json:"changes" nullable:"false"`
}

// An Effect is what becomes of one rule and of its expiry. It has no Fields if only the expiry changes.
type Effect struct {
	rule.Change
	ExpiryBefore *Revert `json:"expiryBefore,omitempty" doc:"Present if the rule was temporary"`
	ExpiryAfter  *Revert `json:"expiryAfter,omitempty" doc:"Present if it is temporary afterwards"`
}

// Compare returns what each group of machines goes through from one version to another.
func Compare(kind rule.Kind, before, after Version) []Group {
	if before.Canary == nil && after.Canary == nil {
		return []Group{{Name: AllMachines, Changes: compareLists(kind, before.List, after.List)}}
	}
	var groups []Group
	add := func(name GroupName, machines []string, from, to List) {
		if len(machines) > 0 {
			groups = append(groups, Group{name, machines, compareLists(kind, from, to)})
		}
	}
	was, is := before.canaryMachines(), after.canaryMachines()
	if before.Canary == nil || after.Canary == nil {
		add(InCanary, slices.Concat(was, is), before.List, after.List)
	} else {
		joining := without(is, was)
		add(InCanary, without(is, joining), before.List, after.List)
		add(Joining, joining, before.others(), after.List)
		add(Leaving, without(was, is), before.List, after.others())
	}
	return append(groups, Group{Name: Others, Changes: compareLists(kind, before.others(), after.others())})
}

// Overwriting returns the group of machines whose own list differs by d from the one that they are to get.
func Overwriting(kind rule.Kind, machines []string, d rule.Difference) Group {
	// The machines' own ids say nothing about which rules stand for each other.
	held, last := rule.Number(kind, withoutIDs(d.Extra), nil, 0)
	wanted, _ := rule.Number(kind, withoutIDs(d.Missing), held, last)
	return Group{Holding, machines, compareLists(kind, List{Rules: held}, List{Rules: wanted})}
}

// OnTrial returns how the canary's rules differ from those of the other machines.
func (v Version) OnTrial(kind rule.Kind) []Effect { return compareLists(kind, v.others(), v.List) }

func compareLists(kind rule.Kind, before, after List) []Effect {
	was, is := before.revertsByID(), after.revertsByID()
	effects, changed := []Effect{}, map[int64]bool{}
	for _, change := range rule.Diff(kind, before.Rules, after.Rules) {
		effects, changed[change.ID] = append(effects, Effect{change, was[change.ID], is[change.ID]}), true
	}
	either, rules := maps.Clone(was), byID(after.Rules)
	maps.Copy(either, is)
	for _, id := range slices.Sorted(maps.Keys(either)) {
		a, b := was[id], is[id]
		if changed[id] || a != nil && b != nil && a.At.Equal(b.At) && sameRule(kind, a.To, b.To) {
			continue
		}
		// A rule that is absent, and is to be removed, needs no mention.
		for _, r := range []rule.Rule{rules[id], either[id].To} {
			if r != nil {
				effects = append(effects, Effect{rule.Change{ID: id, Subject: rule.Subject(kind, r), Before: rules[id], After: rules[id]}, a, b})
				break
			}
		}
	}
	return effects
}

// A Summary is a version's changes in brief, for a list of versions.
type Summary struct {
	Rules         int       `json:"rules" doc:"How many rules changed, or got another expiry, on any machine"`
	Subjects      []string  `json:"subjects,omitempty" doc:"The resources of the first three"`
	Until         time.Time `json:"until,omitzero" doc:"Present if it made a temporary change: when the last of that expires"`
	CanaryPercent int       `json:"canaryPercent,omitempty" doc:"Present if it changed only a canary"`
}

func summarize(after Version, groups []Group) *Summary {
	summary, seen := &Summary{}, map[int64]bool{}
	for _, group := range groups {
		for _, effect := range group.Changes {
			if subject := fmt.Sprintf("%.200s", effect.Subject); len(summary.Subjects) < 3 && !slices.Contains(summary.Subjects, subject) {
				summary.Subjects = append(summary.Subjects, subject)
			}
			if effect.ExpiryAfter != nil && effect.ExpiryAfter.At.After(summary.Until) {
				summary.Until = effect.ExpiryAfter.At
			}
			seen[effect.ID] = true
		}
	}
	summary.Rules = len(seen)
	if others := groups[len(groups)-1]; after.Canary != nil && summary.Rules > 0 && len(others.Changes) == 0 {
		summary.CanaryPercent = after.Canary.Percent
	}
	return summary
}

// without returns the machines that are not among the sorted others.
func without(machines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(machines), func(machine string) bool {
		_, found := slices.BinarySearch(others, machine)
		return found
	})
}
