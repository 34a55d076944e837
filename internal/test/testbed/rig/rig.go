// Package rig runs a cluster of real muster processes under simulated traffic,
// injects faults, and checks Muster's promises after each.
package rig

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/redis"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// Options describe a rig. The servers are the caller's, and rigs may share them.
type Options struct {
	Binary muster.Binary
	// Dir gets the nodes' logs.
	Dir string
	// One of ZooKeeper and Redis is set.
	ZooKeeper *zkserver.Ensemble
	Redis     *redisserver.Server
	SearchURL string
	SearchPid int
	// Nodes are each node's further flags. The default is three nodes with none.
	Nodes [][]string
	// SessionTimeout is 5 s and HeartbeatTimeout 15 s by default, so that a
	// short outage outlasts them.
	SessionTimeout, HeartbeatTimeout time.Duration
	// CompactAtOnce makes each run of the compaction job pack every block, so that a short test meets it.
	CompactAtOnce bool
	// RejectBulks allows the faults that reject bulks. Each request to the store is then parsed on its way, which is costly.
	RejectBulks bool
	// Logf, if set, is told of each step.
	Logf func(format string, args ...any)
}

// A Rig is a running cluster. It is not safe for concurrent use.
type Rig struct {
	Options
	*workload.Workload
	Nodes    []*Node
	Store    *StoreProxy
	Services []*Service

	// Appname is random.
	Appname string

	// observer reads the coordinator past the nodes' links.
	observer cluster.Coordinator
	// closers are called by Close, last first.
	closers []func() error

	began, verified int64
	baseline        *footprint

	// Balancer returns the ip:port of a load balancer in front of all nodes, which it starts at first use.
	Balancer func() (string, error)
	// visiting says that visitors are coming and going.
	visiting bool
}

// A Node reaches the coordinator through links of its own.
type Node struct {
	*muster.Node
	Links []*link.Link
}

// Start returns once every node is ready. There is no service yet.
func Start(ctx context.Context, options Options) (*Rig, error) {
	options.SessionTimeout = cmp.Or(options.SessionTimeout, 5*time.Second)
	options.HeartbeatTimeout = cmp.Or(options.HeartbeatTimeout, 15*time.Second)
	if options.Nodes == nil {
		options.Nodes = make([][]string, 3)
	}
	if options.Logf == nil {
		options.Logf = func(string, ...any) {}
	}
	r := &Rig{Options: options, Appname: strings.ToLower(rand.Text()), began: time.Now().Add(-history).Unix()}
	r.Balancer = sync.OnceValues(r.startBalancer)
	r.Workload = workload.New(workload.Config{Connect: r.connect, Balancer: r.Balancer, HeartbeatInterval: r.HeartbeatTimeout / 6, Logf: r.Logf})
	if err := r.start(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Rig) start(ctx context.Context) (err error) {
	if r.observer, err = r.connect(); err != nil {
		return err
	}
	r.closers = append(r.closers, r.observer.Close)
	if r.Store, err = startStoreProxy(r.SearchURL, r.RejectBulks); err != nil {
		return err
	}
	r.closers = append(r.closers, r.Store.close)
	for _, flags := range r.Options.Nodes {
		if err := r.addNode(flags); err != nil {
			return err
		}
	}
	return r.startNodes(ctx)
}

func (r *Rig) connect() (cluster.Coordinator, error) {
	if r.Redis != nil {
		return redis.Open(redis.Config{URL: r.Redis.URL(), Root: r.Appname}, zap.NewNop())
	}
	return zookeeper.Open(zookeeper.Config{Servers: r.ZooKeeper.Addrs(), Root: r.Appname}, zap.NewNop())
}

func (r *Rig) addNode(flags []string) (err error) {
	var servers []string
	coordinator := "--zookeeper="
	if r.Redis != nil {
		servers, coordinator = []string{r.Redis.Addr()}, "--redis=redis://"
	} else {
		servers = r.ZooKeeper.Addrs()
	}
	node := &Node{}
	for i, server := range servers {
		l, err := link.Start(server)
		if err != nil {
			return err
		}
		r.closers = append(r.closers, func() error { l.Close(); return nil })
		node.Links, servers[i] = append(node.Links, l), l.Addr()
	}
	node.Node, err = r.Binary.Node(filepath.Join(r.Dir, "node-"+strconv.Itoa(len(r.Nodes))), append([]string{
		coordinator + strings.Join(servers, ","), "--elasticsearch=" + r.Store.url(), "--appname=" + r.Appname,
		"--session-timeout=" + r.SessionTimeout.String(), "--heartbeat-timeout=" + r.HeartbeatTimeout.String(),
	}, flags...)...)
	if err == nil && r.CompactAtOnce { // an older release would refuse the flag
		node.Env = append(node.Env, "MUSTER_COMPACT_AFTER=0s")
	}
	if err == nil {
		r.Nodes, r.closers = append(r.Nodes, node), append(r.closers, node.Close)
	}
	return err
}

// Upgrade stops the node, and starts it as the other binary.
func (n *Node) Upgrade(ctx context.Context, binary muster.Binary) error {
	n.Binary = binary
	return errors.Join(n.Stop(ctx), n.Start(ctx))
}

// startNodes starts those that are down, all at once.
func (r *Rig) startNodes(ctx context.Context) error {
	var starting errgroup.Group
	for _, node := range r.Nodes {
		if !node.Running() {
			starting.Go(func() error { return node.Start(ctx) })
		}
	}
	return starting.Wait()
}

// Close ends all that the rig started. It fails if a node raced or panicked.
func (r *Rig) Close() (err error) {
	for _, closer := range slices.Backward(r.closers) {
		err = errors.Join(err, closer())
	}
	r.closers = nil
	return err
}

// Session talks to the coordinator directly.
func (r *Rig) Session(ctx context.Context) (cluster.Session, error) { return r.observer.Session(ctx) }

// Search talks to the search server directly.
func (r *Rig) Search() muster.Client {
	return muster.Client{Addr: strings.TrimPrefix(r.SearchURL, "http://")}
}

// Worker returns the running node with the worker id.
func (r *Rig) Worker(id string) (*Node, error) {
	for _, node := range r.Nodes {
		if node.Running() && node.WorkerID() == id {
			return node, nil
		}
	}
	return nil, fmt.Errorf("no running node is worker %q", id)
}

// WorkerID returns the id that the node's current process has in jobs.
func (n *Node) WorkerID() string { return "127.0.0.1@-@" + strconv.Itoa(n.Pid()) }
