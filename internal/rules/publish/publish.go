// Package publish keeps machines' rules equal to the wanted ones. Each worker does
// that for the machines that it pulls, and runs other nodes' commands on them.
// Published means read back and equal. docs/rules.md gives the states.
package publish

import (
	"context"
	"encoding/json"
	"maps"
	"sync"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/shard"
)

// A Client runs commands, as *sentinel.Client does.
type Client interface {
	Call(ctx context.Context, target sentinel.Endpoint, version string, command sentinel.Command) ([]byte, error)
}

// Config is what a Publisher needs.
type Config struct {
	Coordinator cluster.Coordinator
	Client      Client
	Log         *zap.Logger
}

// A Publisher is one worker's part. It is safe for concurrent use.
type Publisher struct {
	config  Config
	changed latest.Value[struct{}]

	mu       sync.Mutex
	machines map[string]*machine // by shard; it has none that has departed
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

// owned returns the machines of an app, or all if that is empty.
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
			s := supervisor{Publisher: p, session: session, tenders: map[*machine]*tender{}}
			defer s.running.Wait()
			defer s.stopAllBut(nil)
			for {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case s.apps = <-changes:
				case <-p.changed:
				}
				if err := s.reconcile(ctx); err != nil {
					return err
				}
			}
		})
		return group.Wait()
	})
}

// A supervisor runs a tender for each machine whose app has adopted rules, during one session.
type supervisor struct {
	*Publisher
	session cluster.Session
	apps    []rulebook.App
	wanted  map[string]*wanted
	tenders map[*machine]*tender
	running sync.WaitGroup
}

func (s *supervisor) reconcile(ctx context.Context) error {
	byApp := map[string][]*machine{}
	if len(s.apps) > 0 {
		for _, m := range s.owned("") {
			byApp[m.target.Load().App] = append(byApp[m.target.Load().App], m)
		}
	}
	all, tended := map[string]*wanted{}, map[*machine]bool{}
	for _, app := range s.apps {
		if len(byApp[app.Name]) == 0 {
			continue
		}
		w, err := loadWanted(ctx, s.session, app, s.wanted[app.Name], s.config.Log)
		if err != nil {
			return err
		}
		for _, m := range byApp[app.Name] {
			if tended[m] = len(w.versions) > 0; tended[m] {
				s.instruct(ctx, m, order{m.target.Load(), w})
			}
		}
		all[app.Name] = w
	}
	s.wanted = all
	s.stopAllBut(tended)
	return nil
}

func (s *supervisor) instruct(ctx context.Context, m *machine, o order) {
	t := s.tenders[m]
	if t == nil {
		ctx, stop := context.WithCancel(ctx)
		t = &tender{machine: m, client: s.config.Client, session: s.session, log: s.config.Log, orders: latest.New[order](), stop: stop}
		s.tenders[m] = t
		s.running.Go(func() { t.run(ctx) })
	}
	if t.sent != o {
		t.sent = o
		t.orders.Set(o)
	}
}

func (s *supervisor) stopAllBut(tended map[*machine]bool) {
	maps.DeleteFunc(s.tenders, func(m *machine, t *tender) bool {
		if !tended[m] {
			t.stop()
		}
		return !tended[m]
	})
}
