package logimport

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

// defaultAddress names the first machine of an app, if nothing else does.
var defaultAddress = netip.MustParseAddrPort("127.0.0.1:8719")

// chooseApp returns the request's app, or else the one in the file's name. Sentinel writes "-" for "." there, so
// a known app that fits the name is preferred.
func chooseApp(ctx context.Context, dictionary *registry.Dictionary, request Request) (string, error) {
	if request.App != "" {
		return request.App, nil
	}
	inName, _ := sentinel.ParseLogName(request.File)
	if inName == "" {
		return "", refuse("the file's name does not tell its app, as shop-metrics.log.2026-01-31 would: give --app")
	}
	services, err := dictionary.List(ctx, registry.Service, registry.None)
	var apps []string
	for _, service := range services {
		if strings.ReplaceAll(service.Name, ".", "-") == inName {
			apps = append(apps, service.Name)
		}
	}
	slices.Sort(apps)
	if len(apps) > 1 {
		return "", refuse("the file's name fits the apps %q: give --app", apps)
	}
	return cmp.Or(append(apps, inName)...), err
}

// chooseMachine returns the machine whose log this is. It also returns the app's stays, at least those that
// ended after since.
func (im *Importer) chooseMachine(ctx context.Context, app string, request Request, since time.Time) (transport.Machine, []store.Stay, error) {
	address, err := netip.ParseAddrPort(request.Machine)
	if err != nil {
		ip, err := netip.ParseAddr(request.Machine)
		if err != nil && request.Machine != "" {
			return transport.Machine{}, nil, refuse("--machine %.64q is not an IP address, with or without a :PORT", request.Machine)
		}
		address, since = netip.AddrPortFrom(ip, 0), time.Unix(0, 0)
	}
	address = netip.AddrPortFrom(address.Addr().Unmap(), address.Port())
	stays, err := store.AppStays(ctx, im.config.Store, app, since)
	if err == nil && address.Port() == 0 {
		address, err = completeAddress(app, address.Addr(), request.Hostname, stays)
	}
	if err != nil {
		return transport.Machine{}, nil, err
	}
	machine := transport.Machine{App: app, IP: address.Addr(), Port: address.Port(), Hostname: request.Hostname}
	if at := slices.IndexFunc(stays, func(s store.Stay) bool { return s.Address == address }); at >= 0 {
		machine.Hostname = cmp.Or(machine.Hostname, stays[at].Hostname)
	}
	if err := machine.Validate(); err != nil {
		return machine, nil, Refusal{err}
	}
	return machine, stays, nil
}

// completeAddress returns the address of the app's machine with the ip, or, if no ip is given, on the host. It
// refuses to guess among known machines, since a log stored under two addresses would count twice.
func completeAddress(app string, ip netip.Addr, hostname string, stays []store.Stay) (netip.AddrPort, error) {
	fitting := slices.DeleteFunc(slices.Clone(stays), func(s store.Stay) bool {
		if ip.IsValid() {
			return s.Address.Addr() != ip
		}
		return hostname == "" || !strings.EqualFold(s.Hostname, hostname)
	})
	if announced := slices.DeleteFunc(slices.Clone(fitting), isImported); len(announced) > 0 {
		fitting = announced
	}
	switch addresses := addressesOf(fitting); {
	case len(addresses) == 1:
		return addresses[0], nil
	case len(addresses) > 1:
		return netip.AddrPort{}, refuse("app %.64q has had several machines there (%s): say whose log this is with --machine IP:PORT", app, firstFew(addresses))
	case ip.IsValid():
		return netip.AddrPortFrom(ip, defaultAddress.Port()), nil
	case len(stays) > 0:
		return netip.AddrPort{}, refuse("none of the machines of app %.64q (%s) is on host %.64q: say whose log this is with --machine IP[:PORT]",
			app, firstFew(addressesOf(stays)), hostname)
	}
	return defaultAddress, nil
}

func isImported(stay store.Stay) bool { return stay.ArrivedBy == store.ArrivalLogFile }

func addressesOf(stays []store.Stay) (addresses []netip.AddrPort) {
	for _, stay := range stays {
		addresses = append(addresses, stay.Address)
	}
	slices.SortFunc(addresses, netip.AddrPort.Compare)
	return slices.Compact(addresses)
}

func firstFew(addresses []netip.AddrPort) string {
	const shown = 5
	var texts []string
	for _, address := range addresses[:min(len(addresses), shown)] {
		texts = append(texts, address.String())
	}
	if len(addresses) > shown {
		texts = append(texts, "…")
	}
	return strings.Join(texts, ", ")
}

// siblings returns the app's other addresses on the machine's host. A service that
// restarts on the next port keeps its log.
func siblings(machine transport.Machine, stays []store.Stay) []netip.AddrPort {
	return addressesOf(slices.DeleteFunc(slices.Clone(stays), func(s store.Stay) bool {
		return s.Address == machine.Address() || !strings.EqualFold(s.Hostname, machine.Hostname) || s.Hostname == "" && s.Address.Addr() != machine.IP
	}))
}
