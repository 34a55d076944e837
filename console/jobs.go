package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

type jobPath struct {
	Job string `path:"job"`
}

type workerPath struct {
	Job    string `path:"job"`
	Worker string `path:"worker"`
}

type shardsQuery struct {
	Job    string `path:"job"`
	From   string `query:"from" doc:"The lowest name: the next of the page before"`
	Limit  int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
	Failed bool   `query:"failed" doc:"Only those whose last run failed"`
	api.Sharing
}

func (c console) registerJobs(v1 routes) {
	get(v1, fleetViewer, "/jobs", "listJobs", "The jobs and their workers", withControl(c, c.listJobs))
	get(v1, fleetViewer, "/jobs/{job}", "showJob", "One job", withControl(c, c.showJob))
	get(v1, fleetViewer, "/jobs/{job}/shards", "listShards", "A job's shards and their last runs", withControl(c, c.listShards))
	post := func(path, id, summary string) huma.Operation {
		return operation(http.MethodPost, "/jobs/{job}/"+path, id, summary)
	}
	onJob := func(op huma.Operation, action func(scheduler.Control, context.Context, string) error) {
		handle(v1, fleetAdmin, op, withControl(c, func(ctx context.Context, control scheduler.Control, p *jobPath) (done, error) {
			control, err := audited(ctx, control, op, p.Job, "")
			if err != nil {
				return done{}, err
			}
			return done{}, action(control, ctx, p.Job)
		}))
	}
	onWorker := func(op huma.Operation, action func(scheduler.Control, context.Context, string, string) error) {
		handle(v1, fleetAdmin, op, withControl(c, func(ctx context.Context, control scheduler.Control, p *workerPath) (done, error) {
			control, err := audited(ctx, control, op, p.Job, p.Worker)
			if err != nil {
				return done{}, err
			}
			return done{}, action(control, ctx, p.Job, p.Worker)
		}))
	}
	onJob(post("trigger", "triggerJob", "Run a job now"), scheduler.Control.Trigger)
	onJob(post("pause", "pauseJob", "Stop a job's schedule"), scheduler.Control.Pause)
	onJob(post("resume", "resumeJob", "Start a job's schedule again"), scheduler.Control.Resume)
	onWorker(post("workers/{worker}/drain", "drainWorker", "Take a worker's shards away"), scheduler.Control.Drain)
	onWorker(post("workers/{worker}/undrain", "undrainWorker", "Let a worker take shards again"), scheduler.Control.Undrain)
}

// audited returns a Control for one action, which commits the audit entry together with the change.
// So an action that is refused, or that changes nothing, leaves no entry.
func audited(ctx context.Context, control scheduler.Control, op huma.Operation, job, worker string) (scheduler.Control, error) {
	entry, err := audit.NoteOp(ctx, audit.Entry{Action: "jobs." + path.Base(op.Path), Subject: job, Machine: fmt.Sprintf("%.100s", worker)})
	return scheduler.Control{Session: auditedSession{control.Session, entry}}, err
}

type auditedSession struct {
	cluster.Session
	entry cluster.Op
}

func (s auditedSession) Commit(ctx context.Context, ops ...cluster.Op) error {
	return s.Session.Commit(ctx, append(slices.Clip(ops), s.entry)...)
}

// done is the empty response to a change.
type done struct{}

// withControl gives a handler a scheduler.Control, and turns an unknown job or worker into a 404.
func withControl[In, Out any](c console, compute func(context.Context, scheduler.Control, *In) (Out, error)) func(context.Context, *In) (Out, error) {
	return func(ctx context.Context, in *In) (result Out, err error) {
		session, err := c.Coordinator.Session(ctx)
		if err != nil {
			return result, fmt.Errorf("the coordinator is out of reach: %w", err)
		}
		result, err = compute(ctx, scheduler.Control{Session: session}, in)
		if errors.Is(err, scheduler.ErrUnknownJob) || errors.Is(err, scheduler.ErrUnknownWorker) {
			err = problem{http.StatusNotFound, err}
		}
		return result, err
	}
}

func (c console) listJobs(ctx context.Context, control scheduler.Control, sharing *api.Sharing) (api.JobList, error) {
	names, err := control.Jobs(ctx)
	list := api.JobList{Jobs: []api.Job{}}
	for _, name := range names {
		// A new job's directory exists a moment before its settings do.
		if job, err := c.describeJob(ctx, control, name, *sharing); err == nil {
			list.Jobs = append(list.Jobs, job)
		} else if !errors.Is(err, scheduler.ErrUnknownJob) {
			return list, err
		}
	}
	return list, err
}

