package rulebook

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// Configure applies change to an app's settings. A change that is already made succeeds, whatever the author saw.
func (b Book) Configure(ctx context.Context, r Request, change func(*Settings)) (Settings, error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return Settings{}, err
	}
	for {
		app, err := ReadApp(ctx, session, r.App)
		if err != nil {
			return Settings{}, err
		}
		before := app.Settings
		app.Znodes = map[rule.Kind]string{}
		maps.Copy(app.Znodes, before.Znodes)
		change(&app.Settings)
		if app.Drift == before.Drift && maps.Equal(app.Znodes, before.Znodes) {
			return before, nil
		}
		if seen := r.IfSettings; seen != nil && (seen.SettingsVersion != before.SettingsVersion || seen.Drift != before.Drift || !maps.Equal(seen.Znodes, before.Znodes)) {
			return before, &Conflict{Message: fmt.Sprintf("the settings of %.64q were changed after you read them: look at them, and try again", r.App)}
		}
		if err := b.checkLocations(ctx, app, before); err != nil {
			return before, err
		}
		app.SettingsVersion = before.SettingsVersion
		if b.HasOlderNodes == nil || !b.HasOlderNodes() { // an older node would erase it
			app.SettingsVersion++
		}
		save, saveErr := app.save()
		record, err := audit.Op(audit.Entry{Actor: r.Author, Action: "rules.settings", App: r.App, Reason: r.Reason}, before, app.Settings)
		err = errors.Join(saveErr, err)
		if err == nil {
			err = session.Commit(ctx, save, record)
		}
		if !errors.Is(err, cluster.ErrVersion) && !errors.Is(err, cluster.ErrExists) {
			return app.Settings, err
		}
	}
}

// checkLocations refuses a new location that is invalid or already in use, and one for a kind with a canary.
func (b Book) checkLocations(ctx context.Context, app App, before Settings) error {
	others, err := b.Apps(ctx)
	if err != nil {
		return err
	}
	owners := map[string]string{}
	for _, other := range others {
		for kind, location := range other.Znodes {
			if other.Name != app.Name {
				owners[location] = fmt.Sprintf("the %s rules of %.64q", kind, other.Name)
			}
		}
	}
	for kind, location := range before.Znodes {
		if app.Znodes[kind] == location {
			owners[location] = fmt.Sprintf("the %s rules", kind)
		}
	}
	for _, kind := range rule.Kinds() {
		location, has := app.Znodes[kind]
		if !has || location == before.Znodes[kind] {
			continue
		}
		source, err := b.Sources.For(location)
		if err == nil {
			err = source.Check(location)
		}
		switch _, isCentre := source.(datasource.Centre); {
		case err != nil:
			return Refusal(err.Error())
		case app.Sources[kind] != "" || isCentre:
			return Refusal(fmt.Sprintf("the %s rules cannot have a znode and a config centre: muster rules source binds and unbinds those", kind))
		case owners[location] != "":
			return Refusal(fmt.Sprintf("%.200q already holds %s", location, owners[location]))
		case app.Kinds[kind].Canary:
			return &Conflict{Current: app.Kinds[kind].Version, Message: fmt.Sprintf("a canary of the %s rules is under way: promote or abort it first", kind)}
		}
		owners[location] = fmt.Sprintf("the %s rules", kind)
	}
	return nil
}
