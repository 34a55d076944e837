package main

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// trimList drops the spaces and empty entries that a hand-written list has.
func trimList(list []string) []string {
	var entries []string
	for _, entry := range list {
		entry = strings.TrimSpace(entry)
		if entry != "" {
			entries = append(entries, entry)
		}
	}
	return entries
}

func parseRoles(list []string, clustered bool) ([]peer.Role, error) {
	var roles []peer.Role
	for _, text := range trimList(list) {
		role := peer.Role(strings.ToLower(text))
		if !slices.Contains(peer.Roles(), role) {
			return nil, fmt.Errorf("--roles: %q is not one of %v", text, peer.Roles())
		}
		if !slices.Contains(roles, role) {
			roles = append(roles, role)
		}
	}
	switch {
	case len(roles) == 0:
		return nil, fmt.Errorf("--roles needs at least one of %v", peer.Roles())
	case !clustered && len(roles) < len(peer.Roles()):
		return nil, errors.New("--roles: a node needs every role unless it has --elasticsearch, and --zookeeper or --redis")
	}
	return roles, nil
}

func parseTargets(list []string, loopback bool) ([]netip.Prefix, error) {
	if len(trimList(list)) == 0 {
		return sentinel.DefaultTargets(loopback), nil
	}
	return parseNetworks("--allow-targets", list)
}

// parseNetworks also reads single addresses.
func parseNetworks(flag string, list []string) ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for _, text := range trimList(list) {
		network, err := netip.ParsePrefix(text)
		if ip, single := netip.ParseAddr(text); single == nil {
			network, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %q is not a network such as 10.0.0.0/8", flag, text)
		}
		if network.Addr().Is4In6() {
			return nil, fmt.Errorf("%s: write %q as an IPv4 network", flag, text)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}
