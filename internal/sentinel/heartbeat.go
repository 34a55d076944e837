package sentinel

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"time"
)

// HeartbeatPath is where services send heartbeats unless told otherwise.
const HeartbeatPath = "/registry/machine"

// maxClockMillis is in the year 5138. A time past 9999 cannot be written as JSON.
const maxClockMillis = 1e14

// ErrNotNumber reports a heartbeat parameter that should have been an integer.
// The stock dashboard answers that with HTTP 400, and other faults with 200.
var ErrNotNumber = errors.New("not a number")

// A Heartbeat is what a service says about itself every few seconds. Nothing in
// it is authenticated.
type Heartbeat struct {
	App      string
	AppType  int
	Address  netip.AddrPort // of the command port
	Hostname string
	Version  string    // of Sentinel
	Clock    time.Time // the service's own; zero if it was not sent
	// Vouched is set by a receiver that trusts it for a reason other than its source address, such as a token.
	Vouched bool
}

// ParseHeartbeat reads a heartbeat's form or query. It checks the syntax of
// the address and the numbers, and takes the texts as they are.
func ParseHeartbeat(form url.Values) (Heartbeat, error) {
	appType, typeErr := parameter(form, "app_type", 0)
	port, portErr := parameter(form, "port", -1)
	millis, clockErr := parameter(form, "version", 0)
	if err := cmp.Or(typeErr, portErr, clockErr); err != nil {
		return Heartbeat{}, err
	}
	ip, err := netip.ParseAddr(form.Get("ip"))
	switch {
	case err != nil || ip.Zone() != "":
		return Heartbeat{}, fmt.Errorf("ip %.64q is not a plain IPv4 or IPv6 address", form.Get("ip"))
	case port == -1:
		return Heartbeat{}, errors.New("port is not set yet: the command port is still starting")
	case port < 1 || port > 65535:
		return Heartbeat{}, fmt.Errorf("port %d is not between 1 and 65535", port)
	}
	beat := Heartbeat{
		App: form.Get("app"), AppType: int(appType), Address: netip.AddrPortFrom(ip.Unmap(), uint16(port)),
		Hostname: form.Get("hostname"), Version: cmp.Or(form.Get("v"), "unknown"),
	}
	if millis > 0 {
		beat.Clock = time.UnixMilli(min(millis, maxClockMillis))
	}
	return beat, nil
}

func parameter(form url.Values, name string, absent int64) (int64, error) {
	text := form.Get(name)
	if text == "" {
		return absent, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s %.64q is %w", name, text, ErrNotNumber)
	}
	return number, nil
}
