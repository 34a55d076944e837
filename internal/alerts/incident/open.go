package incident

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/packed"
)

// dir has a key for each app with a current incident: one that is open, or has ended and is still to be told or stored.
const dir = "/alerting/incidents"

// keyPrefix lets the empty app have a key too.
const keyPrefix = "of-"

func keyOf(app string) string { return dir + "/" + cluster.Escape(keyPrefix+app) }

// decode takes a damaged key for an empty one, so that it cannot stop alerts. What still holds then fires again.
func decode(entry cluster.Entry) ([]Incident, error) {
	incidents, _ := packed.Unmarshal[[]Incident](entry.Data)
	return incidents, nil
}

// Current returns the current incidents of the wanted apps.
func Current(ctx context.Context, session cluster.Session, wanted func(app string) bool) (all []Incident, err error) {
	entries, err := cluster.Children(ctx, session, dir, func(name string) bool {
		text, _ := cluster.Unescape(name)
		return wanted(strings.TrimPrefix(text, keyPrefix))
	})
	if err != nil {
		return nil, fmt.Errorf("list the open incidents: %w", err)
	}
	for _, entry := range entries {
		incidents, _ := decode(entry)
		all = append(all, incidents...)
	}
	return all, nil
}

// Follow calls use with all current incidents, first as they are and then after each change, until the watch ends.
// Use must not modify them.
func Follow(ctx context.Context, session cluster.Session, use func([]Incident)) error {
	var decoded cluster.Decoded[[]Incident]
	for entries := range session.Watch(ctx, dir) {
		var all []Incident
		for _, entry := range decoded.Update(entries, decode) {
			all = append(all, entry.Value...)
		}
		use(all)
	}
	return cluster.ErrWatchEnded
}

// Update replaces an app's current incidents with what change makes of them, and returns the result. Change may
// modify its argument, and is called again after a conflict.
func Update(ctx context.Context, session cluster.Session, app string, change func([]Incident) []Incident) ([]Incident, error) {
	for conflicts := 0; ; conflicts++ {
		entry, err := session.Get(ctx, keyOf(app))
		exists := err == nil
		if !exists && !errors.Is(err, cluster.ErrNotFound) {
			return nil, fmt.Errorf("record an incident: %w", err)
		}
		incidents, _ := decode(entry)
		incidents = change(incidents)
		data, err := packed.Marshal(incidents)
		switch {
		case err != nil, len(incidents) == 0 && !exists, bytes.Equal(data, entry.Data):
		case len(incidents) == 0:
			err = session.Commit(ctx, cluster.Delete(keyOf(app), entry.Version))
		case exists:
			err = session.Commit(ctx, cluster.Update(keyOf(app), data, entry.Version))
		default:
			err = session.Commit(ctx, cluster.Create(keyOf(app), data))
		}
		if err == nil {
			return incidents, nil
		}
		if !cluster.IsConflict(err) || conflicts == maxConflicts {
			return nil, fmt.Errorf("record an incident: %w", err)
		}
	}
}

// maxConflicts ends the retries of a deposed leader, whose every commit looks like a conflict.
const maxConflicts = 50
