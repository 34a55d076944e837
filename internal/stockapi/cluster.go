package stockapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

func (s *Routes) clusterRoutes() []Route {
	return []Route{
		read("GET /cluster/state_single", handle(s.machineState)),
		read("GET /cluster/state/{app}", handle(s.appStates)),
		read("GET /cluster/server_state/{app}", handle(s.serverStates)),
		read("GET /cluster/client_state/{app}", handle(s.clientStates)),
		edit("POST /cluster/config/modify_single", handleJSON(s.modifyMachine)),
		edit("POST /cluster/assign/all_server/{app}", handleJSON(s.assign)),
		edit("POST /cluster/assign/single_server/{app}", handleJSON(func(r *request, one assignment[*group]) (assigned, error) {
			if one.Map == nil {
				return s.assign(r, assignment[[]group]{})
			}
			return s.assign(r, assignment[[]group]{[]group{*one.Map}, one.Remaining})
		})),
		edit("POST /cluster/assign/unbind_server/{app}", handleJSON(s.unbind)),
	}
}

// A machineID is written ip@port.
type machineID netip.AddrPort

func (m machineID) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%s@%d", netip.AddrPort(m).Addr(), netip.AddrPort(m).Port()), nil
}

func (m *machineID) UnmarshalText(text []byte) error {
	ip, digits, _ := strings.Cut(string(text), "@")
	port, badPort := strconv.ParseInt(digits, 10, 64)
	address, err := parseAddress(ip, port)
	*m = machineID(address)
	if cmp.Or(badPort, err) != nil {
		return fmt.Errorf("%.64q is not a machine's ip@port", text)
	}
	return nil
}

func addresses(ids []machineID) (all []netip.AddrPort) {
	for _, id := range ids {
		all = append(all, netip.AddrPort(id))
	}
	return all
}

func (s *Routes) machineState(r *request) (state tokenserver.State, err error) {
	address, err := r.address()
	if err = cmp.Or(r.require(access.Viewer, r.Form.Get("app")), err); err != nil {
		return state, err
	}
	target, err := s.Fleet.Machine(r.Context(), r.Form.Get("app"), address)
	if err != nil {
		return state, err
	}
	return tokenserver.Read(r.Context(), s.Fleet.To(target))
}

type machineState[T any] struct {
	ID    machineID  `json:"id"`
	IP    netip.Addr `json:"ip"`
	Port  uint16     `json:"commandPort"`
	State T          `json:"state"`
}

// appStates leaves out the machines that cannot be read, unless that is all of them.
func (s *Routes) appStates(r *request) ([]machineState[*tokenserver.State], error) {
	if err := r.require(access.Viewer, r.PathValue("app")); err != nil {
		return nil, err
	}
	machines, err := s.Tokens.States(r.Context(), r.PathValue("app"))
	states := []machineState[*tokenserver.State]{}
	for _, m := range machines {
		if m.State != nil {
			states = append(states, machineState[*tokenserver.State]{machineID(m.Address), m.Address.Addr(), m.Address.Port(), m.State})
		}
	}
	if len(states) == 0 && len(machines) > 0 {
		err = fmt.Errorf("%s: %s", machines[0].Address, machines[0].Error)
	}
	return states, err
}

func (s *Routes) clientStates(r *request) ([]machineState[*tokenserver.ClientState], error) {
	states, err := s.appStates(r)
	clients := []machineState[*tokenserver.ClientState]{}
	for _, m := range states {
		if m.State.Client != nil {
			clients = append(clients, machineState[*tokenserver.ClientState]{m.ID, m.IP, m.Port, m.State.Client})
		}
	}
	return clients, err
}

type server struct {
	// ID is ip@port, or host:port for a server outside the app.
	ID          string                   `json:"id"`
	Host        string                   `json:"ip"`
	Port        int                      `json:"port"`
	Connected   *int                     `json:"connectedCount"`
	BelongToApp bool                     `json:"belongToApp"`
	State       *tokenserver.ServerState `json:"state"`
}

func (v server) serves(client *tokenserver.ClientState) bool {
	return client != nil && client.Config.Host == v.Host && client.Config.Port == v.Port
}

