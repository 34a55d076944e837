package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/store"
)

func (c console) adopt(ctx context.Context, q *onApp[api.RuleAdoption]) (api.RuleMade, error) {
	app, err := c.knownApp(ctx, q.App)
	b, batchErr := newBatch(app, api.RuleRelease{Kinds: q.Body.Kinds, RuleShown: q.Body.RuleShown, DryRun: q.Body.DryRun, Reason: q.Body.Reason}, false)
	choices, choicesErr := parseKindKeys(q.Body.Choose)
	if err = errors.Join(err, batchErr, choicesErr); err != nil {
		return api.RuleMade{}, err
	}
	observed, err := c.Fleet.Observe(ctx, q.App, b.kinds)
	if err != nil {
		return api.RuleMade{}, err
	}
	lists, groups, held := map[rule.Kind][]rule.Rule{}, map[rule.Kind][]rulebook.Group{}, map[rule.Kind]string{}
	var problems []string
	for _, o := range observed {
		choice := strings.TrimSpace(choices[o.Kind])
		if !b.named && len(o.Lists) == 0 && len(o.Unsupported) > 0 && choice == "" {
			continue
		}
		if seen, has := b.IfVersions[o.Kind]; has && seen < app.Kinds[o.Kind].Version {
			lists[o.Kind] = nil // the book answers a repeat, refuses anything else, and saves neither
			continue
		}
		if held[o.Kind] = heldDigest(o); b.IfHeld[o.Kind] != "" && b.IfHeld[o.Kind] != held[o.Kind] {
			return api.RuleMade{}, problem{http.StatusConflict, fmt.Errorf("nothing is adopted, since the machines' %s rules are no longer those that you saw: look at them again", o.Kind)}
		}
		if lists[o.Kind], err = chooseList(o, choice); err != nil {
			problems = append(problems, fmt.Sprintf("%s: %v", o.Kind, err))
		}
		groups[o.Kind] = overwritten(o, rulebook.Version{List: rulebook.List{Rules: lists[o.Kind]}})
	}
	if len(problems) > 0 {
		return api.RuleMade{}, problem{http.StatusConflict, fmt.Errorf("nothing is adopted, since a list must be chosen. %s", strings.Join(problems, ". "))}
	}
	b.kinds = slices.DeleteFunc(b.kinds, func(k rule.Kind) bool { _, has := lists[k]; return !has })
	made, err := b.run(ctx, func(r rulebook.Request) (rulebook.Outcome, error) {
		r.Intent = choices[r.Kind] + " " + b.IfHeld[r.Kind]
		return c.Rules.Adopt(ctx, r, lists[r.Kind])
	})
	if made.Groups = groups; b.DryRun {
		made.Shown.IfHeld = held
	}
	return made, err
}

// heldDigest changes when a list appears or disappears, or when a first machine stops answering. It ignores
// which machines hold a list, since those come and go.
func heldDigest(o publish.Observed) string {
	parts := []string{fmt.Sprint(len(o.Failures) > 0)}
	for _, held := range o.Lists {
		parts = append(parts, held.Digest)
	}
	slices.Sort(parts)
	return store.Key(parts...)
}

// overwritten returns what becomes of each list that the machines hold when they get the version.
func overwritten(o publish.Observed, version rulebook.Version) []rulebook.Group {
	groups := []rulebook.Group{}
	for _, held := range o.Lists {
		byCanary := map[bool][]string{}
		for _, machine := range held.Machines {
			_, inCanary := version.For(machine)
			byCanary[inCanary] = append(byCanary[inCanary], machine)
		}
		for _, machines := range [][]string{byCanary[true], byCanary[false]} {
			if len(machines) > 0 {
				wanted, _ := version.For(machines[0])
				groups = append(groups, rulebook.Overwriting(o.Kind, machines, rule.Compare(o.Kind, wanted, held.Rules)))
			}
		}
	}
	unread := rulebook.Group{Name: rulebook.Unread, Changes: []rulebook.Effect{}}
	for _, failure := range o.Failures {
		unread.Machines = append(unread.Machines, failure.Machine)
	}
	if len(unread.Machines) > 0 {
		groups = append(groups, unread)
	}
	return groups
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
	b, batchErr := newBatch(app, q.Body, true)
	if err = errors.Join(err, batchErr); err != nil {
		return api.RuleMade{}, err
	}
	return b.run(ctx, func(r rulebook.Request) (rulebook.Outcome, error) { return c.Rules.Release(ctx, r) })
}

// A batch is one action on several kinds of an app's rules.
type batch struct {
	api.RuleRelease
	app string
	// kinds are in their standard order. Named says that the request chose them.
	kinds []rule.Kind
	named bool
}

// newBatch takes the kinds that the request names. If it names none, it takes all that are adopted, or all that are not.
func newBatch(app rulebook.App, request api.RuleRelease, adopted bool) (batch, error) {
	named, err := parseKinds(request.Kinds)
	versions, versionsErr := parseKindKeys(request.IfVersions)
	held, heldErr := parseKindKeys(request.IfHeld)
	request.RuleShown = api.RuleShown{IfVersions: versions, IfHeld: held}
	for kind, version := range versions {
		if version < 0 {
			err = badRequest("ifVersions: the %s rules have no version %d", kind, version)
		}
	}
	if len(named) == 0 {
		named = slices.Collect(maps.Keys(versions))
	}
	kinds := slices.DeleteFunc(rule.Kinds(), func(k rule.Kind) bool {
		return !slices.Contains(named, k) && (len(named) > 0 || app.Kinds[k].Adopted != adopted)
	})
	return batch{request, app.Name, kinds, len(named) > 0}, errors.Join(err, versionsErr, heldErr)
}

// run does a dry run of all kinds before it changes any, so that a refusal changes nothing.
func (b batch) run(ctx context.Context, change func(rulebook.Request) (rulebook.Outcome, error)) (made api.RuleMade, err error) {
	for _, dryRun := range slices.Compact([]bool{true, b.DryRun}) {
		made = api.RuleMade{Kinds: []api.RuleWanted{}, Repeated: len(b.kinds) > 0}
		versions := map[rule.Kind]int64{}
		for _, kind := range b.kinds {
			r := rulebook.Request{App: b.app, Kind: kind, IfVersion: rulebook.AnyVersion, Author: audit.Actor(ctx), Reason: b.Reason, DryRun: dryRun}
			if seen, has := b.IfVersions[kind]; has {
				r.IfVersion = seen
			}
			outcome, err := change(r)
			if err != nil {
				return made, err
			}
			made.Kinds, made.Repeated, versions[kind] = append(made.Kinds, wantedOf(kind, outcome.Version)), made.Repeated && outcome.Repeated, outcome.Number-1
		}
		if dryRun {
			made.Shown.IfVersions = versions
		}
	}
	return made, nil
}
