package incident

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/store"
)

// The names that stand in place of an alert's, for the watch Change.
const (
	CanaryPassed       = "canary-" + string(rulebook.Passed)
	CanaryFailed       = "canary-" + string(rulebook.Failed)
	CanaryInconclusive = "canary-" + string(rulebook.Inconclusive)
	PlanMissed         = "plan-missed"
	PlanFailed         = "plan-failed"
)

// Announce is for rulebook.Book.Announce. The operation fails if the app's incidents change before it is committed.
func Announce(ctx context.Context, session cluster.Session, e rulebook.Event) (cluster.Op, error) {
	entry, err := session.Get(ctx, keyOf(e.App))
	exists := err == nil
	if !exists && !errors.Is(err, cluster.ErrNotFound) {
		return cluster.Op{}, fmt.Errorf("record an incident: %w", err)
	}
	incidents, _ := decode(entry)
	data, err := packed.Marshal(append(incidents, ofEvent(e)))
	if exists {
		return cluster.Update(keyOf(e.App), data, entry.Version), err
	}
	return cluster.Create(keyOf(e.App), data), err
}

func ofEvent(e rulebook.Event) Incident {
	at := e.Time.UTC().Truncate(time.Second)
	i := Incident{
		Key: Key{Alert: PlanFailed, App: e.App, Subject: Subject{Kind: string(e.Kind)}}, Watch: Change, Severity: Critical, State: Happened,
		Started: at, Ended: at, Facts: Facts{Cause: e.Cause, Plan: e.Plan, Version: e.Version},
	}
	if e.Missed {
		i.Alert = PlanMissed
	}
	if v := e.Verdict; v != nil {
		i.Alert, i.Severity, i.Facts.Cause, i.Facts.Canary = "canary-"+string(v.Result), Warning, v.Cause, v.Figures
		if v.Result == rulebook.Passed {
			i.Severity = Info
		}
	}
	i.ID = fmt.Sprintf("%s-%.6s", i.IDAt(at), store.Key(fmt.Sprint(e.Version), e.Plan))
	return i
}
