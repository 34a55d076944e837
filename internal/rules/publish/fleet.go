package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A Fleet adds to relay.Fleet the questions about rules that every worker answers. It is safe for concurrent use.
type Fleet struct {
	*relay.Fleet
	results peer.Method[statusRequest, statusReport]
	observe peer.Method[survey, []Observed]
}

// NewFleet returns a fleet, and makes this node answer for the publisher's machines and the writer's documents.
func NewFleet(network *peer.Network, machines *relay.Fleet, p *Publisher, w *SourceWriter) *Fleet {
	return &Fleet{
		Fleet:   machines,
		results: peer.Define(network, "rule-results", func(_ context.Context, r statusRequest) (statusReport, error) { return p.status(r, w), nil }),
		observe: peer.Define(network, "rule-survey", p.survey).Within(surveyTimeout + surveyTimeout/2),
	}
}

// statusRequest and statusReport travel between nodes, so their JSON keys must not change.
type statusRequest struct {
	App       string
	Locations map[rule.Kind]string `json:"Znodes"`
}

// A statusReport is one node's results for an app.
type statusReport struct {
	Machines map[string]map[rule.Kind]Result
	Problems map[rule.Kind]string
}

func (p *Publisher) status(request statusRequest, w *SourceWriter) statusReport {
	r := statusReport{Machines: map[string]map[rule.Kind]Result{}, Problems: map[rule.Kind]string{}}
	for _, m := range p.owned(request.App) {
		r.Machines[m.target.Load().Address().String()] = *cmp.Or(m.results.Load(), new(map[rule.Kind]Result))
	}
	for kind, location := range request.Locations {
		r.Problems[kind] = w.Problem(location)
	}
	return r
}

// Status says how far the given versions are in force, machine by machine.
func (f *Fleet) Status(ctx context.Context, app rulebook.App, versions map[rule.Kind]rulebook.Version) ([]Publication, error) {
	targets, err := f.Targets(ctx, app.Name)
	if err != nil {
		return nil, err
	}
	reports, _ := f.results.CallAll(ctx, statusRequest{app.Name, app.Znodes}, peer.Roles()...) // a silent node's machines show as pending
	all := []Publication{}
	for _, kind := range rule.Kinds() {
		if version, wanted := versions[kind]; wanted {
			all = append(all, publication(kind, version, targets, reports))
		}
	}
	return all, nil
}

func publication(kind rule.Kind, version rulebook.Version, targets []discovery.Target, reports []statusReport) Publication {
	p := Publication{Kind: kind, Version: version.Number, Machines: []Result{}}
	for _, r := range reports {
		p.Problem = cmp.Or(p.Problem, r.Problems[kind])
	}
	for _, target := range targets {
		address := target.Address().String()
		result := Result{State: Pending, Version: version.Number, Detail: relay.ErrNoWorker.Error()}
		for _, r := range reports {
			// During a handover two workers report the machine. The later check wins.
			results, owned := r.Machines[address]
			if results[kind].Version == version.Number && !results[kind].Checked.Before(result.Checked) {
				result = results[kind]
			} else if owned && result.Checked.IsZero() {
				result.Detail = ""
			}
		}
		rules, canary := version.For(address)
		if result.State == Unsupported && len(rules) == 0 {
			continue
		}
		result.Machine, result.Hostname, result.Canary = address, target.Hostname, canary
		p.Machines = append(p.Machines, result)
		p.Expected++
		switch result.State {
		case Verified:
			p.Verified++
		case Pending:
			p.Pending++
		default:
		}
	}
	rank := map[State]int{Pending: 1, Verified: 2}
	slices.SortStableFunc(p.Machines, func(a, b Result) int { return rank[a.State] - rank[b.State] })
	p.Summary = fmt.Sprintf("%d of %d verified", p.Verified, p.Expected)
	return p
}
