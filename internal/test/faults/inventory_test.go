package faults

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
)

func TestClientsRaceForNamesWhileTheNodeInChargeAndTheLockGo(t *testing.T) {
	turns.Take(t)
	ctx, r := t.Context(), start(t, rig.Options{})
	var names []muster.Endpoint
	for i := range 4 {
		service, err := r.Nodes[0].AwaitService(ctx, fmt.Sprint("service-", i))
		must(t, err)
		for n := range 5000 {
			names = append(names, muster.Endpoint{Service: service, Name: fmt.Sprint("GET:/", n)})
		}
	}
	batches := slices.Collect(slices.Chunk(names, 500))

	// Each client waits before its last batch until the faults are over, so they fall inside the race.
	var clients errgroup.Group
	var served atomic.Int64
	answers, struck := make([]map[muster.Endpoint]int32, 6), make(chan struct{})
	for i := range answers {
		answers[i] = map[muster.Endpoint]int32{}
		clients.Go(func() error {
			random := rand.New(rand.NewPCG(1, uint64(i)))
			for done := range batches {
				if done == len(batches)-1 {
					<-struck
				}
				// Half of the clients swap each pair of batches, so that they meet from both sides.
				batch := batches[done^(i%2)]
				if err := r.Await(ctx, func() error { return discoverAll(ctx, r.Nodes[random.IntN(3)], batch, answers[i]) }); err != nil {
					return err
				}
				served.Add(1)
			}
			return nil
		})
	}
	func() {
		defer close(struck)
		awaitShare := func(share float64) {
			must(t, r.Await(ctx, func() error {
				if float64(served.Load()) < share*float64(len(answers)*len(batches)) {
					return fmt.Errorf("only %d batches are served", served.Load())
				}
				return nil
			}))
		}
		awaitShare(0.15)
		deleteLocks(t, r)
		awaitShare(0.3)
		inCharge := busiestWriter(t, r)
		inCharge.Kill()
		deleteLocks(t, r)
		awaitShare(0.5)
		must(t, inCharge.Start(ctx))
		deleteLocks(t, r)
	}()
	must(t, clients.Wait())

	for _, node := range r.Nodes {
		final := map[muster.Endpoint]int32{}
		must(t, r.Await(ctx, func() error { return discoverAll(ctx, node, names, final) }))
		answers = append(answers, final)
	}
	for i, answer := range answers {
		if !maps.Equal(answer, answers[0]) {
			t.Errorf("answer %d differs from the first", i)
		}
	}
	if ids := slices.Compact(slices.Sorted(maps.Values(answers[0]))); len(ids) != len(names) || ids[0] < 2 {
		t.Errorf("%d names have %d ids, from %d on", len(names), len(ids), ids[0])
	}
}

// discoverAll adds to ids, and fails until all names have one. It keeps the
// first id that a name was given, so that a change shows.
func discoverAll(ctx context.Context, node *rig.Node, names []muster.Endpoint, ids map[muster.Endpoint]int32) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	missing := func() []muster.Endpoint {
		return slices.DeleteFunc(slices.Clone(names), func(name muster.Endpoint) bool { return ids[name] != 0 })
	}
	found, err := node.Discover(ctx, missing())
	if maps.Copy(ids, found); len(missing()) > 0 {
		return fmt.Errorf("%d names have no id (%w)", len(missing()), err)
	}
	return nil
}

func busiestWriter(t *testing.T, r *rig.Rig) *rig.Node {
	created := map[*rig.Node]float64{}
	for _, node := range r.Nodes {
		series, err := node.Metrics(t.Context())
		must(t, err)
		created[node] = series[`muster_registry_persistent_total{result="created"}`]
	}
	return slices.MaxFunc(r.Nodes, func(a, b *rig.Node) int { return int(created[a] - created[b]) })
}

func deleteLocks(t *testing.T, r *rig.Rig) {
	documents, err := elastic.Open(elastic.Config{URLs: []string{r.SearchURL}, Prefix: r.Appname}, zap.NewNop())
	must(t, err)
	defer documents.Close()
	locks, err := documents.List(t.Context(), "register_lock", store.DocumentFilter{})
	if must(t, err); len(locks) == 0 {
		t.Fatal("there is no lock document to delete")
	}
	for _, lock := range locks {
		must(t, documents.Delete(t.Context(), "register_lock", []string{lock.ID}))
	}
}

func TestTheIDCounterIsReplicatedLikeTheNames(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 1)})
	_, err := r.Nodes[0].AwaitService(t.Context(), "shop")
	must(t, err)
	settings, err := r.Search().Get(t.Context(), "/"+r.Appname+".docs-register_lock-*/_settings")
	if err != nil || !strings.Contains(string(settings), `"auto_expand_replicas":"0-2"`) {
		t.Errorf("the counter's index has the settings %s (%v)", settings, err)
	}
}
