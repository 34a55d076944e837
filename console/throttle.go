package console

import (
	"fmt"
	"net/http"
	"sync"

	"github.com/muster-metrics/muster/internal/access"
)

// DefaultMaxQueries is far above the six connections that a browser opens.
const DefaultMaxQueries = 64

// A throttle limits the concurrent requests of each client address. A client that waits for each response is
// never refused, however fast it sends.
type throttle struct {
	limit int

	mu       sync.Mutex
	inFlight map[string]int
}

func newThrottle(limit int) *throttle { return &throttle{limit: limit, inFlight: map[string]int{}} }

func (t *throttle) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := access.Client(r).String()
		defer t.add(client, -1)
		if t.add(client, 1) > t.limit {
			w.Header().Set("Retry-After", "1")
			writeProblem(w, problem{http.StatusTooManyRequests, fmt.Errorf(
				"%s has %d requests under way, which is the limit: wait for their answers, or raise --max-queries", client, t.limit)})
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (t *throttle) add(client string, change int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.inFlight[client] + change
	t.inFlight[client] = count
	if count == 0 {
		delete(t.inFlight, client)
	}
	return count
}
