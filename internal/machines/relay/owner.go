package relay

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/shard"
)

const (
	// lookupTimeout bounds each step of finding a machine's owner.
	lookupTimeout = 2 * time.Second
	// minRereadInterval spares the coordinator: the assignment of 10,000 machines is several megabytes.
	minRereadInterval = 30 * time.Second
)

// Owner returns the address of the node that owns a machine. It asks the node that the
// assignment names. It asks the other workers only if that fails, as it can while shards move.
func (f *Fleet) Owner(ctx context.Context, item string) (string, error) {
	workers := f.config.Network.Nodes(peer.Fetcher)
	ownerIP := ""
	if len(workers) > 1 {
		ownerIP = f.owners.ipOf(ctx, item)
	}
	// A worker's id has no port, so every node on the owner's IP is a candidate.
	var candidates, others []string
	for _, node := range workers {
		if ip, _, _ := net.SplitHostPort(node); ip == ownerIP {
			candidates = append(candidates, node)
		} else {
			others = append(others, node)
		}
	}
	node, candidatesErr := f.askWhoOwns(ctx, item, candidates)
	if node != "" {
		return node, nil
	}
	f.owners.outdated.Store(true)
	node, othersErr := f.askWhoOwns(ctx, item, others)
	if node == "" {
		return "", errors.Join(ErrNoWorker, candidatesErr, othersErr)
	}
	return node, nil
}

func (f *Fleet) askWhoOwns(ctx context.Context, item string, nodes []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	claims := make([]string, len(nodes))
	errs := Each(nodes, func(i int) (err error) {
		claims[i], err = f.claim.Call(ctx, nodes[i], item)
		return err
	})
	return cmp.Or(claims...), errors.Join(errs...)
}

// owners caches the fetch job's assignment. It is read on first use, and again only after it has proved wrong.
type owners struct {
	read     func(context.Context) (map[string][]shard.Shard, error)
	reading  singleflight.Group
	cached   atomic.Pointer[assignment]
	outdated atomic.Bool
}

type assignment struct {
	readAt   time.Time
	ipByItem map[string]string
}

// ipOf returns the IP of the worker that probably owns a machine, or "" if none is known.
func (o *owners) ipOf(ctx context.Context, item string) string {
	_, _, _ = o.reading.Do("", func() (any, error) { o.refresh(ctx); return nil, nil })
	return o.cached.Load().ipByItem[item]
}

func (o *owners) refresh(ctx context.Context) {
	if cached := o.cached.Load(); cached != nil && (!o.outdated.Load() || time.Since(cached.readAt) < minRereadInterval) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	byWorker, _ := o.read(ctx) // without the assignment, Owner asks every worker
	fresh := &assignment{readAt: time.Now(), ipByItem: map[string]string{}}
	for worker, shards := range byWorker {
		ip, _, _ := strings.Cut(worker, "@-@")
		for _, s := range shards {
			fresh.ipByItem[s.Name] = ip
		}
	}
	o.cached.Store(fresh)
	o.outdated.Store(false)
}
