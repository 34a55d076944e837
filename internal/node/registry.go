package node

import (
	"context"
	"errors"
	"hash/crc32"
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/util/bodies"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking"
)

// persistTimeout is how long a frozen node in charge can hold up new names.
const persistTimeout = 10 * time.Second

// agentIdleTimeout is far above the time between an agent's pings.
const agentIdleTimeout = time.Hour

// promotedNames is published by nodes that ask again for a name that was over the cap. No name is promoted until
// all nodes do. An older node would go on summing the name in the overflow row, while queries take its own row
// as complete.
const promotedNames peer.Feature = "promoted-names"

func (n *node) wireRegistry() {
	n.network.Publish(promotedNames)
	persist := peer.Define(n.network, "persist", func(ctx context.Context, batch registry.Batch) ([]registry.ID, error) {
		return n.names.Persist(ctx, batch)
	})
	ask := func(ctx context.Context, node string, batch registry.Batch) ([]registry.ID, error) {
		ctx, cancel := context.WithTimeout(ctx, persistTimeout)
		defer cancel()
		return persist.Call(ctx, node, batch)
	}
	n.names = registry.New(registry.Config{
		Documents: n.Store, MaxEndpoints: n.MaxResources, Metrics: n.metrics, Log: n.Log.Named("registry"),
		MayPromote: func() bool { return n.network.AllUnderstand(promotedNames) },
		// A dead node stays listed until its session ends, so after a failure the next node is asked.
		Remote: func(ctx context.Context, batch registry.Batch) ([]registry.ID, error) {
			nodes := n.network.Nodes(peer.Registry)
			if len(nodes) == 0 {
				return nil, errors.New("no node has the registry role")
			}
			inCharge := int(crc32.ChecksumIEEE([]byte(batch.Kind)) % uint32(len(nodes)))
			ids, err := ask(ctx, nodes[inCharge], batch)
			if err != nil && len(nodes) > 1 {
				return ask(ctx, nodes[(inCharge+1)%len(nodes)], batch)
			}
			return ids, err
		},
	})
	n.agents = skywalking.New(skywalking.Config{Registry: n.names, Token: n.AgentToken, Metrics: n.metrics, Log: n.Log.Named("agents")})
}

// ruledResources reads n.rules only when it is called, so it can be passed on before the rules are wired.
func (n *node) ruledResources(ctx context.Context, app string) ([]string, error) {
	return n.rules.book.Resources(ctx, app)
}

// serveAgents returns when ctx ends or the listener fails.
func (n *node) serveAgents(ctx context.Context, budget *bodies.Budget) error {
	server := &http.Server{
		Handler: budget.Share(n.agents.GRPCHandler()), Protocols: new(http.Protocols), MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: zap.NewStdLog(n.Log.Named("agents")), ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: agentIdleTimeout,
	}
	server.Protocols.SetUnencryptedHTTP2(true)
	defer server.Close() // agents ask again
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return serve(server, n.GRPCListener)
}
