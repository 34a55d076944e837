package console

import (
	"context"
	"strings"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/datasource/apollo"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

func (c console) ruleSources(ctx context.Context, q *AppParameter) (s api.RuleSources, err error) {
	app, err := c.knownApp(ctx, q.App)
	if err != nil {
		return s, err
	}
	s.Bound, s.Centres = app.Sources, []string{}
	for _, one := range c.Rules.Sources.Centres() {
		s.Centres = append(s.Centres, one.Info().Server)
	}
	s.Proposals, err = c.Centres.Proposals(ctx, app)
	return s, err
}

// bindRules is only for an admin of all apps, since a config may be another app's, or hold anything else.
func (c console) bindRules(ctx context.Context, q *onKind[api.RuleBinding]) (answer api.RuleOutcome, err error) {
	b, locations := q.Body, []string{}
	if b.Location != "" {
		locations = append(locations, strings.TrimSpace(b.Location))
	}
	if n := b.Nacos; n != nil {
		locations = append(locations, nacos.Location(strings.TrimSpace(n.Namespace), strings.TrimSpace(n.Group), strings.TrimSpace(n.DataID)))
	}
	if a := b.Apollo; a != nil {
		locations = append(locations, apollo.Location(strings.TrimSpace(a.Env), strings.TrimSpace(a.AppID), strings.TrimSpace(a.Cluster), strings.TrimSpace(a.Namespace), strings.TrimSpace(a.Key)))
	}
	if len(locations) != 1 {
		return answer, badRequest("give one of location, nacos and apollo")
	}
	if _, err := c.knownApp(ctx, q.App); err != nil {
		return answer, err
	}
	r := rulebook.Request{App: q.App, Kind: q.Kind, IfVersion: rulebook.AnyVersion, Author: audit.Actor(ctx), Reason: b.Reason, DryRun: b.DryRun}
	if b.IfVersion != nil {
		r.IfVersion = *b.IfVersion
	}
	bound, err := c.Centres.Bind(ctx, r, centre.Binding{Location: locations[0], Create: b.Create, IfRevision: b.IfRevision})
	return api.RuleOutcome{Outcome: bound.Outcome, Source: locations[0], Revision: bound.Revision, Remarks: bound.Remarks}, err
}

func (c console) unbindRules(ctx context.Context, q *onKind[api.RuleStep]) (rulebook.Outcome, error) {
	return c.Rules.Unbind(ctx, stepRequest(ctx, q))
}

func (c console) pushRules(ctx context.Context, q *onKind[api.RuleStep]) (api.RuleOutcome, error) {
	answer, err := withWarnings(c, c.overwriting(rulebook.Push))(ctx, q)
	answer.Remarks = []string{centre.PushLasts}
	return answer, err
}
