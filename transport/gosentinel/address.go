package gosentinel

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

// portsToTry is how far upward a free command port is looked for.
const portsToTry = 100

// bind returns the address to announce, and a listener unless there is a Mux.
func bind(cfg Config) (net.Listener, netip.AddrPort, error) {
	var listener net.Listener
	switch {
	case cfg.Mux != nil && cfg.Listen != "":
		return nil, netip.AddrPort{}, errors.New("set Mux or Listen, not both")
	case cfg.Mux != nil && cfg.Port == 0:
		return nil, netip.AddrPort{}, errors.New("with a Mux, set Port to where the service serves it")
	case cfg.Mux == nil:
		var err error
		if listener, err = listen(cmp.Or(cfg.Listen, ":8719")); err != nil {
			return nil, netip.AddrPort{}, fmt.Errorf("open the command port: %w", err)
		}
		bound := listener.Addr().(*net.TCPAddr).AddrPort()
		cfg.IP, cfg.Port = cmp.Or(cfg.IP, bound.Addr()), cmp.Or(cfg.Port, bound.Port())
	}
	cfg.IP = cfg.IP.Unmap()
	if !cfg.IP.IsValid() || cfg.IP.IsUnspecified() {
		addresses, _ := net.InterfaceAddrs() // with none, Validate refuses the machine
		cfg.IP = hostIP(addresses)
	}
	return listener, netip.AddrPortFrom(cfg.IP, cfg.Port), nil
}

func listen(text string) (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", text)
	if err != nil {
		return nil, err
	}
	for last := min(address.Port+portsToTry-1, 65535); ; address.Port++ {
		listener, err := net.Listen("tcp", address.String())
		if !errors.Is(err, syscall.EADDRINUSE) || address.Port == last {
			return listener, err
		}
	}
}

// hostIP prefers an address that other hosts can use, and of those IPv4.
func hostIP(addresses []net.Addr) netip.Addr {
	var v4, v6, loopback netip.Addr
	for _, address := range addresses {
		network, _ := netip.ParsePrefix(address.String())
		switch ip := network.Addr(); {
		case ip.IsGlobalUnicast() && ip.Is4():
			v4 = cmp.Or(v4, ip)
		case ip.IsGlobalUnicast():
			v6 = cmp.Or(v6, ip)
		case ip.IsLoopback():
			loopback = cmp.Or(loopback, ip)
		}
	}
	return cmp.Or(v4, v6, loopback)
}
