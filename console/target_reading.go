package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

// A targetReading is what the cluster knew at one time about the machines of one app or of all. It never changes.
type targetReading struct {
	at             time.Time
	rows           []targetRow // by app and address
	ignored        []api.IgnoredItem
	dashboardError string

	job        scheduler.Status
	assigned   *assignment
	answered   map[string][]fetcher.Diagnosis // by worker
	unanswered error
}

// A targetRow has what counting, filtering and sorting need. Only the rows that are sent become an api.Target.
type targetRow struct {
	discovery.Listed
	beat       discovery.Beat
	announcing bool
	worker     string
	// diagnosis is its worker's, or else says why there is none. Its Error may name a machine of rivalApp.
	diagnosis *fetcher.Diagnosis
	rivalApp  string
}

// readTargets reads one app's machines, or all if app is empty.
func (c console) readTargets(ctx context.Context, app string, sharing api.Sharing) (*targetReading, error) {
	read := func() (*targetReading, error) { return c.askCluster(ctx, app, sharing) }
	if app != "" {
		return read()
	}
	return c.shared.targets.get(ctx, sharing, struct{}{}, read)
}

func (c console) askCluster(ctx context.Context, app string, sharing api.Sharing) (*targetReading, error) {
	announced, ignored, err := c.Discovery.Survey(ctx, app)
	if err != nil {
		return nil, err
	}
	session, err := c.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	r := &targetReading{rows: make([]targetRow, len(announced))}
	r.job, r.assigned, err = c.jobStatus(ctx, scheduler.Control{Session: session}, fetcher.JobName, sharing)
	if errors.Is(err, scheduler.ErrUnknownJob) {
		r.assigned = newAssignment(nil)
	} else if err != nil {
		return nil, err
	}
	// Ask in parallel, so that a silent node costs one time-out and not three.
	var asking sync.WaitGroup
	var beats map[string]discovery.Beat
	asking.Go(func() { r.dashboardError = c.Discovery.DashboardError(ctx) })
	asking.Go(func() { r.answered, r.unanswered = c.Diagnoses(ctx, app) })
	beats, r.at = c.Discovery.LastBeats(ctx, announced...), time.Now()
	asking.Wait()

	diagnoses, owned := make(map[string]*fetcher.Diagnosis, len(announced)), r.assigned.byName()
	for worker, answer := range r.answered {
		for i := range answer {
			if owned[answer[i].Item].owner == worker {
				diagnoses[answer[i].Item] = &answer[i]
			}
		}
	}
	for i, machine := range announced {
		row := targetRow{Listed: machine, beat: beats[machine.Name]}
		row.announcing = c.Discovery.Healthy(*machine.Target, row.beat)
		if owner := owned[machine.Name].owner; slices.ContainsFunc(r.job.Workers, func(w shard.Worker) bool { return w.ID == owner }) {
			row.worker, row.diagnosis = owner, diagnoses[machine.Name]
		}
		if row.diagnosis == nil {
			row.diagnosis = &fetcher.Diagnosis{Through: machine.Since, Skew: time.Duration(machine.SkewMillis) * time.Millisecond}
			row.diagnosis.Error, row.rivalApp = r.whyNotPulled(&row)
		}
		r.rows[i] = row
	}
	for _, name := range slices.Sorted(maps.Keys(ignored)) {
		r.ignored = append(r.ignored, api.IgnoredItem{Item: name, Error: ignored[name].Error()})
	}
	return r, nil
}

// endpoint comes from the machine's shard. That is what is dialled, even if this node's address rewrites differ.
func (r *targetReading) endpoint(row *targetRow) sentinel.Endpoint {
	if pulled, found := r.assigned.target(row.Name); found {
		return pulled.Endpoint()
	}
	return row.Endpoint()
}

