package rulebook

import (
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// A Clash is one rule that two authors have changed in different ways.
type Clash struct {
	Subject string    `json:"subject"`
	Base    rule.Rule `json:"base,omitempty" doc:"What both began with. Absent if both added the rule"`
	Theirs  rule.Rule `json:"theirs,omitempty" doc:"As it is now. Absent if they removed it"`
	Yours   rule.Rule `json:"yours,omitempty" doc:"Absent if you remove it"`
}

// A merger is the result of making one author's changes on a list that others have changed too.
type merger struct {
	// rules has no ids for the author's additions.
	rules []rule.Rule
	// agreed has the ids of the rules that both changed in the same way.
	agreed  []int64
	clashes []Clash
}

// merge makes the changes from base to yours on theirs. It never merges within a rule, since the meaning of
// one field depends on the others: a circuit breaker's count is a ratio or a time, by its grade.
func merge(kind rule.Kind, base, theirs, yours []rule.Rule, lastID int64) (m merger) {
	changed, added := map[int64]rule.Rule{}, map[string]rule.Rule{}
	for _, change := range rule.Diff(kind, base, theirs) {
		changed[change.ID] = change.After
		if change.After != nil && (change.Before == nil || rule.Identity(kind, change.Before) != rule.Identity(kind, change.After)) {
			added[rule.Identity(kind, change.After)] = change.After
		}
	}
	yours, _ = rule.Number(kind, yours, base, lastID)
	var own []rule.Change
	for _, change := range rule.Diff(kind, base, yours) {
		their, both := changed[change.ID]
		switch {
		case change.Before == nil:
			change.ID, change.After = 0, change.After.WithID(0)
			their, both = added[rule.Identity(kind, change.After)]
		case both && their == nil: // they may have removed the rule, and added it again
			their = added[rule.Identity(kind, change.Before)]
		}
		switch {
		case !both:
			own = append(own, change)
		case !sameRule(kind, their, change.After):
			m.clashes = append(m.clashes, Clash{change.Subject, change.Before, their, change.After})
		case their != nil:
			m.agreed = append(m.agreed, their.ID())
		default:
			m.agreed = append(m.agreed, change.ID)
		}
	}
	m.rules = applied(theirs, own)
	return m
}
