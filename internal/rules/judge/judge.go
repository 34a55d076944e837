// Package judge ends the canaries that are to judge themselves. All that a trial needs is in the rule book and the
// store, so any worker can take it over. docs/plans.md has the method.
package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

// JobName is the name of the job in the scheduler.
const JobName = "canaries"

const (
	// cronExpression fires when a window's blocks are stored.
	cronExpression = "4/5 * * * * *"
	runTimeout     = 5 * time.Minute
	buckets        = 4
	// patience is how long a trial waits for its canary to come into force, and after its end for its data.
	patience = 2 * time.Minute
	// stale is how long after its end a trial can still pass. Later its figures say little about the present.
	stale = 10 * time.Minute
	// glanceTimeout keeps a store that hangs from putting off the verdict.
	glanceTimeout = 20 * time.Second
)

// Config is what a Judge needs.
type Config struct {
	Book  rulebook.Book
	Query *query.Engine
	// Status is publish.Fleet.Status.
	Status func(context.Context, rulebook.App, map[rule.Kind]rulebook.Version) ([]publish.Publication, error)
	Log    *zap.Logger
}

// A Judge is safe for concurrent use.
type Judge struct {
	config Config
	apps   atomic.Pointer[[]rulebook.App]

	mu sync.Mutex
	// earlier has, for each bucket, the time before each of its canaries.
	earlier [buckets]map[trialName]*record
}

type trialName struct {
	app   string
	kind  rule.Kind
	asked int64
}

// New returns a judge. Its job needs Run.
func New(config Config) *Judge { return &Judge{config: config} }

// Run follows the rules until ctx ends.
func (j *Judge) Run(ctx context.Context) {
	cluster.Keep(ctx, j.config.Book.Coordinator, j.config.Log, func(ctx context.Context, session cluster.Session) error {
		return rulebook.Follow(ctx, session, func(apps []rulebook.App) { j.apps.Store(&apps) })
	})
}

// Job returns the job. Each shard is a bucket of apps, by a hash of their names.
func (j *Judge) Job() scheduler.Job {
	shards := make([]shard.Shard, buckets)
	for i := range shards {
		shards[i].Name = strconv.Itoa(i)
	}
	return scheduler.Job{
		Name: JobName, Cron: cronExpression, Shards: shard.Fixed(shards...), Timeout: runTimeout, Idempotent: &scheduler.Idempotent{},
		Run: func(ctx context.Context, task scheduler.Task) error {
			bucket, err := strconv.ParseUint(task.Shard.Name, 10, 32)
			if err != nil || bucket >= buckets {
				return err
			}
			return j.look(access.WithCaller(ctx, access.System()), uint32(bucket))
		},
	}
}

// look takes a step in each trial of a bucket.
func (j *Judge) look(ctx context.Context, bucket uint32) error {
	j.mu.Lock()
	known, kept := j.earlier[bucket], map[trialName]*record{}
	var hearings []*hearing
	for _, app := range *cmp.Or(j.apps.Load(), new([]rulebook.App)) {
		for kind, head := range app.Kinds {
			if name := (trialName{app.Name, kind, head.Trial.Asked.UnixMilli()}); head.Trial.Running() && crc32.ChecksumIEEE([]byte(app.Name))%buckets == bucket {
				kept[name] = cmp.Or(known[name], new(record))
				hearings = append(hearings, &hearing{Config: j.config, app: app, kind: kind, before: kept[name]})
			}
		}
	}
	j.earlier[bucket] = kept
	j.mu.Unlock()
	return errors.Join(relay.Each(hearings, func(i int) error {
		if err := hearings[i].step(ctx); err != nil {
			return fmt.Errorf("judge the canary of %.64q: %w", hearings[i].app.Name, err)
		}
		return nil
	})...)
}

// A hearing is one look at one trial.
type hearing struct {
	Config
	app     rulebook.App
	kind    rule.Kind
	version rulebook.Version
	// before is filled in at the first look.
	before *record
}

func (h *hearing) step(ctx context.Context) (err error) {
	head := h.app.Kinds[h.kind]
	if h.version, err = h.Book.Version(ctx, h.app.Name, h.kind, head.Version); err != nil || h.version.Canary == nil {
		return err
	}
	verdict, err := h.hear(ctx, head.Trial, h.Book.Clock.Now().Likeliest())
	if verdict == nil {
		return err
	}
	_, err = h.Book.Decide(ctx, h.app.Name, h.kind, head.Trial, *verdict)
	if rulebook.Refused(err) && verdict.Result == rulebook.Passed {
		verdict.Result, verdict.Cause = rulebook.Inconclusive, fmt.Sprintf("the canary passed, but cannot be promoted: %.1000s", err)
		_, err = h.Book.Decide(ctx, h.app.Name, h.kind, head.Trial, *verdict)
	}
	return err
}

