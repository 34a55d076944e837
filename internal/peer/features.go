package peer

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
)

// A Feature names a format, a setting or a signature that some release introduced, and
// that a node of an earlier release would misread, refuse or erase. It has no white space.
type Feature string

// featuresDir has an ephemeral key for each node, with its features on a line each.
// A node that has a role but no key here understands none.
const featuresDir = "/features"

// departureGrace is how long a node that has left still keeps the features that it lacks turned off. It may only have
// lost its session, or the coordinator may have lost its data, and then the node is back within this time.
const departureGrace = 30 * time.Second

// Publish makes this node tell the others that it understands the features. Call it before Run.
func (n *Network) Publish(features ...Feature) { n.features = append(n.features, features...) }

// AllUnderstand reports whether every node of the installation has published the feature. Use it for anything that
// must wait until a rolling upgrade is over. It is false until the nodes have been listed, and nodes may disagree on
// it for up to half a minute.
func (n *Network) AllUnderstand(feature Feature) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, role := range Roles() {
		lacking, listed := n.lacking[role]
		if !listed || slices.Contains(lacking, feature) {
			return false
		}
	}
	return slices.Contains(n.features, feature) && time.Since(n.lastLacked[feature]) > departureGrace
}

// register holds the node's keys. Its features are published before its roles and withdrawn
// after them, so that it is never taken for a node of an earlier release.
func (n *Network) register(ctx context.Context, session cluster.Session) error {
	group, ctx := errgroup.WithContext(ctx)
	publishing, withdraw := context.WithCancel(context.WithoutCancel(ctx))
	defer withdraw()
	var lines []byte
	for _, feature := range n.features {
		lines = append(append(lines, feature...), '\n')
	}
	group.Go(func() error { return cluster.Hold(publishing, session, featuresDir+"/"+n.self, lines) })
	group.Go(func() error {
		defer withdraw()
		if !n.awaitPublished(ctx, session) {
			return cluster.ErrWatchEnded
		}
		roles, ctx := errgroup.WithContext(ctx)
		for _, role := range n.roles {
			roles.Go(func() error { return cluster.Hold(ctx, session, role.Dir()+"/"+n.self, n.certificate) })
		}
		return roles.Wait()
	})
	return group.Wait()
}

func (n *Network) awaitPublished(ctx context.Context, session cluster.Session) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for entries := range session.Watch(ctx, featuresDir) {
		if slices.ContainsFunc(entries, func(e cluster.Entry) bool { return e.Name == n.self && e.Mine }) {
			return true
		}
	}
	return false
}

// lackedBy returns those of this node's features that any of the registered nodes has not published.
func (n *Network) lackedBy(ctx context.Context, session cluster.Session, registered []cluster.Entry) ([]Feature, error) {
	entries, err := cluster.Children(ctx, session, featuresDir, nil)
	published := map[string][]string{}
	for _, entry := range entries {
		published[entry.Name] = strings.Fields(string(entry.Data))
	}
	var lacking []Feature
	for _, feature := range n.features {
		lacks := func(node cluster.Entry) bool {
			return node.Name != n.self && !slices.Contains(published[node.Name], string(feature))
		}
		if slices.ContainsFunc(registered, lacks) {
			lacking = append(lacking, feature)
		}
	}
	return lacking, err
}
