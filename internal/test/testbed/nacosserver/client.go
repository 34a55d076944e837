package nacosserver

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// The methods in this file name a config as Muster does: nacos://NAMESPACE/GROUP/DATAID.

var loopback = netip.MustParseAddr("127.0.0.1")

func keyOf(location string) url.Values {
	parts := strings.Split(location, "/")
	return url.Values{"tenant": {parts[2]}, "group": {parts[3]}, "dataId": {parts[4]}}
}

// Put creates or edits a config, as a person in the console of Nacos would. Empty content deletes it.
func (s *Server) Put(ctx context.Context, location, content string) (err error) {
	values := keyOf(location)
	if values.Set("content", content); content == "" {
		_, err = s.call(ctx, loopback, http.MethodDelete, "/configs", values)
	} else {
		_, err = s.call(ctx, loopback, http.MethodPost, "/configs", values)
	}
	return err
}

// Received returns what a client at a loopback address gets. It lags behind a write for a moment.
func (s *Server) Received(ctx context.Context, location string, ip netip.Addr) (string, error) {
	return s.call(ctx, ip, http.MethodGet, "/configs", keyOf(location))
}

// Listen makes one long poll from a loopback address. It returns when the config has another MD5, or ctx ends.
func (s *Server) Listen(ctx context.Context, location string, ip netip.Addr, md5 string) error {
	k := keyOf(location)
	line := strings.TrimSuffix(strings.Join([]string{k.Get("dataId"), k.Get("group"), md5, k.Get("tenant")}, "\x02"), "\x02") + "\x01"
	_, err := s.call(ctx, ip, http.MethodPost, "/configs/listener", url.Values{"Listening-Configs": {line}})
	return err
}

func (s *Server) call(ctx context.Context, from netip.Addr, method, route string, values url.Values) (string, error) {
	query, form := "?"+values.Encode(), ""
	if method == http.MethodPost {
		query, form = "", values.Encode()
	}
	request, err := http.NewRequestWithContext(ctx, method, s.URL+"/v1/cs"+route+query, strings.NewReader(form))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Content-Type": {"application/x-www-form-urlencoded; charset=UTF-8"}, "Long-Pulling-Timeout": {"600000"}}
	dialer := net.Dialer{LocalAddr: net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s %s gives HTTP %d: %.200q", method, route, response.StatusCode, body)
	}
	return string(body), err
}
