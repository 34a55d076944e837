package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// ErrNoWorker reports a machine that no worker answers for.
var ErrNoWorker = errors.New("no worker has the machine: it has just arrived, its worker is being replaced, or --allow-targets leaves it out")

// A Fleet reaches any machine through its worker, from any node. It is safe for concurrent use.
type Fleet struct {
	// Targets returns an app's announced machines.
	Targets func(ctx context.Context, app string) ([]discovery.Target, error)
	// Apps returns those that have any.
	Apps func(ctx context.Context) ([]string, error)

	results peer.Method[inquiry, report]
	observe peer.Method[survey, []Observed]
	find    peer.Method[string, string]
	call    peer.Method[relayed, answer]
}

// NewFleet also makes this node, which others reach at self, answer for the publisher's machines.
func NewFleet(network *peer.Network, self string, p *Publisher, znodes *rulebook.Writer, d *discovery.Discovery) *Fleet {
	return &Fleet{
		Targets: d.Targets, Apps: d.Apps,
		results: peer.Define(network, "rule-results", func(_ context.Context, i inquiry) (report, error) { return p.report(i, znodes), nil }),
		observe: peer.Define(network, "rule-survey", p.survey).Within(surveyTimeout + surveyTimeout/2),
		call:    peer.Define(network, "command", p.relay),
		find: peer.Define(network, "owner", func(_ context.Context, item string) (string, error) {
			if p.target(item) == nil {
				return "", nil
			}
			return self, nil
		}),
	}
}

func (p *Publisher) target(item string) *discovery.Target {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.machines[item]; m != nil {
		return m.target.Load()
	}
	return nil
}

type relayed struct {
	Item    string
	Command sentinel.Command
}

type answer struct {
	Reply []byte
	Error string
	// Cause is the index in causes of what Error wraps, plus 1.
	Cause int
}

// causes are the errors that keep their identity between nodes. New ones go last.
var causes = []error{ErrNoWorker, ErrUntrusted, sentinel.ErrUnsupported, sentinel.ErrNotSaved, sentinel.ErrRefused, sentinel.ErrUnreachable}

type relayedError struct {
	text  string
	cause error
}

func (e relayedError) Error() string { return e.text }
func (e relayedError) Unwrap() error { return e.cause }

func (p *Publisher) relay(ctx context.Context, r relayed) (a answer, err error) {
	switch target := p.target(r.Item); {
	case target == nil:
		err = ErrNoWorker
	case r.Command.Write && !target.Verified():
		err = ErrUntrusted
	default:
		a.Reply, err = p.config.Client.Call(ctx, target.Endpoint(), target.Version, r.Command)
	}
	if err != nil {
		a.Error, a.Cause = err.Error(), 1+slices.IndexFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	}
	return a, nil
}

// Call runs a command on a machine. The caller audits a write. The error wraps
// ErrNoWorker, ErrUntrusted, or one of package sentinel's that is among causes.
func (f *Fleet) Call(ctx context.Context, target discovery.Target, command sentinel.Command) ([]byte, error) {
	nodes, err := f.find.CallAll(ctx, target.Item(), peer.Fetcher)
	node := cmp.Or(nodes...)
	if node == "" {
		return nil, errors.Join(ErrNoWorker, err)
	}
	a, err := f.call.Call(ctx, node, relayed{target.Item(), command})
	if err == nil && a.Error != "" {
		failed := relayedError{text: a.Error}
		if 0 < a.Cause && a.Cause <= len(causes) {
			failed.cause = causes[a.Cause-1]
		}
		err = failed
	}
	return a.Reply, err
}

// ErrNoMachine reports an address that is not among an app's machines.
var ErrNoMachine = errors.New("no such machine")

// Machine returns the app's machine at the address, or any app's if that is empty.
func (f *Fleet) Machine(ctx context.Context, app string, address netip.AddrPort) (discovery.Target, error) {
	targets, err := f.Targets(ctx, app)
	if at := slices.IndexFunc(targets, func(t discovery.Target) bool { return t.Address() == address }); at >= 0 {
		return targets[at], nil
	}
	return discovery.Target{}, cmp.Or(err, fmt.Errorf("%w: app %.64q has none at %s", ErrNoMachine, app, address))
}

// Ask runs a command that only reads, and decodes its reply.
func Ask[T any](ctx context.Context, f *Fleet, target discovery.Target, name string, parameters url.Values) (reply T, err error) {
	text, err := f.Call(ctx, target, sentinel.Command{Name: name, Parameters: parameters})
	if err == nil && json.Unmarshal(text, &reply) != nil {
		err = sentinel.ErrNotSentinel // the decoder's words can quote the reply
	}
	return reply, err
}

// Each calls work for every target, some at a time, and returns the errors in their order.
func Each(targets []discovery.Target, work func(i int) error) []error {
	const atOnce = 64
	var group errgroup.Group
	group.SetLimit(atOnce)
	errs := make([]error, len(targets))
	for i := range targets {
		group.Go(func() error { errs[i] = work(i); return nil })
	}
	_ = group.Wait() // none returns an error
	return errs
}

type inquiry struct {
	App    string
	Znodes map[rule.Kind]string
}

// A report is one node's results for an app.
type report struct {
	Machines map[string]map[rule.Kind]Result
	Problems map[rule.Kind]string
}

func (p *Publisher) report(i inquiry, znodes *rulebook.Writer) report {
	r := report{Machines: map[string]map[rule.Kind]Result{}, Problems: map[rule.Kind]string{}}
	for _, m := range p.owned(i.App) {
		r.Machines[m.target.Load().Address().String()] = *cmp.Or(m.results.Load(), new(map[rule.Kind]Result))
	}
	for kind, path := range i.Znodes {
		r.Problems[kind] = znodes.Problem(path)
	}
	return r
}

// Status says how far the given versions are in force, machine by machine.
func (f *Fleet) Status(ctx context.Context, app rulebook.App, versions map[rule.Kind]rulebook.Version) ([]Publication, error) {
	targets, err := f.Targets(ctx, app.Name)
	if err != nil {
		return nil, err
	}
	reports, _ := f.results.CallAll(ctx, inquiry{app.Name, app.Znodes}, peer.Roles()...) // a silent node's machines show as pending
	all := []Publication{}
	for _, kind := range rule.Kinds() {
		if version, wanted := versions[kind]; wanted {
			all = append(all, publication(kind, version, targets, reports))
		}
	}
	return all, nil
}

func publication(kind rule.Kind, version rulebook.Version, targets []discovery.Target, reports []report) Publication {
	p := Publication{Kind: kind, Version: version.Number, Machines: []Result{}}
	for _, r := range reports {
		p.Problem = cmp.Or(p.Problem, r.Problems[kind])
	}
	for _, target := range targets {
		address := target.Address().String()
		result := Result{State: Pending, Version: version.Number, Detail: ErrNoWorker.Error()}
		for _, r := range reports {
			if own, has := r.Machines[address]; own[kind].Version == version.Number && !own[kind].Checked.Before(result.Checked) {
				result = own[kind]
			} else if has && result.Checked.IsZero() {
				result.Detail = ""
			}
		}
		rules, canary := version.For(address)
		if result.State == Unsupported && len(rules) == 0 {
			continue
		}
		result.Machine, result.Hostname, result.Canary = address, target.Hostname, canary
		p.Machines = append(p.Machines, result)
		switch p.Expected++; result.State {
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
