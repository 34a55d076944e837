package centre

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

const (
	elections = "/centre-followers/"
	// pollInterval bounds how long an edit in a centre goes unnoticed.
	pollInterval = time.Second
	// retryInterval is for a config that could not be brought in step, and for one with a beta, whose edits no poll shows.
	retryInterval = 3 * time.Second
	// roundTime bounds how long a change waits behind other configs.
	roundTime   = time.Second
	syncTimeout = 10 * time.Second
	syncsAtOnce = 8
)

// Run follows each centre while this node is elected for it, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	var running sync.WaitGroup
	for _, centre := range s.Book.Sources.Centres() {
		leader := cluster.NewElection(elections+centre.Info().Server, s.Node)
		running.Go(func() {
			cluster.Keep(ctx, s.Book.Coordinator, s.Log, func(ctx context.Context, session cluster.Session) error {
				return leader.Lead(ctx, session, func(ctx context.Context, session cluster.Session) error {
					defer s.setProblems(centre, nil)
					s.setProblems(centre, map[listName]string{})
					f := follower{Service: s, session: session, centre: centre}
					return rulebook.FollowAndRepeat(ctx, session, f.round)
				})
			})
		})
	}
	running.Wait()
}

// A follower keeps one centre's bound configs in step, during one term.
type follower struct {
	*Service
	session   cluster.Session
	centre    datasource.Centre
	documents map[string]*document // by location
	polled    time.Time
	pollError error
}

// A document is what a follower knows of one config.
type document struct {
	location string
	// bindings are the lists that are bound to it. They are brought in step one after another.
	bindings map[listName]*binding
	// revision is that of the last read or write, if wasRead. Replaced is the one before, which changed at changedAt.
	revision, replaced string
	wasRead            bool
	changedAt          time.Time
	// writer says for which list Muster wrote the revision, if it did.
	writer listName
}

// A binding is what a follower knows of one bound list.
type binding struct {
	listName
	head rulebook.Head
	// synced is the head that was last handled. Due, if set, is when to look again even so.
	synced  rulebook.Head
	due     time.Time
	problem string
}

func (b *binding) isDue(now time.Time) bool {
	return b.synced.Version != b.head.Version || !b.due.IsZero() && !now.Before(b.due)
}

// round does what is due, and returns the time until the next round.
func (f *follower) round(ctx context.Context, apps []rulebook.App) time.Duration {
	f.update(apps)
	if len(f.documents) == 0 {
		f.report()
		return time.Hour
	}
	// Changes that wait come first, and need not wait for a poll.
	f.syncDue(ctx)
	if time.Since(f.polled) >= pollInterval {
		f.poll(ctx)
		f.syncDue(ctx)
	}
	f.report()
	return pollInterval - time.Since(f.polled)
}

// update takes the apps' present bindings.
func (f *follower) update(apps []rulebook.App) {
	before := f.documents
	f.documents = map[string]*document{}
	for _, app := range apps {
		for kind, location := range app.Sources {
			if c, err := f.configAt(location, kind); err != nil || c.Centre != f.centre {
				continue
			}
			name, old := listName{app.Name, kind}, cmp.Or(before[location], &document{location: location})
			if f.documents[location] == nil {
				f.documents[location] = new(*old)
				f.documents[location].bindings = map[listName]*binding{}
			}
			b := cmp.Or(old.bindings[name], &binding{listName: name})
			b.head, f.documents[location].bindings[name] = app.Kinds[kind], b
		}
	}
}

// poll makes the bindings of each changed document due.
func (f *follower) poll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	revisions := map[string]string{}
	for location, d := range f.documents {
		if d.wasRead {
			revisions[location] = d.revision
		}
	}
	f.polled = time.Now()
	var changed []string
	changed, f.pollError = f.centre.Changed(ctx, revisions)
	for _, location := range changed {
		if d := f.documents[location]; d != nil {
			d.makeDue(time.Now())
		}
	}
}

func (d *document) makeDue(now time.Time) {
	for _, b := range d.bindings {
		b.due = now
	}
}

// syncDue brings the due bindings in step, those with a waiting change first. What it has no time for stays due.
func (f *follower) syncDue(ctx context.Context) {
	var waiting, others []*document
	began := time.Now()
	for _, d := range f.documents {
		due, waits := false, false
		for _, b := range d.bindings {
			due, waits = due || b.isDue(began), waits || b.isDue(began) && b.head.Delivery.Version != b.head.Version
		}
		if waits {
			waiting = append(waiting, d)
		} else if due && f.pollError == nil {
			others = append(others, d)
		}
	}
	var group errgroup.Group
	group.SetLimit(syncsAtOnce)
	for _, d := range slices.Concat(waiting, others) {
		if time.Since(began) > roundTime {
			break
		}
		group.Go(func() error {
			for _, b := range d.bindings {
				if b.isDue(time.Now()) {
					f.syncOne(ctx, d, b)
				}
			}
			return nil
		})
	}
	_ = group.Wait() // each binding keeps its own problem
}

func (f *follower) syncOne(ctx context.Context, d *document, b *binding) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	b.due = time.Time{}
	problem, err := f.sync(ctx, d, b.listName)
	b.synced = b.head
	switch {
	case errors.Is(err, errAgain), errors.Is(err, datasource.ErrStale), errors.Is(err, cluster.ErrVersion):
		b.due = time.Now().Add(pollInterval / 2)
		return
	case err != nil:
		problem = f.failure(err)
		fallthrough
	case b.head.Canary || !b.head.Delivery.Pushed.IsZero():
		b.due = time.Now().Add(retryInterval)
	}
	b.problem = problem
}

func (f *follower) failure(err error) string {
	return fmt.Sprintf("Muster cannot follow %s now, and a change waits until it can: %v", f.centre.Info().Server, err)
}

// report makes the bindings' problems known.
func (f *follower) report() {
	problems := map[listName]string{}
	for _, d := range f.documents {
		for name, b := range d.bindings {
			if problems[name] = b.problem; b.problem == "" && f.pollError != nil {
				problems[name] = f.failure(f.pollError)
			}
		}
	}
	f.setProblems(f.centre, problems)
}

// setProblems replaces the problems of one centre, which is no longer followed if they are nil. It logs the new ones.
func (s *Service) setProblems(centre datasource.Centre, problems map[listName]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	server, logged := centre.Info().Server, map[string]bool{}
	if problems == nil {
		delete(s.problems, server)
		return
	}
	maps.DeleteFunc(problems, func(_ listName, problem string) bool { return problem == "" })
	for name, problem := range problems {
		if s.problems[server][name] == "" && !logged[problem] {
			s.Log.Error("a config is not as wanted", zap.String("app", name.app), zap.String("kind", string(name.kind)), zap.String("problem", problem))
			logged[problem] = true
		}
	}
	s.problems[server] = problems
}
