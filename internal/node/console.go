package node

import (
	"context"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/backup"
	"github.com/muster-metrics/muster/internal/history/exporter"
	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/review"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/util/buildinfo"
	"github.com/muster-metrics/muster/scheduler"
)

func (n *node) consoleConfig() console.Config {
	engine := query.New(query.Config{Store: n.Store, Registry: n.names})
	return console.Config{
		BasePath: n.BasePath, HeartbeatsOnly: !n.has(peer.Console), Version: buildinfo.Version(), MaxQueries: n.MaxQueries,
		Gate: n.gate, OIDCCallback: n.Access.OIDCCallback, Proxies: n.Access.Proxies, Vouchers: n.Access.Vouchers,
		TLSOnly: n.Access.Certificate != nil, AgentsHaveToken: n.AgentToken != "", Node: n.Advertise.String(),
		Coordinator: n.Coordinator, Documents: n.Store, Discovery: n.discovery, Registry: n.names,
		Query: engine, Live: n.live,
		AgentRoutes: n.agents.Routes(), Profiling: n.Profiling, Ready: n.health.ready, Degraded: n.health.degraded, Metrics: n.metrics, Log: n.Log.Named("console"),
		Diagnoses: n.diagnoses, Alerts: n.alerts.Alerts,
		Importer: logimport.New(logimport.Config{
			Coordinator: n.Coordinator, Store: n.Store, Registry: n.names, Node: n.Advertise.String(), KeepBlocks: n.Keep.Blocks,
		}),

		FleetMetrics: exporter.Exporter{Store: n.Store, Registry: n.names, Resources: n.PrometheusResources, Hides: access.Hides, Unverified: n.unverified},
		Backup:       backup.Installation{Coordinator: n.Coordinator, Store: n.Store, Copy: safecopy.Stored{Documents: n.Store}}.Save,
		JobResults:   n.defineJobResults(), Rules: n.rules.book, Fleet: n.rules.fleet, Centres: n.rules.centres,
		Plans: n.rules.plans, Judge: n.rules.judge, Reviewer: review.Reviewer{Query: engine, Rules: review.InForce(n.rules.book, n.rules.fleet)},
	}
}

// defineDiagnoses makes this node tell others how its machines are pulled.
func (n *node) defineDiagnoses() {
	type report struct {
		Worker    string
		Diagnoses []fetcher.Diagnosis
	}
	diagnose := peer.Define(n.network, "diagnoses", func(_ context.Context, app string) (report, error) {
		return report{n.WorkerID, n.fetcher.Diagnoses(app)}, nil
	})
	n.diagnoses = func(ctx context.Context, app string) (map[string][]fetcher.Diagnosis, error) {
		reports, err := diagnose.CallAll(ctx, app, peer.Fetcher)
		byWorker := map[string][]fetcher.Diagnosis{}
		for _, r := range reports {
			byWorker[r.Worker] = r.Diagnoses
		}
		return byWorker, err
	}
}

// defineJobResults makes this node tell others its idempotent jobs' last runs,
// and returns console.Config.JobResults.
func (n *node) defineJobResults() func(context.Context, api.ShardQuery) (map[string][]scheduler.Result, error) {
	type report struct {
		Worker  string
		Results []scheduler.Result
	}
	results := peer.Define(n.network, "results", func(_ context.Context, query api.ShardQuery) (report, error) {
		return report{n.WorkerID, query.Select(n.scheduler.Results(query.Job))}, nil
	})
	return func(ctx context.Context, query api.ShardQuery) (map[string][]scheduler.Result, error) {
		reports, err := results.CallAll(ctx, query, peer.Fetcher)
		byWorker := map[string][]scheduler.Result{}
		for _, r := range reports {
			byWorker[r.Worker] = r.Results
		}
		return byWorker, err
	}
}
