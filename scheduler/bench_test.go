package scheduler

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/shard"
)

// BenchmarkFiring times one firing of empty shards on three workers. The time
// for a run should not grow with the number of shards.
func BenchmarkFiring(b *testing.B) {
	for _, strategy := range []Strategy{Eager, OnDemand} {
		for _, shards := range []int{5_000, 20_000} {
			b.Run(fmt.Sprint(strategy, "/", shards), func(b *testing.B) { benchmarkBackEnds(b, strategy, shards) })
		}
	}
}

func benchmarkBackEnds(b *testing.B, strategy Strategy, shards int) {
	b.Run("standalone", func(b *testing.B) {
		tree, err := standalone.Open("")
		must(b, err)
		b.Cleanup(func() { clustertest.Close(b, tree) })
		benchmarkFiring(b, strategy, shards, func() cluster.Coordinator {
			client := tree.Connect()
			b.Cleanup(func() { clustertest.Close(b, client) })
			return client
		})
	})
	b.Run("zookeeper", func(b *testing.B) { benchmarkFiring(b, strategy, shards, install(b, zkserver.Addrs(b)).client) })
}

func benchmarkFiring(b *testing.B, strategy Strategy, shards int, connect func() cluster.Coordinator) {
	in := &installation{t: b, observer: connect()}
	var pending sync.WaitGroup
	var commits atomic.Int64
	job := Job{Name: jobName, Cron: onlyByTrigger, Strategy: strategy, Shards: numbered(shards), Run: func(context.Context, Task) error {
		pending.Done()
		return nil
	}}
	for i := range 3 {
		client := newFaulty(connect())
		client.commit.Store(new(func(_ []cluster.Op, send func() error) error { commits.Add(1); return send() }))
		startWorker(b, Config{Coordinator: client, Worker: shard.Worker{ID: fmt.Sprint("w", i)}}, job)
	}
	eventually(b, "three workers and all shards", func() bool {
		status, _ := Control{in.session()}.Status(b.Context(), jobName)
		return len(status.Workers) == 3 && (len(status.Shards[shard.Pool]) == shards && strategy == OnDemand || len(status.Shards) == 3)
	})
	fire := func() {
		pending.Add(shards)
		in.trigger()
		pending.Wait()
	}
	fire() // the workers read all records
	commits.Store(0)
	for b.Loop() {
		fire()
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*shards), "µs/run")
	b.ReportMetric(float64(commits.Load())/float64(b.N*shards), "commits/run")
}
