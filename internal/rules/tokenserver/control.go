package tokenserver

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// Roles are the setups that an app's machines are to keep, by ip:port.
type Roles = map[string]Setup

// A Keeper stores each app's Roles, as rulebook.Book does.
type Keeper interface {
	TokenRoles(ctx context.Context, app string) (Roles, error)
	// KeepTokenRoles commits the audit entry together with the change.
	KeepTokenRoles(ctx context.Context, app string, record cluster.Op, change func(Roles)) (kept bool, err error)
}

// A Control reaches machines through their workers. The caller must check the role on the app.
type Control struct {
	Fleet  *relay.Fleet
	Keeper Keeper
	// PortProblem is the function of that name, run on the machine's worker.
	PortProblem func(context.Context, discovery.Target) string
}

// A Machine has a State, or an Error.
type Machine struct {
	Address  netip.AddrPort `json:"machine"`
	State    *State         `json:"state,omitempty"`
	Error    string         `json:"error,omitempty"`
	Assigned *Setup         `json:"assigned,omitempty" doc:"What it gets again after a restart"`
	Problem  string         `json:"problem,omitempty" doc:"Why it does not do the part that it has, or was assigned"`
}

// States reads all of an app's machines.
func (c Control) States(ctx context.Context, app string) ([]Machine, error) {
	targets, err := c.Fleet.Targets(ctx, app)
	if err != nil {
		return nil, err
	}
	roles, err := c.Keeper.TokenRoles(ctx, app)
	machines := make([]Machine, len(targets))
	relay.Each(targets, func(i int) error {
		machines[i] = c.read(ctx, targets[i], roles)
		return nil
	})
	return machines, err
}

func (c Control) read(ctx context.Context, target discovery.Target, roles Roles) Machine {
	m := Machine{Address: target.Address()}
	if setup, has := roles[m.Address.String()]; has {
		m.Assigned = &setup
	}
	state, err := Read(ctx, c.Fleet.To(target))
	switch m.State = &state; {
	case err != nil:
		m.State, m.Error = nil, err.Error()
	case m.Assigned != nil && !m.Assigned.HeldBy(state):
		m.Problem = "it does not have the part that it was assigned"
	case state.Server != nil && len(state.Server.Remote("")) == 0:
		m.Problem = c.PortProblem(ctx, target)
	}
	return m
}

// Configure changes one machine's setup.
func (c Control) Configure(ctx context.Context, target discovery.Target, setup Setup) error {
	if err := setup.check(); err != nil {
		return err
	}
	before, err := Read(ctx, c.Fleet.To(target))
	if err != nil {
		return err
	}
	record, err := audit.Op(audit.Entry{Actor: audit.Actor(ctx), Action: "tokenserver.set", App: target.App, Machine: target.Address().String()}, before, setup)
	if err != nil {
		return err
	}
	if _, err := c.keep(ctx, target.App, record, map[netip.AddrPort]Setup{target.Address(): setup}, nil); err != nil {
		return err
	}
	return c.apply(ctx, target, setup)
}

// keep stores the setups. If present is set, it also forgets each machine that is not among those.
func (c Control) keep(ctx context.Context, app string, record cluster.Op, setups map[netip.AddrPort]Setup, present []discovery.Target) (kept bool, err error) {
	for _, setup := range setups {
		for _, namespace := range setup.Namespaces {
			// A server gets the rules of the app that a namespace names.
			if err := access.Require(ctx, access.Viewer, namespace); err != nil && namespace != everyServersNamespace {
				return false, err
			}
		}
	}
	return c.Keeper.KeepTokenRoles(ctx, app, record, func(roles Roles) {
		for machine, setup := range setups {
			roles[machine.String()] = setup
		}
		known := map[string]bool{}
		for _, target := range present {
			known[target.Address().String()] = true
		}
		maps.DeleteFunc(roles, func(machine string, setup Setup) bool {
			return setup.Mode == NotStarted || present != nil && !known[machine]
		})
	})
}

// portOpenTime is how long a new server may take to open its port.
const portOpenTime = 2 * time.Second

func (c Control) apply(ctx context.Context, target discovery.Target, setup Setup) error {
	if err := setup.Apply(ctx, c.Fleet.To(target)); err != nil || setup.Mode != Server {
		return err
	}
	problem := c.PortProblem(ctx, target)
	if problem != "" && sleep.For(ctx, portOpenTime) {
		problem = c.PortProblem(ctx, target)
	}
	if problem != "" {
		return errors.New(problem)
	}
	return nil
}

// A Result is what became of an assignment.
type Result struct {
	Failures []Failure `json:"failures" nullable:"false"`
	NotKept  bool      `json:"notKept,omitempty" doc:"True while a node of an earlier release runs. A machine then loses its part when it restarts, and a server gets no rules"`
}

// Assign stores an assignment and applies it, servers first. An address that is not one of the app's machines
// is reported as a failure, and is never dialled.
func (c Control) Assign(ctx context.Context, app string, a Assignment) (Result, error) {
	setups, err := a.setups()
	if err != nil {
		return Result{}, err
	}
	targets, err := c.Fleet.Targets(ctx, app)
	if err != nil {
		return Result{}, err
	}
	record, err := audit.Op[*Assignment](audit.Entry{Actor: audit.Actor(ctx), Action: "tokenserver.assign", App: app, Reason: a.Reason}, nil, a)
	if err != nil {
		return Result{}, err
	}
	kept, err := c.keep(ctx, app, record, setups, append([]discovery.Target{}, targets...))
	if err != nil {
		return Result{}, err
	}
	failures := []Failure{}
	for _, servers := range [...]bool{true, false} {
		batch := slices.DeleteFunc(slices.Clone(targets), func(t discovery.Target) bool {
			setup, has := setups[t.Address()]
			return !has || (setup.Mode == Server) != servers
		})
		errs := relay.Each(batch, func(i int) error { return c.apply(ctx, batch[i], setups[batch[i].Address()]) })
		for i, err := range errs {
			if err != nil {
				failures = append(failures, Failure{batch[i].Address(), setups[batch[i].Address()].Mode, err.Error()})
			}
			delete(setups, batch[i].Address())
		}
	}
	for machine, setup := range setups {
		failures = append(failures, Failure{machine, setup.Mode, relay.ErrNoMachine.Error()})
	}
	slices.SortFunc(failures, func(a, b Failure) int { return a.Machine.Compare(b.Machine) })
	return Result{Failures: failures, NotKept: !kept}, nil
}
