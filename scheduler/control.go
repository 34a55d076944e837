package scheduler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/shard"
)

// ErrUnknownWorker reports a worker that is not in the job.
var ErrUnknownWorker = errors.New("no such worker")

// maxDrained is the length at which absent workers are dropped from the list of drained ones. Below it, a worker stays
// drained even if it loses its session.
const maxDrained = 100

// Control inspects and controls jobs. It works from any process, worker or not.
type Control struct {
	Session cluster.Session
}

// Status is a job's state in the coordinator.
type Status struct {
	Name string
	Settings
	// Leader is a worker's id, or empty between leaders.
	Leader  string
	Workers []shard.Worker
	// Shards are by owner. Those in shard.Pool have none: all of an on-demand
	// job's, and those of an eager job that no worker may reach.
	Shards map[string][]shard.Shard
}

// Stranded returns why no worker takes the shard, or nil if one does.
func (s Status) Stranded(of shard.Shard) error {
	switch {
	case slices.ContainsFunc(s.Workers, func(w shard.Worker) bool { return w.Takes(of) }):
		return nil
	case slices.ContainsFunc(s.Workers, func(w shard.Worker) bool { return !w.Draining }):
		return fmt.Errorf("no worker that is taking shards may reach %s", of.Address)
	}
	return errors.New("no worker is taking shards: start one, or undrain one")
}

// Jobs returns the names of all jobs.
func (c Control) Jobs(ctx context.Context) ([]string, error) { return c.Session.List(ctx, jobsDir) }

func unknownJob(job string) error { return fmt.Errorf("%w: %.100q", ErrUnknownJob, job) }

// Status reads one job. It returns ErrUnknownJob.
func (c Control) Status(ctx context.Context, job string) (Status, error) {
	status, err := c.StatusWithoutShards(ctx, job)
	if err == nil {
		status.Shards, err = Dir(job).Assignment(ctx, c.Session)
	}
	return status, err
}

// StatusWithoutShards is Status at a cost that does not grow with the job.
func (c Control) StatusWithoutShards(ctx context.Context, job string) (Status, error) {
	if len(job) > maxNameLength {
		return Status{}, unknownJob(job)
	}
	config, err := c.Session.Get(ctx, configKey(job))
	if errors.Is(err, cluster.ErrNotFound) {
		return Status{}, unknownJob(job)
	}
	var current plan
	if err == nil {
		current, err = decodePlan(config.Data)
	}
	if err != nil {
		return Status{}, fmt.Errorf("job %q: %w", job, err)
	}
	status := Status{Name: job, Settings: current.Settings}
	leader, err := c.Session.Get(ctx, electionDir(job)+"/instance")
	if err != nil && !errors.Is(err, cluster.ErrNotFound) {
		return Status{}, err
	}
	status.Leader = string(leader.Data)
	if status.Workers, err = Dir(job).Workers(ctx, c.Session); err != nil {
		return Status{}, err
	}
	for i, worker := range status.Workers {
		status.Workers[i].Draining = worker.Draining || slices.Contains(status.Drained, worker.ID)
	}
	return status, nil
}

// Results returns the last run of each shard that has had one, or of just those
// named. An idempotent job has none here: ask its workers' Scheduler.Results.
func (c Control) Results(ctx context.Context, job string, shards ...string) ([]Result, error) {
	wanted := make(map[string]bool, len(shards))
	for _, name := range shards {
		wanted[cluster.Escape(name)] = true
	}
	entries, err := cluster.Children(ctx, c.Session, runsDir(job), func(name string) bool { return len(wanted) == 0 || wanted[name] })
	if err != nil {
		return nil, err
	}
	var results []Result
	for _, entry := range entries {
		last, err := decodeRecord(entry)
		if err != nil {
			last.Error = fmt.Sprintf("its record is unreadable: %v", err)
		}
		last.Shard, _ = cluster.Unescape(entry.Name)
		if err != nil || !last.Started.IsZero() {
			results = append(results, last.Result)
		}
	}
	return results, nil
}

// Trigger makes every shard due now, even if the job is paused. One that is
// running runs again afterwards.
func (c Control) Trigger(ctx context.Context, job string) error {
	return c.change(ctx, job, func(s *Settings) { s.Triggered = later(time.Now(), s.Triggered.Add(1)).UTC() })
}

// Pause stops the schedule, and lets runs finish.
func (c Control) Pause(ctx context.Context, job string) error {
	return c.change(ctx, job, func(s *Settings) { s.Paused = true })
}

// Resume ends a pause. Shards that missed firings catch up with one run.
func (c Control) Resume(ctx context.Context, job string) error {
	return c.change(ctx, job, func(s *Settings) { s.Paused = false })
}

// Drain moves a worker's shards to the others, and gives it no more until it is
// undrained or starts again under a new id. It returns ErrUnknownWorker.
func (c Control) Drain(ctx context.Context, job, worker string) error {
	return c.setDrained(ctx, job, worker, true)
}

// Undrain reverses Drain.
func (c Control) Undrain(ctx context.Context, job, worker string) error {
	return c.setDrained(ctx, job, worker, false)
}

func (c Control) setDrained(ctx context.Context, job, worker string, drained bool) error {
	status, err := c.StatusWithoutShards(ctx, job)
	if err != nil {
		return err
	}
	present := func(id string) bool {
		return slices.ContainsFunc(status.Workers, func(w shard.Worker) bool { return w.ID == id })
	}
	if !present(worker) && !slices.Contains(status.Drained, worker) {
		return fmt.Errorf("%w in job %s: %.100q", ErrUnknownWorker, job, worker)
	}
	return c.change(ctx, job, func(s *Settings) {
		full := len(s.Drained) >= maxDrained
		s.Drained = slices.DeleteFunc(s.Drained, func(id string) bool { return id == worker || full && !present(id) })
		if drained {
			s.Drained = append(s.Drained, worker)
		}
	})
}

func (c Control) change(ctx context.Context, job string, change func(*Settings)) error {
	if len(job) > maxNameLength {
		return unknownJob(job)
	}
	return changeSettings(ctx, c.Session, job, func(s *Settings, exists bool) error {
		if !exists {
			return unknownJob(job)
		}
		change(s)
		return nil
	})
}
