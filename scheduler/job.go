// Package scheduler runs cron jobs over shards, on any number of workers, with
// failover. It knows nothing of Sentinel.
//
// Each worker makes a Scheduler with the same jobs and calls Run. For each job
// the workers elect a leader, who hands out the shards. A shard never runs twice
// at once, and however many firings it misses, it catches up with one run. If
// its worker dies in mid-run, another runs it again from the start.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/shard"
)

// A Strategy is how a job's shards reach its workers.
type Strategy string

const (
	// Eager gives every shard an owner. The load is balanced, and a shard moves only if it must.
	Eager Strategy = "eager"
	// OnDemand lets workers take due shards as they have room.
	OnDemand Strategy = "on_demand"
)

// A Job is work to do for each of a set of shards, on a schedule.
type Job struct {
	// Name has up to 255 ASCII letters, digits and "-_.~".
	Name string
	// Cron is an expression for ParseCron. If workers differ, all use the expression of the worker that started last.
	Cron string
	// Strategy is Eager if empty.
	Strategy Strategy
	Shards   shard.Source
	// Run does one shard's work, and must return soon after ctx ends. A panic
	// counts as its error.
	Run func(ctx context.Context, task Task) error
	// Timeout, if set, ends a run's context.
	Timeout time.Duration
	// StopTimeout is how long a stopping worker lets runs finish before it ends them.
	StopTimeout time.Duration
	// Concurrency bounds a worker's runs at one time; 0 means 8. It does not
	// apply to idempotent jobs, whose shards never wait for each other.
	Concurrency int
	// Idempotent, if set, declares that overlapping runs of a shard do no harm.
	Idempotent *Idempotent
}

// Idempotent tunes an Eager job that trades the guarantee of no overlap between
// workers for speed. Its runs write nothing to the coordinator, so their results
// are known only to their worker, and failover waits for the next firing.
type Idempotent struct {
	// Spread starts each shard at its own fixed delay, up to this, after a firing.
	Spread time.Duration
	// Together, if set, shortens those delays so that about this many shards start at
	// once. A worker with few shards then wakes less often.
	Together int
	// AtOnce, if set, holds further shards back while so many runs are under way, which bounds the memory of an
	// overloaded worker. A run counts only for its first second, and not at all if its shard's last one failed.
	AtOnce int
	// CarryOn is how long a worker keeps its shards after it loses the coordinator.
	CarryOn time.Duration
	// Owned, if set, is called when the worker gains a shard or its config changes,
	// and also while the job is paused. It must not block.
	Owned func(shard.Shard)
	// Released, if set, is called when the worker no longer owns or runs a shard.
	// It must not block.
	Released func(name string)
}

// A Task is one run of one shard.
type Task struct {
	Shard shard.Shard
	// Due is the latest firing that the run stands for, or the time of a trigger.
	Due time.Time
}

// A Result is a shard's last run.
type Result struct {
	Shard   string    `json:"shard"`
	Worker  string    `json:"worker"`
	Due     time.Time `json:"due"`
	Started time.Time `json:"started,omitzero"`
	// Finished is zero while it runs, or if it was interrupted.
	Finished time.Time `json:"finished,omitzero"`
	Error    string    `json:"error,omitempty"`
}

const (
	defaultConcurrency = 8
	maxNameLength      = 255
	jobsDir            = "/jobs"
)

func (j Job) validate() error {
	switch {
	case cluster.Escape(j.Name) != j.Name || len(j.Name) > maxNameLength:
		return errors.New(`its name must be 1 to 255 ASCII letters, digits and "-_.~"`)
	case j.Strategy != Eager && j.Strategy != OnDemand:
		return fmt.Errorf("strategy %q is neither %q nor %q", j.Strategy, Eager, OnDemand)
	case j.Shards == nil || j.Run == nil:
		return errors.New("it needs both Shards and Run")
	case j.Idempotent != nil && j.Strategy != Eager:
		return errors.New("only an eager job can be idempotent")
	case j.Concurrency < 0 || j.Timeout < 0 || j.StopTimeout < 0:
		return errors.New("its concurrency and time-outs must not be negative")
	}
	_, err := ParseCron(j.Cron)
	return err
}

// Dir returns a job's directory in the coordinator. Beside what package shard
// keeps there, it holds:
//
//	config           its Settings
//	leader/election  the election of its leader
//	runs/<shard>     the shard's last Result, if any; not kept for an idempotent job
//	running/<shard>  ephemeral; the worker that is running the shard
func Dir(job string) shard.Dir { return shard.Dir(jobsDir + "/" + cluster.Escape(job)) }

func configKey(job string) string   { return string(Dir(job)) + "/config" }
func electionDir(job string) string { return string(Dir(job)) + "/leader/election" }
func runsDir(job string) string     { return string(Dir(job)) + "/runs" }
func runningDir(job string) string  { return string(Dir(job)) + "/running" }
