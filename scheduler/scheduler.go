package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/shard"
)

// Config is what a Scheduler needs.
type Config struct {
	Coordinator cluster.Coordinator
	// Worker is this process. Its ID must differ from every other's.
	Worker shard.Worker
	Log    *zap.Logger
}

// A Scheduler is one worker's part in a set of jobs.
type Scheduler struct {
	members map[string]*member
}

// workerID matches a path segment of printable ASCII that does not start with a dot.
var workerID = regexp.MustCompile(`^[!--0-~][!-.0-~]*$`)

// New checks the jobs and returns their scheduler.
func New(config Config, jobs ...Job) (*Scheduler, error) {
	if id := config.Worker.ID; id == shard.Pool || !workerID.MatchString(id) {
		return nil, fmt.Errorf(`worker id %q is not usable: it should look like "10.0.0.5@-@4711"`, id)
	}
	if config.Coordinator == nil {
		return nil, errors.New("the scheduler needs a Coordinator")
	}
	config.Log = cmp.Or(config.Log, zap.NewNop())
	s := &Scheduler{members: map[string]*member{}}
	for _, job := range jobs {
		job.Strategy = cmp.Or(job.Strategy, Eager)
		job.Concurrency = cmp.Or(job.Concurrency, defaultConcurrency)
		err := job.validate()
		if s.members[job.Name] != nil {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return nil, fmt.Errorf("job %q: %w", job.Name, err)
		}
		s.members[job.Name] = newMember(config, job)
	}
	return s, nil
}

// Run works until ctx ends. It then hands its shards to the other workers and returns once no run is left. It survives
// any loss of the coordinator. A Scheduler runs only once. Close the coordinator afterwards: that removes any key of
// ours that could not be removed on the way out.
func (s *Scheduler) Run(ctx context.Context) {
	var members sync.WaitGroup
	for _, m := range s.members {
		members.Go(func() { m.run(ctx) })
	}
	members.Wait()
}

// Results returns the last run of each shard that this worker holds of an
// idempotent job. For other jobs, see Control.Results.
func (s *Scheduler) Results(job string) []Result {
	if m := s.members[job]; m != nil && m.direct != nil {
		return m.direct.results()
	}
	return nil
}
