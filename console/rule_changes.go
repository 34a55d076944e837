package console

import (
	"cmp"
	"context"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/when"
)

// An onKind is a request to change one kind of an app's rules.
type onKind[T any] struct {
	OneKind
	Body T
}

// An onApp is a request about a whole app.
type onApp[T any] struct {
	AppParameter
	Body T
}

func (c console) parseGuard(ctx context.Context, q OneKind, g api.RuleGuarded) (r rulebook.Request, guard rulebook.Guard, err error) {
	r = rulebook.Request{App: q.App, Kind: q.Kind, IfVersion: g.IfVersion, Author: audit.Actor(ctx), Reason: g.Reason, Shared: g.Shared, DryRun: g.DryRun}
	if g.ExpiresIn != "" {
		if guard.Expiry, err = when.Length(g.ExpiresIn); err != nil || guard.Expiry <= 0 {
			return r, guard, badRequest("expiresIn %.64q is not a length of time such as 30m or 2h", g.ExpiresIn)
		}
	}
	if g.Judge != "" {
		if guard.Judge, err = when.Length(g.Judge); err != nil || guard.Judge <= 0 {
			return r, guard, badRequest("judge %.64q is not a length of time such as 5m", g.Judge)
		}
	}
	guard.Existing, guard.Percent, guard.Shown = g.Expiry, g.CanaryPercent, g.CanaryMachines
	if guard.Percent == 0 || guard.Percent == rulebook.Everywhere {
		return r, guard, nil
	}
	guard.Machines, err = c.Fleet.Candidates(ctx, q.App, q.Kind)
	return r, guard, err
}

func (c console) changeRules(ctx context.Context, q *onKind[api.RuleEdit]) (rulebook.Outcome, error) {
	r, guard, err := c.parseGuard(ctx, q.OneKind, q.Body.RuleGuarded)
	if err != nil {
		return rulebook.Outcome{}, err
	}
	if q.Body.Rules == nil {
		return rulebook.Outcome{}, badRequest("rules is null: send [] to remove all")
	}
	return c.Rules.Change(ctx, r, rulebook.Proposal{
		Rules: q.Body.Rules, Base: q.Body.BaseVersion, Retime: q.Body.Retime, OutsideCanary: q.Body.OutsideCanary, AllowUnknown: q.Body.AllowUnknown, Guard: guard,
	})
}

func (c console) rollBack(ctx context.Context, q *onKind[api.RuleRollback]) (rulebook.Outcome, error) {
	r, guard, err := c.parseGuard(ctx, q.OneKind, q.Body.RuleGuarded)
	if err != nil {
		return rulebook.Outcome{}, err
	}
	return c.Rules.Rollback(ctx, r, q.Body.To, guard)
}

func stepRequest(ctx context.Context, q *onKind[api.RuleStep]) rulebook.Request {
	b := q.Body
	return rulebook.Request{App: q.App, Kind: q.Kind, IfVersion: b.IfVersion, Author: audit.Actor(ctx), Reason: b.Reason, Shared: b.Shared, DryRun: b.DryRun}
}

func (c console) step(action rulebook.Action) func(context.Context, *onKind[api.RuleStep]) (rulebook.Outcome, error) {
	return func(ctx context.Context, q *onKind[api.RuleStep]) (rulebook.Outcome, error) {
		return c.Rules.Step(ctx, stepRequest(ctx, q), action)
	}
}

// overwriting is step for an action that changes no wanted rule. Its preview reads the machines, and shows what would be overwritten.
func (c console) overwriting(action rulebook.Action) func(context.Context, *onKind[api.RuleStep]) (rulebook.Outcome, error) {
	return func(ctx context.Context, q *onKind[api.RuleStep]) (rulebook.Outcome, error) {
		outcome, err := c.step(action)(ctx, q)
		if err != nil || outcome.Repeated || !q.Body.DryRun {
			return outcome, err
		}
		observed, err := c.Fleet.Observe(ctx, q.App, []rule.Kind{q.Kind})
		if err == nil {
			outcome.Groups = overwritten(observed[0], outcome.Version)
		}
		return outcome, err
	}
}

func (c console) configureRules(ctx context.Context, q *onApp[api.RuleNewSettings]) (rulebook.Settings, error) {
	znodes, err := parseKindKeys(q.Body.Znodes)
	// A path could belong to another app, or to something outside Muster, so only an admin of all apps may set one.
	if err == nil && len(znodes) > 0 {
		err = access.Require(ctx, access.Admin, "")
	}
	if err == nil {
		_, err = c.knownApp(ctx, q.App)
	}
	if err != nil {
		return rulebook.Settings{}, err
	}
	r := rulebook.Request{App: q.App, IfSettings: q.Body.IfSettings, Author: audit.Actor(ctx), Reason: q.Body.Reason}
	return c.Rules.Configure(ctx, r, func(s *rulebook.Settings) {
		s.Drift = cmp.Or(q.Body.Drift, s.Drift)
		for kind, path := range znodes {
			s.Znodes[kind] = strings.TrimSpace(path)
			if s.Znodes[kind] == "" {
				delete(s.Znodes, kind)
			}
		}
	})
}
