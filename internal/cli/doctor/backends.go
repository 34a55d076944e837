package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/redis"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/transport"
)

const (
	// serverTimeout is for each server of a back end.
	serverTimeout = 5 * time.Second
	// lowDisk leaves the embedded store room for its compactions.
	lowDisk = 1 << 30
)

func treeDirs() []string {
	dirs := []string{transport.ItemsDir}
	for _, role := range peer.Roles() {
		dirs = append(dirs, role.Dir())
	}
	return dirs
}

// eachServer asks all servers concurrently, and returns the first one's answer that is no error. It reports each
// failure as a warning, or as an error if all fail.
func eachServer[T any](ctx context.Context, r *Report, area Area, servers []string, ask func(context.Context, string) (T, error), fix func(error) (code, fix string)) (answer T, answered int) {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	answers, failures := make([]T, len(servers)), make([]error, len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() { answers[i], failures[i] = ask(ctx, server) })
	}
	asking.Wait()
	severity := Error
	for i, err := range failures {
		if err == nil {
			answered++
			if answered == 1 {
				answer, severity = answers[i], Warning
			}
		}
	}
	for _, err := range failures {
		if err != nil {
			code, fix := fix(err)
			r.add(severity, area, code, err.Error(), fix)
		}
	}
	return answer, answered
}

// ZooKeeper checks each server of an ensemble, and the nodes that are registered there.
func ZooKeeper(config zookeeper.Config) Check {
	return func(ctx context.Context, r *Report) {
		tree, answered := eachServer(ctx, r, Coordinator, config.Servers, func(ctx context.Context, server string) (map[string][]string, error) {
			one := config
			one.Servers, one.OpenDirs = []string{server}, nil // a session would create the OpenDirs, and the doctor only reads
			return readZooKeeper(ctx, one)
		}, func(error) (string, string) {
			return "coordinator", "Check that the server runs and has a quorum, and that --zookeeper, --zookeeper-digest and the TLS flags are the nodes'."
		})
		r.checked("ZooKeeper: %d of %d servers answer", answered, len(config.Servers))
		if answered > 0 {
			r.checkTree(config.Root, tree)
		}
	}
}

func readZooKeeper(ctx context.Context, config zookeeper.Config) (map[string][]string, error) {
	coordinator, err := zookeeper.Open(config, zap.NewNop())
	if err != nil {
		return nil, err
	}
	defer coordinator.Close()
	session, err := coordinator.Session(ctx)
	tree := map[string][]string{}
	for _, dir := range treeDirs() {
		if err == nil {
			tree[dir], err = session.List(ctx, dir)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper at %s: %w", config.Servers[0], err)
	}
	return tree, nil
}

// Redis checks a server's settings, and the nodes that are registered there.
func Redis(config redis.Config) Check {
	return func(ctx context.Context, r *Report) {
		config.SessionTimeout = serverTimeout
		found, err := redis.Inspect(ctx, config, treeDirs()...)
		if err != nil {
			r.add(Error, Coordinator, "coordinator", err.Error(), "Check that the server runs, and that --redis is the nodes'.")
			return
		}
		r.checked("Redis at %s answers", found.Address)
		if found.Replica || found.Cluster {
			r.add(Error, Coordinator, "redis_role", "the server is a replica, or part of a Redis Cluster", "Give --redis a single primary server.")
			return
		}
		if strings.HasPrefix(found.EvictionPolicy, "allkeys") {
			r.add(Warning, Coordinator, "redis_eviction", "maxmemory-policy is "+found.EvictionPolicy+", so Redis may drop Muster's keys",
				"Set maxmemory-policy to noeviction, or to one of the volatile policies.")
		}
		r.checkTree(config.Root, found.Children)
	}
}

func (r *Report) checkTree(name string, tree map[string][]string) {
	nodes := map[string]bool{}
	for _, role := range peer.Roles() {
		for _, node := range tree[role.Dir()] {
			nodes[node] = true
		}
	}
	r.checked("The coordinator has %d nodes and %d items under the name %s", len(nodes), len(tree[transport.ItemsDir]), name)
	if len(nodes) == 0 {
		r.add(Note, Coordinator, "no_nodes", "no node is registered under the name "+name, "Nothing, before the first start. Otherwise start the nodes, or check --appname.")
		return
	}
	for _, role := range peer.Roles() {
		if len(tree[role.Dir()]) == 0 {
			r.add(Error, Coordinator, "no_role", fmt.Sprintf("no node has the role %s", role), "Add the role to a node's --roles.")
		}
	}
}

// Elasticsearch checks each URL, and the installation's indices.
func Elasticsearch(config elastic.Config) Check {
	return func(ctx context.Context, r *Report) {
		found, answered := eachServer(ctx, r, Store, config.URLs, func(ctx context.Context, url string) (elastic.Inspection, error) {
			one := config
			one.URLs = []string{url}
			kept, err := elastic.Open(one, zap.NewNop())
			if err != nil {
				return elastic.Inspection{}, err
			}
			defer kept.Close()
			return kept.Inspect(ctx)
		}, func(err error) (string, string) {
			if errors.Is(err, store.ErrFormat) {
				return "format", "Run the release of Muster that wrote the indices, or a later one."
			}
			return "store", "Check that the server runs, and that --elasticsearch, its login and --elasticsearch-ca are the nodes'."
		})
		r.checked("Elasticsearch: %d of %d URLs answer, with %d indices under the name %s", answered, len(config.URLs), found.Indices, config.Prefix)
		for _, kind := range []struct {
			indices          []string
			code, state, fix string
		}{
			{found.Closed, "index_closed", "closed", "Open the index, or delete it."},
			{found.Full, "disk", "read-only, because a disk is nearly full", "Free space or shorten the --keep flags, and the cluster lifts the block."},
			{found.ReadOnly, "index_read_only", "read-only", "Remove its index.blocks setting, and exempt Muster's indices from the policy that set it."},
		} {
			for _, index := range kind.indices {
				r.add(Error, Store, kind.code, "index "+index+" is "+kind.state, kind.fix)
			}
		}
		const fixShards = "Ask the cluster why, with GET _cluster/allocation/explain."
		switch {
		case found.Health == "red":
			r.add(Error, Store, "shards", "some of Muster's primary shards are unassigned", fixShards)
		case found.Health == "yellow":
			r.add(Warning, Store, "shards", "some of Muster's replicas are unassigned", fixShards)
		case found.Health == "" && answered > 0:
			r.add(Note, Store, "not_checked", "the user may not ask for the health of shards", "Grant it the cluster privilege monitor, if you want that checked.")
		}
	}
}

// Disk checks the room under an embedded store, if this machine has one there.
// The store is not opened, since a node holds its lock.
func Disk(files vfs.FS, dir string) Check {
	return func(_ context.Context, r *Report) {
		usage, err := files.GetDiskUsage(dir)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return
		case err != nil:
			r.add(Warning, Store, "disk", fmt.Sprintf("cannot look at %s: %v", dir, err), "Check --data-dir, and run the doctor as the node's user.")
			return
		case usage.AvailBytes < lowDisk:
			r.add(Warning, Store, "disk", fmt.Sprintf("%s has only %d MiB free", dir, usage.AvailBytes>>20), "Free space, or shorten the --keep flags.")
		}
		r.checked("The disk of %s has %d MiB free", dir, usage.AvailBytes>>20)
	}
}
