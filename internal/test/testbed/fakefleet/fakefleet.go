// Package fakefleet gives a test a relay.Fleet on one node, whose machines are functions. Nothing is dialled.
package fakefleet

import (
	"context"
	"net/netip"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/transport"
)

// A Machine answers commands, perhaps several at once.
type Machine func(sentinel.Command) ([]byte, error)

// A Fleet has the machines of the app "shop". Machine i is at port i+1 of 127.0.0.1.
type Fleet struct {
	*relay.Fleet
	Network *peer.Network
}

// New returns a fleet that owns all the machines.
func New(all ...Machine) Fleet {
	const self = "127.0.0.1:8080"
	m := machines(all)
	f := Fleet{Network: peer.New(self, peer.Roles(), zap.NewNop())}
	f.Fleet = relay.New(relay.Config{Network: f.Network, Self: self, Directory: m, Client: m, Owned: m.owned})
	return f
}

// Target returns the machine at a port.
func Target(port uint16) discovery.Target {
	return discovery.Target{Machine: transport.Machine{App: "shop", IP: netip.MustParseAddr("127.0.0.1"), Port: port}}
}

// Replies returns a machine that has a fixed reply for each command name, and supports no others.
func Replies(byName map[string]string) Machine {
	return func(command sentinel.Command) ([]byte, error) {
		if reply, known := byName[command.Name]; known {
			return []byte(reply), nil
		}
		return nil, sentinel.ErrUnsupported
	}
}

// Down is a machine whose port is closed.
func Down(sentinel.Command) ([]byte, error) { return nil, sentinel.ErrUnreachable }

type machines []Machine

func (m machines) Apps(context.Context) ([]string, error) { return []string{"shop"}, nil }

func (m machines) Targets(_ context.Context, app string) (targets []discovery.Target, _ error) {
	for i := 0; i < len(m) && (app == "" || app == "shop"); i++ {
		targets = append(targets, Target(uint16(i+1)))
	}
	return targets, nil
}

func (m machines) owned(item string) *discovery.Target {
	for i := range m {
		if target := Target(uint16(i + 1)); target.Item() == item {
			return &target
		}
	}
	return nil
}

func (m machines) Call(_ context.Context, target sentinel.Endpoint, _ string, command sentinel.Command) ([]byte, error) {
	return m[target.Address.Port()-1](command)
}
