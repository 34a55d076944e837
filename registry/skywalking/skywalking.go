// Package skywalking serves a registry to SkyWalking 5 and 6 agents, over gRPC
// and HTTP. An agent asks for ids, is told those that exist, and asks again for
// the rest. docs/inventory.md has the calls and their limits.
package skywalking

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-metrics/muster/registry"
)

// Limits on what agents send.
const (
	MaxNameBytes    = 8 << 10
	MaxCallItems    = 50_000
	MaxMessageBytes = 8 << 20
	maxCalls        = 1024 // at one time
)

const (
	// callTimeout bounds a call's wait for the store.
	callTimeout = 10 * time.Second
	// tokenKey is the gRPC metadata, or HTTP header, in which agents send the token.
	tokenKey = "authentication"
)

// Config is what a Server needs.
type Config struct {
	Registry *registry.Registry
	// Token, if set, must come with every call.
	Token string
	// Metrics and Log may be nil.
	Metrics prometheus.Registerer
	Log     *zap.Logger
}

// A Server answers agents while its registry runs. It is safe for concurrent use.
type Server struct {
	config   Config
	inFlight *semaphore.Weighted
	calls    *prometheus.CounterVec
	skipped  *prometheus.CounterVec
	// Agents repeat a failing request for ever, so at most one warning a minute is logged.
	warnings rate.Sometimes
}

// New returns a server.
func New(config Config) *Server {
	config.Log = cmp.Or(config.Log, zap.NewNop())
	factory := promauto.With(config.Metrics)
	return &Server{
		config: config, inFlight: semaphore.NewWeighted(maxCalls), warnings: rate.Sometimes{Interval: time.Minute},
		calls: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "muster_agent_calls_total", Help: "Calls from agents, by their gRPC status.",
		}, []string{"call", "code"}),
		skipped: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "muster_agent_skipped_total", Help: "Times that an answer left something out, by reason.",
		}, []string{"reason"}),
	}
}

// A call is one request's view of the registry. Its errors are gRPC statuses.
type call struct {
	*Server
	dictionary *registry.Dictionary
}

type callKey struct{}

func callOf(ctx context.Context) call { return ctx.Value(callKey{}).(call) }

// serve admits a request, and gives answer a context that carries its call.
func (s *Server) serve(ctx context.Context, name, token string, answer func(context.Context) error) (err error) {
	defer func() {
		if _, known := status.FromError(err); !known {
			err = status.Error(codes.Unavailable, err.Error())
		}
		s.calls.WithLabelValues(name, status.Code(err).String()).Inc()
	}()
	if !s.accepts(token) {
		return status.Errorf(codes.Unauthenticated, "the token in %q is missing or wrong: give the agent the value of --agent-token", tokenKey)
	}
	if refused, is := ctx.Value(refusedKey{}).(error); is {
		return refused
	}
	if !s.inFlight.TryAcquire(1) {
		return status.Errorf(codes.Unavailable, "more than %d calls are under way: ask again", maxCalls)
	}
	defer s.inFlight.Release(1)
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	dictionary, err := s.config.Registry.Dictionary(ctx)
	if err != nil {
		return err
	}
	return answer(context.WithValue(ctx, callKey{}, call{s, dictionary}))
}

func (s *Server) accepts(token string) bool {
	return s.config.Token == "" || subtle.ConstantTimeCompare([]byte(token), []byte(s.config.Token)) == 1
}

// skip notes why an answer leaves something out.
func (s *Server) skip(err error) {
	reason := "unavailable"
	if errors.Is(err, registry.ErrQueueFull) {
		reason = "queue_full"
	} else if status.Code(err) == codes.InvalidArgument {
		reason = "refused"
	}
	s.skipped.WithLabelValues(reason).Inc()
	s.warnings.Do(func() {
		s.config.Log.Warn("an agent's request is not answered in full", zap.String("cause", status.Convert(err).Message()))
	})
}

func refusal(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}
