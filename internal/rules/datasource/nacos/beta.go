package nacos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/datasource"
)

// maxBetaIPsBytes is the width of the column in which Nacos stores a beta's addresses.
const maxBetaIPsBytes = 1024

func betaRequest(method string, k key, v3 bool) request {
	r := request{method: method, path: pick(v3, configsV1, configsV3+"/beta"), about: k, values: k.values(v3)}
	if !v3 {
		r.values.Set("beta", "true")
	}
	return r
}

// ReadBeta implements datasource.Centre.
func (s *Source) ReadBeta(ctx context.Context, location string) (datasource.Beta, error) {
	k, err := s.locate(location)
	if err != nil {
		return datasource.Beta{}, err
	}
	var found *struct{ Content, BetaIPs, GrayRule string }
	err = s.configRoutes.try(func(v3 bool) error {
		reply, err := s.call(ctx, betaRequest(http.MethodGet, k, v3))
		if err != nil || saysMissing(reply) {
			return err
		}
		return unwrap(reply, &found)
	})
	if err != nil || found == nil {
		return datasource.Beta{}, err
	}
	rule := struct{ Expr string }{found.BetaIPs}
	if found.GrayRule != "" && json.Unmarshal([]byte(found.GrayRule), &rule) != nil {
		rule.Expr = found.GrayRule
	}
	beta := datasource.Beta{Content: []byte(found.Content)}
	for text := range strings.SplitSeq(strings.Trim(rule.Expr, ", "), ",") {
		ip, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return datasource.Beta{}, fmt.Errorf("the config's beta in Nacos is for %.100q, which is not an IP address: stop it there", text)
		}
		beta.IPs = append(beta.IPs, ip.Unmap())
	}
	slices.SortFunc(beta.IPs, netip.Addr.Compare)
	beta.IPs = slices.Compact(beta.IPs)
	return beta, nil
}

// WriteBeta implements datasource.Centre. To change the addresses, it first ends the old beta, since an early Nacos
// would keep those. So for a moment every listener may get the main document.
func (s *Source) WriteBeta(ctx context.Context, location string, beta datasource.Beta) error {
	k, err := s.locate(location)
	if err != nil {
		return err
	}
	s.awaitRefresh(ctx, k, true)
	defer s.writes.note(k, "")
	if len(beta.IPs) == 0 {
		return s.stopBeta(ctx, k)
	}
	var ips []string
	for _, ip := range beta.IPs {
		ips = append(ips, javaSpelling(ip))
	}
	list := strings.Join(ips, ",")
	if len(list) > maxBetaIPsBytes {
		return fmt.Errorf("the %d addresses take %d characters, and a beta in Nacos holds %d: choose fewer machines", len(ips), len(list), maxBetaIPsBytes)
	}
	if err := checkContent(beta.Content); err != nil {
		return err
	}
	old, err := s.read(ctx, k)
	if err != nil {
		return err
	}
	oldBeta, err := s.ReadBeta(ctx, location)
	if err == nil && len(oldBeta.IPs) > 0 && !slices.Equal(oldBeta.IPs, beta.IPs) {
		err = s.stopBeta(ctx, k)
	}
	if err != nil {
		return err
	}
	return s.publish(ctx, k, beta.Content, old, "betaIps", list)
}

func (s *Source) stopBeta(ctx context.Context, k key) error {
	return s.configRoutes.try(func(v3 bool) error {
		reply, err := s.call(ctx, betaRequest(http.MethodDelete, k, v3))
		if err != nil {
			return err
		}
		return unwrap(reply, new(bool))
	})
}

// javaSpelling writes an IPv6 address without "::", as Java does. Nacos compares addresses as text.
func javaSpelling(ip netip.Addr) string {
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	var groups []string
	for pair := range slices.Chunk(ip.AsSlice(), 2) {
		groups = append(groups, fmt.Sprintf("%x", int(pair[0])<<8|int(pair[1])))
	}
	return strings.Join(groups, ":")
}

// Listeners implements datasource.Centre.
func (s *Source) Listeners(ctx context.Context, location string) (map[netip.Addr]string, error) {
	k, err := s.locate(location)
	if err != nil {
		return nil, err
	}
	var found struct {
		V1 map[string]string `json:"lisentersGroupkeyStatus"`
		V3 map[string]string `json:"listenersStatus"`
	}
	var byText map[string]string
	err = s.configRoutes.try(func(v3 bool) error {
		reply, err := s.call(ctx, request{method: http.MethodGet, path: pick(v3, configsV1, configsV3) + "/listener", about: k, values: k.values(v3)})
		if err == nil {
			err = result(v3, reply, &found)
		}
		byText = pick(v3, found.V1, found.V3)
		return err
	})
	if err != nil {
		return nil, err
	}
	listeners := map[netip.Addr]string{}
	for text, revision := range byText {
		if ip, err := netip.ParseAddr(text); err == nil {
			listeners[ip.Unmap()] = revision
		}
	}
	return listeners, nil
}
