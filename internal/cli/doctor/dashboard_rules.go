package doctor

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
)

// sampledMachines is how many of an app's machines are asked for their rules.
const sampledMachines = 5

// DashboardRules is the RuleReader for a stock dashboard's fleet. It dials the machines itself.
type DashboardRules struct {
	Dashboard *stockdashboard.Client
	Routes    sentinel.Routes
	Client    *sentinel.Client
}

// Machines implements RuleReader.
func (d DashboardRules) Machines(ctx context.Context) (targets []discovery.Target, _ error) {
	listing, err := d.Dashboard.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range listing.Machines {
		if m.Alive {
			targets = append(targets, discovery.Target{Machine: m.Machine, Via: d.Routes.Endpoint(m.App, m.Address(), netip.Addr{})})
		}
	}
	return targets, nil
}

// Observe implements RuleReader. It leaves out a machine that does not answer, which StockDashboard reports.
func (d DashboardRules) Observe(ctx context.Context, _ string, machines []discovery.Target) (all []publish.Observed, _ error) {
	machines, failed := machines[:min(len(machines), sampledMachines)], map[int]bool{}
	for _, kind := range rule.Kinds() {
		var lists []publish.Held
		for i, target := range machines {
			if failed[i] {
				continue
			}
			reply, err := relay.Direct(d.Client, target)(ctx, publish.ReadCommand(kind))
			failed[i] = err != nil && !errors.Is(err, sentinel.ErrUnsupported)
			rules, unreadable := rule.ReadReply(kind, reply)
			if err != nil || unreadable != nil {
				continue
			}
			digest := rule.Digest(kind, rules)
			at := slices.IndexFunc(lists, func(held publish.Held) bool { return held.Digest == digest })
			if at < 0 {
				at, lists = len(lists), append(lists, publish.Held{Digest: digest, Rules: rules})
			}
			lists[at].Machines = append(lists[at].Machines, target.Address().String())
		}
		slices.SortStableFunc(lists, func(a, b publish.Held) int { return len(b.Machines) - len(a.Machines) })
		all = append(all, publish.Observed{Kind: kind, Lists: lists})
	}
	return all, ctx.Err()
}

// RuleSources implements RuleReader.
func (DashboardRules) RuleSources(context.Context, string) (none api.RuleSources, _ error) {
	return none, nil
}

// RuleStatus implements RuleReader.
func (DashboardRules) RuleStatus(context.Context, string) (none api.RuleStatus, _ error) {
	return none, nil
}
