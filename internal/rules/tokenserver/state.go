// Package tokenserver reads and sets machines' roles in Sentinel's cluster flow control: token server or token
// client. A service forgets its role when it restarts, so roles are also kept as wanted state, which package
// publish enforces. The types mirror the JSON of Sentinel's commands.
package tokenserver

import (
	"context"
	"errors"
	"fmt"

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

func readMode(ctx context.Context, call relay.Caller) (ModeInfo, error) {
	return relay.Ask[ModeInfo](ctx, call, "getClusterMode", nil)
}

func readServer(ctx context.Context, call relay.Caller) (ServerState, error) {
	return relay.Ask[ServerState](ctx, call, "cluster/server/info", nil)
}

// Read returns a machine's state.
func Read(ctx context.Context, call relay.Caller) (state State, err error) {
	state.Info, err = readMode(ctx, call)
	switch {
	case err != nil:
	case state.Info.Mode == Client:
		state.Client = new(ClientState)
		state.Client.Config, err = relay.Ask[ClientConfig](ctx, call, "cluster/client/fetchConfig", nil)
	case state.Info.Mode == Server:
		state.Server = new(ServerState)
		*state.Server, err = readServer(ctx, call)
	}
	return state, err
}

// Connected reports whether a client has a connection. That may be to any process on its server's port.
func (c ClientConfig) Connected() bool { return c.Connection == 2 }

// Remote returns the connections to the server's port in a namespace, or in all if that is empty. An
// embedded server also lists itself, without a port.
func (s ServerState) Remote(namespace string) (remote []Connection) {
	for _, group := range s.Connections {
		for _, client := range group.Clients {
			if client.Address != client.Host && (namespace == "" || group.Namespace == namespace) {
				remote = append(remote, client)
			}
		}
	}
	return remote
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
