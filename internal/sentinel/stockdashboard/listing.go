package stockdashboard

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/transport"
)

// A Listing is what a dashboard knows of its fleet. It is as untrusted as the
// heartbeats that it was made from.
type Listing struct {
	// Machines are valid, and sorted by app and address.
	Machines []Machine
	// Invalid says why each other live entry is left out, such as for a port that is not set yet.
	Invalid []error
	// ClockAhead is how far the dashboard's clock is ahead of ours, to within a second.
	ClockAhead time.Duration
}

// A Machine is one entry of the list. Its SkewMillis is against our clock.
type Machine struct {
	transport.Machine
	// LastHeartbeat is when the dashboard last heard of it, on our clock; zero if it does not say.
	LastHeartbeat time.Time
	// Alive is false once the dashboard calls it unhealthy or dead.
	Alive bool
}

type listedApp struct {
	App      string          `json:"app"`
	Machines []listedMachine `json:"machines"`
}

type listedMachine struct {
	AppType          int    `json:"appType"`
	IP               string `json:"ip"`
	Port             int64  `json:"port"`
	Hostname         string `json:"hostname"`
	Version          string `json:"version"`
	HeartbeatVersion int64  `json:"heartbeatVersion"` // the machine's clock
	LastHeartbeat    int64  `json:"lastHeartbeat"`
	Healthy          bool   `json:"healthy"`
	Dead             bool   `json:"dead"`
}

func newListing(apps []listedApp, ahead time.Duration) Listing {
	listing := Listing{ClockAhead: ahead}
	for _, app := range apps {
		for _, listed := range app.Machines {
			machine := listed.machine(app.App, ahead)
			if err := machine.Validate(); err == nil {
				listing.Machines = append(listing.Machines, machine)
			} else if machine.Alive {
				listing.Invalid = append(listing.Invalid, fmt.Errorf("app %.64q at %.64q, port %d: %w", app.App, listed.IP, listed.Port, err))
			}
		}
	}
	slices.SortFunc(listing.Machines, func(a, b Machine) int {
		return cmp.Or(strings.Compare(a.App, b.App), a.Address().Compare(b.Address()))
	})
	return listing
}

// machine converts a listed entry. It leaves an invalid IP address or port unset, so that Validate reports it.
func (l listedMachine) machine(app string, ahead time.Duration) Machine {
	ip, _ := netip.ParseAddr(l.IP)
	m := Machine{
		Machine: transport.Machine{App: app, AppType: l.AppType, IP: ip.Unmap(), Hostname: l.Hostname, Version: cmp.Or(l.Version, "unknown")},
		Alive:   l.Healthy && !l.Dead,
	}
	if 0 < l.Port && l.Port <= math.MaxUint16 {
		m.Port = uint16(l.Port)
	}
	if l.LastHeartbeat > 0 {
		m.LastHeartbeat = time.UnixMilli(l.LastHeartbeat).Add(-ahead)
		if l.HeartbeatVersion > 0 {
			m.SkewMillis = cmp.Or(time.UnixMilli(l.HeartbeatVersion).Sub(m.LastHeartbeat).Milliseconds(), 1) // 0 would mean unknown
		}
	}
	return m
}
