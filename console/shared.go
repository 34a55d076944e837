package console

import (
	"context"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
)

// sharedFor is just under the 5 s at which a page reloads, so that a lone console never gets one reading twice.
const sharedFor = 4 * time.Second

// sharedReadings are the readings that open consoles repeat. A handler must leave out what its caller may not see.
type sharedReadings struct {
	targets     shared[struct{}, *targetReading]
	assignments shared[string, *assignment]      // by job
	departures  shared[string, departureReading] // by app
	apps        shared[[2]int64, appsReading]    // by range
	resources   shared[firstPage, api.ResourcePage]
	trends      shared[trend, api.Chart]
}

// amongViewersOfAll is the sharing for a query of metrics, which reads only the apps that its caller may see.
func amongViewersOfAll(ctx context.Context, wanted bool) api.Sharing {
	return api.Sharing{Shared: wanted && !access.Hides(ctx)("")}
}

// A shared lets the callers of the next few seconds use one reading, and then drops it. Its zero value is ready to
// use. It is safe for concurrent use.
type shared[K comparable, V any] struct {
	mu    sync.Mutex
	slots map[K]*slot[V]
}

type slot[V any] struct {
	users int // guarded by shared.mu; an unexpired reading counts as one

	reading ctxlock.Mutex
	value   V
	expires time.Time
}

// get returns what read does, or if the caller allows it, what that lately returned for the key. Callers must not
// modify the result. A failure is not shared, since it may be that of one caller's context.
func (s *shared[K, V]) get(ctx context.Context, allowed api.Sharing, key K, read func() (V, error)) (value V, err error) {
	if !allowed.Shared {
		return read()
	}
	own := s.use(key)
	defer s.release(key)
	if err := own.reading.Lock(ctx); err != nil {
		return value, err
	}
	defer own.reading.Unlock()
	if time.Now().Before(own.expires) {
		return own.value, nil
	}
	// A reading that was cut short can lack workers' answers without failing.
	if value, err = read(); err == nil && ctx.Err() == nil {
		own.value, own.expires = value, time.Now().Add(sharedFor)
		s.use(key)
		time.AfterFunc(sharedFor, func() { s.release(key) })
	}
	return value, err
}

func (s *shared[K, V]) use(key K) *slot[V] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots == nil {
		s.slots = map[K]*slot[V]{}
	}
	if s.slots[key] == nil {
		s.slots[key] = &slot[V]{}
	}
	s.slots[key].users++
	return s.slots[key]
}

func (s *shared[K, V]) release(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.slots[key].users--; s.slots[key].users == 0 {
		delete(s.slots, key)
	}
}
