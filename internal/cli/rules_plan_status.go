package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

type listPlans struct {
	App string `short:"a" predictor:"app" help:"Only the plans that change this app."`
	Zone
	JSON bool `name:"json" help:"Print the API's reply."`
}

func (l listPlans) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	now, err := l.now()
	if err != nil {
		return err
	}
	list, err := get[api.PlanList](ctx, rules.Node, "rules/plans", parameters("app", l.App))
	if err != nil {
		return err
	}
	rows := table{{"PLAN", "STATE", "FROM", "UNTIL", "APPS", "RULES", "AUTHOR", "REASON"}}
	for _, p := range list.Plans {
		apps, count := map[string]bool{}, 0
		for _, part := range p.Parts {
			apps[part.App], count = true, count+len(part.Set)+len(part.Unset)
		}
		rows.add(p.Name, string(p.State), localCell(p.At, now.Location()), localCell(p.Until, now.Location()), fmt.Sprint(len(apps)), fmt.Sprint(count), p.Author, p.Reason)
	}
	return show(command, l.JSON, list, rows)
}

type planStatus struct {
	PlanArgument
	Zone
	JSON bool `name:"json" help:"Print the API's reply."`
}

func (s planStatus) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	now, err := s.now()
	if err != nil {
		return err
	}
	p, err := get[api.Plan](ctx, rules.Node, "rules/plan", parameters("name", s.Name))
	if err != nil {
		return err
	}
	if s.JSON {
		return cmp.Or(printJSON(command.Stdout, p), planError(p))
	}
	return cmp.Or(printLines(command.Stdout, planLines(p, now.Location(), false)), planError(p))
}

// planError says why a plan is not, or will not be, in force as it was written.
func planError(p api.Plan) error {
	for _, part := range p.Parts {
		switch s := part.Status; {
		case part.State == plan.Missed, part.State == plan.Failed:
			return Incomplete.Errorf("the plan %q has not started in %q", p.Name, part.App)
		case part.State == plan.Scheduled && part.Cause != "":
			return Incomplete.Errorf("the plan %q would not start in %q as things are", p.Name, part.App)
		case part.State == plan.Started && s != nil && (s.Wanted < s.Changed || s.Verified < s.Expected || s.Expected == 0):
			return Incomplete.Errorf("the plan %q is not wholly in force in %q", p.Name, part.App)
		}
	}
	return nil
}

func planLines(p api.Plan, zone *time.Location, dryRun bool) []string {
	state := string(p.State)
	if p.Repeated {
		state += " (as it was saved before)"
	} else if dryRun {
		state = "would be " + state
	}
	heading := fmt.Sprintf("Plan %s: %s, from %s", printable(p.Name), state, localCell(p.At, zone))
	if !p.Until.IsZero() {
		heading += " until " + localCell(p.Until, zone)
	}
	if p.CanaryPercent != 0 {
		heading += fmt.Sprintf(", with a canary of %d%%", p.CanaryPercent)
	}
	if p.JudgeSeconds != 0 {
		heading += fmt.Sprint(" that is judged for ", time.Duration(p.JudgeSeconds)*time.Second)
	}
	if p.Uncopied {
		heading += ", not yet copied to the store"
	}
	lines := []string{heading}
	for _, part := range p.Parts {
		lines = append(lines, fmt.Sprintf("%s %s: %s", printable(part.App), part.Kind, partText(part)))
		if part.Cause != "" {
			lines = append(lines, "  "+said(part.Cause))
		}
		lines = slices.Concat(lines, changeLines(part.Kind, part.Groups, nil), warningLines(part.Warnings),
			sourceLines(api.RuleOutcome{Outcome: rulebook.Outcome{Reaches: part.Reaches}, Remarks: part.Remarks}))
	}
	return lines
}

func partText(part api.PlanPart) string {
	text := string(part.State)
	switch {
	case part.State == plan.Scheduled && part.Cause == "" && len(part.Groups) == 0:
		return text + ", with no change from the rules as they are now"
	case part.State == plan.Started:
		text += fmt.Sprint(" as version ", part.Version)
	}
	s := part.Status
	if s == nil {
		return text
	}
	if part.State == plan.Started && s.Wanted < s.Changed || part.State != plan.Started && s.Wanted > 0 {
		text += fmt.Sprintf(", and %d of its %d changes are still wanted", s.Wanted, s.Changed)
	}
	if s.Trial.Running() {
		text += ", in a canary that is being judged"
	} else if s.Canary {
		text += ", with a canary that waits for a person"
	}
	return text + fmt.Sprintf("; version %d is verified on %d of %d machines", s.Latest, s.Verified, s.Expected)
}