// whyNotPulled explains why a machine has no diagnosis, and says which app's machine that names, if any. It returns
// nil if the first fetch is just still to come.
func (r *targetReading) whyNotPulled(row *targetRow) (_ *fetcher.Problem, rivalApp string) {
	takes := func(s shard.Shard) bool {
		return slices.ContainsFunc(r.job.Workers, func(w shard.Worker) bool { return w.Takes(s) })
	}
	endpoint := r.endpoint(row)
	dialled := endpoint.Address
	var other holder
	if _, pulled := r.assigned.byName()[row.Name]; !pulled {
		other = r.assigned.holders()[endpoint.Destination()]
	}
	_, answered := r.answered[row.worker]
	switch {
	case !takes(shard.Shard{}):
		return &fetcher.Problem{Code: "no_worker", Message: "no worker is taking machines", Fix: fetcher.FixNoWorker}, ""
	case !takes(shard.Shard{Address: dialled.Addr()}):
		return &fetcher.Problem{Code: "forbidden", Message: fmt.Sprintf("no worker may reach %s: it is outside --allow-targets", dialled.Addr()), Fix: fetcher.FixNotAllowed}, ""
	case other.item != "":
		return sameDestination(other.item, endpoint), other.app
	case row.worker != "" && !answered && r.unanswered != nil:
		return &fetcher.Problem{
			Code: "worker_silent", Message: fmt.Sprintf("worker %s gave no diagnosis: %v", row.worker, r.unanswered),
			Fix: "If it has died, its machines move after the session time-out. Otherwise check its --advertise.",
		}, ""
	}
	return nil, ""
}

func sameDestination(other string, endpoint sentinel.Endpoint) *fetcher.Problem {
	return &fetcher.Problem{
		Code: "same_destination", Message: fmt.Sprintf("%s is dialled at %s too, and only that one is pulled", other, endpoint.Address),
		Fix: "Nothing, if one is taking the other's place: a machine that is not verified waits until a verified one has left. Otherwise give each its own address in --rewrite-address.",
	}
}

var pausedProblem = &fetcher.Problem{
	Code: api.CodePaused, Message: "the job " + fetcher.JobName + " is paused, so nothing is collected",
	Fix: "Resume it on the Cluster page, or run: muster jobs resume " + fetcher.JobName + ". What the service's log still has is then read.",
}

// failure returns why the machine is failing, or nil.
func (r *targetReading) failure(row *targetRow) *fetcher.Problem {
	if r.job.Paused { // the workers' diagnoses are from before the pause
		return pausedProblem
	}
	return row.diagnosis.Error
}

func (r *targetReading) state(row *targetRow) string {
	switch {
	case r.failure(row) != nil:
		return "failing"
	case !row.diagnosis.Collecting:
		return "starting"
	case row.diagnosis.Behind(r.at):
		return "catching_up"
	}
	return "ok"
}

// severity is 0 for a machine that is not in trouble. Failing outweighs silence, and that outweighs a warning.
func (r *targetReading) severity(row *targetRow) (severity int) {
	state := r.state(row)
	if state == "failing" {
		severity += 4
	}
	if !row.announcing {
		severity += 2
	}
	if state == "catching_up" || len(row.diagnosis.Warnings) > 0 {
		severity++
	}
	return severity
}

// describe names no machine of an app that is hidden.
func (r *targetReading) describe(row *targetRow, hidden func(app string) bool) api.Target {
	d, endpoint := row.diagnosis, r.endpoint(row)
	t := api.Target{
		App: row.App, IP: row.IP, Port: row.Port, Hostname: row.Hostname, Version: row.Version, AppType: row.AppType, Since: row.Since,
		Announcing: row.announcing, Imported: row.Imported, Verified: row.Verified(), Dialled: endpoint.Address, PathPrefix: endpoint.Prefix,
		Worker: row.worker, State: r.state(row),
		LagSeconds: tenths(d.Lag(r.at)), LagUnknown: !d.Collecting, SkewSeconds: tenths(d.Skew), LastReply: d.LastReply.UTC().Round(time.Millisecond),
		Warnings: append([]fetcher.Problem{}, d.Warnings...),
	}
	failure := r.failure(row)
	if failure == d.Error && row.rivalApp != "" && hidden(row.rivalApp) {
		other := "a machine of another app"
		failure = sameDestination(other, endpoint)
	}
	failure = cmp.Or(failure, &fetcher.Problem{})
	t.Error, t.ErrorCode, t.Fix = failure.Message, failure.Code, failure.Fix
	if row.beat.Heard() {
		t.LastHeartbeat, t.HeartbeatSource = r.at.Add(-row.beat.Age).UTC().Round(time.Millisecond), row.beat.Source
	}
	if t.Error != "" && t.HeartbeatSource.IsValid() && t.HeartbeatSource != t.IP && t.HeartbeatSource != t.Dialled.Addr() {
		t.Fix += fmt.Sprintf(" It announces %s, but its heartbeats come from %s.", t.IP, t.HeartbeatSource)
	}
	return t
}

func tenths(d time.Duration) float64 { return float64(d.Round(time.Second/10)/(time.Second/10)) / 10 }
