package rig

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
)

// patience is for a loaded machine. A check that passes never uses it up.
const patience = 3 * time.Minute

// Await polls until check passes.
func (r *Rig) Await(ctx context.Context, check func() error) error {
	return daemon.Poll(ctx, patience, check)
}

// Verify waits until the cluster is whole again. Every node has every second
// since the last Verify, the machines are spread evenly, none was expired, and
// there are no more znodes or goroutines than at the first Verify. While visitors
// come and go, shares and the footprint are not checked.
func (r *Rig) Verify(ctx context.Context) error {
	if err := r.Exact(ctx, r.Nodes...); err != nil {
		return err
	}
	if err := r.Await(ctx, func() error { return r.Balanced(ctx, r.Nodes...) }); err != nil {
		return err
	}
	for _, node := range r.Nodes {
		for _, line := range expiry.FindAllString(node.Output(), -1) {
			if !workload.NamesVisitor(line) {
				return fmt.Errorf("node %s expired a live machine: %s", node.Addr, line)
			}
		}
	}
	if r.visiting {
		return nil
	}
	return r.checkFootprint(ctx)
}

var expiry = regexp.MustCompile(`machine left.*"silent".*`)

// Exact waits until each of the nodes answers with exactly what the services
// have logged since the last call, and knows of no gap.
func (r *Rig) Exact(ctx context.Context, nodes ...*Node) error {
	seconds := oracle.Range{First: max(r.began, r.verified-60), Last: time.Now().Unix()}
	apps := map[string][]simulator.Traffic{}
	for _, service := range r.Services {
		apps[service.App] = append(apps[service.App], service.traffic)
	}
	for app, traffic := range apps {
		want := oracle.OfTraffic(seconds, traffic...)
		for _, node := range nodes {
			if err := r.Await(ctx, func() error { return node.Holds(ctx, app, seconds, want) }); err != nil {
				return err
			}
			if gaps, err := node.Gaps(ctx, app); err != nil {
				return err
			} else if len(gaps) > 0 {
				return fmt.Errorf("app %q has the gaps %+v", app, gaps)
			}
		}
	}
	r.verified = seconds.Last
	return nil
}

// VerifyAll is Verify over every second since the start.
func (r *Rig) VerifyAll(ctx context.Context) error {
	r.verified = 0
	if err := r.Verify(ctx); err != nil {
		return err
	}
	if r.CompactAtOnce {
		if err := r.verifyChunks(ctx); err != nil {
			return err
		}
	}
	return r.CheckAll(ctx, &r.Nodes[0].Client)
}

// verifyChunks waits until all that has been verified is in chunks, and then asks for each machine's own sums, which
// no roll-up has.
func (r *Rig) verifyChunks(ctx context.Context) error {
	node, seconds := r.Nodes[0], oracle.Range{First: r.began, Last: r.verified}
	err := r.Await(ctx, func() error {
		_, err := node.Do(ctx, http.MethodPost, "/api/v1/jobs/compact/trigger", "")
		left, countErr := muster.JSON[struct{ Count int }](ctx, r.Search(), fmt.Sprintf("/%s.batches-*/_count?q=@timestamp:[*+TO+%d]", r.Appname, seconds.Last-10))
		chunks, chunksErr := muster.JSON[struct{ Count int }](ctx, r.Search(), "/"+r.Appname+".chunks-*/_count")
		if left.Count > 0 || chunks.Count == 0 {
			return errors.Join(fmt.Errorf("there are %d chunks, and %d batches are left", chunks.Count, left.Count), err, countErr, chunksErr)
		}
		return countErr
	})
	for i := 0; err == nil && i < len(r.Services); i++ {
		service, want := r.Services[i], map[string]int64{}
		for key, sum := range oracle.OfTraffic(seconds, service.traffic) {
			want[key.Resource] += sum.Pass
		}
		var page api.ResourcePage
		page, err = muster.JSON[api.ResourcePage](ctx, node.Client, "/api/v1/resources?"+url.Values{
			"app": {service.App}, "machine": {service.Address.String()},
			"from": {time.Unix(seconds.First, 0).Format(time.RFC3339)}, "to": {time.Unix(seconds.Last+1, 0).Format(time.RFC3339)},
		}.Encode())
		got := map[string]int64{}
		for _, row := range page.Resources {
			got[row.Resource] = int64(row.Measures["pass"])
		}
		if err == nil && !maps.Equal(got, want) {
			err = fmt.Errorf("the chunks of %s have the passes %v, want %v", service.Address, got, want)
		}
	}
	return err
}

// Watch is WatchCompleteness for all nodes, each asked every second.
func (r *Rig) Watch(ctx context.Context) (stop func() error) {
	clients := make([]*muster.Client, len(r.Nodes))
	for i, node := range r.Nodes {
		clients[i] = &node.Client
	}
	return r.WatchCompleteness(ctx, time.Second, clients...)
}

// Balanced returns nil if the nodes agree that they alone pull all services,
// without errors, and have equal shares give or take one.
func (r *Rig) Balanced(ctx context.Context, nodes ...*Node) error {
	var agreed map[uint16]string
	for _, node := range nodes {
		targets, err := node.Targets(ctx, "")
		if err != nil {
			return err
		}
		targets = slices.DeleteFunc(targets, func(t muster.Target) bool { return r.visiting && workload.NamesVisitor(t.App) })
		owners, shares := map[uint16]string{}, map[string]int{}
		for _, worker := range nodes {
			shares[worker.WorkerID()] = 0
		}
		for _, target := range targets {
			if target.State != "ok" {
				return fmt.Errorf("node %s shows %+v", node.Addr, target)
			}
			owners[target.Port] = target.Worker
			shares[target.Worker]++
		}
		counts := slices.Sorted(maps.Values(shares))
		switch {
		case len(targets) != len(r.Services):
			return fmt.Errorf("node %s shows %d machines of %d", node.Addr, len(targets), len(r.Services))
		case len(counts) != len(nodes) || !r.visiting && counts[len(counts)-1]-counts[0] > 1:
			return fmt.Errorf("node %s shows the shares %v", node.Addr, shares)
		case agreed != nil && !maps.Equal(agreed, owners):
			return fmt.Errorf("node %s shows the owners %v, and another %v", node.Addr, owners, agreed)
		}
		agreed = owners
	}
	return nil
}
