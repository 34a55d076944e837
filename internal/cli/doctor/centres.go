package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/transport"
)

const (
	// appsAtOnce stays below the number of requests that a node takes from one client.
	appsAtOnce = 4
	// mostFailures ends the search for configs. Otherwise a centre that hangs would cost a time-out for each app.
	mostFailures = 4
)

// A RuleReader tells which machines there are, and what is known of their rules. It is safe for concurrent use.
type RuleReader interface {
	// Machines lists those of all apps.
	Machines(ctx context.Context) ([]discovery.Target, error)
	// Observe reads every kind from the machines, which are those of one app.
	Observe(ctx context.Context, app string, machines []discovery.Target) ([]publish.Observed, error)
	// RuleSources and RuleStatus return the zero value if no node knows the app.
	RuleSources(ctx context.Context, app string) (api.RuleSources, error)
	RuleStatus(ctx context.Context, app string) (api.RuleStatus, error)
}

// Centres checks the configs in the config centres that the node knows, and in the doctor's own. The reader is nil if
// no machine can be read. App is empty for all.
func Centres(own datasource.Sources, reader RuleReader, app string) Check {
	return func(ctx context.Context, r *Report) {
		s := configSearch{reader: reader, report: r, own: datasource.Sources{}, machines: map[string][]discovery.Target{}, judged: map[string]bool{}}
		documents := map[string]datasource.Document{}
		for _, scheme := range slices.Sorted(maps.Keys(own)) {
			if c, is := own[scheme].(datasource.Centre); is && c.Known() {
				defer c.Disconnect()
				found, err := c.Find(ctx, app)
				if err != nil {
					r.add(Error, ConfigCentre, "centre", err.Error(), fmt.Sprintf("Check %s, the way to it, and the --%s… flags.", c.Info().Server, scheme))
					continue
				}
				r.checked("%s answers, and lets the doctor read its configs", c.Info().Server)
				s.own[scheme] = c
				maps.Copy(documents, found)
			}
		}
		if reader != nil {
			s.checkApps(ctx, app)
		}
		if len(s.own) > 0 && len(s.machines) == 0 {
			r.add(Note, ConfigCentre, "not_checked", "without machines no binding is proposed, and only up to 500 configs with Sentinel's or the app's name are read",
				"Run the doctor with a node, or with --dashboard and without --no-probe.")
		}
		for _, p := range centre.UnreadableAmong(documents) {
			if !s.judged[p.Location] && strings.Contains(strings.ToLower(p.Location), strings.ToLower(app)) {
				r.addProposal(app, p, false)
			}
		}
	}
}

// A configSearch looks at the configs of several apps at a time. It implements centre.Machines.
type configSearch struct {
	reader RuleReader
	// own has the doctor's centres that answer.
	own      datasource.Sources
	machines map[string][]discovery.Target // by app

	mu     sync.Mutex
	report *Report
	// judged has the locations of which more is known than their name.
	judged   map[string]bool
	failures []error
	// searched counts the apps that were compared with a centre, and done those for which nothing failed.
	searched, done int
}

func (s *configSearch) Apps(context.Context) ([]string, error) {
	return slices.Sorted(maps.Keys(s.machines)), nil
}

func (s *configSearch) Targets(_ context.Context, app string) ([]discovery.Target, error) {
	return s.machines[app], nil
}

func (s *configSearch) Observe(ctx context.Context, app string, kinds []rule.Kind) ([]publish.Observed, error) {
	all, err := s.reader.Observe(ctx, app, s.machines[app])
	return slices.DeleteFunc(all, func(held publish.Observed) bool { return !slices.Contains(kinds, held.Kind) }), err
}

