package faults

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

func TestFoundingScenario(t *testing.T) {
	turns.Take(t)
	s := site{start(t, rig.Options{
		Nodes: [][]string{{"--roles=console,registry"}, {"--roles=fetcher"}, {"--roles=fetcher"}}, HeartbeatTimeout: 20 * time.Second,
	}), t}
	console, doomed, survivor := s.Nodes[0], s.Nodes[1], s.Nodes[2]
	wire := link.New(t, s.ZooKeeper.Addrs()[0])
	search, cart, pay := s.startGo("search"), s.startJava("cart"), s.startJava("pay")
	shop := s.startJava("shop", "muster.zookeeper="+wire.Addr(), "muster.session.timeout.ms=6000")
	all := []string{"cart", "pay", "search", "shop"}

	t.Log("the tree shows four items, four shards and two workers")
	s.awaitItems(all...)
	s.awaitShards(all, doomed, survivor)
	s.awaitWhole(cart, pay, search, shop)
	hostnames := map[string]string{}
	for _, app := range all {
		hostnames[app] = awaitTarget(t, s.Rig, console, app, pulled).Hostname
		s.awaitLog("machine arrived", `"`+app+`"`, `"own_item"`)
	}

	s.awaitWhole(cart, pay, search, shop) // a service's first blocks carry no anchor for the next owner

	t.Log("a fetcher is killed")
	doomed.Kill()
	s.awaitShards(all, survivor)

	t.Log("a service's session expires")
	wire.Cut()
	s.awaitItems("cart", "pay", "search")
	wire.Heal()
	s.awaitItems(all...)
	read := s.awaitWhole(cart, pay, search, shop)

	t.Log("a service stops, and its shard goes")
	must(t, pay.stop(t.Context()))
	stopped := time.Now().Unix()
	s.awaitItems("cart", "search", "shop")
	s.awaitShards([]string{"cart", "search", "shop"}, survivor)
	s.awaitOneStay("pay", hostnames["pay"], store.DepartureWithdrawn)

	t.Log("the store equals each log, but for the unread tail")
	var gaps []muster.Gap
	s.await(func() (err error) {
		if gaps, err = s.gaps(pay); len(gaps) == 0 {
			return errors.Join(errors.New("the stopped service has no gap"), err)
		}
		return nil
	})
	// The last window that was read is not known to be whole, and the JVM exits a moment after it withdraws.
	tail := gaps[0].Range()
	if len(gaps) != 1 || gaps[0].Cause != "unread_tail" || tail.First <= read-5 || tail.Last < stopped-2 {
		t.Fatalf("it was read through second %d and stopped in %d, and has the gaps %+v", read, stopped, gaps)
	}
	s.awaitStored(pay, tail.First-1)
	s.awaitWhole(cart, search, shop)
	for _, app := range []string{"cart", "search", "shop"} {
		s.awaitOneStay(app, hostnames[app], "")
	}
}

// awaitShards waits until the nodes are the fetch job's only workers, and share
// one shard for each app evenly.
func (s site) awaitShards(apps []string, nodes ...*rig.Node) {
	s.t.Helper()
	const job = shard.Dir("/jobs/fetch")
	s.await(func() error {
		session, err := s.Session(s.t.Context())
		if err != nil {
			return err
		}
		workers, workersErr := job.Workers(s.t.Context(), session)
		shares, sharesErr := job.Assignment(s.t.Context(), session)
		if err := errors.Join(workersErr, sharesErr); err != nil {
			return err
		}
		var names []string
		for _, one := range slices.Concat(slices.Collect(maps.Values(shares))...) {
			names = append(names, one.Name)
		}
		uneven := slices.ContainsFunc(nodes, func(node *rig.Node) bool { return len(shares[node.WorkerID()]) != len(apps)/len(nodes) })
		if len(workers) != len(nodes) || uneven || !slices.Equal(appsOf(names), apps) {
			return fmt.Errorf("the workers are %+v, and the shards %s", workers, shares)
		}
		return nil
	})
}

func TestJavaServicesThatStartWhileZooKeeperIsDown(t *testing.T) {
	turns.Take(t)
	s := site{start(t, rig.Options{ZooKeeper: zkserver.New(t, zkserver.Options{}), Nodes: make([][]string, 1), HeartbeatTimeout: time.Minute}), t}
	node, wire := s.Nodes[0], link.New(t, s.ZooKeeper.Addrs()[0])
	s.ZooKeeper.Kill()
	wire.Cut()
	shop := s.startJava("shop", "muster.session.timeout.ms=10000")
	migrating := s.startJava("migrating", "muster.zookeeper="+wire.Addr(), "csp.sentinel.dashboard.server="+node.Addr)
	s.await(func() error {
		served, err := shop.logged(oracle.Range{Last: time.Now().Unix() - 3})
		if len(served) == 0 {
			return errors.Join(errors.New("the service has served no call"), err)
		}
		return nil
	})

	t.Log("they appear once it is back: one by our jar, and one so far by its heartbeat")
	must(t, s.ZooKeeper.Restart(t.Context()))
	s.awaitWhole(shop, migrating)
	s.awaitLog("machine arrived", `"migrating"`, `"heartbeat"`)

	t.Log("with heartbeat and jar it is one machine")
	wire.Heal()
	s.awaitItems("migrating", "shop")
	both := time.Now()
	machine := awaitTarget(t, s.Rig, node, "migrating", func(target muster.Target) bool { return pulled(target) && target.LastHeartbeat.After(both) })
	s.awaitItems("migrating", "shop")

	t.Log("broken items are reported, and harm no other")
	s.wantBrokenItemsReported()
	s.awaitShards([]string{"migrating", "shop"}, node)
	s.awaitWhole(shop, migrating)
	s.awaitOneStay("migrating", machine.Hostname, "")
}

// wantBrokenItemsReported writes what a home-made transport might.
func (s site) wantBrokenItemsReported() {
	s.t.Helper()
	conn, _, err := zk.Connect(s.ZooKeeper.Addrs(), 40*time.Second, zk.WithLogger(zap.NewStdLog(zap.NewNop())))
	must(s.t, err)
	s.t.Cleanup(conn.Close)
	const sound = `{"app":"shop","ip":"127.0.0.1","port":2}`
	open, closed := zk.WorldACL(zk.PermAll), zk.DigestACL(zk.PermAll, "another", "identity")
	for name, item := range map[string]struct {
		data, fault string
		access      []zk.ACL
	}{
		"shop@127.0.0.1:1": {`{"app":"shop",`, "not a machine as JSON", open},
		"shop@127.0.0.1:2": {sound, "no data that Muster may read", closed},
		"商店@127.0.0.1:2":   {sound, "percent-encode the app", open},
	} {
		_, err := conn.Create("/"+s.Appname+transport.ItemsDir+"/"+name, []byte(item.data), zk.FlagEphemeral, item.access)
		must(s.t, err)
		s.awaitLog("ignoring an item", name, item.fault)
		type ignored struct{ Item, Error string }
		list, err := muster.JSON[struct {
			Targets []muster.Target
			Ignored []ignored
		}](s.t.Context(), s.Nodes[0].Client, "/api/v1/targets")
		if err != nil || len(list.Targets) != 2 || !slices.ContainsFunc(list.Ignored, func(i ignored) bool { return i.Item == name && strings.Contains(i.Error, item.fault) }) {
			s.t.Fatalf("with %s the targets are %+v (%v)", name, list, err)
		}
	}
}
