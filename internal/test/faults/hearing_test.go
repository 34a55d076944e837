package faults

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// awaitState waits until the app's range has the state.
func awaitState(t *testing.T, r *rig.Rig, app string, seconds oracle.Range, state string) (coverage muster.Coverage) {
	t.Helper()
	must(t, r.Await(t.Context(), func() (err error) {
		if coverage, err = r.Nodes[0].Coverage(t.Context(), app, seconds); err == nil && coverage.State != state {
			err = fmt.Errorf("the coverage is %+v, want it %s", coverage, state)
		}
		return err
	}))
	return coverage
}

func since(first time.Time) oracle.Range {
	return oracle.Range{First: first.Unix(), Last: time.Now().Unix()}
}

func TestHeartbeatsDiscoveryAndRulesGoOnWhileTheStoreIsDown(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2)})
	must(t, r.Populate(4))
	must(t, r.Exact(t.Context(), r.Nodes...))
	change(t, r, r.Nodes[0], "POST", "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
	balancer, err := r.Balancer()
	must(t, err)
	stopWatching := r.Watch(t.Context())

	r.Store.Cut()
	began := time.Now()
	must(t, r.Await(t.Context(), func() error {
		for _, node := range r.Nodes {
			if !strings.Contains(node.Output(), "the store is out of reach") {
				return errors.New("a node has not noticed")
			}
		}
		return nil
	}))
	change(t, r, r.Nodes[0], "PUT", "/api/v1/rules"+shopsFlow, `{"ifVersion":1,"rules":[{"resource":"GET:/a","count":7}]}`)
	var visits errgroup.Group
	for i := range 3 {
		visits.Go(func() error {
			return r.Visit(t.Context(), workload.Visitor{App: "shop", Number: i, Runs: []time.Duration{15 * time.Second}, OwnItem: i == 0})
		})
	}
	must(t, visits.Wait())
	newcomer, err := r.Add("shop", "", simulator.Traffic(func(int64) []simulator.Line { return nil }))
	must(t, err)
	must(t, r.Await(t.Context(), func() error {
		if err := newcomer.Announce(t.Context(), balancer); err != nil || !strings.Contains(newcomer.Rules.Get("flow"), "GET:/a") {
			return errors.Join(errors.New("a machine that came in the outage has no rules"), err)
		}
		return nil
	}))
	outage := since(began)
	r.Store.Heal()

	must(t, r.Await(t.Context(), func() error {
		coverage, err := r.Nodes[0].Coverage(t.Context(), "shop", outage)
		if err == nil && (coverage.State != "incomplete" || coverage.Expected < 5 || coverage.Expected-coverage.Collected < 3) {
			err = fmt.Errorf("the coverage is %+v, want the three visitors missing", coverage)
		}
		return err
	}))
	awaitState(t, r, "search", outage, "complete")
	must(t, stopWatching())
}

func TestAHeartbeatWithoutACoordinatorIsAnsweredAndRecordedLater(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2), ZooKeeper: zkserver.New(t, zkserver.Options{}), HeartbeatTimeout: time.Minute})
	must(t, r.Populate(3))
	must(t, r.Exact(t.Context(), r.Nodes...))
	balancer, err := r.Balancer()
	must(t, err)

	r.ZooKeeper.Kill()
	began := time.Now()
	must(t, r.Await(t.Context(), func() error {
		for _, node := range r.Nodes {
			if body, err := node.Get(t.Context(), "/readyz"); !strings.Contains(string(body), "the coordinator is out of reach") || err != nil {
				return fmt.Errorf("/readyz says %q (%w), want it ready without its coordinator", body, err)
			}
		}
		return nil
	}))
	late := add(t, r, "late", "")
	must(t, r.Await(t.Context(), func() error { return late.Announce(t.Context(), balancer) }))
	heard := time.Now()
	time.Sleep(10 * time.Second)
	outage := since(began)
	must(t, r.ZooKeeper.Restart(t.Context()))

	if target := awaitTarget(t, r, r.Nodes[1], "late", func(muster.Target) bool { return true }); target.Since.After(heard.Add(time.Second)) {
		t.Errorf("it was heard at %s, and is recorded since %s", heard, target.Since)
	}
	r.Beat([]*rig.Service{late}, r.Nodes...)
	must(t, r.Exact(t.Context(), r.Nodes...))
	coverage := awaitState(t, r, "shop", outage, "unknown")
	if !slices.ContainsFunc(coverage.Missing, func(m muster.Missing) bool { return m.Cause == "not_listening" }) {
		t.Errorf("the coverage is %+v", coverage)
	}
}

func TestANodeThatAloneLacksABackEndIsNotReady(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2)})
	for _, link := range r.Nodes[0].Links {
		link.Cut()
	}
	must(t, r.Await(t.Context(), func() error {
		if err := r.Nodes[0].Ready(t.Context()); !strings.Contains(fmt.Sprint(err), "503") {
			return fmt.Errorf("/readyz gives %w, want 503", err)
		}
		return r.Nodes[1].Ready(t.Context())
	}))
}
