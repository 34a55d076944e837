package rulebook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// Current returns the latest version, which is not Adopted if the kind is only observed.
func (b Book) Current(ctx context.Context, app string, kind rule.Kind) (Version, error) {
	state, err := b.App(ctx, app)
	if err != nil {
		return Version{}, err
	}
	return b.Version(ctx, app, kind, state.Kinds[kind].Version)
}

// fromCoordinator returns cluster.ErrNotFound for a version that the coordinator has pruned or lost.
func (b Book) fromCoordinator(ctx context.Context, app string, kind rule.Kind, number int64) (Version, error) {
	session, err := b.Coordinator.Session(ctx)
	if err != nil {
		return Version{}, err
	}
	return ReadVersion(ctx, session, app, kind, max(0, number))
}

// Version returns one version, or ErrNoVersion. It reads the store only if the coordinator no longer has the version.
func (b Book) Version(ctx context.Context, app string, kind rule.Kind, number int64) (Version, error) {
	version, err := b.fromCoordinator(ctx, app, kind, number)
	if !errors.Is(err, cluster.ErrNotFound) {
		return version, err
	}
	state, err := b.App(ctx, app)
	if err != nil {
		return version, err
	}
	if latest := state.Kinds[kind].Version; number > latest {
		return version, fmt.Errorf("%w: the latest of the %s rules is %d", ErrNoVersion, kind, latest)
	}
	return b.fromAuditLog(ctx, audit.Filter{App: app, VersionsOf: string(kind), Keep: func(e audit.Entry) bool { return e.Version == number }})
}

// At returns the version that was wanted at a time: version 0 if that was before the first.
func (b Book) At(ctx context.Context, app string, kind rule.Kind, at time.Time) (Version, error) {
	state, err := b.App(ctx, app)
	if err != nil {
		return Version{}, err
	}
	latest := state.Kinds[kind].Version
	for number := latest; number > latest-KeptVersions; number-- {
		if version, err := b.fromCoordinator(ctx, app, kind, number); errors.Is(err, cluster.ErrNotFound) {
			break
		} else if err != nil || !version.Time.After(at) {
			return version, err
		}
	}
	version, err := b.fromAuditLog(ctx, audit.Filter{App: app, VersionsOf: string(kind), To: at.Add(time.Microsecond)})
	if errors.Is(err, ErrNoVersion) {
		return b.Version(ctx, app, kind, 0)
	}
	return version, err
}

func (b Book) fromAuditLog(ctx context.Context, f audit.Filter) (version Version, err error) {
	f.Limit, f.WithBodies = 1, true
	found, err := b.Audit.List(ctx, f)
	if err != nil {
		return version, fmt.Errorf("only the last %d versions can be read without the store: %w", KeptVersions, err)
	}
	if len(found) == 0 {
		return version, fmt.Errorf("%w in the audit log", ErrNoVersion)
	}
	return version, json.Unmarshal(found[0].After, &version)
}

// History returns up to limit versions below a number, or from the latest if that is 0.
// It needs the store only for what the coordinator no longer has.
func (b Book) History(ctx context.Context, app string, kind rule.Kind, below int64, limit int) ([]Stamp, error) {
	state, err := b.App(ctx, app)
	if err != nil {
		return nil, err
	}
	stamps, latest := []Stamp{}, state.Kinds[kind].Version
	number := latest
	if below > 0 {
		number = min(latest, below-1)
	}
	for ; number > max(0, latest-KeptVersions) && len(stamps) < limit; number-- {
		version, err := b.fromCoordinator(ctx, app, kind, number)
		if errors.Is(err, cluster.ErrNotFound) {
			break
		} else if err != nil {
			return nil, err
		}
		stamps = append(stamps, b.summarized(ctx, app, kind, version))
	}
	// Each entry comes with two whole lists, so only a few are read at a time.
	f := audit.Filter{App: app, VersionsOf: string(kind), WithBodies: true, Keep: func(e audit.Entry) bool { return e.Version <= number }}
	for number > 0 && len(stamps) < limit {
		f.Limit = min(limit-len(stamps), KeptVersions)
		older, err := b.Audit.List(ctx, f)
		if err != nil {
			return nil, err
		}
		for _, e := range older {
			stamps, f.Before = append(stamps, stampOf(kind, e)), e.ID
		}
		if len(older) < f.Limit {
			break
		}
	}
	return stamps, nil
}

// summaryTimeout keeps a store that hangs from holding up the versions that the coordinator has.
const summaryTimeout = 2 * time.Second

// summarized returns a version's stamp. If an older release made it, the summary is worked out from the version
// before, or left out if that cannot be read.
func (b Book) summarized(ctx context.Context, app string, kind rule.Kind, version Version) Stamp {
	if version.Summary == nil {
		ctx, cancel := context.WithTimeout(ctx, summaryTimeout)
		defer cancel()
		if before, err := b.Version(ctx, app, kind, version.Number-1); err == nil {
			version.Summary = summarize(version, Compare(kind, before, version))
		}
	}
	return version.Stamp
}

func stampOf(kind rule.Kind, e audit.Entry) Stamp {
	var before, after Version
	if json.Unmarshal(e.After, &after) != nil || len(e.Before) > 0 && json.Unmarshal(e.Before, &before) != nil {
		return Stamp{Number: e.Version, Time: e.Time, Author: e.Actor, Reason: e.Reason, Action: Action(strings.TrimPrefix(e.Action, "rules."))}
	}
	after.Summary = summarize(after, Compare(kind, before, after))
	return after.Stamp
}
