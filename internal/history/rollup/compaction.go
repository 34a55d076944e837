package rollup

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

// CompactionJobName is the name of the compaction job in the scheduler.
const CompactionJobName = "compact"

// compactionCron fires well after the roll-ups, and in the idle time between two firings of the fetch job.
const compactionCron = "39 * * * * *"

// CompactionJob returns the job that packs blocks into chunks once they have the given age.
func CompactionJob(compactor store.Compactor, age time.Duration, metrics prometheus.Registerer) scheduler.Job {
	packed := promauto.With(metrics).NewCounter(prometheus.CounterOpts{
		Name: "muster_compacted_blocks_total", Help: "Blocks that this node has packed into chunks.",
	})
	return scheduler.Job{
		Name: CompactionJobName, Cron: compactionCron, Shards: shard.Fixed(shard.Shard{Name: "all"}), Timeout: runTimeout,
		Idempotent: &scheduler.Idempotent{},
		Run: func(ctx context.Context, task scheduler.Task) error {
			blocks, err := compactor.Compact(ctx, compactBefore(task.Due, age))
			packed.Add(float64(blocks))
			return err
		},
	}
}

// compactBefore waits for whole spans, so that each chunk is written once, unless the age is shorter than a span.
func compactBefore(now time.Time, age time.Duration) metric.Window {
	before := metric.WindowAt(now.Add(-age))
	if age < time.Duration(metric.ChunkSpan)*metric.WindowLength {
		return before
	}
	return before.Floor(metric.ChunkSpan)
}
