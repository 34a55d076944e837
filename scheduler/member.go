package scheduler

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/shard"
)

const (
	// handOverTimeout bounds a stopping worker's wait for others to take its shards.
	handOverTimeout = 3 * time.Second
	handOverPoll    = 50 * time.Millisecond
)

// A member is one worker's part in one job.
type member struct {
	Config
	job      Job
	election *cluster.Election
	direct   *directRunner  // for an idempotent job
	claimed  *claimedRunner // for any other

	settingsStored bool // our own cron expression has been stored
	held           atomic.Int64
}

// A runner starts runs, given the plan and the shards that it may run.
type runner interface {
	setPlan(plan)
	setShards(map[string]shard.Shard)
	// finish starts nothing more, and waits until no run is left or ctx ends.
	finish(ctx context.Context)
}

func newMember(config Config, job Job) *member {
	config.Log = config.Log.With(zap.String("job", job.Name))
	m := &member{Config: config, job: job, election: cluster.NewElection(electionDir(job.Name), config.Worker.ID)}
	if job.Idempotent != nil {
		m.direct = newDirectRunner(config, job)
	} else {
		m.claimed = newClaimedRunner(config, job)
	}
	return m
}

func (m *member) runner() runner {
	if m.direct != nil {
		return m.direct
	}
	return m.claimed
}

// run works until ctx ends, and then stops in steps. It resigns as leader and leaves the list of workers, keeps
// working until others have taken its shards, lets runs finish for StopTimeout, and then cancels them.
func (m *member) run(ctx context.Context) {
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	var parts sync.WaitGroup
	defer parts.Wait()
	defer stop()
	parts.Go(func() {
		cluster.Keep(work, m.Coordinator, m.Log, func(sessionCtx context.Context, session cluster.Session) error {
			return m.follow(sessionCtx, session, ctx.Done())
		})
	})
	if m.direct != nil {
		parts.Go(func() { m.direct.run(work) })
	}
	cluster.Keep(ctx, m.Coordinator, m.Log, func(ctx context.Context, session cluster.Session) error {
		return m.election.Lead(ctx, session, m.lead)
	})

	m.awaitHandOver(work)
	finishing, cancel := context.WithTimeout(work, m.job.StopTimeout)
	defer cancel()
	m.runner().finish(finishing)
}

func (m *member) lead(ctx context.Context, session cluster.Session) error {
	m.Log.Info("leading")
	source := m.job.Shards
	if m.claimed != nil {
		source = withRecords(m.job)
	}
	return shard.Leader{Dir: Dir(m.job.Name), Source: source, Pooled: m.job.Strategy == OnDemand}.Run(ctx, session)
}

// follow feeds the runner for one session. The worker stays in the job's list of workers until leaving closes.
func (m *member) follow(ctx context.Context, session cluster.Session, leaving <-chan struct{}) error {
	if m.direct != nil {
		defer m.direct.startGiveUpTimer()
	}
	owner := m.Worker.ID
	if m.job.Strategy == OnDemand {
		owner = shard.Pool
	}
	group, ctx := errgroup.WithContext(ctx)
	draining := make(chan bool)
	group.Go(func() error { return m.followSettings(ctx, session, draining) })
	group.Go(func() error { return m.stayJoined(ctx, session, draining, leaving) })
	group.Go(func() error {
		return Dir(m.job.Name).Follow(ctx, session, owner, func(shards map[string]shard.Shard) {
			if owner != shard.Pool {
				m.held.Store(int64(len(shards)))
			}
			m.runner().setShards(shards)
		})
	})
	if m.claimed != nil {
		group.Go(func() error { return m.claimed.run(ctx, session) })
	}
	return group.Wait()
}

func (m *member) followSettings(ctx context.Context, session cluster.Session, draining chan<- bool) error {
	for entries := range session.Watch(ctx, string(Dir(m.job.Name))) {
		var data []byte
		if at := slices.IndexFunc(entries, func(e cluster.Entry) bool { return e.Name == path.Base(configKey(m.job.Name)) }); at >= 0 {
			data = entries[at].Data
		}
		current, err := decodePlan(data)
		if err != nil || !m.settingsStored {
			if current, err = m.storeSettings(ctx, session); err != nil {
				return err
			}
		}
		m.runner().setPlan(current)
		select {
		case draining <- slices.Contains(current.Drained, m.Worker.ID):
		case <-ctx.Done():
		}
	}
	return cluster.ErrWatchEnded
}

// storeSettings stores our definition of the job, and keeps what operators have set.
func (m *member) storeSettings(ctx context.Context, session cluster.Session) (stored plan, err error) {
	err = changeSettings(ctx, session, m.job.Name, func(s *Settings, _ bool) error {
		s.Cron, s.Strategy, s.Idempotent = m.job.Cron, m.job.Strategy, m.job.Idempotent != nil
		stored.Settings = *s
		return nil
	})
	if err != nil {
		return plan{}, err
	}
	m.settingsStored = true
	stored.schedule, err = ParseCron(m.job.Cron)
	return stored, err
}

// stayJoined keeps the worker joined, and joins again whenever draining changes.
func (m *member) stayJoined(ctx context.Context, session cluster.Session, draining <-chan bool, leaving <-chan struct{}) error {
	worker := m.Worker
	var joined chan error
	leave := func() {}
	defer func() { leave() }()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-leaving:
			leave()
			<-ctx.Done()
		case err := <-joined:
			return err
		case drained := <-draining:
			if joined != nil && drained == worker.Draining {
				continue
			}
			leave()
			worker.Draining, joined = drained, make(chan error, 1)
			joinCtx, cancel := context.WithCancel(ctx)
			var joining sync.WaitGroup
			leave = func() { cancel(); joining.Wait() }
			joining.Go(func() { joined <- Dir(m.job.Name).Join(joinCtx, session, worker) })
		}
	}
}

// awaitHandOver returns once our shards are gone, or nobody is left to take them.
func (m *member) awaitHandOver(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, handOverTimeout)
	defer cancel()
	for tick := time.Tick(handOverPoll); m.held.Load() > 0; <-tick {
		session, err := m.Coordinator.Session(ctx)
		if err != nil {
			return
		}
		workers, err := Dir(m.job.Name).Workers(ctx, session)
		if err != nil || !slices.ContainsFunc(workers, func(w shard.Worker) bool { return w.ID != m.Worker.ID }) {
			return
		}
	}
}
