package tokenserver

import (
	"cmp"
	"net/netip"
)

// An Assignment gives some of an app's machines their setups, which they get again after a restart. The others stay as they are.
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
