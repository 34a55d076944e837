package node

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/history/backup"
)

// storesDir has an ephemeral key for each node, which names its kind of store.
const (
	storesDir    = backup.NodesDir
	sharedStore  = "shared"
	privateStore = "embedded"
)

// compareStores returns nil when ctx ends, or an error if an older node cannot
// have the same store. Two such nodes would each keep half of the data. A half-restored
// store is an error too.
func (n *node) compareStores(ctx context.Context) error {
	self, kind := n.Advertise.String(), privateStore
	if n.SharedStore {
		kind = sharedStore
	}
	var conflict error
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	cluster.Keep(ctx, n.Coordinator, n.Log, func(ctx context.Context, session cluster.Session) error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return cluster.Hold(ctx, session, storesDir+"/"+self, []byte(kind)) })
		group.Go(func() error {
			for entries := range session.Watch(ctx, storesDir) {
				if slices.ContainsFunc(entries, func(e cluster.Entry) bool { return storesDir+"/"+e.Name == backup.UnfinishedKey }) {
					conflict = errors.New(`a restore into this installation is unfinished: let it end, or run "muster restore" again`)
					stop()
				} else if elder := elderWithOtherStore(entries, self); elder != "" {
					conflict = fmt.Errorf("node %s is in this installation too, and an embedded store cannot be shared: "+
						"give every node the same --elasticsearch, or this one another --appname", elder)
					stop()
				}
			}
			return cluster.ErrWatchEnded
		})
		return group.Wait()
	})
	return conflict
}

func elderWithOtherStore(nodes []cluster.Entry, self string) string {
	at := slices.IndexFunc(nodes, func(e cluster.Entry) bool { return e.Name == self && e.Mine })
	if at < 0 {
		return ""
	}
	for i, other := range nodes {
		older := other.Created.Before(nodes[at].Created) || other.Created.Equal(nodes[at].Created) && i < at
		if older && (string(other.Data) != sharedStore || string(nodes[at].Data) != sharedStore) {
			return other.Name
		}
	}
	return ""
}
