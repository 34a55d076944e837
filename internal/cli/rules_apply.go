package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
	"github.com/muster-metrics/muster/internal/util/textfile"
)

// RuleFiles holds the arguments of a command that reads rules.
type RuleFiles struct {
	Files         []string `arg:"" name:"file" help:"YAML or JSON files, or - for standard input. A kind that they lack stays as it is."`
	App           string   `short:"a" predictor:"app" help:"The app, for a file that names none."`
	AllowUnknown  bool     `help:"Admit fields that neither Muster nor the current rules know."`
	Merge         bool     `help:"Change only the rules that differ from the versions that the file names, and keep what others have changed since."`
	OutsideCanary bool     `help:"Send the change to all machines while a canary of other rules goes on."`
}

// A proposal is one list of a file, and the result of applying it.
type proposal struct {
	rulefile.List
	file   string
	wanted api.RuleWanted
	change *ruleChange
}

// readText reads a file, or standard input for "-". It stops one byte past the limit.
func readText(path string, limit int64) ([]byte, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(textfile.NewReader(file), limit+1))
}

func readLists(path string, kind rule.Kind) ([]rulefile.List, error) {
	text, err := readText(path, rulefile.MaxBytes)
	if err != nil {
		return nil, err
	}
	return rulefile.Read(text, kind)
}

func (f RuleFiles) read(kind rule.Kind) (all []*proposal, err error) {
	for _, path := range f.Files {
		lists, err := readLists(path, kind)
		for _, list := range lists {
			list.App = cmp.Or(list.App, f.App)
			twice := slices.IndexFunc(all, func(p *proposal) bool { return p.App == list.App && p.Kind == list.Kind })
			switch {
			case err != nil:
			case list.App == "":
				err = errors.New("it names no app: add app: NAME, or give --app")
			case f.App != "" && list.App != f.App:
				err = fmt.Errorf("it is for app %q, and --app is %q", list.App, f.App)
			case twice >= 0:
				err = fmt.Errorf("the %s rules of %q are in %s too", list.Kind, list.App, all[twice].file)
			}
			all = append(all, &proposal{List: list, file: printable(path)})
		}
		if err != nil {
			return nil, BadUsage.Errorf("%s: %s", printable(path), printable(err.Error()))
		}
	}
	return all, nil
}

// wanted reads the files, and the wanted rules of each of their lists.
func (f RuleFiles) wanted(ctx context.Context, rules *Rules, ifVersion int64) ([]*proposal, error) {
	all, err := f.read(rule.Kind(rules.Kind))
	if err == nil && ifVersion != 0 && len(all) > 1 {
		err = BadUsage.Errorf("--if-version is for one list, and the files have %d: muster rules get --versions writes each version into the file", len(all))
	}
	for i := 0; err == nil && i < len(all); i++ {
		all[i].wanted, err = rules.wanted(ctx, all[i].App, all[i].Kind)
	}
	return all, err
}

// dryRun has the node check every list, so that nothing is changed if one has a mistake.
func (f RuleFiles) dryRun(ctx context.Context, command *kong.Context, rules *Rules, guard api.RuleGuarded) ([]*proposal, error) {
	all, err := f.wanted(ctx, rules, guard.IfVersion)
	if err != nil {
		return nil, err
	}
	onlyCompares, anyDiffers := command.Selected().Name == "diff", slices.ContainsFunc(all, (*proposal).differs)
	for _, p := range all {
		edit := api.RuleEdit{Rules: p.Rules, AllowUnknown: f.AllowUnknown, OutsideCanary: f.OutsideCanary}
		p.change = &ruleChange{app: p.App, kind: p.Kind, guard: guard}
		p.change.guard.IfVersion = cmp.Or(guard.IfVersion, p.Version, p.wanted.Number)
		if f.Merge {
			if p.Version == 0 {
				return nil, BadUsage.Errorf("%s: --merge needs the version that the %s rules were edited from: muster rules get --versions writes it", p.file, p.Kind)
			}
			edit.BaseVersion, p.change.guard.IfVersion = p.Version, cmp.Or(guard.IfVersion, p.wanted.Number)
		}
		if onlyCompares && len(p.wanted.Reverts) > 0 {
			p.change.guard.Expiry = rulebook.Stays
		}
		// A list that only comes along with others must not get their expiry, nor be refused for its canary.
		if (anyDiffers || onlyCompares) && !p.differs() {
			p.change.guard.ExpiresIn, p.change.guard.Expiry, p.change.guard.Judge = "", "", ""
			edit.OutsideCanary = p.wanted.Canary != nil && guard.CanaryPercent == 0
		}
		p.change.submit = func(ctx context.Context, guard api.RuleGuarded) (api.RuleOutcome, error) {
			edit.RuleGuarded = guard
			return p.send(ctx, rules.Node, edit)
		}
		if err := p.change.preview(ctx); err != nil {
			return nil, err
		}
		if clashes := p.change.outcome.Clashes; len(clashes) > 0 {
			return nil, cmp.Or(printLines(command.Stdout, clashLines(clashes)), Conflict.Errorf(
				"%s: nothing is changed, since someone else has changed %d of the same %s rules after version %d", p.file, len(clashes), p.Kind, p.Version))
		}
	}
	return all, nil
}

