package remote

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/ctxlock"
)

// maxTurns bounds what a Turns remembers.
const maxTurns = 100_000

// Turns shares a few requests a call fairly among many things. Its zero value is ready, and it is safe for concurrent use.
type Turns struct {
	mu     sync.Mutex
	serial int
	last   map[string]int
}

// Next returns up to n of the names: those that have waited longest.
func (t *Turns) Next(names []string, n int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.last == nil || len(t.last) > maxTurns {
		t.last = map[string]int{}
	}
	next := slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(cmp.Compare(t.last[a], t.last[b]), cmp.Compare(a, b)) })
	next = next[:min(n, len(next))]
	for _, name := range next {
		t.serial++
		t.last[name] = t.serial
	}
	return next
}

// Freshness is how long a Recent keeps its value.
const Freshness = 10 * time.Second

// Recent keeps the answer to a costly question for a short time. Its zero value is ready, and it is safe for concurrent use.
type Recent[T any] struct {
	loading ctxlock.Mutex

	mu      sync.Mutex
	value   T
	expires time.Time
	forgets int
}

// Get returns the value, and calls load if that is too old. One caller loads at a time. An error is not kept.
func (r *Recent[T]) Get(ctx context.Context, load func() (T, error)) (value T, err error) {
	if err := r.loading.Lock(ctx); err != nil {
		return value, err
	}
	defer r.loading.Unlock()
	r.mu.Lock()
	value, fresh, forgets := r.value, time.Now().Before(r.expires), r.forgets
	r.mu.Unlock()
	if fresh {
		return value, nil
	}
	value, err = load()
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil && forgets == r.forgets {
		r.value, r.expires = value, time.Now().Add(Freshness)
	}
	return value, err
}

// Forget drops the value, and also one that is being loaded.
func (r *Recent[T]) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	var none T
	r.value, r.expires = none, time.Time{}
	r.forgets++
}
