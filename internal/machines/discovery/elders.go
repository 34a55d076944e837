package discovery

import (
	"net/netip"
	"slices"

	"github.com/muster-metrics/muster/internal/sentinel"
)

// A machine is told of this many elders with its own ip, and with another. Each is told of the
// latest, so that a fleet whose hosts all have one name puts no load on its oldest machines.
const (
	eldersOnIP      = 6
	eldersElsewhere = 2
)

// A ShardConfig is the config of a machine's shard.
type ShardConfig struct {
	Target
	// Elders are those whose metric log the machine may share.
	Elders []Elder `json:"elders,omitempty"`
}

// An Elder is a machine that came before another of the same app and host name.
type Elder struct {
	Address  netip.AddrPort    `json:"address"`
	Endpoint sentinel.Endpoint `json:"endpoint"`
	// Departed says that its item has gone, and its log is only being drained.
	Departed bool `json:"departed,omitempty"`
}

// A host is an app on all addresses of one host name, or on one ip.
type host struct {
	app, name string
	ip        netip.Addr
}

// hosts has the machines of each host, oldest first.
type hosts map[host][]Elder

// add returns the elders of a target that is younger than all those added before.
func (h hosts) add(target Target) (elders []Elder) {
	self := Elder{target.Address(), target.Endpoint(), !target.Departed.IsZero()}
	onIP, named := host{target.App, target.Hostname, target.IP}, host{app: target.App, name: target.Hostname}
	elders = append(elders, h[onIP][max(0, len(h[onIP])-eldersOnIP):]...)
	h[onIP] = append(h[onIP], self)
	// Machines that give no host name are on one host only if their ip is.
	if target.Hostname == "" {
		return elders
	}
	for _, elder := range slices.Backward(h[named][max(0, len(h[named])-eldersElsewhere):]) {
		if elder.Address.Addr() != target.IP {
			elders = append(elders, elder)
		}
	}
	h[named] = append(h[named], self)
	return elders
}
