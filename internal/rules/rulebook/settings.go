package rulebook

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// znodePath has two segments or more, of printable ASCII.
var znodePath = regexp.MustCompile(`^/[\w.~-]+(/[ -.0-~]+)+$`)

const maxPathBytes = 1024

// Configure applies change to an app's settings.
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
		if change(&app.Settings); app.Drift == before.Drift && maps.Equal(app.Znodes, before.Znodes) {
			return before, nil
		}
		if err := b.checkZnodes(ctx, app); err != nil {
			return before, err
		}
		save, saveErr := app.save()
		record, err := audit.Op(audit.Entry{Actor: r.Author, Action: "rules.settings", App: r.App, Reason: r.Reason}, before, app.Settings)
		if err = errors.Join(saveErr, err); err == nil {
			err = session.Commit(ctx, save, record)
		}
		if !errors.Is(err, cluster.ErrVersion) && !errors.Is(err, cluster.ErrExists) {
			return app.Settings, err
		}
	}
}

func (b Book) checkZnodes(ctx context.Context, app App) error {
	others, err := b.Apps(ctx)
	if err != nil {
		return err
	}
	owners := map[string]string{}
	for _, other := range others {
		for kind, path := range other.Znodes {
			if other.Name != app.Name {
				owners[path] = fmt.Sprintf("the %s rules of %.64q", kind, other.Name)
			}
		}
	}
	for _, kind := range rule.Kinds() {
		path, has := app.Znodes[kind]
		switch {
		case !has:
			continue
		case len(path) > maxPathBytes || !znodePath.MatchString(path) || strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../"):
			return Refusal(fmt.Sprintf("%.200q is not the path of a znode, in ASCII and two or more deep, such as /sentinel_rule_config/shop", path))
		case strings.HasPrefix(path, "/"+b.Root+"/") || strings.HasPrefix(path, "/zookeeper/"):
			return Refusal(fmt.Sprintf("%.200q is among Muster's or ZooKeeper's own znodes", path))
		case owners[path] != "":
			return Refusal(fmt.Sprintf("%.200q already holds %s", path, owners[path]))
		case app.Kinds[kind].Canary:
			return &Conflict{app.Kinds[kind].Version, fmt.Sprintf("a canary of the %s rules is under way: promote or abort it first", kind)}
		}
		owners[path] = fmt.Sprintf("the %s rules", kind)
	}
	return nil
}
