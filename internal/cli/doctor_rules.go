package cli

import (
	"context"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/cli/doctor"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/transport"
)

// RuleReader returns the node as the doctor reads its rules.
func (n Node) RuleReader() doctor.RuleReader { return nodeRules{n} }

type nodeRules struct{ node Node }

func (r nodeRules) Machines(ctx context.Context) (all []discovery.Target, _ error) {
	list, err := get[api.TargetList](ctx, r.node, "targets", nil)
	for _, t := range list.Targets {
		all = append(all, discovery.Target{Machine: transport.Machine{App: t.App, IP: t.IP, Port: t.Port}})
	}
	return all, err
}

func (r nodeRules) Observe(ctx context.Context, app string, _ []discovery.Target) ([]publish.Observed, error) {
	observed, err := getIfKnown[api.RuleObservation](ctx, r.node, "rules/observed", app)
	return observed.Kinds, err
}

func (r nodeRules) RuleSources(ctx context.Context, app string) (api.RuleSources, error) {
	return getIfKnown[api.RuleSources](ctx, r.node, "rules/sources", app)
}

func (r nodeRules) RuleStatus(ctx context.Context, app string) (api.RuleStatus, error) {
	return getIfKnown[api.RuleStatus](ctx, r.node, "rules/status", app)
}

// getIfKnown returns the zero value if the app has just gone, or if the node is of a release without the route.
func getIfKnown[T any](ctx context.Context, node Node, path, app string) (T, error) {
	reply, err := get[T](ctx, node, path, parameters("app", app))
	if StatusOf(err) == NotFound {
		err = nil
	}
	return reply, err
}
