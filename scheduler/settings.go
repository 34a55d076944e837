package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
)

// ErrUnknownJob reports a job that no worker has ever started.
var ErrUnknownJob = errors.New("no such job")

// Settings are the part of a job that all workers share through the coordinator.
type Settings struct {
	Cron       string   `json:"cron"`
	Strategy   Strategy `json:"strategy"`
	Idempotent bool     `json:"idempotent,omitempty"`
	// Paused stops the schedule. A trigger still runs the job.
	Paused bool `json:"paused"`
	// Triggered is the time of the last request to run now. It rises with each
	// request, whatever the clocks say.
	Triggered time.Time `json:"triggered,omitzero"`
	// Drained lists the workers that take no shards.
	Drained []string `json:"drained,omitempty"`
}

// A plan is settings in the form that a runner uses.
type plan struct {
	Settings
	schedule Schedule
}

func decodePlan(data []byte) (p plan, err error) {
	if err = json.Unmarshal(data, &p.Settings); err == nil {
		p.schedule, err = ParseCron(p.Cron)
	}
	return p, err
}

// changeSettings applies change by compare-and-swap. The argument exists tells change whether usable settings are
// stored.
func changeSettings(ctx context.Context, session cluster.Session, job string, change func(s *Settings, exists bool) error) error {
	for {
		entry, err := session.Get(ctx, configKey(job))
		missing := errors.Is(err, cluster.ErrNotFound)
		if err != nil && !missing {
			return fmt.Errorf("read the settings of job %s: %w", job, err)
		}
		current, unusable := decodePlan(entry.Data)
		if err := change(&current.Settings, unusable == nil); err != nil {
			return err
		}
		data, err := json.Marshal(current.Settings)
		if err != nil || slices.Equal(data, entry.Data) {
			return err
		}
		op := cluster.Update(configKey(job), data, entry.Version)
		if missing {
			op = cluster.Create(configKey(job), data)
		}
		err = session.Commit(ctx, op)
		if !errors.Is(err, cluster.ErrVersion) && !errors.Is(err, cluster.ErrExists) {
			return err
		}
	}
}
