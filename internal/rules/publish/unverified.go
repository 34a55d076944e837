package publish

import (
	"context"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// Unverified lists the machines of one app on which some wanted rules are not known to be in force.
type Unverified struct {
	// Expected is how many machines the app has.
	Expected int
	Machines []Lack
}

// A Lack is the first kind of rules that is not verified on a machine.
type Lack struct {
	Kind rule.Kind
	Result
}

// Unverified checks those of the apps that have adopted rules. It lists the machines once for all of them.
func (f *Fleet) Unverified(ctx context.Context, apps []rulebook.App) (map[string]Unverified, error) {
	var machines map[string][]discovery.Target
	all := map[string]Unverified{}
	for _, app := range apps {
		versions, err := f.adoptedVersions(ctx, app)
		if err == nil && len(versions) > 0 && machines == nil {
			machines, err = f.targetsByApp(ctx)
		}
		if err != nil {
			return nil, err
		}
		if len(versions) == 0 {
			continue
		}
		publications, err := f.statusOf(ctx, app, versions, machines[app.Name])
		if err != nil {
			return nil, err
		}
		all[app.Name] = Unverified{len(machines[app.Name]), lacksIn(publications)}
	}
	return all, nil
}

func (f *Fleet) adoptedVersions(ctx context.Context, app rulebook.App) (_ map[rule.Kind]rulebook.Version, err error) {
	versions := map[rule.Kind]rulebook.Version{}
	for kind, head := range app.Kinds {
		if head.Adopted && err == nil {
			versions[kind], err = f.book.Version(ctx, app.Name, kind, head.Version)
		}
	}
	return versions, err
}

func (f *Fleet) targetsByApp(ctx context.Context) (map[string][]discovery.Target, error) {
	targets, err := f.Targets(ctx, "")
	byApp := map[string][]discovery.Target{}
	for _, target := range targets {
		byApp[target.App] = append(byApp[target.App], target)
	}
	return byApp, err
}

func lacksIn(publications []Publication) (lacks []Lack) {
	listed := map[string]bool{}
	for _, p := range publications {
		for _, result := range p.Machines {
			if result.State != Verified && !listed[result.Machine] {
				lacks, listed[result.Machine] = append(lacks, Lack{p.Kind, result}), true
			}
		}
	}
	return lacks
}

// Candidates returns the machines that a canary may be on. One that cannot take the rules would prove nothing.
func (f *Fleet) Candidates(ctx context.Context, name string, kind rule.Kind) (machines []string, err error) {
	app, err := f.book.App(ctx, name)
	if err != nil || !app.Kinds[kind].Adopted {
		return nil, err
	}
	version, err := f.book.Version(ctx, name, kind, app.Kinds[kind].Version)
	if err != nil {
		return nil, err
	}
	publications, err := f.Status(ctx, app, map[rule.Kind]rulebook.Version{kind: version})
	for _, p := range publications {
		for _, m := range p.Machines {
			if m.State != Unreachable && m.State != Unsupported && m.State != Untrusted && m.State != Contested {
				machines = append(machines, m.Machine)
			}
		}
	}
	return machines, err
}
