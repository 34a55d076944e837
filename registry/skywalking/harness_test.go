package skywalking

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

// A node is a server and an agent's connection to it, under a fake clock.
type node struct {
	*grpc.ClientConn
	t        *testing.T
	ctx      context.Context
	registry *registry.Registry
	routes   *http.ServeMux
	metrics  *prometheus.Registry
	logs     *observer.ObservedLogs
}

// inBubble gives the test an empty store and a node on it.
func inBubble(t *testing.T, test func(*node, *memstore.Store)) {
	synctest.Test(t, func(t *testing.T) {
		documents := memstore.New()
		test(startNode(t, registry.Config{Documents: documents}, ""), documents)
	})
}

func startNode(t *testing.T, config registry.Config, token string) *node {
	core, logs := observer.New(zap.WarnLevel)
	n := &node{t: t, ctx: t.Context(), routes: http.NewServeMux(), metrics: prometheus.NewRegistry(), logs: logs}
	config.Metrics = n.metrics
	n.registry = registry.New(config)
	go n.registry.Run(t.Context())
	server := New(Config{Registry: n.registry, Token: token, Metrics: n.metrics, Log: zap.New(core)})
	for pattern, handler := range server.Routes() {
		n.routes.Handle(pattern, handler)
	}
	listener, rpcServer := bufconn.Listen(1<<20), &http.Server{Handler: server.GRPCHandler(), Protocols: new(http.Protocols)}
	rpcServer.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = rpcServer.Serve(listener) }()
	var err error
	n.ClientConn, err = grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return listener.Dial() }))
	n.must(err)
	t.Cleanup(func() { n.must(n.Close()); n.must(rpcServer.Close()) })
	return n
}

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

// An rpc is a path and the types of its request and reply.
type rpc struct {
	path           string
	request, reply proto.Message
}

var (
	services     = rpc{"/Register/doServiceRegister", &wire.Services{}, &wire.Ids{}}
	instances    = rpc{"/Register/doServiceInstanceRegister", &wire.Instances{}, &wire.Ids{}}
	endpoints    = rpc{"/Register/doEndpointRegister", &wire.Endpoints{}, &wire.EndpointIds{}}
	addresses    = rpc{"/Register/doNetworkAddressRegister", &wire.Addresses{}, &wire.Ids{}}
	mappings     = rpc{"/Register/doServiceAndNetworkAddressMappingRegister", &wire.Mappings{}, &wire.Commands{}}
	ping         = rpc{"/ServiceInstancePing/doPing", &wire.Ping{}, &wire.Commands{}}
	application5 = rpc{"/ApplicationRegisterService/applicationCodeRegister", &wire.Application{}, &wire.ApplicationId{}}
	instance5    = rpc{"/InstanceDiscoveryService/registerInstance", &wire.Agent{}, &wire.AgentId{}}
	heartbeat5   = rpc{"/InstanceDiscoveryService/heartbeat", &wire.Ping{}, &wire.Empty{}}
	discovery5   = rpc{"/ServiceNameDiscoveryService/discovery", &wire.Operations{}, &wire.OperationIds{}}
	addresses5   = rpc{"/NetworkAddressRegisterService/batchRegister", &wire.Addresses{}, &wire.Ids{}}
)

func (n *node) parse(kind proto.Message, text string) proto.Message {
	n.t.Helper()
	message := kind.ProtoReflect().New().Interface()
	n.must(prototext.Unmarshal([]byte(text), message))
	return message
}

// call sends a request in text format, and lets the pipeline come to rest.
func (n *node) call(r rpc, request string) (proto.Message, error) {
	n.t.Helper()
	defer synctest.Wait()
	reply := n.parse(r.reply, "")
	return reply, n.Invoke(n.ctx, r.path, n.parse(r.request, request), reply)
}

// want repeats the request once for each reply.
func (n *node) want(r rpc, request string, replies ...string) {
	n.t.Helper()
	for i, reply := range replies {
		if got, err := n.call(r, request); err != nil || !proto.Equal(got, n.parse(r.reply, reply)) {
			n.t.Fatalf("%s, poll %d: got {%.300v}, %v; want {%.300s}", r.path, i+1, got, err, reply)
		}
	}
}

func (n *node) fails(r rpc, request, cause string) {
	n.t.Helper()
	if _, err := n.call(r, request); err == nil || !strings.Contains(err.Error(), cause) {
		n.t.Errorf("%s: got %v, want %q", r.path, err, cause)
	}
}

// post repeats the request once for each reply, which is a status and part of the body.
func (n *node) post(path, body string, replies ...string) {
	n.t.Helper()
	for i, reply := range replies {
		recorder := httptest.NewRecorder()
		n.routes.ServeHTTP(recorder, httptest.NewRequest(http.MethodPost, path, strings.NewReader(body)))
		synctest.Wait()
		status, text, _ := strings.Cut(reply, " ")
		if strconv.Itoa(recorder.Code) != status || !strings.Contains(recorder.Body.String(), text) {
			n.t.Fatalf("%s, poll %d: got %d %s, want %s", path, i+1, recorder.Code, recorder.Body, reply)
		}
	}
}

// join registers service 2 and its instance 2, "u".
func (n *node) join() {
	n.t.Helper()
	n.want(services, `services{name:"shop"}`, ``, `ids{name:"shop" id:2}`)
	n.want(instances, `instances{service_id:2 uuid:"u"}`, ``, `ids{name:"u" id:2}`)
}

func (n *node) record(kind registry.Kind, id registry.ID) registry.Record {
	n.t.Helper()
	dictionary, err := n.registry.Dictionary(n.ctx)
	n.must(err)
	records, err := dictionary.ReadIDs(n.ctx, kind, id)
	if err != nil || len(records) != 1 {
		n.t.Fatalf("%s %d is %+v, %v", kind, id, records, err)
	}
	return records[0]
}

// counted returns the sum of a counter's series that have the label value.
func (n *node) counted(name, value string) (sum float64) {
	families, err := n.metrics.Gather()
	n.must(err)
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if family.GetName() == name && label.GetValue() == value {
					sum += series.GetCounter().GetValue()
				}
			}
		}
	}
	return sum
}
