package evaluator

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/machines/relay"
)

// maxEnded bounds an app's ended incidents in the coordinator, which pile up while a receiver is down.
const maxEnded = 300

// record brings the coordinator's incidents in line with the monitors'.
func (r *round) record(ctx context.Context) error {
	var changed []*app
	for _, a := range r.apps {
		if a.suspect || len(a.ended) > 0 || slices.ContainsFunc(a.monitors, func(m *monitor) bool { return m.changed }) {
			changed = append(changed, a)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	r.addFacts(ctx, changed)
	session, err := r.config.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	errs := relay.Each(changed, func(i int) error {
		stored, err := incident.Update(ctx, session, changed[i].name, changed[i].mergeInto)
		if err == nil {
			changed[i].agreeWith(stored, r.now)
		}
		return err
	})
	return errors.Join(slices.CompactFunc(errs, func(a, b error) bool { return (a == nil) == (b == nil) })...)
}

// mergeInto adds what the app's monitors have found to the stored incidents. Where another worker has opened an
// incident about the same subject, that one is continued. One that another worker has ended stays so.
func (a *app) mergeInto(stored []incident.Incident) []incident.Incident {
	own := slices.Clone(a.ended)
	for _, m := range a.monitors {
		own = append(own, m.ended...)
	}
	for _, m := range a.monitors {
		for _, open := range m.incidents() {
			own = append(own, *open)
		}
	}
	for _, mine := range own {
		at := slices.IndexFunc(stored, func(theirs incident.Incident) bool { return theirs.ID == mine.ID })
		if at < 0 {
			at = slices.IndexFunc(stored, func(theirs incident.Incident) bool { return theirs.Open() && theirs.Key == mine.Key })
		}
		if at < 0 {
			stored = append(stored, mine)
		} else if stored[at].Open() {
			stored[at].State, stored[at].Ended = mine.State, mine.Ended
		}
	}
	surplus := -maxEnded
	for _, i := range stored {
		if !i.Open() {
			surplus++
		}
	}
	return slices.DeleteFunc(stored, func(i incident.Incident) bool {
		if i.Open() || surplus <= 0 {
			return false
		}
		surplus--
		return true
	})
}

// agreeWith makes the monitors' incidents the stored ones. One without a monitor is to be ended.
func (a *app) agreeWith(stored []incident.Incident, now time.Time) {
	a.ended, a.suspect, a.recorded = nil, false, map[string]bool{}
	for _, i := range stored {
		if !i.Open() {
			continue
		}
		a.recorded[i.ID] = true
		if m := a.monitor(i.Alert); m != nil && m.Watch == i.Watch && m.Concerns(a.name, i.Resource) {
			m.adopt(i)
		} else {
			i.State, i.Ended = incident.Removed, now.UTC().Truncate(time.Second)
			a.ended = append(a.ended, i)
		}
	}
	for _, m := range a.monitors {
		m.ended, m.changed = nil, false
		for _, open := range m.incidents() {
			if !a.recorded[open.ID] {
				m.drop(open.Subject)
			}
		}
	}
}
