package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
)

// Jobs is the command "muster jobs".
type Jobs struct {
	Node
	JSON bool `name:"json" help:"Print the API's reply instead of a table."`

	List    listJobs     `cmd:"" default:"1" help:"List the jobs."`
	Workers listWorkers  `cmd:"" help:"List a job's workers."`
	Shards  listShards   `cmd:"" help:"List a job's shards, each with its last run."`
	Trigger jobAction    `cmd:"" help:"Run every shard of a job now."`
	Pause   jobAction    `cmd:"" help:"Stop a job's schedule."`
	Resume  jobAction    `cmd:"" help:"End a job's pause."`
	Drain   workerAction `cmd:"" help:"Move a worker's shards to the others."`
	Undrain workerAction `cmd:"" help:"Let a drained worker take shards again."`
}

func jobPath(job string) string { return "jobs/" + url.PathEscape(job) }

type listJobs struct{}

func (listJobs) Run(ctx context.Context, command *kong.Context, jobs *Jobs) error {
	list, err := get[api.JobList](ctx, jobs.Node, "jobs", nil)
	if err != nil {
		return err
	}
	rows := table{{"JOB", "CRON", "STRATEGY", "NEXT", "WORKERS", "SHARDS", "STRANDED"}}
	for _, job := range list.Jobs {
		next := timeCell(job.Next)
		if job.Paused {
			next = "paused"
		}
		rows.add(job.Name, job.Cron, string(job.Strategy), next, strconv.Itoa(len(job.Workers)), strconv.Itoa(job.Shards), strconv.Itoa(job.ShardStranded))
	}
	return show(command, jobs.JSON, list, rows)
}

type listWorkers struct {
	Job string `arg:"" help:"The job's name."`
}

func (l listWorkers) Run(ctx context.Context, command *kong.Context, jobs *Jobs) error {
	job, err := get[api.Job](ctx, jobs.Node, jobPath(l.Job), nil)
	if err != nil {
		return err
	}
	rows := table{{"WORKER", "STATE", "SHARDS", "NETWORKS"}}
	for _, worker := range job.Workers {
		state := "active"
		if worker.Draining {
			state = "draining"
		}
		if worker.ID == job.Leader {
			state += ",leader"
		}
		networks := make([]string, len(worker.Networks))
		for i, network := range worker.Networks {
			networks[i] = network.String()
		}
		rows.add(worker.ID, state, strconv.Itoa(worker.Shards), cmp.Or(strings.Join(networks, ","), "all"))
	}
	return show(command, jobs.JSON, job, rows)
}

type listShards struct {
	Job    string `arg:"" help:"The job's name."`
	Failed bool   `help:"Only shards whose last run failed."`
	From   string `placeholder:"SHARD" help:"Start at this name."`
	Limit  int    `default:"100" help:"Most shards to list, up to 1000."`
}

func (l listShards) Run(ctx context.Context, command *kong.Context, jobs *Jobs) error {
	query := url.Values{"failed": {strconv.FormatBool(l.Failed)}, "from": {l.From}, "limit": {strconv.Itoa(l.Limit)}}
	page, err := get[api.ShardPage](ctx, jobs.Node, jobPath(l.Job)+"/shards", query)
	if err != nil {
		return err
	}
	rows := table{{"SHARD", "WORKER", "STATE", "STARTED", "TOOK", "ERROR"}}
	for _, s := range page.Shards {
		var started, took string
		if run := s.LastRun; run != nil {
			s.Worker, s.Problem, started = cmp.Or(s.Worker, run.Worker), cmp.Or(s.Problem, run.Error), timeCell(run.Started)
			if !run.Finished.IsZero() {
				took = run.Finished.Sub(run.Started).Round(time.Millisecond).String()
			}
		}
		rows.add(s.Name, s.Worker, string(s.State), started, took, said(s.Problem))
	}
	if err := show(command, jobs.JSON, page, rows); err != nil {
		return err
	}
	if page.Next != "" {
		fmt.Fprintf(command.Stderr, "There are more: add --from=%q\n", page.Next)
	}
	if page.Incomplete != "" {
		return Incomplete.Errorf("the list is incomplete: %s", printable(page.Incomplete))
	}
	return nil
}

type jobAction struct {
	Job string `arg:"" help:"The job's name."`
}

func (s jobAction) Run(ctx context.Context, command *kong.Context, jobs *Jobs) error {
	return postAction(ctx, command, jobs, jobPath(s.Job))
}

type workerAction struct {
	Job    string `arg:"" help:"The job's name."`
	Worker string `arg:"" help:"The worker's id, as 'muster jobs workers' shows it."`
}

func (s workerAction) Run(ctx context.Context, command *kong.Context, jobs *Jobs) error {
	return postAction(ctx, command, jobs, jobPath(s.Job)+"/workers/"+url.PathEscape(s.Worker))
}

// postAction posts to the route that has the command's name.
func postAction(ctx context.Context, command *kong.Context, jobs *Jobs, path string) error {
	_, err := call[struct{}](ctx, jobs.Node, http.MethodPost, path+"/"+command.Selected().Name, nil)
	return err
}
