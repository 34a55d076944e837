package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

func (c console) adopt(ctx context.Context, q *onApp[api.RuleAdoption]) (api.RuleMade, error) {
	app, err := c.knownApp(ctx, q.App)
	kinds, kindsErr := parseKinds(q.Body.Kinds)
	choices, choicesErr := parseKindKeys(q.Body.Choose)
	if err = errors.Join(err, kindsErr, choicesErr); err != nil {
		return api.RuleMade{}, err
	}
	named := len(kinds) > 0
	kinds = selectKinds(kinds, app, false)
	observed, err := c.Fleet.Observe(ctx, q.App, kinds)
	if err != nil {
		return api.RuleMade{}, err
	}
	lists := map[rule.Kind][]rule.Rule{}
	var problems []string
	for _, o := range observed {
		if !named && len(o.Lists) == 0 && len(o.Unsupported) > 0 && choices[o.Kind] == "" {
			continue
		}
		if lists[o.Kind], err = chooseList(o, choices[o.Kind]); err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", o.Kind, err))
		}
	}
	if len(problems) > 0 {
		return api.RuleMade{}, problem{http.StatusConflict, fmt.Errorf("nothing is adopted, since a list must be chosen. %s", strings.Join(problems, ". "))}
	}
	kinds = slices.DeleteFunc(kinds, func(k rule.Kind) bool { _, has := lists[k]; return !has })
	return forEachKind(ctx, q.App, q.Body.Reason, kinds, func(r rulebook.Request) (rulebook.Outcome, error) { return c.Rules.Adopt(ctx, r, lists[r.Kind]) })
}

// chooseList returns the list to adopt. The choice may be empty only if all machines with the module hold the same rules.
func chooseList(o publish.Observed, choice string) ([]rule.Rule, error) {
	var options []string
	for _, held := range o.Lists {
		if choice == held.Digest || slices.Contains(held.Machines, choice) || choice == "" && len(o.Lists) == 1 && len(o.Failures) == 0 {
			return held.Rules, nil
		}
		options = append(options, fmt.Sprintf("%s (%d rules on %d machines, such as %s)", held.Digest, len(held.Rules), len(held.Machines), held.Machines[0]))
	}
	cause := "the machines differ"
	switch {
	case strings.EqualFold(choice, api.NoRules):
		return nil, nil
	case choice != "":
		cause = fmt.Sprintf("no machine answers with %.64q now", choice)
	case len(o.Failures) > 0:
		cause = fmt.Sprintf("%d machines cannot be read, such as %s (%s)", len(o.Failures), o.Failures[0].Machine, o.Failures[0].Error)
	case len(o.Lists) == 0:
		cause = "no machine has the module"
	}
	return nil, fmt.Errorf("%s; choose %s", cause, strings.Join(append(options[:min(len(options), 5)], api.NoRules), " or "))
}

func (c console) release(ctx context.Context, q *onApp[api.RuleRelease]) (api.RuleMade, error) {
	app, err := c.knownApp(ctx, q.App)
	kinds, kindsErr := parseKinds(q.Body.Kinds)
	if err = errors.Join(err, kindsErr); err != nil {
		return api.RuleMade{}, err
	}
	kinds = selectKinds(kinds, app, true)
	return forEachKind(ctx, q.App, q.Body.Reason, kinds, func(r rulebook.Request) (rulebook.Outcome, error) { return c.Rules.Release(ctx, r) })
}

// selectKinds returns the named kinds in their standard order. If none is named, it returns all that are adopted, or all that are not.
func selectKinds(named []rule.Kind, app rulebook.App, adopted bool) []rule.Kind {
	return slices.DeleteFunc(rule.Kinds(), func(k rule.Kind) bool {
		return !slices.Contains(named, k) && (len(named) > 0 || app.Kinds[k].Adopted != adopted)
	})
}

// forEachKind does a dry run of all kinds before it changes any, so that a refusal changes nothing.
func forEachKind(ctx context.Context, app, reason string, kinds []rule.Kind, change func(rulebook.Request) (rulebook.Outcome, error)) (api.RuleMade, error) {
	made := api.RuleMade{Kinds: []api.RuleWanted{}}
	for _, dryRun := range [...]bool{true, false} {
		for _, kind := range kinds {
			outcome, err := change(rulebook.Request{App: app, Kind: kind, IfVersion: rulebook.AnyVersion, Author: audit.Actor(ctx), Reason: reason, DryRun: dryRun})
			if err != nil {
				return made, err
			}
			if !dryRun {
				made.Kinds = append(made.Kinds, wantedOf(kind, outcome.Version))
			}
		}
	}
	return made, nil
}
