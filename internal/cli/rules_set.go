package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/suggest"
)

// OneRule names one rule of an app.
type OneRule struct {
	AppArgument
	Resource string `arg:"" help:"The resource."`
}

// OneRuleFlags holds the flags of a change of one rule.
type OneRuleFlags struct {
	GuardFlags
	StartFlags
	OutsideCanary bool `help:"Send the change to all machines while a canary of other rules goes on."`
}

type setRule struct {
	OneRule
	Count float64 `arg:"" help:"The rule's count: for a flow rule, calls a second on each machine."`
	OneRuleFlags
}

func (s setRule) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	if math.IsNaN(s.Count) || math.IsInf(s.Count, 0) {
		return BadUsage.Errorf("the count must be a number")
	}
	return s.change(ctx, command, rules, s.OneRule, func(kind rule.Kind, list []rule.Rule) (int, rule.Rule, error) {
		at, err := s.find(kind, list, kind == rule.Flow)
		after := rule.LimitRule(s.Resource, s.Count)
		switch {
		case at >= 0:
			count := after["count"]
			after = maps.Clone(list[at])
			after["count"] = count
		case err == nil && kind != rule.Flow && kind != rule.Gateway:
			err = NotFound.Errorf("%.200q has no %s rule, and a new one needs more than a count: use muster rules apply", s.Resource, kind)
		}
		return at, after, err
	})
}

type unsetRule struct {
	OneRule
	OneRuleFlags
}

func (u unsetRule) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	return u.change(ctx, command, rules, u.OneRule, func(kind rule.Kind, list []rule.Rule) (int, rule.Rule, error) {
		at, err := u.find(kind, list, false)
		if at < 0 && err == nil {
			var subjects []string
			for _, r := range list {
				subjects = append(subjects, rule.Subject(kind, r))
			}
			err = NotFound.Errorf("%.200q has no %s rule%s", u.Resource, kind, suggest.Instead(u.Resource, subjects))
		}
		return at, nil, err
	})
}

// find returns the place of the resource's rule, or -1. Of several, it takes the one that limits all its calls a
// second. With onlyRate it takes no other.
func (o OneRule) find(kind rule.Kind, list []rule.Rule, onlyRate bool) (int, error) {
	var named, rates []int
	for at, r := range list {
		if rule.Subject(kind, r) == o.Resource {
			if named = append(named, at); len(rule.Rates(kind, list[at:at+1])) > 0 {
				rates = append(rates, at)
			}
		}
	}
	if onlyRate || len(rates) > 0 {
		named = rates
	}
	if len(named) > 1 {
		return -1, BadUsage.Errorf("%.200q has %d %s rules, so it is not clear which is meant: use muster rules apply", o.Resource, len(named), kind)
	}
	return append(named, -1)[0], nil
}

// change replaces one rule by what edit returns: its place or -1, and the new rule or nil.
func (f OneRuleFlags) change(ctx context.Context, command *kong.Context, rules *Rules, target OneRule, edit func(rule.Kind, []rule.Rule) (int, rule.Rule, error)) error {
	kind := rules.oneKind()
	base, err := rules.base(ctx, target.App, f.IfVersion)
	if err != nil {
		return err
	}
	at, after, err := edit(kind, base.Rules)
	if err != nil {
		return err
	}
	list, request, patch := slices.Clone(base.Rules), api.RuleEdit{OutsideCanary: f.OutsideCanary}, rulebook.Patch{Set: []rule.Rule{after}}
	switch {
	case at < 0:
		list = append(list, after)
	case after == nil:
		list, patch = slices.Delete(list, at, at+1), rulebook.Patch{Unset: base.Rules[at : at+1]}
	default: // without this, an expiry for a count that stays would go to all temporary rules
		list[at], request.Retime = after, []int64{after.ID()}
	}
	if f.planned() {
		return rules.schedule(ctx, command, f.GuardFlags, f.StartFlags, false, plan.Draft{App: target.App, Kind: kind, Patch: patch, IfVersion: f.IfVersion})
	}
	c := &ruleChange{app: target.App, kind: kind, guard: f.guarded()}
	c.guard.IfVersion, request.Rules = base.Number, list
	c.submit = func(ctx context.Context, guard api.RuleGuarded) (api.RuleOutcome, error) {
		request.RuleGuarded = guard
		return submitChange(ctx, rules.Node, http.MethodPut, "rules", listOf(c.app, kind), request)
	}
	if f.DryRun || f.Ask {
		if err := c.preview(ctx); err != nil {
			return err
		}
	}
	return rules.carryOut(ctx, command, f.ChangeFlags, c)
}

// base returns the version to edit. A repeat of a command that names one must make the same list again.
func (r *Rules) base(ctx context.Context, app string, number int64) (rulebook.Version, error) {
	wanted, err := r.wanted(ctx, app, r.oneKind())
	switch {
	case err == nil && !wanted.Adopted:
		err = Conflict.Errorf("the %s rules of %.64q are only observed: adopt them first", wanted.Kind, app)
	case err == nil && number > wanted.Number:
		err = Conflict.Errorf("the %s rules of %q are at version %d, not %d", wanted.Kind, app, wanted.Number, number)
	}
	if err != nil || cmp.Or(number, wanted.Number) == wanted.Number {
		return wanted.Version, err
	}
	query := listOf(app, r.oneKind())
	query.Set("version", fmt.Sprint(number))
	earlier, err := get[api.RuleComparison](ctx, r.Node, "rules/version", query)
	return earlier.Version, err
}
