package skywalking

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
	"github.com/muster-metrics/muster/store"
)

// Each test here covers a known fault of SkyWalking 6's own inventory. The replication of the counter needs a
// real server, and is tested in internal/test/faults.

// stalling holds one write to a collection until it is released.
type stalling struct {
	*memstore.Store
	collection store.Collection
	skip       int
	release    chan struct{}
}

func (s *stalling) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	if collection == s.collection {
		s.skip--
		if s.skip == -1 {
			<-s.release
		}
	}
	return s.Store.Swap(ctx, collection, documents)
}

// stalled returns a second node, whose registration of the service stops before
// a write to the collection, and the means to let it go on.
func stalled(n *node, documents *memstore.Store, name string, collection store.Collection, skip int) (other *node, release func()) {
	n.want(services, `services{name:"first"}`, ``, `ids{name:"first" id:2}`)
	slow := &stalling{documents, collection, skip, make(chan struct{})}
	other = startNode(n.t, registry.Config{Documents: slow}, "")
	other.want(services, fmt.Sprintf(`services{name:%q}`, name), ``, ``)
	return other, func() { close(slow.release); synctest.Wait() }
}

func TestIDsStayUniqueWithConcurrentAndStalledWriters(t *testing.T) {
	inBubble(t, func(n *node, documents *memstore.Store) {
		// It has reserved id 3. The counter is then lost, so the other node reserves 3 too.
		other, release := stalled(n, documents, "slow", "inventory", 0)
		documents.Drop("register_lock")
		time.Sleep(5 * time.Second)
		n.want(services, `services{name:"quick"}`, ``, `ids{name:"quick" id:3}`)
		release()
		other.want(services, `services{name:"slow"} services{name:"quick"}`, `ids{name:"slow" id:4} ids{name:"quick" id:3}`)
	})
}

func TestTheLoserOfARaceAdoptsTheStoredID(t *testing.T) {
	inBubble(t, func(n *node, documents *memstore.Store) {
		other, release := stalled(n, documents, "shop", "inventory", 1)
		n.want(services, `services{name:"shop"}`, ``, `ids{name:"shop" id:4}`)
		release()
		other.want(services, `services{name:"shop"}`, `ids{name:"shop" id:4}`)
		if lost := other.counted("muster_registry_persistent_total", "name_conflict"); lost != 1 || n.record(registry.Service, 4).Name != "shop" {
			n.t.Errorf("the slower node counts %v lost races", lost)
		}
	})
}

var errDown = errors.New("the store is down")

func TestConflictsAreRetriedAndCountedApartFromOutages(t *testing.T) {
	inBubble(t, func(n *node, documents *memstore.Store) {
		other, release := stalled(n, documents, "slow", "register_lock", 0)
		n.want(services, `services{name:"quick"}`, ``, `ids{name:"quick" id:3}`)
		release()
		other.want(services, `services{name:"slow"}`, `ids{name:"slow" id:4}`)

		documents.SetFault(func(string, store.Collection) error { return errDown })
		other.want(services, `services{name:"slow"} services{name:"new"}`, `ids{name:"slow" id:4}`)
		conflicts, outages := other.counted("muster_registry_persistent_total", "lock_conflict"), other.counted("muster_agent_skipped_total", "unavailable")
		if conflicts != 1 || outages != 1 || other.logs.Len() != 1 {
			n.t.Errorf("got %v conflicts, %v outages and the log %v", conflicts, outages, other.logs.All())
		}
	})
}

func TestALostCounterRestartsFromTheHighestID(t *testing.T) {
	inBubble(t, func(n *node, documents *memstore.Store) {
		n.join()
		documents.Drop("register_lock")
		n.want(services, `services{name:"next"}`, ``, `ids{name:"next" id:3}`)
		if lost := n.counted("muster_registry_persistent_total", "name_conflict"); lost > 0 {
			n.t.Error("an old id was tried again")
		}
	})
}

func TestAgentsAreResetAfterTheInventoryIsDeleted(t *testing.T) {
	inBubble(t, func(n *node, documents *memstore.Store) {
		resets := func(request string) {
			n.t.Helper()
			reply, err := n.call(ping, request)
			commands := reply.(*wire.Commands).GetCommands()
			if err != nil || len(commands) != 1 || commands[0].GetName() != "ServiceMetadataReset" || len(commands[0].GetArguments()[0].GetValue()) != 36 {
				n.t.Errorf("got %v, %v", reply, err)
			}
		}
		n.join()
		n.want(ping, `instance_id:2 uuid:"u"`, ``)
		documents.SetFault(func(string, store.Collection) error { return errDown })
		n.fails(ping, `instance_id:3 uuid:"v"`, "Unavailable")
		documents.SetFault(nil)

		documents.Drop("inventory")
		time.Sleep(3 * time.Second)
		resets(`instance_id:2 uuid:"u"`)
		n.want(services, `services{name:"shop"}`, ``, `ids{name:"shop" id:2}`)
		n.want(instances, `instances{service_id:2 uuid:"newcomer"}`, ``, `ids{name:"newcomer" id:2}`)
		resets(`instance_id:2 uuid:"u"`)
	})
}

