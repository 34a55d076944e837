package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/transport"
)

// A Console is the part of a node's API that the doctor reads.
type Console interface {
	fmt.Stringer
	// Unready returns why the node is not ready or which back end it lacks, or "".
	Unready(ctx context.Context) (string, error)
	Jobs(ctx context.Context) ([]api.Job, error)
	FailedShards(ctx context.Context, job string) ([]api.Shard, error)
	Targets(ctx context.Context, app string) (api.TargetList, error)
	// Resources returns up to limit resources that had traffic in the last five minutes.
	Resources(ctx context.Context, app string, limit int) (api.ResourcePage, error)
}

// Node checks a running node, what it says of its back ends and jobs, and the
// machines as its workers find them.
func Node(console Console, prober Prober) Check {
	return func(ctx context.Context, r *Report) {
		reason, err := console.Unready(ctx)
		if err != nil {
			r.add(Error, NodeArea, CodeNoAnswer, err.Error(), "Start a node, or name one with --url. Before there is one, use --dashboard or --no-node.")
			return
		}
		r.noteReadiness(console, reason)
		list, err := console.Targets(ctx, prober.App)
		if err != nil {
			r.add(Error, NodeArea, CodeNoAnswer, "cannot list the machines: "+err.Error(), "Check that --url names a node with the console role, and that it reaches the coordinator.")
			return
		}
		pulled, apps := r.checkTargets(list)
		if err := r.checkJobs(ctx, console); err != nil {
			r.add(Warning, NodeArea, "not_checked", "cannot read the jobs: "+err.Error(), "Check the coordinator, and ask again.")
		}
		if reason == "" {
			if err := r.checkNoise(ctx, console, apps); ctx.Err() != nil {
				r.add(Warning, Fleet, "out_of_time", "not every app's resources were counted in time", fixTime)
			} else if err != nil {
				r.add(Error, Store, "store", "cannot answer a query: "+err.Error(), "Check the store. With its flags, the doctor looks at it directly.")
			}
		}
		prober.probeAll(ctx, r, pulled, func(i int, own *Report) { prober.checkNameLimits(ctx, own, pulled[i]) })
	}
}

func (r *Report) noteReadiness(console Console, reason string) {
	switch {
	case reason == "":
		r.checked("The node at %s is ready: it reaches its coordinator and its store", console)
	case strings.HasPrefix(reason, "the coordinator"):
		r.add(Error, Coordinator, "not_ready", reason, "Check the coordinator, and the node's way to it. With --zookeeper or --redis, the doctor looks at it directly.")
	case strings.HasPrefix(reason, "the store"):
		r.add(Error, Store, "not_ready", reason, "Check the store, and the node's way to it. With --elasticsearch, the doctor looks at it directly.")
	default:
		r.add(Error, NodeArea, "not_ready", "the node is "+reason, "Ask again shortly. If it lasts, see the node's log.")
	}
}

func (r *Report) addNoMachines() {
	r.add(Warning, Fleet, "no_machines", "no live machine is announced",
		sentinel.WithSpring("Check --app, and each service's -Dcsp.sentinel.dashboard.server. ")+sentinel.LazyStart)
}

// checkTargets returns the machines whose command ports answer, and all apps.
func (r *Report) checkTargets(list api.TargetList) (pulled []discovery.Target, apps []string) {
	for _, t := range list.Targets {
		target := discovery.Target{
			Machine: transport.Machine{App: t.App, IP: t.IP, Port: t.Port},
			Via:     sentinel.Endpoint{Address: t.Dialled, Prefix: t.PathPrefix},
		}
		apps = append(apps, t.App)
		r.noteRewrite(target)
		for _, warning := range t.Warnings {
			r.addForMachine(target.Machine, Warning, warning.Code, warning.Message, warning.Fix)
		}
		if t.ErrorCode != "" && t.ErrorCode != api.CodePaused { // checkJobs reports a pause once
			r.addForMachine(target.Machine, Error, t.ErrorCode, t.Error, t.Fix)
			continue
		}
		pulled = append(pulled, target)
		if t.State == "catching_up" {
			r.addForMachine(target.Machine, Warning, "lagging", fmt.Sprintf("its data is %s old", time.Duration(t.LagSeconds)*time.Second),
				"Nothing, if the lag is falling. Otherwise check the store's speed, or add fetchers.")
		}
		if !t.Announcing {
			r.addForMachine(target.Machine, Warning, "silent", "its heartbeats have stopped, so it will be removed",
				sentinel.WithSpring("Check the service's way to Muster, and its -Dcsp.sentinel.dashboard.server. If it has restarted: ")+sentinel.LazyStart)
		}
		if t.HeartbeatSource.IsValid() && t.HeartbeatSource != t.IP && t.HeartbeatSource != t.Dialled.Addr() {
			r.addForMachine(target.Machine, Note, "other_source", fmt.Sprint("its heartbeats come from ", t.HeartbeatSource),
				"Nothing, if that is a proxy or another address of its host. Otherwise some other process may be answering at the announced address.")
		}
	}
	for _, item := range list.Ignored {
		r.add(Error, Coordinator, "ignored", fmt.Sprintf("the item %q is ignored: %s", item.Item, item.Error), api.FixIgnored)
	}
	apps = slices.Compact(apps)
	r.checked("It has %d machines in %d apps", len(list.Targets), len(apps))
	if len(list.Targets) == 0 {
		r.addNoMachines()
	}
	return pulled, apps
}

func (r *Report) checkJobs(ctx context.Context, console Console) error {
	jobs, err := console.Jobs(ctx)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		severity := Warning
		if job.Name == fetcher.JobName {
			severity = Error
		}
		if job.Paused {
			r.add(severity, NodeArea, "job_paused", fmt.Sprintf("the job %s is paused", job.Name), "Run: muster jobs resume "+job.Name)
		}
		if !slices.ContainsFunc(job.Workers, func(w api.Worker) bool { return !w.Draining }) {
			r.add(severity, NodeArea, "no_worker", fmt.Sprintf("the job %s has no worker", job.Name), fetcher.FixNoWorker)
		}
		if job.Name == fetcher.JobName {
			continue // its failures are the machines' errors
		}
		failed, err := console.FailedShards(ctx, job.Name)
		if err != nil {
			return err
		}
		for _, shard := range failed {
			if shard.LastRun != nil {
				r.add(Warning, NodeArea, "job_failed", fmt.Sprintf("the job %s last failed on %q: %s", job.Name, shard.Name, shard.LastRun.Error),
					"It is tried again by itself. If it goes on failing, check the store and the worker's log.")
			}
		}
	}
	r.checked("It has %d jobs", len(jobs))
	return nil
}

func (r *Report) checkNoise(ctx context.Context, console Console, apps []string) error {
	for _, app := range apps {
		page, err := console.Resources(ctx, app, 1)
		if err == nil && page.Total >= NoisyResources {
			page, err = console.Resources(ctx, app, NoisyResources)
		}
		if err != nil {
			return err
		}
		if page.Total >= NoisyResources {
			names := make([]string, len(page.Resources))
			for i, resource := range page.Resources {
				names[i] = resource.Resource
			}
			r.addNoisyApp(app, fmt.Sprintf("%d resources had traffic in five minutes", page.Total), slices.Values(names))
		}
	}
	return nil
}
