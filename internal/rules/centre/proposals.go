package centre

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A Match says how a config compares with what an app's machines hold.
type Match string

// The matches. Only Same is safe to bind unseen.
const (
	Same       Match = "same"
	Ambiguous  Match = "ambiguous"
	Differs    Match = "differs"
	Unreadable Match = "unreadable"
)

// A Proposal is a config from which an app's machines may be reading one kind.
type Proposal struct {
	Kind     rule.Kind `json:"kind"`
	Location string    `json:"location"`
	Match    Match     `json:"match" enum:"same,ambiguous,differs,unreadable" doc:"same: most machines hold its rules, and no other config fits. unreadable: no service can read it as it is meant"`
	Rules    int       `json:"rules" doc:"How many it has"`
	Revision string    `json:"revision" doc:"For a binding's ifRevision"`
	Detail   string    `json:"detail,omitempty" doc:"Why it is not the same"`
}

// Machines is the part of a publish.Fleet that a search for configs reads.
type Machines interface {
	Apps(ctx context.Context) ([]string, error)
	Targets(ctx context.Context, app string) ([]discovery.Target, error)
	Observe(ctx context.Context, app string, kinds []rule.Kind) ([]publish.Observed, error)
}

// Proposals looks for the configs of each of an app's kinds that has no data source yet.
func (s *Service) Proposals(ctx context.Context, app rulebook.App) ([]Proposal, error) {
	return s.propose(ctx, s.Fleet, app)
}

// Propose is Service.Proposals for a program that is no node.
func Propose(ctx context.Context, sources datasource.Sources, machines Machines, app rulebook.App) ([]Proposal, error) {
	s := Service{Config: Config{Book: rulebook.Book{Sources: sources}}, listeners: map[string]sample{}}
	return s.propose(ctx, machines, app)
}

func (s *Service) propose(ctx context.Context, machines Machines, app rulebook.App) ([]Proposal, error) {
	documents := map[string]datasource.Document{}
	for _, centre := range s.Book.Sources.Centres() {
		found, err := centre.Find(ctx, app.Name)
		if err != nil {
			return nil, fmt.Errorf("look for configs in %s: %w", centre.Info().Server, err)
		}
		maps.Copy(documents, found)
	}
	all := []Proposal{}
	if len(documents) == 0 {
		return all, nil
	}
	observed, err := machines.Observe(ctx, app.Name, slices.DeleteFunc(rule.Kinds(), func(k rule.Kind) bool { return app.Location(k) != "" }))
	targets, targetsErr := machines.Targets(ctx, app.Name)
	if err = errors.Join(err, targetsErr); err != nil {
		return nil, err
	}
	f := finder{Service: s, machines: machines, app: app.Name, targets: targets, documents: documents}
	for _, held := range observed {
		if len(held.Lists) > 0 {
			all = append(all, f.ofKind(ctx, held)...)
		}
	}
	// A gateway's flow rules are often kept under the name of the plain ones.
	return slices.DeleteFunc(slices.Clone(all), func(p Proposal) bool {
		return p.Match != Same && (slices.Contains(slices.Collect(maps.Values(app.Sources)), p.Location) ||
			slices.ContainsFunc(all, func(other Proposal) bool { return other.Location == p.Location && other.Match == Same }))
	}), nil
}

// A finder matches the documents that were found for one app.
type finder struct {
	*Service
	machines  Machines
	app       string
	targets   []discovery.Target
	documents map[string]datasource.Document
}

// ofKind prefers configs with a usual name. One of any other name counts only if it has the machines' rules, and those are not none.
func (f finder) ofKind(ctx context.Context, held publish.Observed) (all []Proposal) {
	locations := slices.Sorted(maps.Keys(f.documents))
	for _, location := range locations {
		if kind, named := usualKind(location, f.app); named && kind == held.Kind {
			all = append(all, f.compare(location, held))
		}
	}
	isSame := func(p Proposal) bool { return p.Match == Same }
	if !slices.ContainsFunc(all, isSame) && len(held.Lists[0].Rules) > 0 {
		apps, _ := f.machines.Apps(ctx) // without them, a config of another app makes the match ambiguous at worst
		for _, location := range locations {
			ofOther := func(app string) bool { _, named := usualKind(location, app); return named && app != f.app }
			if p := f.compare(location, held); isSame(p) && !slices.ContainsFunc(apps, ofOther) {
				all = append(all, p)
			}
		}
	}
	// Equal rules prove little if there are none, or if several configs have them. Then the listeners decide.
	same := slices.DeleteFunc(slices.Clone(all), func(p Proposal) bool { return !isSame(p) })
	if len(same) == 0 || len(same) == 1 && same[0].Rules > 0 {
		return all
	}
	heard := slices.DeleteFunc(slices.Clone(same), func(p Proposal) bool { return !f.isHeard(ctx, p) })
	if len(heard) == 1 {
		return heard
	}
	for i, p := range all {
		if isSame(p) {
			all[i].Match, all[i].Detail = Ambiguous, "it has the machines' rules, but nothing shows that they read this config and no other"
		}
	}
	return all
}

func (f finder) compare(location string, held publish.Observed) Proposal {
	c, _ := f.configAt(location, held.Kind) // a centre has found it
	found := c.parse(f.documents[location])
	p := Proposal{Kind: held.Kind, Location: location, Match: Same, Rules: len(found.rules), Revision: found.Revision}
	switch {
	case found.unusable != nil:
		p.Match, p.Detail = Unreadable, found.unusable.Error()
	case rule.Compare(held.Kind, found.rules, held.Lists[0].Rules).None():
	case found.misread != "":
		p.Match, p.Detail = Unreadable, found.misread
	default:
		p.Match, p.Detail = Differs, fmt.Sprintf("the machines hold %d other rules, so they may not read it", len(held.Lists[0].Rules))
	}
	return p
}

func (f finder) isHeard(ctx context.Context, p Proposal) bool {
	c, _ := f.configAt(p.Location, p.Kind)
	heard, _ := f.listenersOf(ctx, c, f.targets[:min(1, len(f.targets))]) // a centre that cannot tell shows nobody
	return slices.ContainsFunc(f.targets, func(t discovery.Target) bool { _, listens := heard[t.IP]; return listens })
}

var filler = regexp.MustCompile(`sentinel|rules?|\.json$|[-_.:]`)

// usualKind returns the kind that a config's name stands for, if that is a name such as APP-flow-rules. In Apollo the
// app may be named earlier in the location.
func usualKind(location, app string) (_ rule.Kind, named bool) {
	name, app := strings.ToLower(path.Base(location)), strings.ToLower(app)
	if !strings.Contains(name, app) && !strings.Contains(strings.ToLower(location), "/"+app+"/") {
		return "", false
	}
	return kindNamed(strings.Replace(name, app, "", 1))
}

// kindNamed takes what is left of a config's name without the app's, in lower case.
func kindNamed(name string) (_ rule.Kind, named bool) {
	name = filler.ReplaceAllString(name, "")
	if name == "gateway" {
		return rule.Gateway, true
	}
	kind, err := rule.ParseKind(name)
	return kind, err == nil
}