// hear returns the verdict, or nil while the trial goes on.
func (h *hearing) hear(ctx context.Context, t rulebook.Trial, now time.Time) (*rulebook.Verdict, error) {
	verdict, glanceErr := h.glance(ctx, t, now)
	if verdict != nil {
		return verdict, nil
	}
	end := t.Since.Add(time.Duration(t.Seconds) * time.Second)
	if !t.Since.IsZero() && now.Before(end) {
		return nil, glanceErr
	}
	undecided := func(from, to time.Time, cause string) *rulebook.Verdict {
		return &rulebook.Verdict{Result: rulebook.Inconclusive, Cause: cause, From: from, To: to.UTC().Truncate(time.Second)}
	}
	lack, err := h.notInForce(ctx)
	switch {
	case err != nil:
		return nil, err
	case t.Since.IsZero() && lack == "":
		return nil, cmp.Or(h.begin(ctx, now), glanceErr)
	case t.Since.IsZero() && now.Sub(t.Asked) > patience:
		return undecided(t.Asked, now, lack), nil
	case t.Since.IsZero():
		return nil, glanceErr
	}
	var whole reading
	if err = glanceErr; err == nil {
		whole, err = h.read(ctx, metric.WindowAt(t.Since), metric.WindowAt(end.Add(metric.WindowLength-1)))
	}
	switch waited := now.Sub(end); {
	case err != nil && waited > patience:
		return undecided(t.Since, end, "incomplete data: the store cannot be read"), nil
	case err != nil:
		return nil, err
	case waited > stale:
		lack = "no node could judge it when its time was up"
	case waited <= patience && (lack != "" || whole.mayGrow):
		return nil, nil
	}
	return new(final(*h.before, whole.record, cmp.Or(lack, whole.lack))), nil
}

// glance looks for harm in the last minute. It does not wait for the canary to be verified.
func (h *hearing) glance(ctx context.Context, t rulebook.Trial, now time.Time) (_ *rulebook.Verdict, err error) {
	ctx, cancel := context.WithTimeout(ctx, glanceTimeout)
	defer cancel()
	if h.before.byResource == nil {
		if *h.before, err = h.readBefore(ctx); err != nil {
			return nil, err
		}
	}
	to := metric.WindowAt(now)
	from := max(metric.WindowAt(t.Asked)+1, to-metric.Minute)
	if to-from < streak {
		return nil, nil
	}
	latest, err := h.read(ctx, from, to)
	if err != nil {
		return nil, err
	}
	return early(*h.before, latest.record), nil
}

func (h *hearing) begin(ctx context.Context, now time.Time) error {
	session, err := h.Book.Coordinator.Session(ctx)
	if err == nil {
		err = rulebook.BeginTrial(ctx, session, h.app, h.kind, (metric.WindowAt(now) + 1).Time())
	}
	if cluster.IsConflict(err) { // the next look sees the app as it is now
		return nil
	}
	return err
}

// notInForce says why the canary's rules are not known to act on its machines, or returns "".
func (h *hearing) notInForce(ctx context.Context) (string, error) {
	publications, err := h.Status(ctx, h.app, map[rule.Kind]rulebook.Version{h.kind: h.version})
	lack := "none of the canary's machines is there any more"
	for _, p := range publications {
		for _, m := range p.Machines {
			if m.Canary && m.State != publish.Verified {
				return fmt.Sprintf("the canary's rules are not verified on %s, whose state is %s", m.Machine, m.State), nil
			} else if m.Canary {
				lack = ""
			}
		}
	}
	return lack, err
}

// Expectations says which share of each resource's calls replay expects a canary's limits to reject. The judge takes
// that as meant, so the author should see it first. It returns nothing if the store cannot be read.
func (j *Judge) Expectations(ctx context.Context, app string, kind rule.Kind, v rulebook.Version) (remarks []string) {
	if v.Canary == nil {
		return nil
	}
	before, _ := (&hearing{Config: j.config, app: rulebook.App{Name: app}, kind: kind, version: v}).readBefore(ctx)
	for _, resource := range before.named {
		if t := sum(before.byResource[resource]).canary; t.overTried > t.overHeld && len(remarks) < maxFigures {
			remarks = append(remarks, fmt.Sprintf("replay expects the canary to block %s of the calls of %.200q, and the judge takes that as meant", percent(replayed(t)), resource))
		}
	}
	return remarks
}
