package tokenserver

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// Sentinel's defaults.
const (
	defaultRequestTimeout = 20
	defaultIdleSeconds    = 600
	defaultIntervalMs     = 1000
	defaultSampleCount    = 10
)

// A Setup is the role and the settings to give one machine.
type Setup struct {
	Mode       Mode             `json:"mode"`
	Client     *ClientConfig    `json:"clientConfig,omitempty"`
	Transport  *TransportConfig `json:"transportConfig,omitempty"`
	Flow       *FlowConfig      `json:"flowConfig,omitempty"`
	Namespaces []string         `json:"namespaceSet,omitempty"`
}

func invalid(format string, values ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, values...))
}

func isPort(port int) bool { return 1 <= port && port <= 65535 }

func (p Setup) check() error {
	negative := func(n *float64) bool { return n != nil && *n < 0 }
	switch f := cmp.Or(p.Flow, new(FlowConfig)); {
	case p.Mode < NotStarted || p.Mode > Server:
		return invalid("mode %d is none of -1 (not started), 0 (client) and 1 (server)", p.Mode)
	case p.Mode == Client && (p.Client == nil || strings.TrimSpace(p.Client.Host) == "" || !isPort(p.Client.Port) || p.Client.RequestTimeout < 0):
		return invalid("a token client needs its server's host, a port from 1 to 65535, and no negative requestTimeout")
	case p.Mode == Server && (p.Transport == nil || !isPort(p.Transport.Port) || p.Transport.IdleSeconds < 0):
		return invalid("a token server needs a port from 1 to 65535, and no negative idleSeconds")
	case negative(f.ExceedCount) || negative(f.MaxOccupyRatio) || negative(f.MaxAllowedQPS) || min(f.IntervalMs, f.SampleCount) < 0:
		return invalid("no number of a token server's flowConfig may be negative")
	case cmp.Or(f.IntervalMs, defaultIntervalMs)%cmp.Or(f.SampleCount, defaultSampleCount) != 0:
		return invalid("intervalMs must be a multiple of sampleCount")
	}
	return nil
}

// commands returns the writes that apply the setup. The mode comes last, so that the role starts with its new settings.
func (p Setup) commands(now Mode) (all []sentinel.Command) {
	add := func(name string, parameters url.Values) {
		all = append(all, sentinel.Command{Name: name, Parameters: parameters, Write: true})
	}
	if p.Mode == Client {
		config := ClientConfig{Host: strings.TrimSpace(p.Client.Host), Port: p.Client.Port, RequestTimeout: cmp.Or(p.Client.RequestTimeout, defaultRequestTimeout)}
		add("cluster/client/modifyConfig", url.Values{"data": {rule.EncodeData(config)}})
	}
	if p.Mode == Server {
		add("cluster/server/modifyTransportConfig", url.Values{
			"port": {strconv.Itoa(p.Transport.Port)}, "idleSeconds": {strconv.Itoa(cmp.Or(p.Transport.IdleSeconds, defaultIdleSeconds))},
		})
		if p.Flow != nil {
			add("cluster/server/modifyFlowConfig", url.Values{"data": {rule.EncodeData(p.Flow)}})
		}
		if len(p.Namespaces) > 0 {
			add("cluster/server/modifyNamespaceSet", url.Values{"data": {rule.EncodeData(p.Namespaces)}})
		}
	}
	if p.Mode != now {
		add("setClusterMode", url.Values{"mode": {strconv.Itoa(int(p.Mode))}})
	}
	return all
}

func (c Control) apply(ctx context.Context, target discovery.Target, setup Setup) error {
	mode := func() (ModeInfo, error) { return relay.Ask[ModeInfo](ctx, c.Fleet, target, "getClusterMode", nil) }
	info, err := mode()
	if err = cmp.Or(err, info.checkSupports(setup.Mode)); err != nil {
		return err
	}
	for _, command := range setup.commands(info.Mode) {
		if _, err := c.Fleet.Call(ctx, target, command); err != nil {
			return fmt.Errorf("%s: %w", command.Name, err)
		}
	}
	info, err = mode()
	if err == nil && info.Mode != setup.Mode {
		err = fmt.Errorf("it answered success, but is in mode %d: its sentinel-record.log says why", info.Mode)
	}
	return err
}

