package console

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// withWarnings adds to a change's outcome why the rules that it brings may not act.
func withWarnings[Body any](c console, change func(context.Context, *onKind[Body]) (rulebook.Outcome, error)) func(context.Context, *onKind[Body]) (api.RuleOutcome, error) {
	return func(ctx context.Context, q *onKind[Body]) (answer api.RuleOutcome, err error) {
		if answer.Outcome, err = change(ctx, q); err == nil {
			answer.Warnings = c.preflight.OfChange(ctx, q.App, q.Kind, answer.Outcome)
			answer.Remarks = c.expectations(ctx, q.App, q.Kind, answer.Outcome)
		}
		return answer, err
	}
}

// expectationTimeout keeps a store that hangs from holding up the answer to a change.
const expectationTimeout = 3 * time.Second

func (c console) expectations(ctx context.Context, app string, kind rule.Kind, o rulebook.Outcome) []string {
	if o.JudgeSeconds == 0 || !o.Changed {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, expectationTimeout)
	defer cancel()
	return c.Judge.Expectations(ctx, app, kind, o.Version)
}

func (c console) ruleStatus(ctx context.Context, q *SomeKinds) (status api.RuleStatus, err error) {
	app, publications, versions, err := c.publications(ctx, q)
	c.Centres.Explain(ctx, app, publications)
	status.Kinds, status.Uncopied = publications, c.Rules.Uncopied(q.App)
	if len(publications) > 0 {
		vanished, storeErr := c.vanished(ctx, q.App)
		status.Vanished, status.VanishedUnknown = vanished, storeErr != nil
	}
	for _, p := range publications {
		status.Warnings = slices.Concat(status.Warnings, c.preflight.UnknownNames(ctx, q.App, p.Kind, versions[p.Kind].Rules))
	}
	return status, err
}

type loggedResource struct {
	AppParameter
	Logged string `query:"logged" required:"true" maxLength:"4096" doc:"The name in the metrics"`
}

// RuleResource is the name that a rule must have to act on a resource.
type RuleResource struct {
	Resource string `json:"resource"`
}

func (c console) ruleResource(ctx context.Context, q *loggedResource) (RuleResource, error) {
	return RuleResource{c.preflight.RealName(ctx, q.App, q.Logged)}, nil
}
