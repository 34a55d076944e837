package sentinel

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// An Endpoint says how a machine's command port is called.
type Endpoint struct {
	// Address is what is dialled, and what the Guard checks.
	Address netip.AddrPort `json:"address"`
	// Prefix is "" or a path such as "/shop", which goes before each command.
	Prefix string `json:"prefix,omitempty"`
	// Announced, if set, is the address that the token's proof is made for, in
	// place of Address. It is set only where the operator has tied the two together.
	Announced netip.AddrPort `json:"announced,omitzero"`
}

// At returns the endpoint of a command port that is dialled as it is announced.
func At(address netip.AddrPort) Endpoint { return Endpoint{Address: address} }

// Destination is the same for two endpoints whose calls reach the same command port.
func (e Endpoint) Destination() Endpoint { return Endpoint{Address: e.Address, Prefix: e.Prefix} }

func (e Endpoint) url(command string) string {
	return "http://" + e.Address.String() + e.Prefix + "/" + command
}

// Routes turn what machines announce into endpoints. The zero Routes change nothing.
type Routes struct {
	rewrites []rewrite
	prefixes map[string]string // by app
}

// A rewrite maps the addresses in one network to another. An empty app matches every app. A port of 0 or an invalid
// network matches anything in from, and leaves that part unchanged in to.
type rewrite struct {
	app      string
	from, to addressPattern
	toSource bool
}

type addressPattern struct {
	network netip.Prefix
	port    uint16
}

// sourceWord stands for the address that a machine's heartbeats come from.
const sourceWord = "source"

// ParseRoutes reads the values of --rewrite-address, "[APP@]FROM=TO", and of
// --path-prefix, "APP=/PATH".
func ParseRoutes(rewrites, prefixes []string) (Routes, error) {
	routes := Routes{prefixes: map[string]string{}}
	for _, text := range rewrites {
		rule, err := parseRewrite(text)
		if err != nil {
			return Routes{}, fmt.Errorf("--rewrite-address %q: %w", text, err)
		}
		routes.rewrites = append(routes.rewrites, rule)
	}
	for _, text := range prefixes {
		app, path := cutLast(text, "=")
		path = "/" + strings.Trim(path, "/")
		switch {
		case app == "" || !prefixPattern.MatchString(path):
			return Routes{}, fmt.Errorf(`--path-prefix %q must look like shop=/sentinel, with only letters, digits and "/-_.~" in the path`, text)
		case routes.prefixes[app] != "":
			return Routes{}, fmt.Errorf("--path-prefix is given twice for app %q", app)
		}
		routes.prefixes[app] = path
	}
	return routes, nil
}

var prefixPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)+$`)

// cutLast trims both parts. Without the separator, all of the text is after it.
func cutLast(text, separator string) (before, after string) {
	at := strings.LastIndex(text, separator)
	return strings.TrimSpace(text[:max(0, at)]), strings.TrimSpace(text[at+1:])
}

func parseRewrite(text string) (rule rewrite, err error) {
	from, to := cutLast(text, "=")
	rule.app, from = cutLast(from, "@")
	if from == "" || to == "" {
		return rule, errors.New("it must look like 172.17.0.2:8719=10.0.0.5:18719")
	}
	if rule.from, err = parseAddressPattern(from); err != nil {
		return rule, err
	}
	to, rule.toSource = strings.CutPrefix(strings.ToLower(to), sourceWord)
	if to != "" {
		if rule.to, err = parseAddressPattern(to); err != nil {
			return rule, err
		}
	}
	switch old, mapped := rule.from.network, rule.to.network; {
	case rule.toSource && mapped.IsValid():
		return rule, fmt.Errorf("only a port may follow %q", sourceWord)
	case mapped.IsValid() && !mapped.IsSingleIP() && (mapped.Bits() != old.Bits() || mapped.Addr().Is4() != old.Addr().Is4()):
		return rule, errors.New("the two networks must be of the same size")
	}
	return rule, nil
}

func parseAddressPattern(text string) (addressPattern, error) {
	if network, ok := parseNetwork(text); ok {
		return addressPattern{network: network}, nil
	}
	host, digits := cutLast(text, ":")
	network, ok := parseNetwork(strings.Trim(host, "[]"))
	port, err := strconv.ParseUint(digits, 10, 16)
	if !ok && host != "" || err != nil || port == 0 || !strings.Contains(text, ":") {
		return addressPattern{}, fmt.Errorf("%q is not an IP address or a network, with or without a :PORT, nor a :PORT alone", text)
	}
	return addressPattern{network, uint16(port)}, nil
}

func parseNetwork(text string) (netip.Prefix, bool) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(ip.Unmap(), ip.Unmap().BitLen()), ip.Zone() == ""
	}
	network, err := netip.ParsePrefix(text)
	return network.Masked(), err == nil && !network.Addr().Is4In6()
}

func (r rewrite) matches(app string, announced netip.AddrPort) bool {
	return (r.app == "" || r.app == app) && (r.from.port == 0 || r.from.port == announced.Port()) &&
		(!r.from.network.IsValid() || r.from.network.Contains(announced.Addr()))
}

// NeedSource reports whether the machine's endpoint depends on where its heartbeats come from.
func (r Routes) NeedSource(app string, announced netip.AddrPort) bool {
	for _, rule := range r.rewrites {
		if rule.matches(app, announced) {
			return rule.toSource
		}
	}
	return false
}

// Endpoint applies the app's prefix, and the first rewrite that matches. One that
// needs the source of the machine's heartbeats is passed over if that is unknown.
func (r Routes) Endpoint(app string, announced netip.AddrPort, source netip.Addr) Endpoint {
	endpoint := Endpoint{Address: announced, Prefix: r.prefixes[app]}
	for _, rule := range r.rewrites {
		if !rule.matches(app, announced) || rule.toSource && !source.IsValid() {
			continue
		}
		ip := source.Unmap()
		// Anyone can send heartbeats, so a source address must not get a token proof that is valid for the announced
		// address.
		if !rule.toSource {
			ip, endpoint.Announced = moveInto(rule.to.network, announced.Addr()), announced
		}
		endpoint.Address = netip.AddrPortFrom(ip, cmp.Or(rule.to.port, announced.Port()))
		break
	}
	return endpoint
}

// moveInto returns the address with the network's prefix and the host bits of ip.
func moveInto(network netip.Prefix, ip netip.Addr) netip.Addr {
	if !network.IsValid() {
		return ip
	}
	moved, host := network.Addr().AsSlice(), ip.AsSlice()
	for bit := network.Bits(); bit < len(moved)*8; bit++ {
		moved[bit/8] |= host[bit/8] & (0x80 >> (bit % 8))
	}
	ip, _ = netip.AddrFromSlice(moved)
	return ip
}
