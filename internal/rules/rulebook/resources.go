package rulebook

import (
	"context"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// Resources returns the resources that an app's wanted rules name, inside or outside a canary, as the
// metric log has them. It may repeat a name.
func (b Book) Resources(ctx context.Context, name string) (resources []string, err error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	app, err := ReadApp(ctx, session, name)
	if err != nil {
		return nil, err
	}
	for kind, head := range app.Kinds {
		version, err := ReadVersion(ctx, session, name, kind, head.Version)
		if err != nil && !Damaged(err) {
			return nil, err
		}
		if version.Canary != nil {
			version.Rules = slices.Concat(version.Rules, version.Canary.Others.Rules)
		}
		for _, r := range version.Rules {
			resources = append(resources, rule.Logged(rule.Subject(kind, r)))
		}
	}
	return resources, nil
}
