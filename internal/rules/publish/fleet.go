package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
	"github.com/muster-metrics/muster/transport"
)

// A Fleet adds to relay.Fleet the questions about rules that every worker answers. It is safe for concurrent use.
type Fleet struct {
	*relay.Fleet
	// Tokens assigns token servers and clients.
	Tokens  tokenserver.Control
	book    rulebook.Book
	results peer.Method[statusRequest, statusReport]
	observe peer.Method[survey, []Observed]
}

// NewFleet returns a fleet, and makes this node answer for the publisher's machines and the writer's documents.
func NewFleet(network *peer.Network, machines *relay.Fleet, p *Publisher, w *SourceWriter, book rulebook.Book) *Fleet {
	checkPort := peer.Define(network, "token-port", p.portProblem)
	p.fleet = &Fleet{
		Fleet: machines,
		book:  book,
		Tokens: tokenserver.Control{Fleet: machines, Keeper: book, PortProblem: func(ctx context.Context, target discovery.Target) (problem string) {
			if node, err := machines.Owner(ctx, target.Item()); err == nil {
				problem, _ = checkPort.Call(ctx, node, target.Item()) // a worker that does not answer cannot tell
			}
			return problem
		}},
		results: peer.Define(network, "rule-results", func(_ context.Context, r statusRequest) (statusReport, error) { return p.status(r, w), nil }),
		observe: peer.Define(network, "rule-survey", p.survey).Within(surveyTimeout + surveyTimeout/2),
	}
	return p.fleet
}

// portProblem is tokenserver.PortProblem for the machine with this item name.
func (p *Publisher) portProblem(ctx context.Context, item string) (string, error) {
	target := p.Target(item)
	if target == nil {
		return "", relay.ErrNoWorker
	}
	call := relay.Direct(p.config.Client, *target)
	state, err := tokenserver.Read(ctx, call)
	if err != nil || state.Server == nil {
		return "", err
	}
	return tokenserver.PortProblem(ctx, call, p.config.pingerFor(*target), target.Endpoint().Address.Addr(), *state.Server), nil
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
	// Tokens is for the app's machines, and for other apps' that serve it tokens.
	Tokens map[string]tokenReport `json:",omitempty"`
	// Contested has each machine whose address this app and another both announce. It may be listed under either app.
	Contested []discovery.Target `json:",omitempty"`
}

func (p *Publisher) status(request statusRequest, w *SourceWriter) statusReport {
	r := statusReport{Machines: map[string]map[rule.Kind]Result{}, Problems: map[rule.Kind]string{}, Tokens: map[string]tokenReport{}}
	for _, m := range p.owned("") {
		target, tokens := m.target.Load(), m.tokenReport.Load()
		ours := target.App == request.App
		if ours {
			r.Machines[target.Address().String()] = *cmp.Or(m.results.Load(), new(map[rule.Kind]Result))
		}
		if target.Rival.Alive && (ours || target.Rival.App == request.App) {
			r.Contested = append(r.Contested, *target)
		}
		if tokens != nil && !tokens.Checked.IsZero() && (ours || tokens.Apps[request.App].Kinds != nil) {
			r.Tokens[target.Address().String()] = *tokens
		}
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
	return f.statusOf(ctx, app, versions, targets)
}

func (f *Fleet) statusOf(ctx context.Context, app rulebook.App, versions map[rule.Kind]rulebook.Version, targets []discovery.Target) ([]Publication, error) {
	reports, _ := f.results.CallAll(ctx, statusRequest{app.Name, app.Znodes}, peer.Roles()...) // a silent node's machines show as pending
	targets, hides := withContested(app.Name, targets, reports), access.Hides(ctx)
	for i, target := range targets {
		if hides(target.Rival.App) {
			targets[i].Rival.App = ""
		}
	}
	all := []Publication{}
	for _, kind := range rule.Kinds() {
		if version, wanted := versions[kind]; wanted {
			j := newJudge(app.Name, kind, version)
			if head := app.Kinds[rule.API]; kind == rule.Gateway && head.Adopted {
				groups, err := f.book.Version(ctx, app.Name, rule.API, head.Version)
				if err != nil {
					return nil, err
				}
				j.apiGroups = &groups
			}
			all = append(all, j.publication(targets, reports))
		}
	}
	return all, nil
}

// withContested marks the targets whose address another live app announces too. The two take the address from each other
// with each heartbeat, so it also adds those that have just lost it.
func withContested(app string, targets []discovery.Target, reports []statusReport) []discovery.Target {
	for _, r := range reports {
		for _, target := range r.Contested {
			if target.App != app {
				target = discovery.Target{Machine: transport.Machine{App: app, IP: target.IP, Port: target.Port}, Rival: discovery.Rival{App: target.App, Alive: true}}
			}
			if at := slices.IndexFunc(targets, func(t discovery.Target) bool { return t.Address() == target.Address() }); at >= 0 {
				targets[at].Rival = target.Rival
			} else {
				targets = append(targets, target)
			}
		}
	}
	return targets
}

func (j *judge) publication(targets []discovery.Target, reports []statusReport) Publication {
	kind, version := j.kind, j.version
	p := Publication{Kind: kind, Version: version.Number, Machines: []Result{}}
	for _, r := range reports {
		p.Problem = cmp.Or(p.Problem, r.Problems[kind])
		for address, report := range r.Tokens {
			if report.Checked.After(j.tokens[address].Checked) {
				j.tokens[address] = report
			}
		}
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
		result = j.apply(target, result)
		result.Machine, result.Hostname, result.Canary = address, target.Hostname, canary
		p.Machines = append(p.Machines, result)
		p.Expected++
		switch result.State {
		case Verified:
			p.Verified++
			if p.Checked.IsZero() || result.Checked.Before(p.Checked) {
				p.Checked = result.Checked
			}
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