func TestNamesAreCappedPerService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startNode(t, registry.Config{Documents: memstore.New(), MaxEndpoints: 1}, "")
		n.want(services, `services{name:"a"} services{name:"b"}`, ``, `ids{name:"a" id:2} ids{name:"b" id:3}`)
		n.want(endpoints, `endpoints{service_id:2 name:"/1"} endpoints{service_id:2 name:"/2"} endpoints{service_id:3 name:"/2"}`,
			``, `elements{service_id:2 name:"/1" id:2} elements{service_id:2 name:"/2" id:-1} elements{service_id:3 name:"/2" id:3}`)
	})
}

func TestClientEndpointsHaveTheirOwnCapAndRefusalsAreLoggedRarely(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startNode(t, registry.Config{Documents: memstore.New(), MaxEndpoints: 1}, "")
		n.join()
		// Each side has an id, so the agent stops asking, and a cap of its own.
		n.want(endpoints, `endpoints{service_id:2 name:"/a"} endpoints{service_id:2 name:"/a" side:SIDE_SERVER}`,
			``, `elements{service_id:2 name:"/a" id:2} elements{service_id:2 name:"/a" id:3 side:SIDE_SERVER}`)
		for range 90 {
			n.fails(endpoints, `endpoints{service_id:9 name:"/a"}`, "unknown")
			time.Sleep(time.Second)
		}
		if n.logs.Len() != 2 {
			t.Errorf("90 s of refusals made %d log lines", n.logs.Len())
		}
	})
}

func TestLongAndOddNamesGetSafeDocumentIDs(t *testing.T) {
	inBubble(t, func(n *node, documents *memstore.Store) {
		name := strings.Repeat("../?#% 名", 600)
		n.want(services, fmt.Sprintf(`services{name:%q}`, name), ``, fmt.Sprintf(`ids{name:%q id:2}`, name))
		stored, err := documents.List(n.ctx, "inventory", store.DocumentFilter{})
		n.must(err)
		for _, document := range stored {
			if len(document.ID) > 512 || strings.ContainsAny(document.ID, "/?#% ") {
				n.t.Errorf("a document's id is %.80q", document.ID)
			}
		}
	})
}

func TestHeartbeatsAreClampedToServerTime(t *testing.T) {
	inBubble(t, func(n *node, _ *memstore.Store) {
		n.join()
		for _, ahead := range []time.Duration{24 * time.Hour, 0} {
			time.Sleep(time.Minute)
			n.want(ping, fmt.Sprintf(`instance_id:2 uuid:"u" time:%d`, time.Now().Add(ahead).UnixMilli()), ``)
			if beat := n.record(registry.Instance, 2).Heartbeat; !beat.Equal(time.Now()) {
				n.t.Errorf("the heartbeat is at %s, and it is %s", beat, time.Now())
			}
		}
	})
}

func TestHeartbeatsAreMergedAndAFullQueueShedsLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("it fills the queue")
	}
	synctest.Test(t, func(t *testing.T) {
		documents, gate := memstore.New(), make(chan struct{})
		inCharge, batches := registry.New(registry.Config{Documents: documents}), make(chan int, 100)
		n := startNode(t, registry.Config{Documents: documents, Remote: func(ctx context.Context, batch registry.Batch) ([]registry.ID, error) {
			if batch.Kind == registry.Endpoint {
				<-gate
				return nil, errDown
			}
			batches <- len(batch.Keys)
			return inCharge.Persist(ctx, batch)
		}}, "")
		defer close(gate)
		n.join()
		for range 100 {
			n.want(ping, `instance_id:2 uuid:"u"`, ``)
			time.Sleep(300 * time.Millisecond)
		}
		if len(batches) > 2+2*4 {
			t.Errorf("30 s of pings made %d batches", len(batches)-2)
		}

		// Behind a stuck writer the queue fills. Calls still return at once, and pings go through.
		began, large := time.Now(), strings.Repeat("x", MaxNameBytes-10)
		for round := 0; n.counted("muster_agent_skipped_total", "queue_full") == 0; round++ {
			request := &wire.Endpoints{}
			for i := range 900 {
				request.Endpoints = append(request.Endpoints, &wire.Endpoints_Endpoint{ServiceId: 2, Name: fmt.Sprint(large, round, "/", i)})
			}
			n.must(n.Invoke(n.ctx, endpoints.path, request, &wire.EndpointIds{}))
			if round > 20 {
				t.Fatal("the queue has no bound")
			}
		}
		n.want(ping, `instance_id:2 uuid:"u"`, ``)
		if waited := time.Since(began); waited > 0 {
			t.Errorf("calls waited for %s on the fake clock", waited)
		}
		if merged := n.counted("muster_registry_distinct_total", "merged"); merged < 150 {
			t.Errorf("only %v heartbeats were merged", merged)
		}
	})
}
