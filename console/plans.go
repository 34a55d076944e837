package console

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// registerPlans admits an editor of any app. Package plan checks the role on each of a plan's own.
func (c console) registerPlans(v1 routes) {
	op := func(method, path, id, summary string) huma.Operation {
		return huma.Operation{Method: method, Path: "/rules" + path, OperationID: id, Summary: summary, MaxBodyBytes: maxRulesBytes}
	}
	get(v1, appViewer, "/rules/plans", "listPlans", "Changes that start by themselves", c.plans)
	handleWithin(v1, appViewer, op(http.MethodGet, "/plan", "getPlan", "One plan, with its diff and its status"), checkTimeout, c.plan)
	handleWithin(v1, appEditor, op(http.MethodPut, "/plan", "savePlan", "Change single rules of one app or many, now or at some time"), checkTimeout, c.savePlan)
	handleWithin(v1, appEditor, op(http.MethodPost, "/plan/move", "movePlan", "Change the time of a plan that has not started"), checkTimeout, c.movePlan)
	handleWithin(v1, appEditor, op(http.MethodPost, "/plan/undo", "undoPlan", "Cancel a plan, or take its changes back"), checkTimeout, c.undoPlan)
}

// PlanParameter names the plan that a request is about.
type PlanParameter struct {
	Name string `query:"name" required:"true" maxLength:"100"`
}

type onPlan[T any] struct {
	PlanParameter
	Body T
}

// shown returns a plan as the caller may see it, and where each of those parts is in the whole.
func (c console) shown(ctx context.Context, p plan.Plan) (shown api.Plan, places []int) {
	now, hides, all := c.Plans.Now(), access.Hides(ctx), p.Parts
	shown, p.Parts = api.Plan{Name: p.Name, Revision: p.Revision, Author: p.Author, Saved: p.Saved, Terms: p.Terms}, nil
	for i, part := range all {
		if !hides(part.App) {
			p.Parts, places = append(p.Parts, part), append(places, i)
			shown.Parts = append(shown.Parts, api.PlanPart{
				App: part.App, Kind: part.Kind, Patch: part.Patch, State: p.StateOf(part, now), Time: part.Time, Version: part.Version, Cause: part.Cause,
			})
		}
	}
	shown.State = p.State(now)
	return shown, places
}

type plansQuery struct {
	App string `query:"app" doc:"Only the plans that change it. By default all"`
}

func (c console) plans(ctx context.Context, q *plansQuery) (api.PlanList, error) {
	stored, err := c.Plans.List(ctx)
	list := api.PlanList{Plans: []api.Plan{}}
	for _, p := range stored {
		if shown, _ := c.shown(ctx, p); slices.ContainsFunc(shown.Parts, func(part api.PlanPart) bool { return q.App == "" || part.App == q.App }) {
			list.Plans = append(list.Plans, shown)
		}
	}
	order := func(p api.Plan) []int64 {
		if p.State == plan.Scheduled || p.State == plan.Started && !p.Until.IsZero() {
			return []int64{0, p.At.UnixMilli()}
		}
		return []int64{1, -p.At.UnixMilli()}
	}
	slices.SortStableFunc(list.Plans, func(a, b api.Plan) int { return slices.Compare(order(a), order(b)) })
	return list, err
}

func (c console) plan(ctx context.Context, q *PlanParameter) (api.Plan, error) {
	p, err := c.Plans.Get(ctx, q.Name)
	shown, places := c.shown(ctx, p)
	if err != nil || len(places) == 0 {
		return shown, cmp.Or(err, plan.ErrNoPlan)
	}
	shown.Uncopied = c.Plans.Uncopied()
	return shown, cmp.Or(relay.Each(places, func(i int) error { return c.describePart(ctx, p, p.Parts[places[i]], &shown.Parts[i]) })...)
}

