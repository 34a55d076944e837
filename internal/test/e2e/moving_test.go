package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/mockdashboard"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

// restart gives the node more flags.
func (s *site) restart(flags ...string) {
	s.t.Helper()
	s.must(s.Stop(s.ctx))
	s.Flags = append(s.Flags, flags...)
	s.must(s.Start(s.ctx))
}

// beatTo sends the services' heartbeats to a host:port and path until it is stopped.
func (s *site) beatTo(console string, machines ...*simulator.Machine) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var beating sync.WaitGroup
	beating.Go(func() { simulator.Fleet(machines).Beat(ctx, time.Second, console) })
	stop = func() { cancel(); beating.Wait() }
	s.t.Cleanup(stop)
	return stop
}

func (s *site) shop() *service {
	return s.prepare(simulator.Spec{App: "shop"}, simulator.Named(1, "GET:/a", "GET:/b"), 2*time.Minute)
}

func TestAContainersAddressIsRewritten(t *testing.T) {
	s := serve(t)
	ports, err := daemon.FreePorts(1)
	s.must(err)
	shop := s.shop()
	published := shop.Address
	shop.Address = netip.AddrPortFrom(netip.MustParseAddr("127.0.3.2"), uint16(ports[0]))
	s.announce(shop)
	target := s.awaitTarget("shop", failing("unreachable", shop.Address.String()))
	if !target.Announcing || target.HeartbeatSource != "127.0.0.1" || !strings.Contains(target.Fix, "--rewrite-address") {
		t.Errorf("got %+v", target)
	}

	s.restart("--allow-targets", "127.0.0.1", "--rewrite-address", "127.0.3.0/24=source"+strings.TrimPrefix(published.String(), "127.0.0.1"))
	s.exact(shop)
	s.awaitTarget("shop", func(t muster.Target) bool {
		return t.State == "ok" && t.IP == "127.0.3.2" && t.Port == shop.Address.Port() && t.Dialled == published.String()
	})
}

func TestCommandsAreReachedUnderAPathPrefix(t *testing.T) {
	s := serve(t)
	shop := s.shop()
	server := httptest.NewServer(http.StripPrefix("/shop", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: shop.Address.String()})))
	t.Cleanup(server.Close)
	if _, err := muster.Stock[*struct{}](s.ctx, s.Client, "/registry/machine?app=shop&ip=127.0.0.1&port=-1"); err == nil || !strings.Contains(err.Error(), "still starting") {
		t.Errorf("a heartbeat without a port yet got %v", err)
	}
	shop.Address = netip.MustParseAddrPort(server.Listener.Addr().String())
	s.announce(shop)
	if target := s.awaitTarget("shop", failing("not_sentinel", "404")); !strings.Contains(target.Fix, "--path-prefix") {
		t.Errorf("got %+v", target)
	}
	s.restart("--path-prefix", "shop=/shop")
	s.exact(shop)
}

func TestBesideAStockDashboardUntilTheHeartbeatMoves(t *testing.T) {
	const password = "never-in-a-log"
	dashboard, file := mockdashboard.Start(t, mockdashboard.Config{Password: password, ContextPath: "/sentinel", ClockAhead: time.Hour}), filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(file, []byte(password+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := serve(t, "--import-dashboard", dashboard.URL, "--dashboard-password-file", file, "--heartbeat-timeout", "18s", "--allow-targets", "127.0.0.1")
	shop, far := s.shop(), s.prepare(simulator.Spec{App: "far", Listen: "127.0.0.2:0"}, simulator.Named(1, "a"), 0)
	redirect := s.beatTo(strings.TrimPrefix(dashboard.URL, "http://"), shop.Machine, far.Machine)
	s.exact(shop)
	first := s.awaitTarget("shop", func(t muster.Target) bool { return t.Imported && t.Announcing && !t.Verified })
	if s.awaitTarget("far", failing("forbidden", "--allow-targets")); far.Requests() > 0 {
		t.Error("a machine outside --allow-targets was dialled")
	}

	dashboard.SetDown(true)
	s.eventually(func() error {
		if reply, err := s.Get(s.ctx, "/api/v1/targets"); !strings.Contains(string(reply), `"dashboardError":"read the dashboard`) {
			return errors.Join(errors.New(string(reply)), err)
		}
		return nil
	})
	redirect()
	s.announce(shop)
	s.awaitTarget("shop", func(t muster.Target) bool { return !t.Imported && t.Verified && t.Since.Equal(first.Since) })
	s.exact(shop)
	if strings.Contains(s.Output(), password) {
		t.Error("the password is in the log")
	}
}

func TestOneMusterFollowsAnothersStockRoutes(t *testing.T) {
	old := serve(t, "--base-path", "/sentinel")
	shop := old.ordinary("shop")
	node, err := binary.Node(t.TempDir(), "--import-dashboard", "http://"+old.Addr+"/sentinel", "--heartbeat-timeout", "18s")
	old.must(err)
	t.Cleanup(func() { old.must(node.Close()) })
	old.must(node.Start(old.ctx))
	(&site{node, t, old.ctx}).exact(shop)
}
