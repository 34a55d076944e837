// Package tokenserver reads and sets machines' roles in Sentinel's cluster flow control: token server or token
// client. A role lives only in the service's memory. The types mirror the JSON of Sentinel's commands.
package tokenserver

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// A Mode is a machine's role.
type Mode int

// The modes.
const (
	NotStarted Mode = -1
	Client     Mode = 0
	Server     Mode = 1
)

// A State is one machine's role and settings. At most one of Client and Server is set.
type State struct {
	Info   ModeInfo     `json:"stateInfo"`
	Client *ClientState `json:"client,omitempty"`
	Server *ServerState `json:"server,omitempty"`
}

// ModeInfo is a machine's mode, and which of the cluster modules it has.
type ModeInfo struct {
	Mode            Mode  `json:"mode" doc:"-1 not started, 0 token client, 1 token server"`
	LastModified    int64 `json:"lastModified"`
	ClientAvailable bool  `json:"clientAvailable"`
	ServerAvailable bool  `json:"serverAvailable"`
}

// ClientState is the state of a token client.
type ClientState struct {
	Config ClientConfig `json:"clientConfig"`
}

// A ClientConfig names a token server.
type ClientConfig struct {
	Host           string `json:"serverHost"`
	Port           int    `json:"serverPort"`
	RequestTimeout int    `json:"requestTimeout"`
	Connection     int    `json:"clientState" doc:"0 off, 1 connecting, 2 connected"`
}

// ServerState is the state of a token server.
type ServerState struct {
	App         string          `json:"appName"`
	Port        int             `json:"port"`
	Embedded    bool            `json:"embedded"`
	Transport   TransportConfig `json:"transport"`
	Flow        FlowConfig      `json:"flow"`
	Namespaces  []string        `json:"namespaceSet"`
	Connections []Connections   `json:"connection"`
	Limits      []RequestLimit  `json:"requestLimitData"`
}

// A TransportConfig says where a token server listens.
type TransportConfig struct {
	Port        int `json:"port"`
	IdleSeconds int `json:"idleSeconds"`
}

// A FlowConfig has a token server's limits. Sentinel fills in its defaults for missing fields.
type FlowConfig struct {
	Namespace      string   `json:"namespace,omitempty"`
	ExceedCount    *float64 `json:"exceedCount,omitempty"`
	MaxOccupyRatio *float64 `json:"maxOccupyRatio,omitempty"`
	MaxAllowedQPS  *float64 `json:"maxAllowedQps,omitempty"`
	IntervalMs     int      `json:"intervalMs,omitempty"`
	SampleCount    int      `json:"sampleCount,omitempty"`
}

// Connections are a token server's clients in one namespace.
type Connections struct {
	Namespace string       `json:"namespace"`
	Count     int          `json:"connectedCount"`
	Clients   []Connection `json:"connectionSet"`
}

// A Connection is one token client's connection to the server.
type Connection struct {
	Address string `json:"address"`
	Host    string `json:"host"`
}

// A RequestLimit is how busy a token server is with one namespace.
type RequestLimit struct {
	Namespace     string  `json:"namespace"`
	CurrentQPS    float64 `json:"currentQps"`
	MaxAllowedQPS float64 `json:"maxAllowedQps"`
}

// A Machine has a State, or an Error.
type Machine struct {
	Address netip.AddrPort `json:"machine"`
	State   *State         `json:"state,omitempty"`
	Error   string         `json:"error,omitempty"`
}

// A Control reaches machines through their workers. It does not check the caller's roles.
type Control struct {
	Fleet *relay.Fleet
	Audit audit.Log
}

// State reads one machine.
func (c Control) State(ctx context.Context, target discovery.Target) (state State, err error) {
	state.Info, err = relay.Ask[ModeInfo](ctx, c.Fleet, target, "getClusterMode", nil)
	switch {
	case err != nil:
	case state.Info.Mode == Client:
		state.Client = new(ClientState)
		state.Client.Config, err = relay.Ask[ClientConfig](ctx, c.Fleet, target, "cluster/client/fetchConfig", nil)
	case state.Info.Mode == Server:
		state.Server = new(ServerState)
		*state.Server, err = relay.Ask[ServerState](ctx, c.Fleet, target, "cluster/server/info", nil)
	}
	return state, err
}

// States reads all of an app's machines.
func (c Control) States(ctx context.Context, app string) ([]Machine, error) {
	targets, err := c.Fleet.Targets(ctx, app)
	machines := make([]Machine, len(targets))
	errs := relay.Each(targets, func(i int) error {
		state, err := c.State(ctx, targets[i])
		machines[i] = Machine{Address: targets[i].Address(), State: &state}
		return err
	})
	for i, err := range errs {
		if err != nil {
			machines[i].State, machines[i].Error = nil, err.Error()
		}
	}
	return machines, err
}

// checkSupports returns why a machine cannot take a mode, or nil.
func (info ModeInfo) checkSupports(mode Mode) error {
	switch {
	case mode == Client && !info.ClientAvailable:
		return fmt.Errorf("%w: add sentinel-cluster-client-default", sentinel.ErrUnsupported)
	case mode == Server && !info.ServerAvailable:
		return fmt.Errorf("%w: add sentinel-cluster-server-default", sentinel.ErrUnsupported)
	}
	return nil
}

// ErrInvalid reports settings that a machine would refuse, or drop in silence.
var ErrInvalid = errors.New("invalid settings")