func serversOf(states []machineState[*tokenserver.State]) []server {
	servers := []server{}
	for _, m := range states {
		if state := m.State.Server; state != nil {
			connected := 0
			for _, c := range state.Connections {
				connected += c.Count
			}
			servers = append(servers, server{fmt.Sprint(m.IP, "@", m.Port), m.IP.String(), state.Port, &connected, true, state})
		}
	}
	for _, m := range states {
		if c := m.State.Client; c != nil && c.Config.Host != "" && !slices.ContainsFunc(servers, func(v server) bool { return v.serves(c) }) {
			servers = append(servers, server{ID: fmt.Sprint(c.Config.Host, ":", c.Config.Port), Host: c.Config.Host, Port: c.Config.Port})
		}
	}
	return servers
}

func (s *Routes) serverStates(r *request) ([]server, error) {
	states, err := s.appStates(r)
	return serversOf(states), err
}

type modification struct {
	App  string `json:"app"`
	IP   string `json:"ip"`
	Port int64  `json:"port"`
	// Mode shadows Setup.Mode with a pointer, so that a missing mode can be detected.
	Mode *tokenserver.Mode `json:"mode"`
	tokenserver.Setup
}

func (s *Routes) modifyMachine(r *request, m modification) (bool, error) {
	address, err := parseAddress(m.IP, m.Port)
	if err = cmp.Or(r.require(access.Editor, m.App), err); err != nil {
		return false, err
	}
	if m.Mode == nil {
		return false, errors.New("mode is missing")
	}
	target, err := s.Fleet.Machine(r.Context(), m.App, address)
	m.Setup.Mode = *m.Mode
	if err == nil {
		err = s.Tokens.Configure(r.Context(), target, m.Setup)
	}
	return true, err
}

type assignment[Map any] struct {
	Map       Map         `json:"clusterMap"`
	Remaining []machineID `json:"remainingList"`
}

type group struct {
	Machine       string      `json:"machineId"`
	Host          string      `json:"ip"`
	Port          int         `json:"port"`
	BelongToApp   bool        `json:"belongToApp"`
	Clients       []machineID `json:"clientSet"`
	Namespaces    []string    `json:"namespaceSet"`
	MaxAllowedQPS float64     `json:"maxAllowedQps"`
}

type assigned struct {
	FailedServers []machineID `json:"failedServerSet"`
	FailedClients []machineID `json:"failedClientSet"`
	TotalCount    nothing     `json:"totalCount"`
}

func (s *Routes) assign(r *request, body assignment[[]group]) (assigned, error) {
	if err := r.require(access.Editor, r.PathValue("app")); err != nil {
		return assigned{}, err
	}
	if body.Map == nil {
		return assigned{}, errors.New("clusterMap is missing")
	}
	a := tokenserver.Assignment{Stop: addresses(body.Remaining)}
	for _, g := range body.Map {
		var machine machineID
		if g.BelongToApp {
			if err := machine.UnmarshalText([]byte(g.Machine)); err != nil {
				return assigned{}, err
			}
		}
		a.Groups = append(a.Groups, tokenserver.Group{
			Machine: netip.AddrPort(machine), Host: g.Host, Port: g.Port, Clients: addresses(g.Clients), Namespaces: g.Namespaces, MaxAllowedQPS: g.MaxAllowedQPS,
		})
	}
	return s.applyAssignment(r, a)
}

func (s *Routes) applyAssignment(r *request, a tokenserver.Assignment) (assigned, error) {
	outcome, err := s.Tokens.Assign(r.Context(), r.PathValue("app"), a)
	result := assigned{FailedServers: []machineID{}, FailedClients: []machineID{}}
	for _, f := range outcome.Failures {
		if f.Mode == tokenserver.Server {
			result.FailedServers = append(result.FailedServers, machineID(f.Machine))
		} else {
			result.FailedClients = append(result.FailedClients, machineID(f.Machine))
		}
	}
	return result, err
}

// unbind stops the token servers with these ids, and their clients.
func (s *Routes) unbind(r *request, ids []string) (assigned, error) {
	if err := r.require(access.Editor, r.PathValue("app")); err != nil {
		return assigned{}, err
	}
	states, err := s.appStates(r)
	if err != nil {
		return assigned{}, err
	}
	servers := slices.DeleteFunc(serversOf(states), func(v server) bool { return !slices.Contains(ids, v.ID) })
	var stop []machineID
	for _, m := range states {
		if slices.ContainsFunc(servers, func(v server) bool { return v.serves(m.State.Client) }) {
			stop = append(stop, m.ID)
		}
	}
	for _, id := range ids {
		if machine := (machineID{}); machine.UnmarshalText([]byte(id)) == nil && !slices.Contains(stop, machine) {
			stop = append(stop, machine)
		}
	}
	return s.applyAssignment(r, tokenserver.Assignment{Stop: addresses(stop)})
}