func (c console) describePart(ctx context.Context, p plan.Plan, part plan.Part, shown *api.PlanPart) error {
	if part.State == plan.Scheduled {
		outcome, err := c.Plans.Preview(ctx, p, part)
		if shown.Groups = outcome.Groups; rulebook.Refused(err) {
			shown.Cause, err = "it would not start now: "+err.Error(), nil
		}
		return err
	}
	if part.Version == 0 {
		return nil
	}
	made := rulebook.Group{Name: rulebook.AllMachines, Changes: []rulebook.Effect{}}
	for _, change := range part.Made {
		listed := func(r rule.Rule) []rule.Rule {
			return slices.DeleteFunc([]rule.Rule{r}, func(r rule.Rule) bool { return r == nil })
		}
		for _, whole := range rule.Diff(part.Kind, listed(change.Before), listed(change.After)) {
			made.Changes = append(made.Changes, rulebook.Effect{Change: whole})
		}
	}
	app, publications, versions, err := c.publications(ctx, &SomeKinds{AppParameter{part.App}, part.Kind})
	head := app.Kinds[part.Kind]
	if canary := versions[part.Kind].Canary; canary != nil && canary.Others.Holds(part.Kind, part.Made) < versions[part.Kind].Holds(part.Kind, part.Made) {
		made.Name, made.Machines = rulebook.InCanary, canary.Machines
	}
	shown.Groups = []rulebook.Group{made}
	shown.Status = &api.PlanStatus{Changed: len(part.Made), Wanted: versions[part.Kind].Holds(part.Kind, part.Made), Latest: head.Version, Canary: head.Canary, Trial: head.Trial}
	for _, publication := range publications {
		shown.Status.Verified, shown.Status.Expected = publication.Verified, publication.Expected
	}
	return err
}

// answerPlan describes a plan after a request that only an editor of all its apps can make.
func (c console) answerPlan(ctx context.Context, saved plan.Saved, err error) (api.Plan, error) {
	if err != nil {
		return api.Plan{}, err
	}
	shown, _ := c.shown(ctx, saved.Plan)
	shown.Repeated, shown.Uncopied = saved.Repeated, c.Plans.Uncopied()
	relay.Each(saved.Previews, func(i int) error {
		part, outcome := &shown.Parts[i], saved.Previews[i]
		if part.Groups, part.Reaches = outcome.Groups, outcome.Reaches; outcome.Waits != "" {
			part.Remarks = []string{outcome.Waits}
		}
		if outcome.Action == rulebook.Edit && outcome.Changed {
			part.Warnings, part.Remarks = c.preflight.OfChange(ctx, part.App, part.Kind, outcome), append(part.Remarks, c.expectations(ctx, part.App, part.Kind, outcome)...)
		}
		return nil
	})
	return shown, nil
}

func (c console) savePlan(ctx context.Context, q *struct{ Body plan.Proposal }) (api.Plan, error) {
	saved, err := c.Plans.Save(ctx, q.Body)
	return c.answerPlan(ctx, saved, err)
}

// checkSeen answers for a plan of other apps as for none.
func (c console) checkSeen(ctx context.Context, name string) error {
	p, err := c.Plans.Get(ctx, name)
	if _, places := c.shown(ctx, p); err != nil || len(places) == 0 {
		return cmp.Or(err, plan.ErrNoPlan)
	}
	return nil
}

func (c console) movePlan(ctx context.Context, q *onPlan[api.PlanMove]) (api.Plan, error) {
	if err := c.checkSeen(ctx, q.Name); err != nil {
		return api.Plan{}, err
	}
	saved, err := c.Plans.Move(ctx, q.Name, q.Body.At, q.Body.ExpiresIn, q.Body.Confirmation)
	return c.answerPlan(ctx, saved, err)
}

func (c console) undoPlan(ctx context.Context, q *onPlan[api.PlanUndo]) (api.Plan, error) {
	if err := c.checkSeen(ctx, q.Name); err != nil {
		return api.Plan{}, err
	}
	saved, err := c.Plans.Undo(ctx, q.Name, q.Body.Reason, q.Body.Confirmation)
	return c.answerPlan(ctx, saved, err)
}
