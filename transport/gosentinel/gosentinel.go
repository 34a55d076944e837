// Package gosentinel makes a service that uses sentinel-golang visible to
// Muster, and to Sentinel's own dashboard. It adds what that library lacks: a
// command port that speaks Java's protocol, and a way to announce it.
//
//	if err := sentinel.InitDefault(); err != nil { … }
//	link, err := gosentinel.Start(gosentinel.Config{
//		ZooKeeper: zookeeper.Config{Servers: []string{"zk1:2181", "zk2:2181"}},
//	})
//	if err != nil { … }
//	defer link.Close()
//
// It links none of Muster's server.
package gosentinel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/alibaba/sentinel-golang/core/config"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/transport"
)

// Config says where the commands are served, and to whom that is announced. The
// app's name and type, and the place of the metric log, are sentinel-golang's.
type Config struct {
	// ZooKeeper, if it has Servers, is where the service keeps its item. Root is
	// the installation's name, "muster" if empty.
	ZooKeeper zookeeper.Config
	// Dashboards, if any, get heartbeats over HTTP: each beat goes to the first
	// that takes it. Each is host:port, or a URL to put /registry/machine after.
	Dashboards []string
	// HeartbeatToken is Muster's --heartbeat-token. A service needs it to get rules
	// if its heartbeats do not arrive from the address that it announces.
	HeartbeatToken string
	// HeartbeatInterval is 10 s if zero.
	HeartbeatInterval time.Duration

	// Listen is the command port's address, ":8719" if empty. If that port is
	// taken, the next free one is used.
	Listen string
	// Mux, if set, gets the commands at its root, and nothing listens. Port must
	// then be where the service serves it, over plain HTTP.
	Mux Mux
	// IP and Port are the address to announce. They default to the listener's,
	// with this host's first IPv4 address in place of a wildcard.
	IP   netip.Addr
	Port uint16

	// Token, if set, is required of every caller. Give it to Muster as
	// --command-token. Without it, whoever reaches the port can change the rules.
	Token string
	// Log defaults to warnings on the output of the standard logger.
	Log *zap.Logger
}

// A Mux routes by path, as *http.ServeMux does.
type Mux interface {
	Handle(path string, handler http.Handler)
}

// A Transport is a running command port and its announcement.
type Transport struct {
	machine transport.Machine
	stop    context.CancelFunc
	tasks   sync.WaitGroup
}

// Start serves the commands and begins to announce. Call it once, after
// sentinel-golang has been initialised. It waits for no server: an error means
// a bad setting or no free port, and an outage is only logged.
func Start(cfg Config) (*Transport, error) {
	t, err := start(cfg)
	if err != nil {
		return nil, fmt.Errorf("start Muster's transport: %w", err)
	}
	return t, nil
}

func start(cfg Config) (_ *Transport, err error) {
	if cfg.Log == nil {
		encoder := zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())
		cfg.Log = zap.New(zapcore.NewCore(encoder, zapcore.AddSync(log.Writer()), zap.WarnLevel)).Named("muster")
	}
	if config.MetricLogFlushIntervalSec() == 0 {
		return nil, errors.New("sentinel-golang's metric log is off: set its flushIntervalSec to 1")
	}
	beats, err := newHeartbeats(cfg)
	if err != nil {
		return nil, err
	}
	listener, address, err := bind(cfg)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	t := &Transport{machine: describe(address), stop: stop}
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	commands := newCommandHandler(t.machine, strings.TrimSpace(cfg.Token))
	if listener != nil {
		t.serve(ctx, listener, commands, cfg.Log)
	}
	if err := t.machine.Validate(); err != nil {
		return nil, err
	}
	if err := t.announce(ctx, cfg); err != nil {
		return nil, err
	}
	if cfg.Mux != nil {
		if err := commands.mount(cfg.Mux, cfg.Log); err != nil {
			return nil, err
		}
	}
	if len(cfg.Dashboards) > 0 {
		t.tasks.Go(func() { beats.run(ctx, t.machine) })
	}
	return t, nil
}

func (t *Transport) serve(ctx context.Context, listener net.Listener, commands http.Handler, log *zap.Logger) {
	server := &http.Server{Handler: commands, ErrorLog: zap.NewStdLog(log), ReadTimeout: callTimeout, WriteTimeout: callTimeout}
	t.tasks.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the command port has closed", zap.Error(err))
		}
	})
	t.tasks.Go(func() {
		<-ctx.Done()
		_ = server.Close()
	})
}

func (t *Transport) announce(ctx context.Context, cfg Config) error {
	if len(cfg.ZooKeeper.Servers) == 0 {
		return nil
	}
	cfg.ZooKeeper.Root = cmp.Or(cfg.ZooKeeper.Root, "muster")
	coordinator, err := zookeeper.Open(cfg.ZooKeeper, cfg.Log)
	if err == nil {
		t.tasks.Go(func() {
			defer coordinator.Close()
			_ = transport.Announce(ctx, coordinator, t.machine, cfg.Log) // the machine is valid
		})
	}
	return err
}

// Address returns the announced address.
func (t *Transport) Address() netip.AddrPort { return t.machine.Address() }

// Close removes the item and closes the command port. Commands on a Mux stay.
// If ZooKeeper is out of reach it takes up to five seconds, and the item times out.
func (t *Transport) Close() {
	t.stop()
	t.tasks.Wait()
}

func describe(address netip.AddrPort) transport.Machine {
	hostname, _ := os.Hostname() // an item needs none
	return transport.Machine{
		App: config.AppName(), AppType: int(config.AppType()), IP: address.Addr(), Port: address.Port(),
		Hostname: hostname, Version: libraryVersion() + "-go",
	}
}

func libraryVersion() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == "github.com/alibaba/sentinel-golang" {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return "1.0.4" // the least that this module builds with
}
