// Package preflight finds rules that are valid, but are likely to do nothing on an app's machines as they are now.
// It only warns: a resource that nobody has called yet may be called later.
package preflight

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// MaxWarnings bounds the warnings of one cause about one list.
const MaxWarnings = 20

// A Warning is a reason why one rule may not act.
type Warning struct {
	Kind rule.Kind `json:"kind"`
	rule.Flaw
	Suggestion string `json:"suggestion,omitempty" doc:"What the field was probably meant to be"`
}

// ByVersion warns of the rules that do not act as written on some of the machines' versions of Sentinel. It looks
// at the whole list, and reports only rules that pass the filter.
func ByVersion(kind rule.Kind, rules []rule.Rule, targets []discovery.Target, filter func(id int64) bool) (warnings []Warning) {
	machines := map[string]int{}
	for _, target := range targets {
		machines[target.Version]++
	}
	for _, version := range slices.Sorted(maps.Keys(machines)) {
		for _, flaw := range rule.Flaws(kind, rules, version) {
			if filter(flaw.ID) && len(warnings) < MaxWarnings {
				flaw.Message = fmt.Sprintf("it will not be in force on %d of %d machines: %s", machines[version], len(targets), flaw.Message)
				warnings = append(warnings, Warning{Kind: kind, Flaw: flaw})
			}
		}
	}
	return warnings
}

// UnknownNames warns of each rule that names a resource or an entrance which no machine knows. It returns
// nothing if no machine lists its resources.
func (c *Checker) UnknownNames(ctx context.Context, app string, kind rule.Kind, rules []rule.Rule) (warnings []Warning) {
	type use struct {
		rule.Reference
		of rule.Rule
	}
	var unknown []use
	for _, r := range rules {
		for _, reference := range rule.References(kind, r) {
			unknown = append(unknown, use{reference, r})
		}
	}
	if len(unknown) == 0 {
		return nil
	}
	c.search(ctx, app, func(known *names) bool {
		unknown = slices.DeleteFunc(unknown, func(u use) bool { return known.has(u.Reference) })
		return len(unknown) == 0
	}, func(known *names) {
		for _, u := range unknown[:min(len(unknown), MaxWarnings)] {
			w := known.warning(u.Reference)
			w.Kind, w.ID, w.Subject = kind, u.of.ID(), rule.Subject(kind, u.of)
			warnings = append(warnings, w)
		}
	})
	return warnings
}

// RealName returns the name that the services use for a resource in the metric log. That is the logged name itself
// unless a machine knows only another that is logged the same.
func (c *Checker) RealName(ctx context.Context, app, logged string) string {
	name := logged
	if strings.Contains(logged, "_") {
		c.search(ctx, app, func(known *names) bool { return known.resources[logged] }, func(known *names) {
			name = cmp.Or(known.loggedAs(logged), logged)
		})
	}
	return name
}

func (n *names) has(r rule.Reference) bool {
	switch {
	case r.Entrance:
		return n.entrances[r.Name]
	case !r.Regex:
		return n.resources[r.Name]
	}
	pattern, err := regexp.Compile(`^(?:` + r.Name + `)$`)
	if err != nil {
		return true // Java's syntax is wider, so nothing can be said
	}
	for name := range n.resources {
		if pattern.MatchString(name) {
			return true
		}
	}
	return false
}

func (n *names) warning(r rule.Reference) Warning {
	w, who := Warning{Flaw: rule.Flaw{Field: r.Field, Code: "unknown-resource"}}, "no machine"
	if n.answered < n.machines {
		who = fmt.Sprintf("no machine (%d of %d were read)", n.answered, n.machines)
	}
	switch {
	case r.Entrance:
		w.Code, w.Suggestion = "unknown-entrance", Nearest(r.Name, n.entrances)
		w.Message = fmt.Sprintf("%s knows the entrance %.200q. Spring gives all requests one entrance, unless spring.cloud.sentinel.web-context-unify is false", who, r.Name)
	case r.Regex:
		w.Message = fmt.Sprintf("%s knows a resource whose whole name matches %.200q", who, r.Name)
	default:
		w.Suggestion = cmp.Or(n.loggedAs(r.Name), Nearest(r.Name, n.resources))
		w.Message = fmt.Sprintf("%s knows the resource %.200q: none has had a call to it since it started", who, r.Name)
	}
	if w.Suggestion != "" {
		w.Message += fmt.Sprintf("; did you mean %.200q?", w.Suggestion)
	}
	return w
}
