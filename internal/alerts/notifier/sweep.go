package notifier

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	sweepInterval = 5 * time.Second
	storeTimeout  = 30 * time.Second
	dropInterval  = time.Hour
)

// sweep moves ended incidents to the history, and takes them out of the coordinator once every receiver has been told.
func (n *Notifier) sweep(ctx context.Context, session cluster.Session) error {
	saved := map[string]bool{}
	for dropped := time.Now(); sleep.For(ctx, sweepInterval); {
		v, now := n.view(), time.Now()
		ended := slices.DeleteFunc(slices.Clone(v.incidents), incident.Incident.Open)
		timed, cancel := context.WithTimeout(ctx, storeTimeout)
		err := incident.Save(timed, n.config.Documents, slices.DeleteFunc(slices.Clone(ended), func(i incident.Incident) bool { return saved[i.ID] }))
		if err == nil && now.Sub(dropped) > dropInterval {
			dropped, err = now, incident.DropOld(timed, n.config.Documents, now)
		}
		cancel()
		if err != nil {
			n.config.Log.Debug("ended incidents wait for the store", zap.Error(err))
			continue
		}
		clear(saved)
		for _, i := range ended {
			saved[i.ID] = true
		}
		if err := remove(ctx, session, v.withoutNews(ended, now)); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// withoutNews deletes the incidents of which some receiver is still to be told.
func (v view) withoutNews(incidents []incident.Incident, now time.Time) []incident.Incident {
	for _, r := range v.state.Receivers {
		if len(incidents) > 0 {
			routes := v.routes(r.Name)
			incidents = slices.DeleteFunc(incidents, func(i incident.Incident) bool { return v.isNews(i, r.Name, routes, now) })
		}
	}
	return incidents
}

func remove(ctx context.Context, session cluster.Session, incidents []incident.Incident) error {
	ids, inApps := map[string]bool{}, map[string]bool{}
	for _, i := range incidents {
		ids[i.ID], inApps[i.App] = true, true
	}
	apps := slices.Collect(maps.Keys(inApps))
	return cmp.Or(relay.Each(apps, func(at int) error {
		_, err := incident.Update(ctx, session, apps[at], func(stored []incident.Incident) []incident.Incident {
			return slices.DeleteFunc(stored, func(i incident.Incident) bool { return ids[i.ID] })
		})
		return err
	})...)
}
