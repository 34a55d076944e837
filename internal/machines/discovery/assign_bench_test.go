package discovery_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/transport"
)

// BenchmarkAssign times a new leader on real ZooKeeper, from its election until
// three workers, each with its own session, hold a shard for every item.
func BenchmarkAssign(b *testing.B) {
	for _, items := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(items), func(b *testing.B) {
			config := zookeeper.Config{Servers: zkserver.Addrs(b), Root: "bench-" + rand.Text(), SessionTimeout: 40 * time.Second}
			writeItems(b, config, items)
			for b.Loop() {
				assignOnce(b, config, items)
			}
		})
	}
}

func connectZooKeeper(b *testing.B, config zookeeper.Config) (cluster.Coordinator, cluster.Session) {
	coordinator, err := zookeeper.Open(config, zap.NewNop())
	if err != nil {
		b.Fatal(err)
	}
	return coordinator, clustertest.Session(b, coordinator)
}

func writeItems(b *testing.B, config zookeeper.Config, count int) {
	coordinator, session := connectZooKeeper(b, config)
	defer clustertest.Close(b, coordinator)
	ops, ip := make([]cluster.Op, count), netip.MustParseAddr("127.1.0.0")
	for i := range ops {
		ip = ip.Next()
		machine := transport.Machine{App: fmt.Sprint("app-", i%1000), IP: ip, Port: 8719, Hostname: fmt.Sprint("host-", i), Version: "1.8.9"}
		data, err := json.Marshal(machine)
		if err != nil {
			b.Fatal(err)
		}
		ops[i] = cluster.Create(transport.ItemsDir+"/"+machine.Item(), data)
	}
	if err := cluster.CommitAll(b.Context(), session, ops); err != nil {
		b.Fatal(err)
	}
}

// assignOnce has the timer running only from the election until the shards are held.
func assignOnce(b *testing.B, config zookeeper.Config, items int) {
	const workers = 3
	b.StopTimer()
	defer b.StartTimer()
	dir := shard.Dir("/jobs/" + rand.Text())
	leader, leaderSession := connectZooKeeper(b, config)
	defer clustertest.Close(b, leader)
	ctx, stop := context.WithTimeout(b.Context(), 5*time.Minute)
	defer stop()
	parts, ctx := errgroup.WithContext(ctx)
	type holding struct{ worker, shards int }
	holdings := make(chan holding, 1000)
	for i := range workers {
		coordinator, session := connectZooKeeper(b, config)
		defer clustertest.Close(b, coordinator)
		worker := shard.Worker{ID: fmt.Sprint("w", i), Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
		parts.Go(func() error { return dir.Join(ctx, session, worker) })
		parts.Go(func() error {
			return dir.Follow(ctx, session, worker.ID, func(shards map[string]shard.Shard) { holdings <- holding{i, len(shards)} })
		})
	}
	clustertest.Await(b, leaderSession.Watch(ctx, string(dir)+"/instances"), func(state []cluster.Entry) bool { return len(state) == workers })

	b.StartTimer()
	machines := discovery.New(discovery.Config{Coordinator: leader})
	parts.Go(func() error { machines.RunMirror(ctx); return nil })
	parts.Go(func() error {
		return cluster.NewElection(string(dir)+"/leader/election", "w0").Lead(ctx, leaderSession, shard.Leader{Dir: dir, Source: machines.Shards}.Run)
	})
	var held [workers]int
	for total := 0; total != items; {
		select {
		case h := <-holdings:
			total, held[h.worker] = total+h.shards-held[h.worker], h.shards
		case <-ctx.Done():
			b.Fatalf("the workers hold %v of %d shards: %v", held, items, parts.Wait())
		}
	}
	b.StopTimer()
	stop()
	_ = parts.Wait() // each part reports that it was stopped
}
