package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

type adoptRules struct {
	AppArgument
	ReasonFlag
	PreviewFlags
	Choose map[rule.Kind]string `placeholder:"KIND=CHOICE" help:"Where machines differ: a machine's ip:port, a list's digest, or none."`
}

func (a adoptRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	err := rules.postAdoption(ctx, command, a.App, a.PreviewFlags, api.RuleAdoption{Kinds: rules.kinds(), Choose: a.Choose, Reason: a.Reason})
	if StatusOf(err) == Conflict {
		observed, _ := get[api.RuleObservation](ctx, rules.Node, "rules/observed", listOf(a.App, rule.Kind(rules.Kind))) // the refusal is the error to give
		return cmp.Or(printLines(command.Stdout, disagreementLines(observed)), err)
	}
	return err
}

// disagreementLines shows how each list that machines hold differs from the most common one.
func disagreementLines(observed api.RuleObservation) (lines []string) {
	for _, o := range observed.Kinds {
		for i := 0; len(o.Lists) > 1 && i < len(o.Lists); i++ {
			held, remark := o.Lists[i], "differs from the first:"
			if i == 0 {
				remark = fmt.Sprintf("has %d rules", len(held.Rules))
			}
			lines = append(lines, fmt.Sprintf("%s list %s, on %s, %s", o.Kind, printable(held.Digest), someMachines(held.Machines), remark))
			for _, effect := range rulebook.Overwriting(o.Kind, nil, rule.Difference{Missing: held.Difference.Extra, Extra: held.Difference.Missing}).Changes {
				lines = append(lines, "  "+effectText(o.Kind, effect))
			}
		}
	}
	return lines
}

type releaseRules struct {
	AppArgument
	ReasonFlag
	PreviewFlags
}

func (r releaseRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	return rules.postAdoption(ctx, command, r.App, r.PreviewFlags, api.RuleAdoption{Kinds: rules.kinds(), Reason: r.Reason})
}

// postAdoption posts to the route that has the command's name.
func (r *Rules) postAdoption(ctx context.Context, command *kong.Context, app string, f PreviewFlags, body api.RuleAdoption) error {
	body.DryRun = f.DryRun || f.Ask
	made, err := submit[api.RuleMade](ctx, r.Node, http.MethodPost, "rules/"+command.Selected().Name, parameters("app", app), body)
	if err != nil {
		return err
	} else if len(made.Kinds) == 0 {
		return printLines(command.Stdout, []string{"There was nothing to " + command.Selected().Name + "."})
	}
	if err := printMade(command.Stdout, made, body.DryRun); err != nil || f.DryRun || !f.Ask {
		return err
	}
	if err := r.confirm(ctx, command); err != nil {
		return err
	}
	body.RuleShown = made.Shown
	return r.postAdoption(ctx, command, app, PreviewFlags{}, body)
}

func printMade(out io.Writer, made api.RuleMade, dryRun bool) error {
	rows := table{{"KIND", "VERSION", "ADOPTED", "RULES"}}
	var notes []string
	for _, k := range made.Kinds {
		rows.add(string(k.Kind), fmt.Sprint(k.Number), fmt.Sprint(k.Adopted), fmt.Sprint(len(k.Rules)))
		if groups := made.Groups[k.Kind]; len(groups) > 1 || len(groups) == 1 && (len(groups[0].Changes) > 0 || groups[0].Name == rulebook.Unread) {
			notes = append(append(notes, string(k.Kind)+":"), changeLines(k.Kind, groups, nil)...)
		}
	}
	if dryRun {
		notes = append(notes, "This is a preview: nothing is saved yet.")
	}
	return printLines(out, append(rows.lines(), notes...))
}
