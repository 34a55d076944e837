package receiver

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var errForbidden = errors.New("the address is link-local, unspecified, multicast or a cloud's metadata service, where no receiver may be")

var (
	// forbiddenRanges has what netip has no test for: no host, all hosts, and metadata services that are not link-local.
	forbiddenRanges = prefixes("0.0.0.0/8", "255.255.255.255/32", "100.100.100.200/32", "100.96.0.96/32",
		"168.63.129.16/32", "192.0.0.192/32", "fd00:ec2::/32", "fd20:ce::254/128")
	// endsInIPv4 has the mapped, compatible, translated and NAT64 forms of an IPv4 address.
	endsInIPv4 = prefixes("::ffff:0:0/96", "::/96", "::ffff:0:0:0/96", "64:ff9b::/96", "64:ff9b:1::/48")
	sixToFour  = prefixes("2002::/16")

	metadataName = regexp.MustCompile(`^(metadata(\.google\.internal|\.goog|\.tencentyun\.com)?|instance-data(\..*\.internal)?)$`)
	// numericName matches what some resolvers read as an IPv4 address, such as 2130706433 or 0x7f.1.
	numericName = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
	hostName    = regexp.MustCompile(`^[\w-]+(\.[\w-]+)*\.?$`)
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// forbidden reports whether no message may go to the address.
func forbidden(ip netip.Addr) bool {
	ip = ip.WithZone("")
	in := func(ranges []netip.Prefix) bool {
		return slices.ContainsFunc(ranges, func(p netip.Prefix) bool { return p.Contains(ip) })
	}
	if bytes := ip.As16(); in(endsInIPv4) && ip != netip.IPv6Loopback() {
		ip = netip.AddrFrom4([4]byte(bytes[12:]))
	} else if in(sixToFour) {
		ip = netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return ip.IsLinkLocalUnicast() || ip.IsMulticast() || in(forbiddenRanges)
}

// checkHost refuses what it can without resolving the name. Behind a proxy it is the only guard, as the proxy resolves.
func checkHost(host string) error {
	if ip, err := netip.ParseAddr(host); err == nil {
		if forbidden(ip) {
			return errForbidden
		}
		return nil
	}
	switch name := strings.TrimSuffix(strings.ToLower(host), "."); {
	case !hostName.MatchString(host):
		return errors.New("the host is missing or is no host name: write an international name in its xn-- form")
	case numericName.MatchString(name):
		return errors.New("the host is a number, but no plain IP address")
	case metadataName.MatchString(name):
		return errForbidden
	}
	return nil
}

func checkPort(port string) error {
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return errors.New("the port is not a number from 1 to 65535")
	}
	return nil
}

func checkURL(text string) error {
	u, err := url.Parse(text) // its error quotes the URL
	switch lower := strings.ToLower(text); {
	case text == "":
		return errors.New("the url is missing")
	case !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://"):
		return errors.New("the url must begin with https:// or http://")
	case strings.Contains(text, "#"):
		return errors.New("the url has a #, and what follows it would not be sent")
	case err != nil:
		return errors.New("the url is malformed: check its host, its port and its percent signs")
	case u.Port() != "" && checkPort(u.Port()) != nil:
		return checkPort(u.Port())
	}
	return checkHost(u.Hostname())
}