func (c console) showJob(ctx context.Context, control scheduler.Control, p *jobPath) (api.Job, error) {
	return c.describeJob(ctx, control, p.Job, api.Sharing{})
}

func (c console) describeJob(ctx context.Context, control scheduler.Control, name string, sharing api.Sharing) (api.Job, error) {
	status, _, err := c.jobStatus(ctx, control, name, sharing)
	if err != nil {
		return api.Job{}, err
	}
	job := api.Job{Name: status.Name, Settings: status.Settings, Leader: status.Leader, Workers: []api.Worker{}}
	if schedule, err := scheduler.ParseCron(status.Cron); err == nil && !status.Paused {
		job.Next = schedule.Next(time.Now()).UTC()
	}
	for _, s := range describeShards(status) {
		job.Shards++
		if s.State == api.ShardStranded {
			job.ShardStranded++
		}
	}
	for _, w := range status.Workers {
		job.Workers = append(job.Workers, api.Worker{ID: w.ID, Networks: w.Networks, Draining: w.Draining, Shards: len(status.Shards[w.ID])})
	}
	return job, nil
}

// describeShards returns the shards by name, without their runs.
func describeShards(status scheduler.Status) map[string]api.Shard {
	described := map[string]api.Shard{}
	for owner, shards := range status.Shards {
		if owner == shard.Pool {
			owner = ""
		}
		for _, s := range shards {
			d := api.Shard{Name: s.Name, Worker: owner, State: api.ShardWaiting}
			if err := status.Stranded(s); err != nil {
				d.State, d.Problem = api.ShardStranded, err.Error()
			}
			described[s.Name] = d
		}
	}
	return described
}

func (c console) listShards(ctx context.Context, control scheduler.Control, asked *shardsQuery) (api.ShardPage, error) {
	page, q := api.ShardPage{Shards: []api.Shard{}}, api.ShardQuery{Job: asked.Job, From: asked.From, Limit: asked.Limit, Failed: asked.Failed}
	status, _, err := c.jobStatus(ctx, control, q.Job, asked.Sharing)
	if err != nil {
		return page, err
	}
	shards := describeShards(status)
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(shards)), func(name string) bool { return name < q.From })
	if status.Idempotent {
		page.Incomplete = c.askForRuns(ctx, q, shards)
	} else if err := readRuns(ctx, control, q, names, shards); err != nil {
		return page, err
	}
	for _, name := range names {
		s := shards[name]
		if q.Failed && (s.LastRun == nil || s.LastRun.Error == "") {
			continue
		}
		if len(page.Shards) == q.Limit {
			page.Next = name
			break
		}
		page.Shards = append(page.Shards, s)
	}
	return page, nil
}

// readRuns adds the last runs that the coordinator keeps. Only a search for
// failures reads beyond the page.
func readRuns(ctx context.Context, control scheduler.Control, q api.ShardQuery, names []string, shards map[string]api.Shard) error {
	if !q.Failed {
		names = names[:min(len(names), q.Limit)]
	}
	if len(names) == 0 {
		return nil
	}
	results, err := control.Results(ctx, q.Job, names...)
	for _, result := range results {
		shards[result.Shard] = withRun(shards[result.Shard], result)
	}
	return err
}

// askForRuns adds the last runs that the owners remember, and says who did not answer.
func (c console) askForRuns(ctx context.Context, q api.ShardQuery, shards map[string]api.Shard) string {
	answered, err := c.JobResults(ctx, q)
	for worker, results := range answered {
		for _, result := range results {
			if s := shards[result.Shard]; s.Worker == worker {
				shards[s.Name] = withRun(s, result)
			}
		}
	}
	silent := map[string]bool{}
	for name, s := range shards {
		if _, heard := answered[s.Worker]; !heard && s.Worker != "" && s.State != api.ShardStranded {
			s.State, silent[s.Worker] = api.ShardUnknown, true
			shards[name] = s
		}
	}
	if len(silent) == 0 {
		return ""
	}
	return fmt.Sprintf("no results from %s: %v", strings.Join(slices.Sorted(maps.Keys(silent)), ", "), cmp.Or(err, errors.New("no such node is running")))
}

func withRun(s api.Shard, run scheduler.Result) api.Shard {
	run.Due, run.Started, run.Finished = run.Due.UTC(), run.Started.UTC(), run.Finished.UTC()
	s.LastRun = &run
	switch {
	case s.State == api.ShardStranded:
	case run.Error != "":
		s.State = api.ShardFailed
	case run.Finished.IsZero():
		s.State = api.ShardUnfinished
	default:
		s.State = api.ShardOK
	}
	return s
}
