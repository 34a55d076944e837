package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
	"github.com/muster-metrics/muster/internal/util/when"
)

// rulePlans is the command "muster rules plan".
type rulePlans struct {
	List   listPlans  `cmd:"" default:"withargs" help:"List the plans."`
	Apply  applyPlan  `cmd:"" help:"Check a plan's file, and save it. Without a start time it starts now."`
	Diff   diffPlan   `cmd:"" help:"Show what a plan's file would change."`
	Status planStatus `cmd:"" help:"Show a plan's changes, and how far they are in force."`
	Move   movePlan   `cmd:"" help:"Change when a plan starts, or how long it lasts."`
	Undo   undoPlan   `cmd:"" aliases:"cancel" help:"Cancel a plan, or take its changes back."`
}

// AtFlag holds the flags that give a start time.
type AtFlag struct {
	At string `placeholder:"TIME" help:"Start then: +10m, 23:50, 'tomorrow 00:00', '2026-11-10 23:50' or RFC 3339."`
	Zone
}

// start returns the time as the API takes it, and the zone to show times in.
func (f AtFlag) start() (string, *time.Location, error) {
	now, err := f.now()
	if err != nil {
		return "", nil, err
	}
	at, err := startTime(f.At, now)
	if err != nil {
		return "", nil, BadUsage.Errorf("--at: %w", err)
	}
	return at, now.Location(), nil
}

// startTime leaves a length of time to the node's clock.
func startTime(text string, now time.Time) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", nil
	}
	at, err := when.Ahead(text, now)
	if err != nil || strings.HasPrefix(text, "+") {
		return text, err
	}
	return at.Format(time.RFC3339), nil
}

// StartFlags holds the flags that make a plan of a change.
type StartFlags struct {
	AtFlag
	Plan string `placeholder:"NAME" help:"Save the change as the plan with this name, which has one undo (default with --at: a name that is made up)."`
}

func (f StartFlags) planned() bool { return f.At != "" || f.Plan != "" }

// schedule saves the changes of apply, set or unset as a plan.
func (r *Rules) schedule(ctx context.Context, command *kong.Context, g GuardFlags, s StartFlags, allowUnknown bool, parts ...plan.Draft) error {
	at, zone, err := s.start()
	if err != nil {
		return err
	}
	return r.savePlan(ctx, command, PlanFlags{g.PreviewFlags, g.WaitFlag, g.Shared}, zone, plan.Proposal{
		Name: s.Plan, At: at, ExpiresIn: g.ExpiresIn, Expiry: rulebook.ExpiryChoice(g.Expiry), CanaryPercent: g.Canary, Judge: g.Judge, Reason: g.Reason,
		Parts: parts, AllowUnknown: allowUnknown,
	})
}

// PlanFlags holds the flags of every command that changes a plan.
type PlanFlags struct {
	PreviewFlags
	WaitFlag
	Shared bool `help:"Make the change although other apps or kinds read the same config."`
}

func (r *Rules) savePlan(ctx context.Context, command *kong.Context, f PlanFlags, zone *time.Location, p plan.Proposal) error {
	return r.changePlan(ctx, command, f, zone, func(c plan.Confirmation) (api.Plan, error) {
		p.Confirmation = c
		return retried[api.Plan](ctx, r.Node, http.MethodPut, "rules/plan", nil, p)
	})
}

// changePlan previews and confirms a request as the flags ask, sends it, and waits for what it has changed to be verified.
func (r *Rules) changePlan(ctx context.Context, command *kong.Context, f PlanFlags, zone *time.Location, send func(plan.Confirmation) (api.Plan, error)) error {
	confirmation := plan.Confirmation{Shared: f.Shared}
	if f.DryRun || f.Ask {
		preview, err := send(plan.Confirmation{DryRun: true})
		if err == nil {
			err = printLines(command.Stdout, planLines(preview, zone, true))
		}
		if err == nil && !f.DryRun {
			err = r.confirm(ctx, command)
		}
		if err != nil || f.DryRun {
			return err
		}
		confirmation.IfRevision = &preview.Revision
		confirmation.Shared = f.Shared || slices.ContainsFunc(preview.Parts, func(p api.PlanPart) bool { return len(p.Reaches) > 0 })
	}
	saved, err := send(confirmation)
	if err != nil {
		return err
	}
	err = cmp.Or(printLines(command.Stdout, planLines(saved, zone, false)), planError(saved))
	if saved.State == plan.Scheduled {
		fmt.Fprintf(command.Stderr, "To see, move or cancel it: muster rules plan status|move|undo %s\n", strconv.QuoteToGraphic(saved.Name))
	}
	deadline := f.deadline()
	for _, part := range saved.Parts {
		if part.State == plan.Started || part.State == plan.Undone {
			err = errors.Join(err, r.await(ctx, command.Stdout, listOf(part.App, part.Kind), anyVersion, deadline))
		}
	}
	return err
}

// PlanFile holds the arguments of a command that reads a plan.
type PlanFile struct {
	File string `arg:"" help:"A YAML or JSON file, or - for standard input."`
	AtFlag
	AllowUnknown bool `help:"Admit fields that neither Muster nor the current rules know."`
}

