package console

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

// fetchState is what the cluster knows about fetching from each machine. Its maps go by item name unless noted.
type fetchState struct {
	paused  bool
	workers []shard.Worker
	owners  map[string]string
	// endpoints come from the shards. They are what is dialled, even if this node's address rewrites differ.
	endpoints  map[string]sentinel.Endpoint
	holders    map[sentinel.Endpoint]discovery.Target // the machine that is pulled at each destination
	diagnoses  map[string]fetcher.Diagnosis
	answered   map[string][]fetcher.Diagnosis // by worker
	unanswered error
	// hides reports whether an app must be hidden from the caller.
	hides func(app string) bool
}

type targetsQuery struct {
	App string `query:"app" doc:"By default all"`
}

func (c console) targets(ctx context.Context, q *targetsQuery) (api.TargetList, error) {
	app := q.App
	announced, ignored, err := c.Discovery.Survey(ctx, app)
	if err != nil {
		return api.TargetList{}, err
	}
	hidden := access.Hides(ctx)
	announced = slices.DeleteFunc(announced, func(t discovery.Target) bool { return hidden(t.App) })
	if app == "" && hidden("") {
		ignored = nil // a broken item belongs to no app, so only a viewer of all apps sees it
	}
	// Ask in parallel with the diagnoses, so that a silent node costs one time-out and not two.
	dashboardError := sync.OnceValue(func() string { return c.Discovery.DashboardError(ctx) })
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() { dashboardError() })
	state, err := c.readFetchState(ctx, app)
	if err != nil {
		return api.TargetList{}, err
	}
	beats, now := c.Discovery.LastBeats(ctx, announced...), time.Now()
	list := api.TargetList{Targets: make([]api.Target, len(announced)), DashboardError: dashboardError()}
	if hidden("") && list.DashboardError != "" {
		list.DashboardError = "the stock dashboard cannot be read: a viewer of all apps is told why" // the cause has its URL and user
	}
	for i, machine := range announced {
		machine.Via = cmp.Or(state.endpoints[machine.Item()], machine.Endpoint())
		t, beat := state.describe(machine, now), beats[machine.Item()]
		t.Imported, t.Verified = machine.Imported, machine.Verified()
		t.Announcing = c.Discovery.Healthy(machine, beat)
		if beat.Heard() {
			t.LastHeartbeat, t.HeartbeatSource = now.Add(-beat.Age).UTC().Round(time.Millisecond), beat.Source
		}
		if t.Error != "" && t.HeartbeatSource.IsValid() && t.HeartbeatSource != t.IP && t.HeartbeatSource != t.Dialled.Addr() {
			t.Fix += fmt.Sprintf(" It announces %s, but its heartbeats come from %s.", t.IP, t.HeartbeatSource)
		}
		list.Targets[i] = t
	}
	for _, name := range slices.Sorted(maps.Keys(ignored)) {
		list.Ignored = append(list.Ignored, api.IgnoredItem{Item: name, Error: ignored[name].Error()})
	}
	return list, nil
}

func (c console) readFetchState(ctx context.Context, app string) (fetchState, error) {
	session, err := c.Coordinator.Session(ctx)
	if err != nil {
		return fetchState{}, err
	}
	job, err := scheduler.Control{Session: session}.Status(ctx, fetcher.JobName)
	if err != nil && !errors.Is(err, scheduler.ErrUnknownJob) {
		return fetchState{}, err
	}
	state := fetchState{paused: job.Paused, workers: job.Workers, owners: map[string]string{}, diagnoses: map[string]fetcher.Diagnosis{}}
	state.hides = access.Hides(ctx)
	state.endpoints, state.holders = readEndpoints(job.Shards)
	for _, worker := range job.Workers {
		for _, s := range job.Shards[worker.ID] {
			state.owners[s.Name] = worker.ID
		}
	}
	state.answered, state.unanswered = c.Diagnoses(ctx, app)
	for worker, diagnoses := range state.answered {
		for _, d := range diagnoses {
			if state.owners[d.Item] == worker {
				state.diagnoses[d.Item] = d
			}
		}
	}
	return state, nil
}

