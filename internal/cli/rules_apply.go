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
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
	"github.com/muster-metrics/muster/internal/util/textfile"
)

// RuleFiles holds the arguments of a command that reads rules.
type RuleFiles struct {
	Files        []string `arg:"" name:"file" help:"YAML or JSON files, or - for standard input. A kind that they lack stays as it is."`
	App          string   `short:"a" predictor:"app" help:"The app, for a file that names none."`
	AllowUnknown bool     `help:"Admit fields that neither Muster nor the current rules know."`
}

// A proposal is one list of a file, and the result of applying it.
type proposal struct {
	rulefile.List
	file    string
	edit    api.RuleEdit
	outcome rulebook.Outcome
}

func readLists(path string, kind rule.Kind) ([]rulefile.List, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), rulefile.MaxBytes+1))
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

// dryRun has the node check every list, so that nothing is changed if one has a mistake.
func (f RuleFiles) dryRun(ctx context.Context, rules *Rules, guard api.RuleGuarded) ([]*proposal, error) {
	all, err := f.read(rule.Kind(rules.Kind))
	for i := 0; err == nil && i < len(all); i++ {
		p := all[i]
		var wanted api.RuleWanted
		if wanted, err = rules.wanted(ctx, p.App, p.Kind); err == nil {
			p.edit = api.RuleEdit{RuleGuarded: guard, Rules: p.Rules, AllowUnknown: f.AllowUnknown}
			p.edit.IfVersion, p.edit.DryRun = cmp.Or(p.Version, wanted.Number), true
			err = p.send(ctx, rules.Node)
		}
	}
	return all, err
}

func (p *proposal) send(ctx context.Context, node Node) (err error) {
	p.outcome, err = submit[rulebook.Outcome](ctx, node, http.MethodPut, "rules", listOf(p.App, p.Kind), p.edit)
	if problem, _ := errors.AsType[apiError](err); problem.Rule != 0 {
		return fmt.Errorf("%s: line %d: %s %w", p.file, p.Line(problem.Rule, problem.Field), p.Kind, err)
	}
	return err
}

func printOutcome(out io.Writer, app string, kind rule.Kind, outcome rulebook.Outcome, dryRun bool) error {
	state := fmt.Sprint("saved as version ", outcome.Number)
	if !outcome.Changed {
		state = fmt.Sprint("no change from version ", outcome.Number)
	} else if dryRun {
		state = fmt.Sprint("would be version ", outcome.Number)
	}
	if outcome.Canary != nil {
		state += fmt.Sprintf(", with a canary on %d machines", len(outcome.Canary.Machines))
	}
	if len(outcome.Reverts) > 0 {
		state += ", first expiry at " + timeCell(slices.MinFunc(outcome.Reverts, func(a, b rulebook.Revert) int { return a.At.Compare(b.At) }).At)
	}
	if outcome.Uncopied {
		state += ", not yet copied to the store"
	}
	return printLines(out, append([]string{fmt.Sprintf("%s %s: %s", printable(app), kind, state)}, diffLines(kind, outcome.Diff)...))
}

func diffLines(kind rule.Kind, diff []rule.Change) (lines []string) {
	for _, change := range diff {
		switch {
		case change.Before == nil:
			lines = append(lines, "  + "+printable(string(rulefile.Brief(kind, change.After))))
		case change.After == nil:
			lines = append(lines, "  - "+printable(string(rulefile.Brief(kind, change.Before))))
		default:
			var fields []string
			for _, name := range change.Fields {
				fields = append(fields, fmt.Sprintf("%s %s -> %s", name, cmp.Or(string(change.Before[name]), "none"), cmp.Or(string(change.After[name]), "none")))
			}
			lines = append(lines, fmt.Sprintf("  ~ %s: %s", printable(change.Subject), printable(strings.Join(fields, ", "))))
		}
	}
	return lines
}

func printProposals(out io.Writer, all []*proposal) (err error) {
	for _, p := range all {
		err = cmp.Or(err, printOutcome(out, p.App, p.Kind, p.outcome, true))
	}
	return err
}

