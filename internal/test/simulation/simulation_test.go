package simulation

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

var seeds = flag.Uint64("seeds", 6, "how many fault schedules to run")

// pastFailures are seeds that have found a fault. In the first, the coordinator is wiped just before a
// machine's last calls. In the others, a process that was never read comes back with a new item and a new log.
var pastFailures = []uint64{161, 125, 177}

const (
	faultsPerSeed = 2
	// recoveryTime is what the cluster gets, after the last fault, to make everything right.
	recoveryTime = 100 * time.Second
	shopsFlow    = "?app=shop&kind=flow"
)

// A seed fixes the faults and their times. The order of goroutines within one instant is not fixed.
func TestTheClusterKeepsItsPromisesThroughRandomFaults(t *testing.T) {
	chosen := slices.Clone(pastFailures)
	for seed := range *seeds {
		if !slices.Contains(pastFailures, seed) {
			chosen = append(chosen, seed)
		}
	}
	if testing.Short() {
		chosen = chosen[:1]
	}
	for _, seed := range chosen {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { simulate(t, seed) })
		})
	}
}

func simulate(t *testing.T, seed uint64) {
	ctx, random, w := t.Context(), rand.New(rand.NewPCG(seed, 0)), newWorld(t, seed)
	began := time.Now().Unix()
	shop := w.startServices("shop", 3)
	incidents := w.startIncidents()
	endEarly := incidents.Begin("early")
	time.Sleep(25 * time.Second)
	w.must(incidents.Check("early", false, 0))
	_, err := w.nodes[0].client.Do(ctx, http.MethodPost, "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
	w.must(err)

	stopWatching := w.WatchCompleteness(ctx, 7*time.Second, &w.nodes[0].client, &w.nodes[1].client, &w.nodes[2].client)
	stopLive := w.startWatchingLive(w.nodes[0].client, len(shop))
	stopVisitors, stopEditing := w.StartVisitors(ctx), w.startEditing()
	// One incident ends and another begins during the faults, and the receiver fails for a time.
	moments := rand.New(rand.NewPCG(seed, 1))
	var changes sync.WaitGroup
	for _, change := range []func(){endEarly, func() { incidents.Begin("late") }, func() {
		incidents.Webhook.SetFailing(true)
		time.Sleep(30 * time.Second)
		incidents.Webhook.SetFailing(false)
	}} {
		wait := time.Duration(moments.Int64N(int64(time.Minute)))
		changes.Go(func() { time.Sleep(wait); change() })
	}
	for range faultsPerSeed {
		w.inject(random)
	}
	changes.Wait()
	saved := stopEditing()
	w.must(stopVisitors())
	time.Sleep(recoveryTime)
	w.must(stopWatching())
	stopLive()

	client, seconds := w.nodes[random.IntN(nodeCount)].client, oracle.Range{First: began, Last: time.Now().Unix() - 20}
	w.must(w.CheckAll(ctx, &client))
	w.must(client.Holds(ctx, "shop", seconds, w.Logged("shop", seconds)))
	if gaps, err := client.Gaps(ctx, "shop"); err != nil || len(gaps) > 0 {
		t.Errorf("services that ran throughout have the gaps %v (%v)", gaps, err)
	}
	if coverage, err := client.Coverage(ctx, "shop", oracle.Range{First: seconds.Last - 10, Last: seconds.Last}); err != nil || coverage.State != "complete" {
		t.Errorf("after the faults the coverage is %+v (%v)", coverage, err)
	}
	w.checkRules(client, shop, saved)
	doubles := 0
	if w.wiped { // the coordinator has also lost what was told
		doubles = 4 * len(incidents.Apps())
	}
	w.must(errors.Join(incidents.Check("early", true, doubles), incidents.Check("late", false, doubles)))
}

// startServices runs machines that outlast the test. The first holds an item of its own.
func (w *world) startServices(app string, count int) (machines simulator.Fleet) {
	for i := range count {
		ip, traffic := netip.AddrFrom4([4]byte{127, 3, 0, byte(i + 1)}), simulator.Named(uint64(i), "GET:/a", "查询")
		machine, err := simulator.Start(simulator.Spec{
			App: app, Hostname: ip.String(), Listen: ip.String() + ":8719", Network: w.serviceHost(ip), Log: simulator.NewLog(traffic, time.Now().Add(-time.Minute)),
		})
		w.must(err)
		w.Expect(app, traffic)
		machines = append(machines, machine)
	}
	w.t.Cleanup(machines.Close)
	w.running.Go(func() { _ = w.HoldItem(w.t.Context(), machines[0]) }) // a missing item fails the checks
	w.running.Go(func() { machines[1:].Beat(w.t.Context(), simulator.HeartbeatInterval, balancerAddress) })
	return machines
}

// startEditing changes the shop's rules through one node after another. Stop returns the last version that was acknowledged.
func (w *world) startEditing() (stop func() int64) {
	ctx, cancel := context.WithCancel(w.t.Context())
	last := make(chan int64, 1)
	w.running.Go(func() {
		saved := int64(1)
		for turn := 0; sleep.For(ctx, 13*time.Second); turn++ {
			client := w.nodes[turn%nodeCount].client
			rules, err := muster.JSON[api.Rules](ctx, client, "/api/v1/rules"+shopsFlow)
			if err != nil {
				continue
			}
			seen := rules.Kinds[0].Number
			body := fmt.Sprintf(`{"ifVersion":%d,"rules":[{"resource":"version-%d","count":1}]}`, seen, seen+1)
			if _, err := client.Do(ctx, http.MethodPut, "/api/v1/rules"+shopsFlow, body); err != nil {
				continue
			}
			if seen < saved {
				w.t.Errorf("version %d was acknowledged twice", seen+1)
			}
			saved = seen + 1
		}
		last <- saved
	})
	return func() int64 { cancel(); return <-last }
}

// checkRules wants the last version, which is no older than the one that was acknowledged, in force everywhere.
func (w *world) checkRules(client muster.Client, machines simulator.Fleet, saved int64) {
	status, err := muster.JSON[api.RuleStatus](w.t.Context(), client, "/api/v1/rules/status"+shopsFlow)
	w.must(err)
	if len(status.Kinds) != 1 || status.Kinds[0].Version < saved || status.Kinds[0].Verified != len(machines) {
		w.t.Fatalf("version %d was acknowledged, and the status is %+v", saved, status)
	}
	for _, m := range machines {
		if version, held := status.Kinds[0].Version, m.Rules.Get("flow"); version > 1 && !strings.Contains(held, fmt.Sprintf(`"version-%d"`, version)) {
			w.t.Errorf("%s is verified at version %d, and holds %s", m.Address, version, held)
		}
	}
}