func readEndpoints(byOwner map[string][]shard.Shard) (endpoints map[string]sentinel.Endpoint, holders map[sentinel.Endpoint]discovery.Target) {
	endpoints, holders = map[string]sentinel.Endpoint{}, map[sentinel.Endpoint]discovery.Target{}
	for _, shards := range byOwner {
		for _, s := range shards {
			if target := (discovery.Target{}); json.Unmarshal(s.Config, &target) == nil {
				endpoints[s.Name], holders[target.Endpoint().Destination()] = target.Endpoint(), target
			}
		}
	}
	return endpoints, holders
}

func (p fetchState) describe(machine discovery.Target, now time.Time) api.Target {
	d, known := p.diagnoses[machine.Item()]
	if !known {
		d = fetcher.Diagnosis{Through: machine.Since, Skew: time.Duration(machine.SkewMillis) * time.Millisecond, Error: p.whyNotPulled(machine)}
	}
	if p.paused { // the workers' diagnoses are from before the pause
		d.Error = &fetcher.Problem{
			Code: api.CodePaused, Message: "the job " + fetcher.JobName + " is paused, so nothing is collected",
			Fix: "Resume it on the Cluster page, or run: muster jobs resume " + fetcher.JobName + ". What the service's log still has is then read.",
		}
	}
	t := api.Target{
		App: machine.App, IP: machine.IP, Port: machine.Port, Hostname: machine.Hostname, Version: machine.Version,
		AppType: machine.AppType, Since: machine.Since, Worker: p.owners[machine.Item()], State: "ok",
		Dialled: machine.Via.Address, PathPrefix: machine.Via.Prefix,
		LagSeconds: tenths(d.Lag(now)), LagUnknown: !d.Collecting, SkewSeconds: tenths(d.Skew), LastReply: d.LastReply.UTC().Round(time.Millisecond),
		Warnings: append([]fetcher.Problem{}, d.Warnings...),
	}
	switch {
	case d.Error != nil:
		t.State, t.Error, t.ErrorCode, t.Fix = "failing", d.Error.Message, d.Error.Code, d.Error.Fix
	case !d.Collecting:
		t.State = "starting"
	case d.Behind(now):
		t.State = "catching_up"
	}
	return t
}

func tenths(d time.Duration) float64 { return float64(d.Round(time.Second/10)/(time.Second/10)) / 10 }

// whyNotPulled explains why a machine has no diagnosis. It returns nil if the first fetch is just still to come.
func (p fetchState) whyNotPulled(machine discovery.Target) *fetcher.Problem {
	takes := func(s shard.Shard) bool {
		return slices.ContainsFunc(p.workers, func(w shard.Worker) bool { return w.Takes(s) })
	}
	owner, dialled, holder := p.owners[machine.Item()], machine.Via.Address, p.holders[machine.Via.Destination()]
	_, answered := p.answered[owner]
	switch {
	case !takes(shard.Shard{}):
		return &fetcher.Problem{Code: "no_worker", Message: "no worker is taking machines", Fix: fetcher.FixNoWorker}
	case !takes(shard.Shard{Address: dialled.Addr()}):
		return &fetcher.Problem{Code: "forbidden", Message: fmt.Sprintf("no worker may reach %s: it is outside --allow-targets", dialled.Addr()), Fix: fetcher.FixNotAllowed}
	case holder.App != "" && holder.Item() != machine.Item():
		other := holder.Item()
		if p.hides(holder.App) {
			other = "a machine of another app"
		}
		return &fetcher.Problem{
			Code: "same_destination", Message: fmt.Sprintf("%s is dialled at %s too, and only that one is pulled", other, dialled),
			Fix: "Nothing, if one is taking the other's place: a machine that is not verified waits until a verified one has left. Otherwise give each its own address in --rewrite-address.",
		}
	case owner != "" && !answered && p.unanswered != nil:
		return &fetcher.Problem{
			Code: "worker_silent", Message: fmt.Sprintf("worker %s gave no diagnosis: %v", owner, p.unanswered),
			Fix: "If it has died, its machines move after the session time-out. Otherwise check its --advertise.",
		}
	}
	return nil
}
