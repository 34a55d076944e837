package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// eachCanaryVersion calls visit on the version with the number and on those before it, for as long as they have
// a canary. It returns the number of the first that has none, or 0 if that is too far back to look for.
func (r *Rules) eachCanaryVersion(ctx context.Context, app string, number int64, visit func(api.RuleComparison)) (int64, error) {
	// Each version is compared with the one before, which the coordinator must have too.
	for oldest := max(1, number-rulebook.KeptVersions+3); number >= oldest; number-- {
		query := listOf(app, r.oneKind())
		query.Set("version", fmt.Sprint(number))
		version, err := get[api.RuleComparison](ctx, r.Node, "rules/version", query)
		if err != nil || version.Canary == nil {
			return number, err
		}
		visit(version)
	}
	return 0, nil
}

type rollBackRules struct {
	AppArgument
	To int64 `arg:"" optional:"" name:"version" help:"The version to bring back (default: the one before the latest)."`
	GuardFlags
}

func (r rollBackRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	wanted, err := rules.wanted(ctx, r.App, rules.oneKind())
	if err != nil {
		return err
	}
	c := &ruleChange{app: r.App, kind: wanted.Kind, guard: r.guarded()}
	c.guard.IfVersion = cmp.Or(r.IfVersion, wanted.Number)
	to := cmp.Or(r.To, c.guard.IfVersion-1)
	if to < 1 {
		return NotFound.Errorf("the %s rules of %q have no earlier version", wanted.Kind, r.App)
	}
	if r.To == 0 && r.Canary == 0 {
		wasCanary := false
		before, err := rules.eachCanaryVersion(ctx, r.App, to, func(api.RuleComparison) { wasCanary = true })
		if wasCanary {
			advice := "name the version to bring back"
			if err == nil && before > 0 {
				advice += fmt.Sprintf(", such as %d, the last before that canary", before)
			}
			return Conflict.Errorf("version %d was a canary, and rolling back to it would send its rules to all machines: %s", to, advice)
		}
	}
	c.submit = func(ctx context.Context, guard api.RuleGuarded) (api.RuleOutcome, error) {
		return submitChange(ctx, rules.Node, http.MethodPost, "rules/rollback", listOf(c.app, c.kind), api.RuleRollback{RuleGuarded: guard, To: to})
	}
	if r.DryRun || r.Ask {
		if err := c.preview(ctx); err != nil {
			return err
		}
	}
	return rules.carryOut(ctx, command, r.ChangeFlags, c)
}

// stepRules posts to the route that has the command's name.
type stepRules struct {
	AppArgument
	ChangeFlags
}

func (s stepRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	return s.take(ctx, command, rules, rulebook.Action(command.Selected().Name))
}

func (s stepRules) take(ctx context.Context, command *kong.Context, rules *Rules, action rulebook.Action) error {
	wanted, err := rules.wanted(ctx, s.App, rules.oneKind())
	if err != nil {
		return err
	}
	c := &ruleChange{app: s.App, kind: wanted.Kind, guard: api.RuleGuarded{IfVersion: cmp.Or(s.IfVersion, wanted.Number)}}
	c.submit = func(ctx context.Context, guard api.RuleGuarded) (api.RuleOutcome, error) {
		step := api.RuleStep{IfVersion: guard.IfVersion, Reason: s.Reason, Shared: guard.Shared, DryRun: guard.DryRun}
		return submitChange(ctx, rules.Node, http.MethodPost, "rules/"+string(action), listOf(c.app, c.kind), step)
	}
	var authors []string
	if (action == rulebook.Promote || action == rulebook.Abort) && s.IfVersion == 0 && !s.DryRun && !s.Ask {
		authors = rules.canaryAuthors(ctx, s.App, wanted.Number)
	}
	if s.DryRun || s.Ask || len(authors) > 1 {
		if err := c.preview(ctx); err != nil {
			return err
		}
	}
	if len(authors) > 1 { // whoever asks may know of only their own part
		return cmp.Or(c.print(command.Stdout, true), Conflict.Errorf("nothing is changed, since the canary has changes by %s: to %s them all, add --if-version %d",
			printable(strings.Join(authors, " and ")), action, wanted.Number))
	}
	return rules.carryOut(ctx, command, s.ChangeFlags, c)
}

// canaryAuthors returns who has changed rules in the canary that is under way, as far back as versions can be read.
func (r *Rules) canaryAuthors(ctx context.Context, app string, latest int64) []string {
	authors := map[string]bool{}
	_, _ = r.eachCanaryVersion(ctx, app, latest, func(v api.RuleComparison) { // a version that is lost must not block an abort
		outside := slices.ContainsFunc(v.Groups, func(g rulebook.Group) bool { return g.Name == rulebook.Others && len(g.Changes) > 0 })
		if (v.Action == rulebook.Edit || v.Action == rulebook.Rollback) && len(v.Diff) > 0 && !outside {
			authors[v.Author] = true
		}
	})
	return slices.Sorted(maps.Keys(authors))
}