type diffRules struct {
	RuleFiles
	ExitCode bool `help:"Exit with status 10 if anything would change."`
}

func (d diffRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	all, err := d.dryRun(ctx, rules, api.RuleGuarded{})
	if err == nil {
		err = printProposals(command.Stdout, all)
	}
	if err == nil && d.ExitCode && slices.ContainsFunc(all, func(p *proposal) bool { return p.outcome.Changed }) {
		return Differs.Errorf("the files differ from the wanted rules")
	}
	return err
}

// GuardFlags holds the flags that limit a change.
type GuardFlags struct {
	ReasonFlag
	WaitFlag
	ExpiresIn string `placeholder:"LENGTH" help:"Undo the change after this time, such as 30m."`
	Canary    int    `placeholder:"PERCENT" help:"Give the change only to this share of the machines, until it is promoted."`
	DryRun    bool   `help:"Check and compare, and change nothing."`
}

func (g GuardFlags) guarded() api.RuleGuarded {
	return api.RuleGuarded{Reason: g.Reason, ExpiresIn: g.ExpiresIn, CanaryPercent: g.Canary, DryRun: g.DryRun}
}

type applyRules struct {
	RuleFiles
	GuardFlags
	AllowEmpty bool `help:"Let an empty list remove all rules of its kind."`
}

func (a applyRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	all, err := a.dryRun(ctx, rules, a.guarded())
	if err != nil {
		return err
	}
	for _, p := range all {
		if len(p.Rules) == 0 && len(p.outcome.Diff) > 0 && !a.AllowEmpty {
			return BadUsage.Errorf("%s: line %d: this would remove all %d %s rules of %q, so nothing is changed: add --allow-empty if that is meant",
				p.file, p.Line(0, ""), len(p.outcome.Diff), p.Kind, p.App)
		}
	}
	if a.DryRun {
		return printProposals(command.Stdout, all)
	}
	for _, p := range all {
		p.edit.DryRun = false
		if err := p.send(ctx, rules.Node); err != nil {
			return err
		}
		if err := printOutcome(command.Stdout, p.App, p.Kind, p.outcome, false); err != nil {
			return err
		}
	}
	deadline := a.deadline()
	for _, p := range all {
		err = errors.Join(err, rules.await(ctx, command.Stdout, listOf(p.App, p.Kind), p.outcome.Number, deadline))
	}
	return err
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
	body := api.RuleRollback{RuleGuarded: r.guarded(), To: cmp.Or(r.To, wanted.Number-1)}
	body.IfVersion = wanted.Number
	if body.To < 1 {
		return NotFound.Errorf("the %s rules of %q have no earlier version", wanted.Kind, r.App)
	}
	outcome, err := submit[rulebook.Outcome](ctx, rules.Node, http.MethodPost, "rules/rollback", listOf(r.App, wanted.Kind), body)
	if err == nil {
		err = printOutcome(command.Stdout, r.App, wanted.Kind, outcome, r.DryRun)
	}
	if err != nil || r.DryRun {
		return err
	}
	return rules.await(ctx, command.Stdout, listOf(r.App, wanted.Kind), outcome.Number, r.deadline())
}

// stepRules posts to the route that has the command's name.
type stepRules struct {
	AppArgument
	ReasonFlag
	WaitFlag
}

func (s stepRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	wanted, err := rules.wanted(ctx, s.App, rules.oneKind())
	if err != nil {
		return err
	}
	list, step := listOf(s.App, wanted.Kind), api.RuleStep{IfVersion: wanted.Number, Reason: s.Reason}
	outcome, err := submit[rulebook.Outcome](ctx, rules.Node, http.MethodPost, "rules/"+command.Selected().Name, list, step)
	if err == nil {
		err = printOutcome(command.Stdout, s.App, wanted.Kind, outcome, false)
	}
	if err != nil {
		return err
	}
	return rules.await(ctx, command.Stdout, list, outcome.Number, s.deadline())
}
