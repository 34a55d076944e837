package tokenserver

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// Sentinel's defaults.
const (
	defaultRequestTimeout = 20
	defaultIdleSeconds    = 600
	defaultIntervalMs     = 1000
	defaultSampleCount    = 10
)

// A Setup is the role and the settings to give one machine.
type Setup struct {
	Mode       Mode             `json:"mode"`
	Client     *ClientConfig    `json:"clientConfig,omitempty"`
	Transport  *TransportConfig `json:"transportConfig,omitempty"`
	Flow       *FlowConfig      `json:"flowConfig,omitempty"`
	Namespaces []string         `json:"namespaceSet,omitempty"`
}

func invalid(format string, values ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, values...))
}

func isPort(port int) bool { return 1 <= port && port <= 65535 }

func (p Setup) check() error {
	negative := func(n *float64) bool { return n != nil && *n < 0 }
	switch f := cmp.Or(p.Flow, new(FlowConfig)); {
	case p.Mode < NotStarted || p.Mode > Server:
		return invalid("mode %d is none of -1 (not started), 0 (client) and 1 (server)", p.Mode)
	case p.Mode == Client && (p.Client == nil || strings.TrimSpace(p.Client.Host) == "" || !isPort(p.Client.Port) || p.Client.RequestTimeout < 0):
		return invalid("a token client needs its server's host, a port from 1 to 65535, and no negative requestTimeout")
	case p.Mode == Server && (p.Transport == nil || !isPort(p.Transport.Port) || p.Transport.IdleSeconds < 0):
		return invalid("a token server needs a port from 1 to 65535, and no negative idleSeconds")
	case negative(f.ExceedCount) || negative(f.MaxOccupyRatio) || negative(f.MaxAllowedQPS) || min(f.IntervalMs, f.SampleCount) < 0:
		return invalid("no number of a token server's flowConfig may be negative")
	case cmp.Or(f.IntervalMs, defaultIntervalMs)%cmp.Or(f.SampleCount, defaultSampleCount) != 0:
		return invalid("intervalMs must be a multiple of sampleCount")
	}
	return nil
}

// commands returns the writes that apply the setup. The mode comes last, so that the role starts with its new settings.
func (p Setup) commands(now Mode) (all []sentinel.Command) {
	add := func(name string, parameters url.Values) {
		all = append(all, sentinel.Command{Name: name, Parameters: parameters, Write: true})
	}
	if p.Mode == Client {
		add("cluster/client/modifyConfig", url.Values{"data": {rule.EncodeData(p.clientConfig())}})
	}
	if p.Mode == Server {
		add("cluster/server/modifyTransportConfig", url.Values{
			"port": {strconv.Itoa(p.Transport.Port)}, "idleSeconds": {strconv.Itoa(cmp.Or(p.Transport.IdleSeconds, defaultIdleSeconds))},
		})
		if p.Flow != nil {
			add("cluster/server/modifyFlowConfig", url.Values{"data": {rule.EncodeData(p.Flow)}})
		}
		if len(p.Namespaces) > 0 {
			add("cluster/server/modifyNamespaceSet", url.Values{"data": {rule.EncodeData(p.Namespaces)}})
		}
	}
	if p.Mode != now {
		add("setClusterMode", url.Values{"mode": {strconv.Itoa(int(p.Mode))}})
	}
	return all
}

// Apply gives a machine the setup.
func (p Setup) Apply(ctx context.Context, call relay.Caller) error {
	info, err := readMode(ctx, call)
	if err = cmp.Or(err, info.checkSupports(p.Mode)); err != nil {
		return err
	}
	for _, command := range p.commands(info.Mode) {
		if _, err := call(ctx, command); err != nil {
			return fmt.Errorf("%s: %w", command.Name, err)
		}
	}
	info, err = readMode(ctx, call)
	if err == nil && info.Mode != p.Mode {
		err = fmt.Errorf("it answered success, but is in mode %d: its sentinel-record.log says why", info.Mode)
	}
	return err
}

// HeldBy reports whether a machine in this state has the setup. A setting that the setup leaves out may have any value.
func (p Setup) HeldBy(s State) bool {
	switch {
	case s.Info.Mode != p.Mode:
		return false
	case s.Client != nil:
		held := s.Client.Config
		held.Connection = 0
		return held == p.clientConfig()
	case s.Server != nil:
		lacks := func(namespace string) bool { return !slices.Contains(s.Server.Namespaces, namespace) }
		return s.Server.Port == p.Transport.Port && !slices.ContainsFunc(p.Namespaces, lacks) && (p.Flow == nil || p.Flow.heldBy(s.Server.Flow))
	}
	return true
}

func (f FlowConfig) heldBy(held FlowConfig) bool {
	same := func(wanted, held *float64) bool { return wanted == nil || held != nil && *held == *wanted }
	return same(f.ExceedCount, held.ExceedCount) && same(f.MaxOccupyRatio, held.MaxOccupyRatio) && same(f.MaxAllowedQPS, held.MaxAllowedQPS)
}

func (p Setup) clientConfig() ClientConfig {
	return ClientConfig{Host: strings.TrimSpace(p.Client.Host), Port: p.Client.Port, RequestTimeout: cmp.Or(p.Client.RequestTimeout, defaultRequestTimeout)}
}
