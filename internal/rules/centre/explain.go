package centre

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// Explain adds to an app's status what is wrong with its configs, and why a machine does not follow one.
func (s *Service) Explain(ctx context.Context, app rulebook.App, publications []publish.Publication) {
	var answers []problemReport
	if len(app.Sources) > 0 {
		answers, _ = s.askProblems.CallAll(ctx, app.Name, peer.Roles()...) // a follower that is silent counts as none
	}
	for i := range publications {
		p := &publications[i]
		c, err := s.configAt(app.Sources[p.Kind], p.Kind)
		if err != nil {
			s.explainYield(ctx, app, p)
			continue
		}
		p.Problem = fmt.Sprintf("no node is following %s now, so edits there go unseen and a change waits: each node needs --%s", c.server(), strings.ToLower(c.server()))
		for _, answer := range answers {
			if problems, follows := answer[c.server()]; follows {
				p.Problem = problems[p.Kind]
			}
		}
		p.Source, p.Waits = c.location, app.Waits(p.Kind)
		if !app.Kinds[p.Kind].Delivery.Pushed.IsZero() {
			p.Pushed = PushLasts
		}
		if p.Problem == "" && slices.ContainsFunc(p.Machines, func(m publish.Result) bool { return m.State == publish.Mismatch }) {
			s.explainMismatches(ctx, app.Name, c, p)
		}
	}
}

// PushLasts says how long the rules of an emergency push stay in force.
const PushLasts = "Muster pushes each version straight to the machines, also after a restart, until the config centre has the latest. " +
	"Until then a machine loses these rules if it restarts while Muster is down"

// explainYield names the config from which machines get the rules that Muster has stopped overwriting.
func (s *Service) explainYield(ctx context.Context, app rulebook.App, p *publish.Publication) {
	if app.Drift != rulebook.Repair || p.Problem != "" || !slices.ContainsFunc(p.Machines, func(m publish.Result) bool { return m.State == publish.Drift }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	proposals, _ := s.Proposals(ctx, app) // each machine's detail says enough without one
	if at := slices.IndexFunc(proposals, func(one Proposal) bool { return one.Kind == p.Kind && one.Match == Same }); at >= 0 {
		p.Problem = fmt.Sprintf("the machines get these rules from %s: muster rules source --proposed binds it", proposals[at].Location)
	}
}

func (s *Service) explainMismatches(ctx context.Context, app string, c config, p *publish.Publication) {
	targets, _ := s.Fleet.Targets(ctx, app) // without them the centre is asked only once
	heard, err := s.listenersOf(ctx, c, targets)
	if err != nil {
		return
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	main, err := c.Read(asking, c.location)
	if err != nil {
		return
	}
	for i, m := range p.Machines {
		address, err := netip.ParseAddrPort(m.Machine)
		if err != nil || m.State != publish.Mismatch {
			continue
		}
		revision, listens := heard[address.Addr()]
		shared := slices.ContainsFunc(targets, func(t discovery.Target) bool { return t.IP == address.Addr() && t.Port != address.Port() })
		const checkNames = "check the service's data-id, its group-id, whose default is DEFAULT_GROUP, and its namespace, which is an id and not a name"
		switch detail := &p.Machines[i].Detail; {
		case len(heard) == 0:
			*detail = fmt.Sprintf("nobody listens to %s: %s", c.location, checkNames)
		case !listens:
			*detail = fmt.Sprintf("%s has no listener to %s at this machine's IP: %s", c.server(), c.location, checkNames)
		case revision != main.Revision && !m.Canary:
			*detail = fmt.Sprintf("it listens to %s, but has other content: check whether a beta in %s names its IP", c.location, c.server())
		case shared:
			*detail = fmt.Sprintf("a process at its IP has got %s, but that may be another: %s. If those are right, it could not parse the content", c.location, checkNames)
		default:
			*detail = fmt.Sprintf("it has got %s, but has not loaded it: it could not parse the content, its rule-type is not this kind, or something else sets its rules. Its sentinel-record.log says which", c.location)
		}
	}
}
