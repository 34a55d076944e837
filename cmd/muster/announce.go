package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/transport"
)

const (
	checkTimeout = 3 * time.Second
	// missesToWithdraw is how many checks must fail in a row before the item is removed. One is not enough, since a
	// busy command port hangs up on some calls.
	missesToWithdraw = 3
)

type announceCommand struct {
	App           string        `required:"" placeholder:"NAME" help:"The service's app."`
	Target        string        `required:"" placeholder:"IP:PORT" help:"Its command port, at an address that the fetchers can reach."`
	AppType       int           `default:"0" help:"1 for a gateway."`
	Hostname      string        `placeholder:"NAME" help:"The service's host (default: this one)."`
	CheckInterval time.Duration `default:"3s" help:"Time between two calls to the command port. The item goes after three fail in a row."`

	zookeeperFlags
	logFlags
}

func (c *announceCommand) Run(ctx context.Context) error {
	s, err := c.sidecar()
	for err == nil && ctx.Err() == nil {
		err = s.announceUntilGone(ctx)
	}
	return err
}

// sidecar checks the flags, and dials nothing.
func (c *announceCommand) sidecar() (*sidecar, error) {
	target, err := netip.ParseAddrPort(strings.TrimSpace(c.Target))
	switch {
	case err != nil:
		return nil, fmt.Errorf("--target %q is not an address such as 10.0.0.5:8719", c.Target)
	case len(trimList(c.Zookeeper)) == 0:
		return nil, errors.New("--zookeeper is missing: give the servers that Muster's nodes use")
	case c.CheckInterval < 100*time.Millisecond:
		return nil, fmt.Errorf("--check-interval %s is under 100ms", c.CheckInterval)
	}
	hostname, _ := os.Hostname() // an item needs none
	s := &sidecar{interval: c.CheckInterval, log: c.logger(), machine: transport.Machine{
		App: strings.TrimSpace(c.App), AppType: c.AppType, IP: target.Addr().Unmap(), Port: target.Port(), Hostname: cmp.Or(c.Hostname, hostname),
	}}
	guard := sentinel.Guard{Allowed: []netip.Prefix{netip.PrefixFrom(s.machine.IP, s.machine.IP.BitLen())}}
	if err := cmp.Or(c.check(), guard.Check(target), s.machine.Validate()); err != nil {
		return nil, err
	}
	s.client = sentinel.NewClient(guard, checkTimeout)
	s.zookeeper, err = c.zookeeperConfig()
	return s, err
}

// A sidecar holds the item of a service that cannot do so itself.
type sidecar struct {
	machine   transport.Machine
	zookeeper zookeeper.Config
	client    *sentinel.Client
	interval  time.Duration
	log       *zap.Logger
}

// announceUntilGone waits for the service, and holds its item until it has gone or changed. Each call opens its own
// session. Otherwise an item that could not be removed during an outage would come back when the session resumes.
func (s *sidecar) announceUntilGone(ctx context.Context) error {
	coordinator, err := zookeeper.Open(s.zookeeper, s.log.Named("coordinator"))
	if err != nil {
		return err
	}
	defer coordinator.Close()
	machine, log := s.machine, s.log.With(zap.String("item", s.machine.Item()))
	machine.Version = s.awaitAnswer(ctx, log)
	if ctx.Err() != nil {
		return nil
	}
	log.Info("the command port answers; announcing it", zap.String("version", machine.Version))

	announcing, end := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer end()
	watching.Go(func() {
		defer end()
		if err := s.awaitChange(announcing, machine.Version); announcing.Err() == nil {
			log.Warn("withdrawing the item", zap.Error(err))
		}
	})
	return transport.Announce(announcing, coordinator, machine, s.log)
}

// awaitAnswer returns the service's version, unless ctx ends first.
func (s *sidecar) awaitAnswer(ctx context.Context, log *zap.Logger) string {
	version, err := s.version(ctx)
	if err != nil && ctx.Err() == nil {
		log.Warn("waiting for the command port, which Sentinel opens at the first protected call", zap.Error(err))
	}
	for err != nil && sleep.For(ctx, s.interval) {
		version, err = s.version(ctx)
	}
	return version
}

// awaitChange returns why the item no longer describes the service.
func (s *sidecar) awaitChange(ctx context.Context, announced string) error {
	for misses := 0; sleep.For(ctx, s.interval); {
		switch version, err := s.version(ctx); {
		case err != nil:
			misses++
			if misses == missesToWithdraw {
				return err
			}
		case version != announced:
			return fmt.Errorf("the version is now %s", version)
		default:
			misses = 0
		}
	}
	return ctx.Err()
}

// version counts a refusal for lack of a token as an answer, so that the sidecar needs no token.
func (s *sidecar) version(ctx context.Context) (string, error) {
	version, err := s.client.Version(ctx, sentinel.At(s.machine.Address()))
	if errors.Is(err, sentinel.ErrToken) {
		return "unknown", nil
	}
	return version, err
}
