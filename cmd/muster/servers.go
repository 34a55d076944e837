package main

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const lookUpTimeout = 2 * time.Second

// servers are the hosts of the coordinator, the store and the data sources for rules, by port.
// No heartbeat may make a node dial one of them.
type servers struct {
	hosts  map[string][]string
	lookUp func(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// servers collects the back ends' addresses. It skips one that does not parse, since the back end reports that.
func (f backendFlags) servers(otherZookeepers []string, otherURLs ...string) servers {
	defaultPorts := map[string]string{"zookeeper": "2181", "redis": "6379", "rediss": "6379", "http": "80", "https": "443"}
	addresses := trimList(slices.Concat([]string{f.Redis}, f.Elasticsearch, otherURLs))
	for _, server := range trimList(slices.Concat(f.Zookeeper, otherZookeepers)) {
		addresses = append(addresses, "zookeeper://"+server)
	}
	s := servers{hosts: map[string][]string{}, lookUp: net.DefaultResolver.LookupNetIP}
	for _, address := range addresses {
		if u, err := url.Parse(address); err == nil {
			port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
			s.hosts[port] = append(s.hosts[port], cmp.Or(u.Hostname(), "localhost"))
		}
	}
	return s
}

// contains reports whether the address is a server's. It resolves names on each call, but only those of servers with
// the same port. A name that does not resolve matches any address.
func (s servers) contains(address netip.AddrPort) bool {
	return slices.ContainsFunc(s.hosts[strconv.Itoa(int(address.Port()))], func(host string) bool {
		ctx, cancel := context.WithTimeout(context.Background(), lookUpTimeout)
		defer cancel()
		ips, err := s.lookUp(ctx, "ip", host)
		return err != nil || slices.ContainsFunc(ips, func(ip netip.Addr) bool { return ip.Unmap() == address.Addr() })
	})
}
