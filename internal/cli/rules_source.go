package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// appsAtOnce stays below the number of requests that a node takes from one client.
const appsAtOnce = 4

type ruleSource struct {
	App string `arg:"" optional:"" predictor:"app" help:"The app (default: all, to list or with --proposed)."`
	ReasonFlag
	PreviewFlags
	Proposed bool `xor:"action" help:"Bind every config that is listed as the same as the machines' rules."`
	Unbind   bool `xor:"action" help:"Push the rules to the machines again, and leave the config as it is."`
	Create   bool `help:"If there is no such config, make it from the wanted rules."`
	JSON     bool `name:"json" help:"Print the list as JSON, by app."`

	NacosDataID    string `name:"nacos-data-id" group:"Nacos" xor:"action" placeholder:"ID" help:"Bind the kind to this config."`
	NacosGroup     string `group:"Nacos" placeholder:"GROUP" help:"Its group (default: DEFAULT_GROUP)."`
	NacosNamespace string `group:"Nacos" env:"-" placeholder:"ID" help:"Its namespace's id (default: public)."`

	ApolloKey       string `group:"Apollo" xor:"action" placeholder:"KEY" help:"Bind the kind to this key."`
	ApolloEnv       string `group:"Apollo" placeholder:"ENV" help:"Its environment, such as PRO."`
	ApolloAppID     string `name:"apollo-app-id" group:"Apollo" placeholder:"ID" help:"Its app id (default: the app's name)."`
	ApolloCluster   string `group:"Apollo" placeholder:"NAME" help:"Its cluster (default: default)."`
	ApolloNamespace string `group:"Apollo" placeholder:"NAME" help:"Its namespace (default: application)."`
}

