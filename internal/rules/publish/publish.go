// Package publish keeps the rules of machines and data sources equal to the wanted ones.
// Rules count as published once they have been read back and are equal. docs/rules.md gives the states.
//
// The function decide makes every decision, and does no I/O. Two loops carry its decisions out:
// a reconciler for each machine, on the worker that fetches from it, and one elected SourceWriter.
package publish

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/shard"
)

// Config is what a Publisher needs.
type Config struct {
	Coordinator cluster.Coordinator
	Client      relay.Client
	Ping        tokenserver.Pinger
	Audit       audit.Log
	// Vouch reports whether a machine's app has announced its address after a time, as discovery.Discovery.Vouch does.
	Vouch func(ctx context.Context, target discovery.Target, after time.Time) bool
	Log   *zap.Logger
}

// A Publisher publishes to the machines that one worker owns. It is safe for concurrent use.
type Publisher struct {
	config  Config
	changed latest.Value[struct{}]
	// fleet is set by NewFleet, before the publisher runs.
	fleet   *Fleet
	surveys singleflight.Group

	mu       sync.Mutex
	machines map[string]*machine // by item name, without those that have departed
}

// New returns a publisher without machines.
func New(config Config) *Publisher {
	return &Publisher{config: config, changed: latest.New[struct{}](), machines: map[string]*machine{}}
}

// Own gives the publisher a shard of the fetch job, or its new config. It does not block.
func (p *Publisher) Own(s shard.Shard) {
	var target discovery.Target
	if json.Unmarshal(s.Config, &target) != nil || !target.Departed.IsZero() {
		p.Release(s.Name)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.machines[s.Name] == nil {
		p.machines[s.Name] = new(machine)
	}
	p.machines[s.Name].target.Store(&target)
	p.changed.Set(struct{}{})
}

// Release takes a shard away. It does not block.
func (p *Publisher) Release(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.machines, name)
	p.changed.Set(struct{}{})
}

// Target returns the machine with this item name, or nil if this worker does not own it.
func (p *Publisher) Target(item string) *discovery.Target {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.machines[item]; m != nil {
		return m.target.Load()
	}
	return nil
}

// owned returns the machines of an app, or of all apps if app is empty.
func (p *Publisher) owned(app string) (machines []*machine) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.machines {
		if app == "" || m.target.Load().App == app {
			machines = append(machines, m)
		}
	}
	return machines
}

// Run publishes until ctx ends, and only while it has the coordinator.
func (p *Publisher) Run(ctx context.Context) {
	cluster.Keep(ctx, p.config.Coordinator, p.config.Log, func(ctx context.Context, session cluster.Session) error {
		group, ctx := errgroup.WithContext(ctx)
		changes := latest.New[[]rulebook.App]()
		group.Go(func() error { return rulebook.Follow(ctx, session, changes.Set) })
		group.Go(func() error {
			s := supervisor{Publisher: p, session: session, reconcilers: map[*machine]*reconciler{}}
			defer s.running.Wait()
			defer s.stopAllBut(nil)
			for {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case s.apps = <-changes:
				case <-p.changed:
				}
				if err := s.update(ctx); err != nil {
					return err
				}
			}
		})
		return group.Wait()
	})
}

// A supervisor runs a reconciler for each machine that has wanted rules or a token role, during one session.
type supervisor struct {
	*Publisher
	session     cluster.Session
	apps        []rulebook.App
	wanted      map[string]*wanted
	reconcilers map[*machine]*reconciler
	running     sync.WaitGroup
}

func (s *supervisor) update(ctx context.Context) (err error) {
	apps, before := map[string]rulebook.App{}, s.wanted
	for _, app := range s.apps {
		apps[app.Name] = app
	}
	s.wanted = map[string]*wanted{}
	load := func(name string) *wanted {
		if app, has := apps[name]; has && s.wanted[name] == nil && err == nil {
			s.wanted[name], err = loadWanted(ctx, s.session, app, before[name], s.config.Log)
		}
		return s.wanted[name]
	}
	var machines []*machine
	if len(apps) > 0 {
		machines = s.owned("")
	}
	active := map[*machine]bool{}
	for _, m := range machines {
		target := m.target.Load()
		desired := desiredState{target: target, wanted: load(target.App)}
		if desired.wanted == nil {
			continue
		}
		role, hasRole := desired.wanted.TokenRoles[target.Address().String()]
		for _, name := range append([]string{target.Rival.App}, role.Namespaces...) {
			if other := load(name); other != nil && name != target.App {
				desired.others = append(desired.others, other)
			}
		}
		if err == nil && (hasRole || len(desired.wanted.versions) > 0) {
			active[m] = true
			s.send(ctx, m, desired)
		}
	}
	if err == nil {
		s.stopAllBut(active)
	}
	return err
}

func (s *supervisor) send(ctx context.Context, m *machine, desired desiredState) {
	r := s.reconcilers[m]
	if r == nil {
		ctx, stop := context.WithCancel(ctx)
		r = &reconciler{machine: m, config: s.config, session: s.session, observe: s.observeOnce, updates: latest.New[desiredState](), stop: stop}
		s.reconcilers[m] = r
		s.running.Go(func() { r.run(ctx) })
	}
	if r.lastSent.target != desired.target || r.lastSent.wanted != desired.wanted || !slices.Equal(r.lastSent.others, desired.others) {
		r.lastSent = desired
		r.updates.Set(desired)
	}
}

func (s *supervisor) stopAllBut(active map[*machine]bool) {
	maps.DeleteFunc(s.reconcilers, func(m *machine, r *reconciler) bool {
		if !active[m] {
			r.stop()
		}
		return !active[m]
	})
}
