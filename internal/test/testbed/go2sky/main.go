// Command go2sky makes every SkyWalking 6 call through a client that we did not
// write, prints the answers as JSON, and goes on pinging until it is killed. It
// is a module of its own, because it needs an old gRPC.
package main

import (
	"context"
	"encoding/json"
	"io"
	"log"
	"os"
	"time"

	"github.com/SkyAPM/go2sky"
	"github.com/SkyAPM/go2sky/reporter"
	"github.com/SkyAPM/go2sky/reporter/grpc/common"
	"github.com/SkyAPM/go2sky/reporter/grpc/register"
	"google.golang.org/grpc"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func poll[T any](ask func() []T) T {
	for {
		if found := ask(); len(found) > 0 {
			return found[0]
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	address := os.Args[1]
	agent := must(reporter.NewGRPCReporter(address, reporter.WithPingInterval(time.Second), reporter.WithLogger(log.New(io.Discard, "", 0))))
	must(go2sky.NewTracer("traced", go2sky.WithReporter(agent), go2sky.WithInstance("uuid-1"))).WaitUntilRegister()

	// The reporter makes three of the calls, and its stubs make the rest.
	conn := must(grpc.Dial(address, grpc.WithInsecure()))
	stubs := register.NewRegisterClient(conn)
	service := poll(func() []*common.KeyIntValuePair {
		return must(stubs.DoServiceRegister(ctx, &register.Services{Services: []*register.Service{{ServiceName: "traced"}}})).Services
	}).Value
	endpoint := poll(func() []*register.EndpointMappingElement {
		request := &register.Endpoint{ServiceId: service, EndpointName: "查询/{id}", From: common.DetectPoint_server}
		return must(stubs.DoEndpointRegister(ctx, &register.Endpoints{Endpoints: []*register.Endpoint{request}})).Elements
	})
	peer := poll(func() []*common.KeyIntValuePair {
		return must(stubs.DoNetworkAddressRegister(ctx, &register.NetAddresses{Addresses: []string{"db:5432"}})).AddressIds
	})
	must(stubs.DoServiceAndNetworkAddressMappingRegister(ctx, &register.ServiceAndNetworkAddressMappings{
		Mappings: []*register.ServiceAndNetworkAddressMapping{{ServiceId: service, NetworkAddressId: peer.Value}},
	}))
	reset := must(register.NewServiceInstancePingClient(conn).DoPing(ctx, &register.ServiceInstancePingPkg{ServiceInstanceId: 2, ServiceInstanceUUID: "another"})).Commands[0]

	must(0, json.NewEncoder(os.Stdout).Encode(map[string]any{
		"service": service, "endpoint": endpoint, "address": peer, "command": reset.Command + " " + reset.Args[0].Key,
	}))
	<-ctx.Done()
}
