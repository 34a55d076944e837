package main

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// A binding is the addresses that reach one listener.
type binding struct {
	ips  []netip.Addr
	port uint16
	// wildcard says that any loopback address reaches it too.
	wildcard bool
}

func ownAddresses(listen netip.AddrPort) (binding, error) {
	own := binding{port: listen.Port(), wildcard: listen.Addr().Unmap().IsUnspecified()}
	if !own.wildcard {
		own.ips = []netip.Addr{listen.Addr().Unmap()}
		return own, nil
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return own, fmt.Errorf("list this machine's addresses: %w", err)
	}
	for _, address := range addresses {
		if network, err := netip.ParsePrefix(address.String()); err == nil {
			own.ips = append(own.ips, network.Addr())
		}
	}
	return own, nil
}

func (b binding) contains(address netip.AddrPort) bool {
	return address.Port() == b.port && (b.wildcard && address.Addr().IsLoopback() || slices.Contains(b.ips, address.Addr()))
}

// advertised returns the flag's value, or else the first of our addresses that
// another machine could use.
func advertised(flag string, own binding) (netip.AddrPort, error) {
	if flag != "" {
		address, err := netip.ParseAddrPort(flag)
		// Kubernetes fills in "$(POD_IP):8080" alike for both families, so IPv6 comes without brackets.
		if host, ownPort := strings.CutSuffix(flag, fmt.Sprint(":", own.port)); err != nil && ownPort {
			address, err = netip.ParseAddrPort(fmt.Sprintf("[%s]:%d", host, own.port))
		}
		if err != nil || address.Addr().IsUnspecified() || address.Port() == 0 {
			return address, fmt.Errorf("--advertise %q is not an address such as 10.0.0.5:8080 or [fd00::5]:8080", flag)
		}
		return address, nil
	}
	if len(own.ips) == 0 {
		return netip.AddrPort{}, fmt.Errorf("this machine has no address; give one with --advertise")
	}
	return netip.AddrPortFrom(own.ips[max(0, slices.IndexFunc(own.ips, netip.Addr.IsGlobalUnicast))], own.port), nil
}
