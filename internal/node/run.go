package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/util/bodies"
	"github.com/muster-metrics/muster/internal/util/stack"
)

const (
	maxHeaderBytes  = 256 << 10 // room for the longest resource name in a query
	readTimeout     = 30 * time.Second
	writeTimeout    = 5 * time.Minute
	idleTimeout     = time.Minute
	shutdownTimeout = 3 * time.Second
)

// Run serves until ctx ends, a listener fails, or the node finds that it does
// not belong. It hands its shards over before it stops anything that they need.
// It closes the listener, but neither the coordinator nor the store.
func Run(ctx context.Context, config Config) error {
	defer config.Listener.Close()
	n, err := wire(config)
	if err != nil {
		return err
	}
	// The first part to fail stops the node. What the jobs need runs on until they have handed their shards over.
	parts, ctx := errgroup.WithContext(ctx)
	heartbeats := &gatherer{stopping: ctx.Done()}
	n.Listener, n.HeartbeatListener = heartbeats.wrap(n.Listener), heartbeats.wrap(n.HeartbeatListener)
	routes := http.NewServeMux()
	routes.Handle("/", heartbeats.noteUsers(console.New(n.consoleConfig())))
	routes.Handle(peer.PathPrefix, n.network)
	budget := new(bodies.Budget)
	server := &http.Server{
		Handler: budget.Share(routes), MaxHeaderBytes: maxHeaderBytes, ErrorLog: zap.NewStdLog(n.Log.Named("http")),
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateActive { // the first call on the connection's own goroutine
				stack.Grow()
			}
		},
	}
	if n.Access.Certificate != nil {
		settings, err := n.network.UseTLS(n.Access.Certificate)
		if err != nil {
			return err
		}
		n.Listener = tls.NewListener(n.Listener, settings)
	}

	support, stopSupport := context.WithCancel(context.WithoutCancel(ctx))
	start := func(ctx context.Context, runs ...func(context.Context)) {
		for _, run := range runs {
			parts.Go(func() error { run(ctx); return nil })
		}
	}
	parts.Go(func() error { return serve(server, n.Listener) })
	parts.Go(func() error { return serve(server, n.HeartbeatListener) })
	parts.Go(func() error { return n.serveAgents(ctx, budget) })
	parts.Go(func() error { return n.compareStores(ctx) })
	start(ctx, n.prepareAccounts, n.health.run, n.discovery.Run, n.alerts.evaluator.Run, n.alerts.Notifier.Run, n.live.Run)
	start(ctx, n.rules.loops(n.Log)...)
	start(support, func(ctx context.Context) { n.network.Run(ctx, n.Coordinator) }, n.names.Run, n.fetcher.Run)
	start(support, n.discovery.RunMirror)
	n.Log.Info("serving", zap.Stringer("listen", n.Listener.Addr()), zap.String("worker", n.WorkerID), zap.Stringers("allow_targets", n.AllowTargets))

	drained := make(chan struct{})
	go func() { n.drain(ctx); close(drained) }()
	n.scheduler.Run(ctx)
	<-drained
	n.Log.Info("stopping")
	stopSupport()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		_ = server.Close()
	}
	return parts.Wait()
}

// drain waits until ctx ends. If there are other nodes, it then gives the load balancer
// time to send them this node's share of the heartbeats.
func (n *node) drain(ctx context.Context) {
	<-ctx.Done()
	if len(n.network.Nodes(peer.Roles()...)) > 1 {
		time.Sleep(discovery.BalancerLag)
	}
}

// serve returns at once if there is no listener.
func serve(server *http.Server, listener net.Listener) error {
	if listener == nil {
		return nil
	}
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve on %s: %w", listener.Addr(), err)
	}
	return nil
}
