package preflight

import (
	"context"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// OfChange returns the warnings about the rules that a change adds or alters. What cannot be read gives no
// warning, since the change may be saved already.
func (c *Checker) OfChange(ctx context.Context, app string, kind rule.Kind, outcome rulebook.Outcome) []Warning {
	var changed []rule.Rule
	isChanged := map[int64]bool{}
	for _, group := range outcome.Groups {
		for _, effect := range group.Changes {
			if effect.After != nil && !isChanged[effect.After.ID()] {
				changed, isChanged[effect.After.ID()] = append(changed, effect.After), true
			}
		}
	}
	targets, _ := c.Fleet.Targets(ctx, app)
	warnings := ByVersion(kind, outcome.Rules, targets, func(id int64) bool { return isChanged[id] })
	if state, err := c.Book.App(ctx, app); err == nil {
		warnings = slices.Concat(warnings, withoutTokenServer(kind, changed, state), c.withoutGroup(ctx, state, kind, changed, outcome.Rules))
	}
	// A missing API group is an unknown name too, and needs no second warning.
	return append(warnings, slices.DeleteFunc(c.UnknownNames(ctx, app, kind, changed), func(unknown Warning) bool {
		return slices.ContainsFunc(warnings, func(w Warning) bool { return w.Kind == kind && w.ID == unknown.ID && w.Field == unknown.Field })
	})...)
}

func withoutTokenServer(kind rule.Kind, rules []rule.Rule, app rulebook.App) (warnings []Warning) {
	for _, r := range rules {
		if rule.FlowID(kind, r) != 0 && len(app.TokenRoles) == 0 && len(warnings) < MaxWarnings {
			warnings = append(warnings, Warning{Kind: kind, Flaw: rule.Flaw{
				ID: r.ID(), Subject: rule.Subject(kind, r), Field: "clusterMode", Code: "no-token-server",
				Message: "the limit is shared only through a token server, and none is assigned to this app",
			}})
		}
	}
	return warnings
}

// withoutGroup warns of gateway rules that name no API group, after a change of either kind.
func (c *Checker) withoutGroup(ctx context.Context, app rulebook.App, kind rule.Kind, changed, all []rule.Rule) (warnings []Warning) {
	otherKind, related := map[rule.Kind]rule.Kind{rule.Gateway: rule.API, rule.API: rule.Gateway}[kind]
	if !related || !app.Kinds[otherKind].Adopted {
		return nil
	}
	other, err := c.Book.Version(ctx, app.Name, otherKind, app.Kinds[otherKind].Version)
	if err != nil {
		return nil
	}
	gateway, groups := changed, other.Rules
	if kind == rule.API {
		gateway, groups = other.Rules, all
	}
	flaws := rule.GroupFlaws(gateway, groups)
	for _, flaw := range flaws[:min(len(flaws), MaxWarnings)] {
		warnings = append(warnings, Warning{Kind: rule.Gateway, Flaw: flaw})
	}
	return warnings
}