func (f PlanFile) run(ctx context.Context, command *kong.Context, rules *Rules, flags PlanFlags, reason string) error {
	at, zone, err := f.start()
	if err != nil {
		return err
	}
	text, err := readText(f.File, rulefile.MaxBytes)
	var file rulefile.Plan
	if err == nil {
		file, err = rulefile.ReadPlan(text)
	}
	var p plan.Proposal
	if err == nil {
		p, err = proposalOf(file, at)
	}
	if err != nil {
		return BadUsage.Errorf("%s: %s", printable(f.File), printable(err.Error()))
	}
	if own, err := when.Zone(file.Settings["zone"].Text); f.Zone.Zone == "" && err == nil {
		zone = own
	}
	p.Reason, p.AllowUnknown = cmp.Or(reason, p.Reason), f.AllowUnknown
	err = rules.savePlan(ctx, command, flags, zone, p)
	if problem, _ := errors.AsType[apiError](err); problem.Part > 0 && problem.Part <= len(p.Parts) {
		lists := slices.Concat(file.Set, file.Unset)
		list := lists[slices.IndexFunc(lists, func(l rulefile.List) bool {
			return l.App == p.Parts[problem.Part-1].App && l.Kind == p.Parts[problem.Part-1].Kind
		})]
		return fmt.Errorf("%s: line %d: %w", printable(f.File), list.Line(problem.Rule, problem.Field), err)
	}
	return err
}

// proposalOf takes the file's start time unless at is set.
func proposalOf(file rulefile.Plan, at string) (p plan.Proposal, err error) {
	text := func(name string) string { return file.Settings[name].Text }
	p = plan.Proposal{Name: text("plan"), At: at, ExpiresIn: text("expiresIn"), Expiry: rulebook.ExpiryChoice(text("expiry")), Judge: text("judge"), Reason: text("reason")}
	mistake := func(name string, err error) error {
		return fmt.Errorf("line %d: %s: %w", file.Settings[name].Line, name, err)
	}
	zone, err := when.Zone(text("zone"))
	if err != nil {
		return p, mistake("zone", err)
	}
	if at == "" && text("at") != "" {
		if p.At, err = startTime(text("at"), time.Now().In(zone)); err != nil {
			return p, mistake("at", err)
		}
		// The machine that applies a file is often not in its author's zone.
		if _, err := when.Future(text("at"), time.Now()); err != nil && text("zone") == "" {
			return p, mistake("at", errors.New("it does not say in which time zone: add zone, such as Asia/Shanghai"))
		}
	}
	if p.CanaryPercent, err = strconv.Atoi(strings.TrimSuffix(cmp.Or(text("canary"), "0"), "%")); err != nil {
		return p, mistake("canary", errors.New("it must be a percentage of the machines, such as 10"))
	}
	for _, l := range file.Set {
		p.Parts = append(p.Parts, plan.Draft{App: l.App, Kind: l.Kind, Patch: rulebook.Patch{Set: l.Rules}, IfVersion: l.Version})
	}
	for _, l := range file.Unset {
		at := slices.IndexFunc(p.Parts, func(d plan.Draft) bool { return d.App == l.App && d.Kind == l.Kind })
		if at < 0 {
			at, p.Parts = len(p.Parts), append(p.Parts, plan.Draft{App: l.App, Kind: l.Kind, IfVersion: l.Version})
		}
		p.Parts[at].Unset = l.Rules
	}
	return p, nil
}

type applyPlan struct {
	PlanFile
	ReasonFlag
	PlanFlags
}

func (a applyPlan) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	if a.Ask && a.File == "-" {
		return BadUsage.Errorf("--ask reads the answer from standard input, so the rules must come from a file")
	}
	return a.run(ctx, command, rules, a.PlanFlags, a.Reason)
}

type diffPlan struct{ PlanFile }

func (d diffPlan) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	return d.run(ctx, command, rules, PlanFlags{PreviewFlags: PreviewFlags{DryRun: true}}, "")
}

// PlanArgument is the plan that a command is about.
type PlanArgument struct {
	Name string `arg:"" help:"The plan's name."`
}

type movePlan struct {
	PlanArgument
	AtFlag
	ExpiresIn string `placeholder:"LENGTH" help:"Let it last this long, such as 3h."`
	PlanFlags
}

func (m movePlan) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	at, zone, err := m.start()
	if err != nil {
		return err
	}
	return rules.changePlan(ctx, command, m.PlanFlags, zone, func(c plan.Confirmation) (api.Plan, error) {
		return retried[api.Plan](ctx, rules.Node, http.MethodPost, "rules/plan/move", parameters("name", m.Name), api.PlanMove{At: at, ExpiresIn: m.ExpiresIn, Confirmation: c})
	})
}

type undoPlan struct {
	PlanArgument
	ReasonFlag
	PreviewFlags
	WaitFlag
	Zone
}

func (u undoPlan) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	now, err := u.now()
	if err != nil {
		return err
	}
	return rules.changePlan(ctx, command, PlanFlags{PreviewFlags: u.PreviewFlags, WaitFlag: u.WaitFlag}, now.Location(), func(c plan.Confirmation) (api.Plan, error) {
		return retried[api.Plan](ctx, rules.Node, http.MethodPost, "rules/plan/undo", parameters("name", u.Name), api.PlanUndo{Reason: u.Reason, Confirmation: c})
	})
}
