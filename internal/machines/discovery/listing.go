package discovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/transport"
)

// A Listed is a target with the result of its Item method. The target is shared, and must not be modified.
type Listed struct {
	*Target
	Name string
}

// list returns the admitted machines by app and address.
func (s snapshot) list() []Listed {
	listed := make([]Listed, len(s.admitted))
	for i, it := range s.admitted {
		listed[i] = Listed{&it.Value.Target, it.Value.name}
	}
	slices.SortFunc(listed, func(a, b Listed) int {
		return cmp.Or(strings.Compare(a.App, b.App), a.Address().Compare(b.Address()))
	})
	return listed
}

// Targets returns the machines of an app, or of all apps if that is empty, sorted by app and address. It shows this
// node's changes at once, and another's after the delay of a watch.
func (d *Discovery) Targets(ctx context.Context, app string) ([]Target, error) {
	listed, _, err := d.Survey(ctx, app)
	targets := slices.Grow([]Target(nil), len(listed))
	for _, l := range listed {
		targets = append(targets, *l.Target)
	}
	return targets, err
}

// Survey returns what Targets does, and also the reason why each ignored item is ignored, by item name. Callers must
// modify neither.
func (d *Discovery) Survey(ctx context.Context, app string) (targets []Listed, ignored map[string]error, err error) {
	var items []item
	switch v := d.mirror.withOwnWrites(ctx, app); {
	case v == nil:
		if items, err = d.readItems(ctx, app); err != nil {
			return nil, nil, fmt.Errorf("list machines: %w", err)
		}
	case app == "":
		return v.listed(), v.refused, nil
	default:
		for _, it := range v.byName {
			if it.Value.appInName == app {
				items = append(items, it)
			}
		}
	}
	snap := admit(items, d.config)
	return snap.list(), snap.refused, nil
}

// Apps returns the sorted names of the apps that have an item.
func (d *Discovery) Apps(ctx context.Context) (apps []string, err error) {
	if v := d.mirror.withOwnWrites(ctx, ""); v != nil {
		for _, it := range v.byName {
			if len(apps) == 0 || apps[len(apps)-1] != it.Value.appInName {
				apps = append(apps, it.Value.appInName)
			}
		}
	} else if apps, err = d.readApps(ctx); err != nil {
		return nil, err
	}
	slices.Sort(apps)
	return slices.DeleteFunc(slices.Compact(apps), func(app string) bool { return app == "" }), nil
}

func (d *Discovery) readApps(ctx context.Context) ([]string, error) {
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	names, err := session.List(ctx, transport.ItemsDir)
	for i, name := range names {
		names[i] = appOfItem(name)
	}
	return names, err
}

func (d *Discovery) readItems(ctx context.Context, app string) ([]item, error) {
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := cluster.Children(ctx, itemReader{session}, transport.ItemsDir, func(name string) bool {
		return app == "" || appOfItem(name) == app
	})
	return new(cluster.Decoded[announcement]).Update(entries, d.decode), err
}

// An itemReader returns an item that cannot be read as one without data, as a watch does. So one bad item does
// not fail a whole listing.
type itemReader struct{ cluster.Session }

func (r itemReader) Get(ctx context.Context, key string) (cluster.Entry, error) {
	blank := cluster.Entry{Name: path.Base(key)}
	if !isPlain(key) {
		return blank, nil
	}
	entry, err := r.Session.Get(ctx, key)
	if errors.Is(err, fs.ErrPermission) {
		return blank, nil
	}
	return entry, err
}

// appOfItem returns the app in an item's name, or "" if the name is malformed. The "@" and ":" may be percent-encoded.
func appOfItem(name string) string {
	text, _ := cluster.Unescape(name)
	return text[:max(0, strings.LastIndexByte(text, '@'))]
}
