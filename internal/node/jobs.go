package node

import (
	"context"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/scheduler"
)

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
