package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/store"
)

const (
	healthInterval = 2 * time.Second
	sessionTimeout = time.Second
	pingTimeout    = 5 * time.Second
)

// A fitness ranks nodes by what they can do. Heartbeats and rules need only the coordinator.
type fitness int

const (
	notServing fitness = iota
	withNeither
	withStore
	withCoordinator
	withBoth
)

func fitnessOf(coordinator, store bool) fitness {
	switch {
	case coordinator && store:
		return withBoth
	case coordinator:
		return withCoordinator
	case store:
		return withStore
	}
	return withNeither
}

// passedOver decides whether a load balancer should avoid a node, given the fitness of each
// node that answered, itself included, and how many were asked.
//
// An outage that all nodes share must not stop heartbeats, so only a fitter node makes this one
// unready. A node without a coordinator also steps back if it may be the only one cut off.
func passedOver(own fitness, answers []fitness, asked int, everJoined bool) bool {
	cutOff := own < withCoordinator && (!everJoined || asked > 1 && len(answers) <= 1)
	return cutOff || slices.ContainsFunc(answers, func(other fitness) bool { return other > own })
}

// health checks the back ends in the background, so that asking costs nothing.
type health struct {
	config  Config
	network *peer.Network
	ask     peer.Method[struct{}, fitness]
	up      *prometheus.GaugeVec

	fitness atomic.Int64
	verdict atomic.Pointer[verdict]
}

// A verdict has what is amiss with a node, if anything.
type verdict struct {
	fault   error
	unready bool
}

func newHealth(config Config, network *peer.Network, metrics prometheus.Registerer) *health {
	h := &health{config: config, network: network}
	h.verdict.Store(&verdict{errors.New("starting"), true})
	h.ask = peer.Define(network, "fitness", func(context.Context, struct{}) (fitness, error) { return fitness(h.fitness.Load()), nil })
	h.up = promauto.With(metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "muster_backend_up", Help: "Whether this node reaches the coordinator, and the store.",
	}, []string{"backend"})
	return h
}

// ready says why a load balancer should pass this node over, or nil.
func (h *health) ready() error {
	if v := h.verdict.Load(); v.unready {
		return v.fault
	}
	return nil
}

// degraded says what is amiss, whether or not the node is ready.
func (h *health) degraded() error { return h.verdict.Load().fault }

func (h *health) run(ctx context.Context) {
	defer h.fitness.Store(int64(notServing))
	defer h.verdict.Store(&verdict{errors.New("stopping"), true})
	var before verdict
	everJoined := false
	for tick := time.Tick(healthInterval); ; {
		coordinatorErr, storeErr := h.checkCoordinator(ctx), h.checkStore(ctx)
		own, now := fitnessOf(coordinatorErr == nil, storeErr == nil), verdict{fault: cmp.Or(coordinatorErr, storeErr)}
		everJoined = everJoined || coordinatorErr == nil
		h.fitness.Store(int64(own))
		if own < withBoth {
			answers, _ := h.ask.CallAll(ctx, struct{}{}, peer.Roles()...) // silence is an answer too
			now.unready = passedOver(own, answers, len(h.network.Nodes(peer.Roles()...)), everJoined)
		}
		if ctx.Err() != nil {
			return
		}
		h.verdict.Store(&now)
		h.logChange(before, now)
		before = now
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (h *health) logChange(before, now verdict) {
	switch {
	case (before.fault == nil) == (now.fault == nil) && before.unready == now.unready:
	case now.unready:
		h.config.Log.Warn("not ready", zap.Error(now.fault))
	case now.fault != nil:
		h.config.Log.Warn("a back end is down for all nodes; heartbeats are still taken", zap.Error(now.fault))
	default:
		h.config.Log.Info("ready")
	}
}

func (h *health) checkCoordinator(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sessionTimeout)
	defer cancel()
	_, err := h.config.Coordinator.Session(ctx)
	return h.note("coordinator", err)
}

// checkStore also upgrades the store, once no node of an older release is left.
func (h *health) checkStore(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err := h.config.Store.Ping(ctx)
	if compactor, can := h.config.Store.(store.Compactor); err == nil && can && h.network.AllUnderstand(blocksInChunks) {
		err = compactor.Upgrade(ctx)
	}
	return h.note("store", err)
}

func (h *health) note(backend string, err error) error {
	if err != nil {
		h.up.WithLabelValues(backend).Set(0)
		return fmt.Errorf("the %s is out of reach: %w", backend, err)
	}
	h.up.WithLabelValues(backend).Set(1)
	return nil
}
