package skywalking

import (
	"context"
	"path"
	"strings"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

// GRPC returns a new gRPC server with the calls of both versions, and no others. It reads each
// message before it checks the token, and under no memory budget; GRPCHandler does better.
func (s *Server) GRPC(options ...grpc.ServerOption) *grpc.Server {
	admit := func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
		token := strings.Join(metadata.ValueFromIncomingContext(ctx, tokenKey), ",")
		err = s.serve(ctx, path.Base(info.FullMethod), token, func(ctx context.Context) (err error) {
			reply, err = handle(ctx, request)
			return err
		})
		return reply, err
	}
	server := grpc.NewServer(append([]grpc.ServerOption{grpc.MaxRecvMsgSize(MaxMessageBytes), grpc.ChainUnaryInterceptor(admit)}, options...)...)
	wire.RegisterRegisterServer(server, version6{})
	wire.RegisterServiceInstancePingServer(server, version6{})
	wire.RegisterApplicationRegisterServiceServer(server, version5{})
	wire.RegisterInstanceDiscoveryServiceServer(server, version5{})
	wire.RegisterServiceNameDiscoveryServiceServer(server, version5{})
	wire.RegisterNetworkAddressRegisterServiceServer(server, version5{})
	return server
}

// known builds the reply for the names that have an id. It leaves the others out, since some agents would use 0
// as an id.
func known(names []string, ids []registry.ID) *wire.Ids {
	reply := &wire.Ids{}
	for i, id := range ids {
		if id != registry.None {
			reply.Ids = append(reply.Ids, &wire.NameAndId{Name: names[i], Id: int32(id)})
		}
	}
	return reply
}

type version6 struct{}

func (version6) DoServiceRegister(ctx context.Context, request *wire.Services) (*wire.Ids, error) {
	names := each(request.GetServices(), (*wire.Services_Service).GetName)
	ids, err := callOf(ctx).services(ctx, names)
	return known(names, ids), err
}

func (version6) DoServiceInstanceRegister(ctx context.Context, request *wire.Instances) (*wire.Ids, error) {
	ids, err := callOf(ctx).instances(ctx, request.GetInstances())
	return known(each(request.GetInstances(), (*wire.Instances_Instance).GetUuid), ids), err
}

func (version6) DoEndpointRegister(ctx context.Context, request *wire.Endpoints) (*wire.EndpointIds, error) {
	ids, err := callOf(ctx).endpoints(ctx, request.GetEndpoints())
	reply := &wire.EndpointIds{}
	for i, id := range ids {
		if e := request.GetEndpoints()[i]; id != registry.None {
			reply.Elements = append(reply.Elements, &wire.EndpointIds_Element{ServiceId: e.GetServiceId(), Name: e.GetName(), Id: int32(id), Side: e.GetSide()})
		}
	}
	return reply, err
}

func (version6) DoNetworkAddressRegister(ctx context.Context, request *wire.Addresses) (*wire.Ids, error) {
	ids, err := callOf(ctx).addresses(ctx, request.GetAddresses())
	return known(request.GetAddresses(), ids), err
}

func (version6) DoServiceAndNetworkAddressMappingRegister(ctx context.Context, request *wire.Mappings) (*wire.Commands, error) {
	return &wire.Commands{}, callOf(ctx).mapAddresses(ctx, request.GetMappings())
}

// DoPing tells an agent with an unknown id to register again. A store that is down gives an error instead, since
// an agent waits ten minutes after a reset.
func (version6) DoPing(ctx context.Context, request *wire.Ping) (*wire.Commands, error) {
	if valid, err := callOf(ctx).ping(ctx, request); valid || err != nil {
		return &wire.Commands{}, err
	}
	return &wire.Commands{Commands: []*wire.Commands_Command{{
		Name: "ServiceMetadataReset", Arguments: []*wire.Property{{Key: "SerialNumber", Value: uuid.NewString()}},
	}}}, nil
}
