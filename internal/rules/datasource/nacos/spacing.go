package nacos

import (
	"context"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/sleep"
)

// Nacos before 2.0.1 refreshes what it serves from a queue, in which a change of a beta replaces a change of its main
// config that still waits, and the other way round. The lost change is then served only hours later.
const (
	// refreshTime is ten times the pause of that queue.
	refreshTime = time.Second
	// longestRefresh bounds the wait for a busy server.
	longestRefresh = 4 * time.Second
)

// recentWrites has the last write of each config that may still wait in that queue.
type recentWrites struct {
	mu    sync.Mutex
	byKey map[key]write
}

type write struct {
	at time.Time
	// revision is that of the main config, or empty for a change of the beta.
	revision string
}

func (r *recentWrites) note(k key, revision string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byKey == nil {
		r.byKey = map[key]write{}
	}
	maps.DeleteFunc(r.byKey, func(_ key, w write) bool { return time.Since(w.at) > longestRefresh })
	r.byKey[k] = write{time.Now(), revision}
}

// awaitRefresh returns once a change of the beta, or else of the main config, cannot displace our last one of the other.
func (s *Source) awaitRefresh(ctx context.Context, k key, beta bool) {
	s.writes.mu.Lock()
	last, found := s.writes.byKey[k]
	s.writes.mu.Unlock()
	if !found || beta == (last.revision == "") {
		return
	}
	pause := refreshTime - time.Since(last.at)
	for sleep.For(ctx, pause) && beta && time.Since(last.at) < longestRefresh {
		reply, err := s.call(ctx, request{method: http.MethodGet, path: configsV1, about: k, values: k.values(false)})
		if err != nil || reply.Status != http.StatusOK && reply.Status != http.StatusConflict || reply.Header.Get("isBeta") != "" || revisionOf(string(reply.Body)) == last.revision {
			return
		}
		pause = refreshTime / 4
	}
}
