package skywalking

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

func TestVersion6(t *testing.T) {
	inBubble(t, func(n *node, _ *memstore.Store) {
		n.want(services, `services{name:"shop"} services{name:"支付"}`, ``, `ids{name:"shop" id:2} ids{name:"支付" id:3}`)
		n.want(instances, `instances{service_id:3 uuid:"u" properties{key:"ipv4" value:"a"} properties{key:"ipv4" value:"b"} properties{key:"own" value:"c"}}`,
			``, `ids{name:"u" id:2}`)
		if got := fmt.Sprint(n.record(registry.Instance, 2).Properties); got != "map[ipv4s:a,b own:c]" {
			n.t.Errorf("the properties are %s", got)
		}
		n.want(endpoints, `endpoints{service_id:2 name:"/a" side:SIDE_SERVER}`, ``, `elements{service_id:2 name:"/a" id:2 side:SIDE_SERVER}`)
		n.want(addresses, `addresses:"db:1"`, ``, ``, `ids{name:"db:1" id:2}`)

		time.Sleep(time.Minute)
		n.want(ping, fmt.Sprintf(`instance_id:2 uuid:"u" time:%d`, time.Now().UnixMilli()-500), ``)
		for _, record := range []registry.Record{n.record(registry.Instance, 2), n.record(registry.Service, 3)} {
			if age := time.Since(record.Heartbeat); age != 500*time.Millisecond {
				n.t.Errorf("the heartbeat of %+v is %s old", record, age)
			}
		}
	})
}

func TestAMappingPointsTheStandInsAtTheRealOnes(t *testing.T) {
	inBubble(t, func(n *node, _ *memstore.Store) {
		n.join()
		// Address 2 has the stand-in service 3, so mixing up the two ids shows.
		n.want(addresses, `addresses:"db:1"`, ``, ``, `ids{name:"db:1" id:2}`)
		mapped := func(standIn, service, instance registry.ID) {
			n.t.Helper()
			if s, i := n.record(registry.Service, standIn), n.record(registry.Instance, standIn); s.Mapping != service || i.Mapping != instance || s.Variant != registry.StandIn {
				n.t.Errorf("the stand-ins are %+v and %+v", s, i)
			}
		}
		n.want(mappings, `mappings{instance_id:2 address_id:2}`, ``)
		mapped(3, 2, 2)
		n.want(mappings, `mappings{service_id:2 address_id:2}`, ``)
		mapped(3, 2, registry.None)

		n.fails(mappings, `mappings{service_id:9 address:"db:1"} mappings{service_id:2 address:"new:1"}`, "service 9, which is unknown")
		mapped(4, 2, registry.None)
		n.want(addresses, `addresses:"new:1"`, `ids{name:"new:1" id:3}`)
		n.fails(mappings, `mappings{service_id:2}`, "is empty")
	})
}

func TestVersion5(t *testing.T) {
	inBubble(t, func(n *node, _ *memstore.Store) {
		n.want(application5, `name:"shop"`, ``, `application{name:"shop" id:2}`)
		n.want(instance5, `service_id:2 uuid:"u" host{os:"Linux" name:"h" process:7 ipv4s:"a"}`, `service_id:2`, `service_id:2 instance_id:2`)
		if got := fmt.Sprint(n.record(registry.Instance, 2).Properties); got != "map[host_name:h ipv4s:a os_name:Linux process_no:7]" {
			n.t.Errorf("the properties are %s", got)
		}
		n.want(discovery5, `operations{service_id:2 name:"/a"}`, ``, `elements{id:2 operation{service_id:2 name:"/a"}}`)
		n.want(addresses5, `addresses:"db:1"`, ``, ``, `ids{name:"db:1" id:2}`)
		time.Sleep(time.Minute)
		n.want(heartbeat5, `instance_id:2`, ``)
		n.want(heartbeat5, `instance_id:99`, ``)
		if beat := n.record(registry.Instance, 2).Heartbeat; !beat.Equal(time.Now()) {
			n.t.Errorf("the heartbeat is at %s", beat)
		}
		n.want(endpoints, `endpoints{service_id:2 name:"/a" side:SIDE_SERVER}`, `elements{service_id:2 name:"/a" id:2 side:SIDE_SERVER}`)
	})
}

