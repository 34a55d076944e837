package skywalking

import (
	"context"
	"encoding/json"
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-metrics/muster/internal/util/bodies"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

// Routes returns the handlers of the HTTP routes, by http.ServeMux pattern.
func (s *Server) Routes() map[string]http.Handler {
	return map[string]http.Handler{
		"POST /application/register":    route(s, registerApplications),
		"POST /instance/register":       route(s, registerAgent),
		"POST /instance/heartbeat":      route(s, heartbeat),
		"POST /networkAddress/register": route(s, registerAddresses),
		"POST /servicename/discovery":   route(s, discover),
	}
}

var httpStatuses = map[codes.Code]int{
	codes.OK: http.StatusOK, codes.InvalidArgument: http.StatusBadRequest, codes.Unauthenticated: http.StatusUnauthorized,
	codes.ResourceExhausted: http.StatusRequestEntityTooLarge, codes.Unavailable: http.StatusServiceUnavailable,
}

func route[In, Out any](s *Server, answer func(context.Context, In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var in In
		var out Out
		r, release := s.receive(w, r, bodies.Limit{MaxBytes: MaxMessageBytes, Cost: bodies.TypedJSON})
		defer release()
		err := s.serve(r.Context(), r.Pattern, tokenOf(r), func(ctx context.Context) error {
			err := json.NewDecoder(r.Body).Decode(&in)
			if err != nil {
				return refusal("the body is not this route's JSON: %v", err)
			}
			out, err = answer(ctx, in)
			return err
		})
		if err != nil {
			http.Error(w, status.Convert(err).Message(), httpStatuses[status.Code(err)])
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // only a client that has left can fail this
	})
}

// A namedID has the name under "c" for a service, and under "n" for an address.
type namedID struct {
	Service string      `json:"c,omitempty"`
	Address string      `json:"n,omitempty"`
	ID      registry.ID `json:"i"`
}

func registerApplications(ctx context.Context, names []string) ([]namedID, error) {
	ids, err := callOf(ctx).services(ctx, names)
	reply := make([]namedID, len(ids))
	for i, id := range ids {
		reply[i] = namedID{Service: names[i], ID: id}
	}
	return reply, err
}

func registerAddresses(ctx context.Context, addresses []string) ([]namedID, error) {
	ids, err := callOf(ctx).addresses(ctx, addresses)
	reply := make([]namedID, len(ids))
	for i, id := range ids {
		reply[i] = namedID{Address: addresses[i], ID: id}
	}
	return reply, err
}

type agent struct {
	Service int32  `json:"ai"`
	UUID    string `json:"au"`
	Time    int64  `json:"rt"`
	Host    struct {
		OS      string   `json:"osName"`
		Name    string   `json:"hostName"`
		Process int32    `json:"processId"`
		IPv4s   []string `json:"ipv4s"`
	} `json:"oi"`
}

type agentID struct {
	Service  int32 `json:"ai"`
	Instance int32 `json:"ii"`
}

func registerAgent(ctx context.Context, a agent) (agentID, error) {
	reply, err := version5{}.RegisterInstance(ctx, &wire.Agent{
		ServiceId: a.Service, Uuid: a.UUID, Time: a.Time,
		Host: &wire.Agent_Host{Os: a.Host.OS, Name: a.Host.Name, Process: a.Host.Process, Ipv4S: a.Host.IPv4s},
	})
	return agentID{reply.GetServiceId(), reply.GetInstanceId()}, err
}

type beat struct {
	Instance int32 `json:"ii"`
	Time     int64 `json:"ht"`
}

func heartbeat(ctx context.Context, b beat) (struct{}, error) {
	if b.Instance == 0 {
		return struct{}{}, refusal(`"ii", the instance's id, is missing`)
	}
	_, err := version5{}.Heartbeat(ctx, &wire.Ping{InstanceId: b.Instance, Time: b.Time})
	return struct{}{}, err
}

type operation struct {
	Service  int32         `json:"ai"`
	Name     string        `json:"sn"`
	SpanType wire.SpanType `json:"st"`
}

type operationID struct {
	ID        int32     `json:"si"`
	Operation operation `json:"el"`
}

func discover(ctx context.Context, operations []operation) ([]operationID, error) {
	reply, err := version5{}.Discovery(ctx, &wire.Operations{Operations: each(operations, func(o operation) *wire.Operation {
		return &wire.Operation{ServiceId: o.Service, Name: o.Name, SpanType: o.SpanType}
	})})
	return each(reply.GetElements(), func(e *wire.OperationIds_Element) operationID {
		o := e.GetOperation()
		return operationID{e.GetId(), operation{o.GetServiceId(), o.GetName(), o.GetSpanType()}}
	}), err
}
