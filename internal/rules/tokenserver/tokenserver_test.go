package tokenserver

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

func address(port uint16) netip.AddrPort { return fakefleet.Target(port).Address() }

type keeper Roles

func (k keeper) TokenRoles(context.Context, string) (Roles, error) { return k, nil }

func (k keeper) KeepTokenRoles(_ context.Context, _ string, _ cluster.Op, change func(Roles)) (bool, error) {
	change(k)
	return true, nil
}

func TestSettingsThatAMachineWouldDropAreRefused(t *testing.T) {
	listen := &TransportConfig{Port: 18730}
	for words, setup := range map[string]Setup{
		"mode 2":         {Mode: 2},
		"client needs":   {Mode: Client, Client: &ClientConfig{Host: " ", Port: 1}},
		"server needs":   {Mode: Server, Transport: &TransportConfig{Port: 65536}},
		"negative":       {Mode: Server, Transport: listen, Flow: &FlowConfig{MaxAllowedQPS: new(-1.0)}},
		"be a multiple ": {Mode: Server, Transport: listen, Flow: &FlowConfig{SampleCount: 3}},
	} {
		if err := setup.check(); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
	twice := Assignment{Groups: []Group{{Machine: address(1), Port: 18730}}, Stop: []netip.AddrPort{address(1)}}
	if _, err := twice.setups(); !errors.Is(err, ErrInvalid) {
		t.Errorf("a machine that is named twice gives %v", err)
	}
}

func TestAssignStartsServersFirstAndReportsEachFailure(t *testing.T) {
	var writes []string // only one machine of each batch is written to, so this needs no lock
	machine := func(name string) fakefleet.Machine {
		mode := "-1"
		return func(command sentinel.Command) ([]byte, error) {
			if command.Write {
				writes, mode = append(writes, name+" "+command.Name), cmp.Or(command.Parameters.Get("mode"), mode)
			}
			return []byte(`{"clientAvailable":true,"serverAvailable":true,"mode":` + mode + "}"), nil
		}
	}
	fleet := fakefleet.New(machine("client"), machine("server"), fakefleet.Replies(map[string]string{"getClusterMode": `{"mode":-1}`}))
	roles := keeper{"127.0.0.1:8": {Mode: Server}}
	control := Control{Fleet: fleet.Fleet, Keeper: roles, PortProblem: func(context.Context, discovery.Target) string { return "" }}
	result, err := control.Assign(t.Context(), "shop", Assignment{Groups: []Group{
		{Machine: address(2), Port: 18730, Clients: []netip.AddrPort{address(1), address(3), address(9)}},
	}})
	wantWrites := []string{"server cluster/server/modifyTransportConfig", "server setClusterMode", "client cluster/client/modifyConfig", "client setClusterMode"}
	wantFailures := []Failure{
		{address(3), Client, sentinel.ErrUnsupported.Error() + ": add sentinel-cluster-client-default"}, {address(9), Client, "no such machine"},
	}
	if err != nil || !slices.Equal(writes, wantWrites) || !slices.Equal(result.Failures, wantFailures) {
		t.Errorf("got the writes %q and %+v (%v)", writes, result, err)
	}
	if kept := slices.Sorted(maps.Keys(roles)); !slices.Equal(kept, []string{"127.0.0.1:1", "127.0.0.1:2", "127.0.0.1:3"}) {
		t.Errorf("roles are kept for %q, which are not the app's machines", kept)
	}
}

func TestStatesHasAStateOrAnErrorForEachMachine(t *testing.T) {
	fleet := fakefleet.New(fakefleet.Replies(map[string]string{"getClusterMode": `{"mode":0}`, "cluster/client/fetchConfig": `{"serverPort":7}`}), fakefleet.Down)
	got, err := Control{Fleet: fleet.Fleet, Keeper: keeper{}}.States(t.Context(), "shop")
	if err != nil || got[0].State.Client.Config.Port != 7 || got[1] != (Machine{Address: address(2), Error: sentinel.ErrUnreachable.Error()}) {
		t.Errorf("got %+v (%v)", got, err)
	}
}