func TestHTTPRoutes(t *testing.T) {
	inBubble(t, func(n *node, _ *memstore.Store) {
		n.post("/application/register", `["shop"]`, `200 [{"c":"shop","i":0}]`, `200 [{"c":"shop","i":2}]`)
		n.post("/instance/register", `{"ai":2,"au":"u","rt":1,"oi":{"osName":"Linux","hostName":"h","processId":7,"ipv4s":["a"]}}`,
			`200 {"ai":2,"ii":0}`, `200 {"ai":2,"ii":2}`)
		n.post("/networkAddress/register", `["db:1"]`, `200 "i":0`, `200 "i":0`, `200 [{"n":"db:1","i":2}]`)
		n.post("/servicename/discovery", `[{"ai":2,"sn":"/a","st":0},{"ai":2,"sn":"/a","st":1}]`,
			`200 []`, `200 [{"si":2,"el":{"ai":2,"sn":"/a","st":0}},{"si":3,"el":{"ai":2,"sn":"/a","st":1}}]`)
		n.post("/instance/heartbeat", `{"ii":99,"ht":5}`, `200 {}`)
		n.post("/instance/heartbeat", `{"ii":2,"ht":5}`, `200 {}`)
		if record := n.record(registry.Instance, 2); record.Heartbeat.UnixMilli() != 5 || record.Properties["process_no"] != "7" {
			n.t.Errorf("got %+v", record)
		}

		n.post("/application/register", `{`, "400 not this route's JSON")
		n.post("/application/register", strings.Repeat("[", 100_000), "400 max depth")
		n.post("/application/register", `["`+strings.Repeat("x", MaxMessageBytes), "413 8 MiB")
		n.post("/application/register", `[`+strings.Repeat(`"a",`, MaxCallItems)+`"a"]`, "400 the limit is 50000")
		n.post("/instance/register", `{"au":"u"}`, "400 cannot belong to service 0")
		n.post("/instance/register", `{"ai":2}`, "400 is empty")
		n.post("/instance/heartbeat", `{}`, `400 "ii"`)
	})
}

func TestABadItemHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(n *node, _ *memstore.Store) {
		n.join()
		for cause, bad := range map[string]string{
			"service 9, which is unknown": `instances{service_id:9 uuid:"v"}`,
			"longer than 8 KiB":           `instances{service_id:2 uuid:"` + strings.Repeat("x", MaxNameBytes+1) + `"}`,
			"64 KiB of properties":        `instances{service_id:2 uuid:"v" properties{value:"` + strings.Repeat("x", 65<<10) + `"}}`,
		} {
			n.fails(instances, bad, cause)
			n.want(instances, bad+` instances{service_id:2 uuid:"u"}`, `ids{name:"u" id:2}`)
		}
		n.fails(endpoints, `endpoints{service_id:2 name:"/a" side:7}`, `variant "7"`)

		// These are built directly, since parsing their text would take seconds.
		property, err := proto.Marshal(&wire.Instances_Instance{Properties: []*wire.Property{{}}})
		n.must(err)
		crowded := &wire.Instances_Instance{}
		crowded.ProtoReflect().SetUnknown(bytes.Repeat(property, 3<<20))
		for _, c := range []struct {
			path, cause string
			request     proto.Message
		}{
			{services.path, "the limit is 8 MiB", &wire.Services{Services: []*wire.Services_Service{{Name: strings.Repeat("x", MaxMessageBytes)}}}},
			{instances.path, "so many values", &wire.Instances{Instances: []*wire.Instances_Instance{crowded}}},
		} {
			if err := n.Invoke(n.ctx, c.path, c.request, &wire.Ids{}); err == nil || !strings.Contains(err.Error(), c.cause) {
				n.t.Errorf("%s: got %v, want %q", c.path, err, c.cause)
			}
		}
	})
}

func TestTheTokenGuardsEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := startNode(t, registry.Config{Documents: memstore.New()}, "secret")
		n.ctx = metadata.AppendToOutgoingContext(t.Context(), "authentication", "secreT")
		for _, r := range []rpc{services, instances, endpoints, addresses, mappings, ping, application5, instance5, heartbeat5, discovery5, addresses5} {
			n.fails(r, ``, "Unauthenticated")
		}
		for pattern := range new(Server).Routes() {
			n.post(strings.TrimPrefix(pattern, "POST "), `[]`, "401 --agent-token")
		}
		n.ctx = metadata.AppendToOutgoingContext(t.Context(), "authentication", "secret")
		n.join()
	})
}
