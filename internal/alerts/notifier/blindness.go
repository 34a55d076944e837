package notifier

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const blindnessCheck = 5 * time.Second

var blindKey = incident.Key{Alert: alertbook.BlindAlert}

// Blindness returns why alerts are not being evaluated, and what to do. It takes what evaluator.ReadStatus returned.
// Both texts are empty if they are. They name no server, since every viewer and receiver gets them.
func Blindness(status evaluator.Status, err error) (cause, fix string) {
	switch {
	case err != nil:
		return "the store cannot be read", "Check the store and its disk. What happens meanwhile goes to the history of alerts afterwards."
	case time.Since(status.Evaluated) > evaluator.BlindAfter:
		return "the job alerts is paused, has no worker, or cannot use the store", "Look at the job on the Cluster page, or run: muster jobs shards alerts --failed"
	}
	return "", ""
}

// watchBlindness keeps an incident open while alerts are not evaluated.
func (n *Notifier) watchBlindness(ctx context.Context, session cluster.Session) error {
	// The workers get as long to start as they may pause later.
	for seen := time.Now(); sleep.For(ctx, blindnessCheck); {
		v, next := n.view(), incident.Incident{State: incident.Removed}
		if v.state.Empty() {
			seen = time.Now()
		} else {
			timed, cancel := context.WithTimeout(ctx, blindnessCheck)
			status, err := evaluator.ReadStatus(timed, n.config.Documents)
			cancel()
			if status.Evaluated.After(v.evaluated) || status.Evaluated.Before(v.evaluated) && err == nil {
				n.update(func() { n.evaluated = status.Evaluated })
			}
			if status.Evaluated.After(seen) {
				seen = status.Evaluated
			}
			if next.Facts.Cause, next.Facts.Fix = Blindness(status, err); next.Facts.Cause == "" {
				next.State = incident.Recovered
			} else if next.State, next.Started = incident.Firing, seen; time.Since(seen) <= evaluator.BlindAfter {
				continue
			}
		}
		if isBlind := slices.ContainsFunc(v.incidents, isOpenBlindness); v.loaded && isBlind != next.Open() && ctx.Err() == nil {
			if _, err := incident.Update(ctx, session, "", func(stored []incident.Incident) []incident.Incident { return withBlindness(stored, next) }); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func isOpenBlindness(i incident.Incident) bool { return i.Key == blindKey && i.Open() }

// withBlindness opens or ends the incident of blindness, by the state of next.
func withBlindness(stored []incident.Incident, next incident.Incident) []incident.Incident {
	switch at := slices.IndexFunc(stored, isOpenBlindness); {
	case at < 0 && next.Open():
		next.Started = next.Started.UTC().Truncate(time.Second)
		next.ID, next.Key, next.Watch, next.Severity = blindKey.IDAt(next.Started), blindKey, incident.Blindness, incident.Critical
		return append(stored, next)
	case at >= 0 && !next.Open():
		stored[at].State, stored[at].Ended = next.State, time.Now().UTC().Truncate(time.Second)
	}
	return stored
}
