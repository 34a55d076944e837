package discovery

import (
	"net/netip"
	"slices"

	"github.com/muster-metrics/muster/internal/sentinel"
)

// A shard lists at most this many older siblings with the same ip, and with another ip. It lists the latest
// ones, so that in a fleet whose hosts all have one name, the checks do not all go to the oldest machines.
const (
	siblingsOnIP      = 6
	siblingsElsewhere = 2
)

// A ShardConfig is the config of a machine's shard.
type ShardConfig struct {
	Target
	// OlderSiblings are the machines whose metric log this one may share.
	OlderSiblings []OlderSibling `json:"elders,omitempty"`
}

// An OlderSibling is a machine that arrived before another with the same app and host name.
type OlderSibling struct {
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
type hosts map[host][]OlderSibling

// add records a target and returns its older siblings. Targets must be added oldest first.
func (h hosts) add(target Target) (siblings []OlderSibling) {
	self := OlderSibling{target.Address(), target.Endpoint(), !target.Departed.IsZero()}
	onIP, named := host{target.App, target.Hostname, target.IP}, host{app: target.App, name: target.Hostname}
	siblings = append(siblings, h[onIP][max(0, len(h[onIP])-siblingsOnIP):]...)
	h[onIP] = append(h[onIP], self)
	// Machines that give no host name are on one host only if their ip is.
	if target.Hostname == "" {
		return siblings
	}
	for _, sibling := range slices.Backward(h[named][max(0, len(h[named])-siblingsElsewhere):]) {
		if sibling.Address.Addr() != target.IP {
			siblings = append(siblings, sibling)
		}
	}
	h[named] = append(h[named], self)
	return siblings
}