func (s *configSearch) checkApps(ctx context.Context, only string) {
	targets, err := s.reader.Machines(ctx)
	if err != nil {
		return // the check of the node or the dashboard reports that
	}
	for _, target := range targets {
		s.machines[target.App] = append(s.machines[target.App], target)
	}
	apps := slices.Sorted(maps.Keys(s.machines))
	if only != "" {
		apps = []string{only}
	}
	var group errgroup.Group
	group.SetLimit(appsAtOnce)
	for i := 0; i < len(apps) && ctx.Err() == nil; i++ {
		group.Go(func() error { s.checkApp(ctx, apps[i]); return nil })
	}
	_ = group.Wait() // the errors are in failures
	if s.searched > 0 {
		s.report.checked("Looked for the configs of %d apps", s.searched)
	}
	switch left := fmt.Sprintf("the configs of %d of %d apps were not checked", len(apps)-s.done, len(apps)); {
	case s.done == len(apps):
	case ctx.Err() != nil:
		s.report.add(Warning, ConfigCentre, "out_of_time", left+" in time", fixTime)
	default:
		s.report.add(Warning, ConfigCentre, "not_checked", fmt.Sprintf("%s: %v", left, s.failures[0]), "Check the config centre, and the node's way to it.")
	}
}

// search asks the node, and then looks in those of the doctor's centres that the node does not know.
func (s *configSearch) search(ctx context.Context, app string) (api.RuleSources, error) {
	s.mu.Lock()
	failures := s.failures
	s.mu.Unlock()
	if len(failures) >= mostFailures {
		return api.RuleSources{}, failures[0]
	}
	found, err := s.reader.RuleSources(ctx, app)
	unknown := maps.Clone(s.own)
	maps.DeleteFunc(unknown, func(_ string, c datasource.Source) bool { return slices.Contains(found.Centres, c.Info().Server) })
	if err != nil || len(unknown) == 0 {
		return found, err
	}
	more, err := centre.Propose(ctx, unknown, s, rulebook.App{Name: app, Settings: rulebook.Settings{Sources: found.Bound}})
	found.Proposals = append(found.Proposals, more...)
	return found, err
}

func (s *configSearch) checkApp(ctx context.Context, app string) {
	found, err := s.search(ctx, app)
	var status api.RuleStatus
	// While a centre is down the search fails, and the status still names the configs that suffer from that.
	if err != nil || len(found.Bound)+len(found.Proposals) > 0 {
		var statusErr error
		if status, statusErr = s.reader.RuleStatus(ctx, app); err == nil {
			err = statusErr
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failures = append(s.failures, err)
	} else if s.done++; len(found.Centres)+len(s.own) > 0 {
		s.searched++
	}
	adopted := map[rule.Kind]bool{}
	for _, p := range status.Kinds {
		adopted[p.Kind], s.judged[p.Source] = true, true
		if p.Source != "" && p.Problem != "" {
			s.report.addForApp(app, Error, "config", fmt.Sprintf("its %s rules: %s", p.Kind, p.Problem), "Do as the message says. muster rules status APP shows what each machine holds.")
		}
		if p.Pushed != "" {
			s.report.addForApp(app, Warning, "config_pushed", fmt.Sprintf("its %s rules are pushed in place of %s", p.Kind, p.Source), "Bring the config centre back. "+p.Pushed+".")
		}
	}
	for _, p := range found.Proposals {
		s.judged[p.Location] = true
		s.report.addProposal(app, p, adopted[p.Kind])
	}
}

func (r *Report) addProposal(app string, p centre.Proposal, adopted bool) {
	const fixBind = "With a node that has --nacos or --apollo, run: muster rules source --proposed (first with --dry-run)"
	switch reads := fmt.Sprintf("its machines hold the %s rules of %s", p.Kind, p.Location); {
	case p.Match == centre.Same && adopted:
		r.addForApp(app, Warning, "config_unbound", reads+", and Muster's own versions compete with that config", fixBind)
	case p.Match == centre.Same:
		r.addForApp(app, Note, "config_proposed", reads, fixBind)
	case p.Match == centre.Unreadable:
		r.addForApp(app, Warning, "config_unreadable", p.Location+": "+strings.TrimPrefix(p.Detail, p.Location+" "),
			"Make it a plain JSON list of rules. For a fork's format, bind it and run muster rules republish.")
	default:
		r.addForApp(app, Note, "config_unsure", fmt.Sprintf("%s may have its %s rules: %s", p.Location, p.Kind, p.Detail),
			"If the service's settings name that config, bind it: see muster rules source --help.")
	}
}

func (r *Report) addForApp(app string, severity Severity, code, message, fix string) {
	r.addForMachine(transport.Machine{App: app}, severity, code, message, fix)
	r.Findings[len(r.Findings)-1].Area = ConfigCentre
}