func (s ruleSource) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	binding := api.RuleBinding{Create: s.Create, Reason: s.Reason}
	switch {
	case s.NacosDataID == "" && s.NacosGroup+s.NacosNamespace != "":
		return BadUsage.Errorf("a config in Nacos needs --nacos-data-id")
	case (s.ApolloKey == "" || s.ApolloEnv == "") && s.ApolloKey+s.ApolloEnv+s.ApolloAppID+s.ApolloCluster+s.ApolloNamespace != "":
		return BadUsage.Errorf("a key in Apollo needs --apollo-key and --apollo-env")
	case s.NacosDataID+s.ApolloKey == "" && !s.Unbind:
		return s.listOrTake(ctx, command, rules)
	case s.App == "":
		return BadUsage.Errorf("name the app")
	case s.Unbind:
		return stepRules{AppArgument{s.App}, ChangeFlags{ReasonFlag: s.ReasonFlag, PreviewFlags: s.PreviewFlags}}.take(ctx, command, rules, "unbind")
	case s.NacosDataID != "":
		binding.Nacos = &api.NacosConfig{DataID: s.NacosDataID, Group: s.NacosGroup, Namespace: s.NacosNamespace}
	default:
		binding.Apollo = &api.ApolloConfig{Env: s.ApolloEnv, AppID: cmp.Or(s.ApolloAppID, s.App), Cluster: s.ApolloCluster, Namespace: s.ApolloNamespace, Key: s.ApolloKey}
	}
	for _, dryRun := range slices.Compact([]bool{s.DryRun || s.Ask, s.DryRun}) {
		binding.DryRun = dryRun
		outcome, err := rules.bind(ctx, s.App, rules.oneKind(), binding)
		if err == nil {
			err = printOutcome(command.Stdout, s.App, rules.oneKind(), outcome, dryRun)
		}
		if err == nil && dryRun && !s.DryRun {
			binding.IfRevision, err = outcome.Revision, rules.confirm(ctx, command)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Rules) bind(ctx context.Context, app string, kind rule.Kind, binding api.RuleBinding) (api.RuleOutcome, error) {
	return submit[api.RuleOutcome](ctx, r.Node, http.MethodPut, "rules/source", listOf(app, kind), binding)
}

// eachApp calls work for a few apps at a time. One app's error stops no other, and names its app.
func eachApp(apps []string, work func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(appsAtOnce)
	errs := make([]error, len(apps))
	for i, app := range apps {
		group.Go(func() error {
			if err := work(i); err != nil {
				errs[i] = fmt.Errorf("%s: %w", printable(app), err)
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	failed := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(failed) > 1 {
		return fmt.Errorf("%w (and %d more apps failed)", failed[0], len(failed)-1)
	}
	return errors.Join(failed...)
}

func (s ruleSource) apps(ctx context.Context, rules *Rules) ([]string, error) {
	if s.App != "" {
		return []string{s.App}, nil
	}
	list, err := get[api.TargetList](ctx, rules.Node, "targets", nil)
	names := map[string]bool{}
	for _, target := range list.Targets {
		names[target.App] = true
	}
	return slices.Sorted(maps.Keys(names)), err
}

// listOrTake shows the bindings and the proposals, and with --proposed takes the safe ones.
func (s ruleSource) listOrTake(ctx context.Context, command *kong.Context, rules *Rules) error {
	apps, err := s.apps(ctx, rules)
	if err != nil {
		return err
	}
	found := make([]api.RuleSources, len(apps))
	listErr := eachApp(apps, func(i int) (err error) {
		found[i], err = get[api.RuleSources](ctx, rules.Node, "rules/sources", parameters("app", apps[i]))
		if err == nil && len(found[i].Centres) == 0 && len(found[i].Bound) == 0 {
			return NotFound.Errorf("the node knows no config centre: start it with --nacos or --apollo")
		}
		found[i].Proposals = slices.DeleteFunc(found[i].Proposals, func(p centre.Proposal) bool { return rules.Kind != "" && p.Kind != rules.oneKind() })
		return err
	})
	rows, byApp, safe := table{{"APP", "KIND", "CONFIG", "STATE", "WHY"}}, map[string]api.RuleSources{}, 0
	for i, app := range apps {
		byApp[app] = found[i]
		for _, kind := range rule.Kinds() {
			if location := found[i].Bound[kind]; location != "" {
				rows.add(app, string(kind), location, "bound", "")
			}
		}
		for _, p := range found[i].Proposals {
			if rows.add(app, string(p.Kind), p.Location, string(p.Match), said(p.Detail)); p.Match == centre.Same {
				safe++
			}
		}
	}
	if err := show(command, s.JSON, byApp, rows); err != nil || safe == 0 || !s.Proposed || s.DryRun {
		if safe > 0 {
			fmt.Fprintf(command.Stderr, "Nothing is changed. With --proposed, and without --dry-run, the %d configs that are the same are bound.\n", safe)
		}
		return cmp.Or(err, listErr)
	}
	if s.Ask {
		if err := rules.confirm(ctx, command); err != nil {
			return err
		}
	}
	return cmp.Or(s.take(ctx, command, rules, apps, found), listErr)
}

func (s ruleSource) take(ctx context.Context, command *kong.Context, rules *Rules, apps []string, found []api.RuleSources) error {
	lines := make([][]string, len(apps))
	err := eachApp(apps, func(i int) (errs error) {
		for _, p := range found[i].Proposals {
			if p.Match != centre.Same {
				continue
			}
			outcome, err := rules.bind(ctx, apps[i], p.Kind, api.RuleBinding{Location: p.Location, IfRevision: p.Revision, Reason: s.Reason})
			if errs = cmp.Or(errs, err); err == nil {
				lines[i] = append(append(lines[i], fmt.Sprintf("%s %s: bound, as version %d", printable(apps[i]), p.Kind, outcome.Number)), sourceLines(outcome)...)
			}
		}
		return errs
	})
	return cmp.Or(printLines(command.Stderr, slices.Concat(lines...)), err)
}

// sourceLines say what a change means for its config centre.
func sourceLines(outcome api.RuleOutcome) (lines []string) {
	for _, reach := range outcome.Reaches {
		lines = append(lines, "  shared with "+printable(reach.String()))
	}
	for _, remark := range append(slices.Clone(outcome.Remarks), outcome.Waits) {
		if remark != "" {
			lines = append(lines, "  note: "+said(remark))
		}
	}
	return lines
}