// differs reports whether the list has other rules than the wanted ones. One with a mistake does.
func (p *proposal) differs() bool {
	rules, err := rule.Read(p.Kind, p.Rules)
	if err != nil || len(rules) != len(p.wanted.Rules) {
		return true
	}
	rules, _ = rule.Number(p.Kind, rules, p.wanted.Rules, 0)
	return len(rule.Diff(p.Kind, p.wanted.Rules, rules)) > 0
}

func (p *proposal) send(ctx context.Context, node Node, edit api.RuleEdit) (api.RuleOutcome, error) {
	outcome, err := submitChange(ctx, node, http.MethodPut, "rules", listOf(p.App, p.Kind), edit)
	if problem, _ := errors.AsType[apiError](err); problem.Rule != 0 {
		err = fmt.Errorf("%s: line %d: %s %w", p.file, p.Line(problem.Rule, problem.Field), p.Kind, err)
	}
	return outcome, err
}

func changesOf(all []*proposal) (changes []*ruleChange) {
	for _, p := range all {
		changes = append(changes, p.change)
	}
	return changes
}

type diffRules struct {
	RuleFiles
	ExitCode bool `help:"Exit with status 10 if anything would change."`
}

func (d diffRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	all, err := d.dryRun(ctx, command, rules, api.RuleGuarded{})
	if err == nil {
		err = printPreviews(command.Stdout, changesOf(all))
	}
	if err == nil && d.ExitCode && slices.ContainsFunc(all, func(p *proposal) bool { return p.change.outcome.Changed }) {
		return Differs.Errorf("the files differ from the wanted rules")
	}
	return err
}

type applyRules struct {
	RuleFiles
	GuardFlags
	StartFlags
	AllowEmpty bool `help:"Let an empty list remove all rules of its kind."`
}

func (a applyRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	if a.Ask && slices.Contains(a.Files, "-") {
		return BadUsage.Errorf("--ask reads the answer from standard input, so the rules must come from a file")
	}
	if a.planned() {
		return a.schedule(ctx, command, rules)
	}
	all, err := a.dryRun(ctx, command, rules, a.guarded())
	if err != nil {
		return err
	}
	for _, p := range all {
		if outcome := p.change.outcome; len(p.Rules) == 0 && outcome.Changed && len(outcome.Diff) > 0 && !a.AllowEmpty {
			return p.emptied(len(outcome.Diff))
		}
	}
	return rules.carryOut(ctx, command, a.ChangeFlags, changesOf(all)...)
}

func (p *proposal) emptied(count int) error {
	return BadUsage.Errorf("%s: line %d: this would remove all %d %s rules of %q, so nothing is changed: add --allow-empty if that is meant",
		p.file, p.Line(0, ""), count, p.Kind, p.App)
}

// schedule saves, as one plan, how the files differ from the wanted rules.
func (a applyRules) schedule(ctx context.Context, command *kong.Context, rules *Rules) error {
	all, err := a.wanted(ctx, rules, a.IfVersion)
	if err != nil {
		return err
	} else if a.Merge {
		return BadUsage.Errorf("a plan has only what differs from the wanted rules now, so --merge does not go with it: get the rules again")
	}
	if all = slices.DeleteFunc(all, func(p *proposal) bool { return !p.differs() }); len(all) == 0 {
		return BadUsage.Errorf("the files do not differ from the wanted rules, so there is nothing to plan")
	}
	var parts []plan.Draft
	for _, p := range all {
		if len(p.Rules) == 0 && !a.AllowEmpty {
			return p.emptied(len(p.wanted.Rules))
		}
		parts = append(parts, plan.Draft{App: p.App, Kind: p.Kind, Rules: &p.Rules, IfVersion: cmp.Or(a.IfVersion, p.Version, p.wanted.Number)})
	}
	err = rules.schedule(ctx, command, a.GuardFlags, a.StartFlags, a.AllowUnknown, parts...)
	if problem, _ := errors.AsType[apiError](err); problem.Part > 0 && problem.Part <= len(all) {
		return fmt.Errorf("%s: line %d: %w", all[problem.Part-1].file, all[problem.Part-1].Line(problem.Rule, problem.Field), err)
	}
	return err
}
