// Package transport defines how a machine announces itself: as an item, one key in the coordinator whose data
// describes the machine. It links none of the server. Services import it. On the server, internal/machines/discovery
// turns heartbeats into items, and items into shards and a history of arrivals and departures.
package transport

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"unicode/utf8"

	"github.com/muster-metrics/muster/cluster"
)

// ItemsDir holds one item for each machine.
const ItemsDir = "/transport/instances"

// MaxTextLength bounds an app's name, a host name and a version, in characters.
const MaxTextLength = 256

// A Machine is one protected process. As JSON it is the data of its item.
// App, IP and Port are its identity.
type Machine struct {
	App      string     `json:"app"`
	AppType  int        `json:"appType"`
	IP       netip.Addr `json:"ip"`
	Port     uint16     `json:"port"`
	Hostname string     `json:"hostname"`
	Version  string     `json:"version"`
	// SkewMillis is how far its clock was ahead, if a heartbeat showed that.
	SkewMillis int64 `json:"skewMillis,omitempty"`
	// DelayMillis is the time from the machine's first heartbeat to the creation of its item, if the item could not be
	// created at once.
	DelayMillis int64 `json:"delayMillis,omitempty"`
	// Unverified marks a machine that anyone could have announced.
	Unverified bool `json:"unverified,omitempty"`
	// Source is where its heartbeats come from. It is kept only if the machine is dialled at that address.
	Source netip.Addr `json:"source,omitzero"`
	// Imported says that it is known only from a stock dashboard's list.
	Imported bool `json:"imported,omitempty"`
}

// Address returns the command port's address.
func (m Machine) Address() netip.AddrPort { return netip.AddrPortFrom(m.IP.Unmap(), m.Port) }

// Verified reports whether the machine may be written to.
func (m Machine) Verified() bool { return !m.Unverified && !m.Imported }

// Item returns the name of the machine's item, "<app>@<ip>:<port>", with the
// app percent-encoded.
func (m Machine) Item() string { return cluster.Escape(m.App) + "@" + m.Address().String() }

// Validate names the first field that an item may not have.
func (m Machine) Validate() error {
	switch {
	case strings.TrimSpace(m.App) == "":
		return errors.New("app is blank")
	case !m.IP.IsValid() || m.IP.Zone() != "":
		return errors.New("ip is not a plain IPv4 or IPv6 address")
	case m.Port == 0:
		return errors.New("port is not between 1 and 65535")
	}
	for _, field := range [...]struct{ name, text string }{{"app", m.App}, {"hostname", m.Hostname}, {"version", m.Version}} {
		if length := utf8.RuneCountInString(field.text); length > MaxTextLength {
			return fmt.Errorf("%s is too long: %d characters, and the limit is %d", field.name, length, MaxTextLength)
		}
		if !utf8.ValidString(field.text) {
			return fmt.Errorf("%s is not UTF-8: start the service with -Dfile.encoding=UTF-8", field.name)
		}
	}
	return nil
}
