package access

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
)

// Proxies are the networks of the reverse proxies whose X-Forwarded headers are trusted.
type Proxies []netip.Prefix

func (p Proxies) has(ip netip.Addr) bool {
	return slices.ContainsFunc(p, func(network netip.Prefix) bool { return network.Contains(ip) })
}

type secureKey struct{}

// Secure reports whether the client itself spoke TLS.
func Secure(r *http.Request) bool {
	if secure, proxied := r.Context().Value(secureKey{}).(bool); proxied {
		return secure
	}
	return r.TLS != nil
}

// Unwrap gives a request from one of the proxies its client's address, host and scheme.
func (p Proxies) Unwrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p.has(Client(r)) {
			first := func(header string) string {
				value, _, _ := strings.Cut(r.Header.Get(header), ",")
				return strings.TrimSpace(value)
			}
			secure := r.TLS != nil || strings.EqualFold(first("X-Forwarded-Proto"), "https")
			r = r.WithContext(context.WithValue(r.Context(), secureKey{}, secure))
			r.Host, r.RemoteAddr = cmp.Or(first("X-Forwarded-Host"), r.Host), netip.AddrPortFrom(p.client(r), 0).String()
		}
		next.ServeHTTP(w, r)
	})
}

// client returns the rightmost untrusted hop in X-Forwarded-For. That hop could have forged everything to its left.
func (p Proxies) client(r *http.Request) netip.Addr {
	client := Client(r)
	for _, header := range slices.Backward(r.Header.Values("X-Forwarded-For")) {
		for _, hop := range slices.Backward(strings.Split(header, ",")) {
			if !p.has(client) {
				return client
			}
			withPort, _ := netip.ParseAddrPort(strings.TrimSpace(hop))
			ip, _ := netip.ParseAddr(strings.TrimSpace(hop))
			client = cmp.Or(ip, withPort.Addr()).Unmap().WithZone("")
			if !client.IsValid() {
				return netip.IPv4Unspecified()
			}
		}
	}
	return client
}
