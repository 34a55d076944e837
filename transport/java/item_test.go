package java_test

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/link"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/transport"
)

var loopback = netip.MustParseAddr("127.0.0.1")

func TestTheItemOutlastsZooKeepersFaults(t *testing.T) {
	t.Parallel()
	ensemble := zkserver.New(t, zkserver.Options{})
	s, wire := newSite(t, ensemble), link.New(t, ensemble.Addrs()[0])
	wire.Blackhole()
	service := s.start("muster.zookeeper="+wire.Addr(), "muster.session.timeout.ms=4000")
	s.awaitText(service.Record, "no contact with ZooKeeper")
	s.awaitTraffic(service)

	t.Log("the service comes before any node, and makes the tree")
	wire.Heal()
	s.awaitText(service.Record, "announced as")
	item, _ := s.awaitItem(time.Time{})

	t.Log("its session expires")
	wire.Cut()
	clustertest.AwaitState(t, s.session().Watch(t.Context(), transport.ItemsDir))
	wire.Heal()
	item, _ = s.awaitItem(item.Created)

	t.Log("the server is wiped, and refuses clients that have seen later transactions")
	for i := range 200 {
		clustertest.Commit(t, s.session(), cluster.Create(fmt.Sprint("/filler/", i), nil))
	}
	clustertest.Commit(t, s.session(), cluster.Delete(transport.ItemsDir+"/"+item.Name, cluster.AnyVersion))
	item, _ = s.awaitItem(item.Created)
	s.must(errors.Join(ensemble.Wipe(), ensemble.Restart(t.Context())))
	s.awaitItem(item.Created)

	t.Log("it stops while ZooKeeper is silent")
	wire.Blackhole()
	s.awaitTraffic(service)
	s.must(service.Stop(t.Context()))
	for line := range strings.Lines(service.Output()) {
		if line != "The shop is open.\n" && !strings.HasPrefix(line, "INFO: Sentinel log") {
			t.Errorf("the host's output has %q", line)
		}
	}
}

func TestTheItemReplacesWhatIsThereAndGoesAtACleanStop(t *testing.T) {
	t.Parallel()
	s := newSite(t, zkserver.New(t, zkserver.Options{}))
	ports, err := daemon.FreePorts(1)
	s.must(err)
	samePort := fmt.Sprint("csp.sentinel.api.port=", ports[0])
	key := transport.ItemsDir + "/" + transport.Machine{App: app, IP: loopback, Port: uint16(ports[0])}.Item()

	t.Log("a heartbeat has made a persistent item")
	clustertest.Commit(t, s.session(), cluster.Create(key, nil))
	states := s.session().Watch(t.Context(), transport.ItemsDir)
	awaitSuccessor := func(old cluster.Entry) cluster.Entry {
		t.Helper()
		return clustertest.Await(t, states, func(items []cluster.Entry) bool {
			if len(items) != 1 {
				t.Fatalf("the machine does not have one item throughout: %+v", items)
			}
			return items[0].Ephemeral && items[0].Created.After(old.Created)
		})[0]
	}
	crashed := s.start(samePort)
	item := awaitSuccessor(cluster.Entry{})

	t.Log("a crash has left an ephemeral one")
	crashed.Kill()
	service := s.start(samePort)
	item = awaitSuccessor(item)

	t.Log("a live rival is left alone until it lets go")
	s.awaitText(service.Record, "announced as")
	clustertest.Commit(t, s.session(), cluster.Delete(key, cluster.AnyVersion), cluster.CreateEphemeral(key, nil))
	s.awaitText(service.Record, "another live process has taken")
	s.awaitTraffic(service)
	if !clustertest.Get(t, s.session(), key).Mine {
		t.Error("the rival has lost its item")
	}
	clustertest.Commit(t, s.session(), cluster.Delete(key, cluster.AnyVersion))
	s.awaitItem(item.Created)

	s.must(service.Stop(t.Context()))
	clustertest.WantNames(t, s.session(), transport.ItemsDir)
}
