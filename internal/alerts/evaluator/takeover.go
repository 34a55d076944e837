package evaluator

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/metric"
)

// takeOver forgets the buckets that the worker has lost, and continues those that it has gained.
func (r *round) takeOver(ctx context.Context) error {
	var gained []int
	terms := [buckets]int64{}
	for i := range buckets {
		if terms[i] = r.terms[i].Load(); r.buckets[i] != nil && r.buckets[i].term != terms[i] {
			r.buckets[i] = nil
		}
		if r.buckets[i] == nil && isOwned(terms[i]) {
			gained = append(gained, i)
		}
	}
	for name, a := range r.apps {
		if !r.owns(name) || r.state.Empty() && a.state == r.state && len(a.ended) == 0 {
			delete(r.apps, name)
			r.tail.Forget(name)
		}
	}
	if len(gained) > 0 && r.state.Empty() { // there is nothing to continue, so the store is not needed
		for _, i := range gained {
			r.buckets[i] = &bucket{term: terms[i]}
		}
		r.schedule.checked = time.Time{}
	} else if len(gained) > 0 {
		documents, all, err := readProgress(ctx, r.config.Store, gained)
		if err != nil {
			return err
		}
		var open []string
		for _, p := range all {
			for _, stored := range p.Apps {
				for _, i := range stored.Open {
					open = append(open, i.ID)
				}
			}
		}
		ended, err := incident.InHistory(ctx, r.config.Store, open)
		if err != nil {
			return err
		}
		for at, i := range gained {
			r.buckets[i] = &bucket{terms[i], documents[at].Revision}
			r.resume(all[at], ended)
		}
		r.schedule.checked, r.schedule.settled = time.Time{}, time.Time{}
	}
	if !isDue(r.schedule.checked, r.now, checkInterval) {
		return nil
	}
	return r.checkIncidents(ctx)
}

// resume continues a bucket. Ended has the ids of the incidents that have reached the history since its progress was stored.
func (r *round) resume(p progress, ended map[string]bool) {
	for name, stored := range p.Apps {
		r.addApps(name)
		a := r.apps[name]
		if a == nil {
			continue
		}
		a.seen, a.missed = metric.WindowAt(p.Evaluated), stored.Missed
		a.startAt(stored.Stepped)
		a.agreeWith(slices.DeleteFunc(stored.Open, func(i incident.Incident) bool { return ended[i.ID] }), r.now)
		for _, s := range stored.Pending {
			if m := a.monitor(s.Alert); m != nil && m.Wait > 0 {
				m.tracks[s.Subject] = &track{pending: s.pending, lastTrue: s.LastTrue}
			}
		}
	}
}

// checkIncidents continues the incidents that only the coordinator has, and restores those that it has lost.
func (r *round) checkIncidents(ctx context.Context) error {
	session, err := r.config.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	stored, err := incident.Current(ctx, session, r.owns)
	if err != nil {
		return err
	}
	for _, i := range stored {
		r.addApps(i.App)
		r.apps[i.App].suspect = true
	}
	for _, a := range r.apps {
		a.suspect = a.suspect || len(a.recorded) > 0
	}
	if err := r.record(ctx); err != nil {
		return err
	}
	r.schedule.checked = r.now
	return nil
}