// Configure changes one machine's setup.
func (c Control) Configure(ctx context.Context, target discovery.Target, setup Setup) error {
	if err := setup.check(); err != nil {
		return err
	}
	before, err := c.State(ctx, target)
	if err == nil {
		err = audit.Record(ctx, c.Audit, audit.Entry{Actor: audit.Actor(ctx), Action: "tokenserver.set", App: target.App, Machine: target.Address().String()}, before, setup)
	}
	if err != nil {
		return err
	}
	return c.apply(ctx, target, setup)
}

// An Assignment gives some of an app's machines their setups. The others stay as they are.
type Assignment struct {
	Groups []Group          `json:"groups,omitempty"`
	Stop   []netip.AddrPort `json:"stop,omitempty" doc:"Machines that are to be neither server nor client"`
	Reason string           `json:"reason,omitempty" maxLength:"2000"`
}

// A Group is a token server and its clients.
type Group struct {
	Machine       netip.AddrPort   `json:"machine,omitzero" doc:"The app's machine that is to serve tokens. Absent for a server outside the app"`
	Host          string           `json:"host,omitempty" doc:"Where the clients find the server. By default the machine's ip"`
	Port          int              `json:"port" example:"18730"`
	Clients       []netip.AddrPort `json:"clients,omitempty"`
	Namespaces    []string         `json:"namespaces,omitempty"`
	MaxAllowedQPS float64          `json:"maxAllowedQps,omitempty" minimum:"0"`
}

// A Failure is a machine that has not got its setup.
type Failure struct {
	Machine netip.AddrPort `json:"machine"`
	Mode    Mode           `json:"mode" doc:"That which it was to have"`
	Error   string         `json:"error"`
}

func (a Assignment) setups() (map[netip.AddrPort]Setup, error) {
	setups := map[netip.AddrPort]Setup{}
	var err error
	apply := func(setup Setup, machines ...netip.AddrPort) {
		for _, machine := range machines {
			if _, twice := setups[machine]; twice {
				err = cmp.Or(err, invalid("%s is given two parts", machine))
			}
			setups[machine], err = setup, cmp.Or(err, setup.check())
		}
	}
	for _, g := range a.Groups {
		if g.Machine.IsValid() {
			server := Setup{Mode: Server, Transport: &TransportConfig{Port: g.Port}, Namespaces: g.Namespaces}
			g.Host = cmp.Or(g.Host, g.Machine.Addr().String())
			if g.MaxAllowedQPS > 0 {
				server.Flow = &FlowConfig{MaxAllowedQPS: &g.MaxAllowedQPS}
			}
			apply(server, g.Machine)
		}
		apply(Setup{Mode: Client, Client: &ClientConfig{Host: g.Host, Port: g.Port}}, g.Clients...)
	}
	apply(Setup{Mode: NotStarted}, a.Stop...)
	return setups, err
}

// Assign applies an assignment, servers first. An address that is not one of the app's machines is reported as
// a failure, and is never dialled.
func (c Control) Assign(ctx context.Context, app string, a Assignment) ([]Failure, error) {
	setups, err := a.setups()
	if err != nil {
		return nil, err
	}
	targets, err := c.Fleet.Targets(ctx, app)
	if err == nil {
		err = audit.Record[*Assignment](ctx, c.Audit, audit.Entry{Actor: audit.Actor(ctx), Action: "tokenserver.assign", App: app, Reason: a.Reason}, nil, a)
	}
	if err != nil {
		return nil, err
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
	return failures, nil
}
