package skywalking

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/muster-metrics/muster/internal/util/bodies"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

// frameHeaderBytes is the size of the header before a gRPC message. A header of zeros is a whole empty message.
const frameHeaderBytes = 5

// refusedKey is the context key for the gRPC status of a request whose body was refused.
type refusedKey struct{}

func tokenOf(r *http.Request) string { return strings.Join(r.Header.Values(tokenKey), ",") }

// receive reads a request's body into memory, if it has the token. Otherwise, or if the body is
// refused, the returned request has an empty gRPC message in its place, and serve gives the cause.
func (s *Server) receive(w http.ResponseWriter, r *http.Request, limit bodies.Limit) (_ *http.Request, release func()) {
	ctx := r.Context()
	if s.accepts(tokenOf(r)) {
		_, release, refused := bodies.Read(w, r, limit)
		if refused == nil {
			return r, release
		}
		code := codes.InvalidArgument
		switch refused.Status {
		case http.StatusRequestEntityTooLarge:
			code = codes.ResourceExhausted
		case http.StatusServiceUnavailable:
			code = codes.Unavailable
		}
		ctx = context.WithValue(ctx, refusedKey{}, status.Error(code, refused.Cause))
	}
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(make([]byte, frameHeaderBytes)))
	return r, func() {}
}

// GRPCHandler serves the calls of GRPC from an HTTP/2 server. It reads a message only if the
// call has the token, and refuses one that is compressed or would take too much memory.
func (s *Server) GRPCHandler() http.Handler {
	server, inputs := s.GRPC(), inputTypes()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if input := inputs[r.URL.Path]; input == nil {
			r.Body = http.NoBody // such as a stream of traces, which gRPC then refuses at once
		} else {
			cost := func(body []byte) int64 { return bodies.Protobuf(input, body[min(len(body), frameHeaderBytes):]) }
			var release func()
			r, release = s.receive(w, r, bodies.Limit{MaxBytes: frameHeaderBytes + MaxMessageBytes, Cost: cost})
			defer release()
		}
		server.ServeHTTP(w, r)
	})
}

// inputTypes returns the type of each call's request, by its path.
func inputTypes() map[string]protoreflect.MessageDescriptor {
	inputs, services := map[string]protoreflect.MessageDescriptor{}, wire.File_registry_skywalking_internal_wire_services_proto.Services()
	for i := range services.Len() {
		service := services.Get(i)
		for j := range service.Methods().Len() {
			method := service.Methods().Get(j)
			inputs["/"+string(service.FullName())+"/"+string(method.Name())] = method.Input()
		}
	}
	return inputs
}
