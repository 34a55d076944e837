package node

import (
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
)

const (
	// groupSize is about how many connections a pause gathers, which is far below any listen queue's length.
	groupSize = 10
	// maxPause is well within the second that a heartbeat is assumed to travel.
	maxPause = 200 * time.Millisecond
	// minGap is the shortest wait that shows a connection to have woken the process.
	minGap = time.Millisecond
	// userGrace is how long nothing is gathered after a user's request, since more are likely to follow.
	userGrace = time.Second
)

// A gatherer has heartbeats accepted in groups while nobody uses the node. Each comes on a connection of its own,
// and waking the process for it costs more than serving it.
type gatherer struct {
	// stopping ends all pauses, so that closing a listener finds no connection in its queue.
	stopping <-chan struct{}
	lastUsed atomic.Pointer[time.Time]
}

// noteUsers wraps the handler of all requests that are not from other nodes.
func (g *gatherer) noteUsers(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.URL.Path, sentinel.HeartbeatPath) {
			g.lastUsed.Store(new(time.Now()))
		}
		next.ServeHTTP(w, r)
	})
}

// wrap returns nil for nil.
func (g *gatherer) wrap(listener net.Listener) net.Listener {
	if listener == nil {
		return nil
	}
	return gatheringListener{listener, g}
}

type gatheringListener struct {
	net.Listener
	*gatherer
}

// Accept takes the time that it had to wait as the gap between connections. If they come often enough for a pause
// to gather some, it pauses before it returns. The next calls then find theirs in the queue.
func (l gatheringListener) Accept() (net.Conn, error) {
	began := time.Now()
	conn, err := l.Listener.Accept()
	gap, used := time.Since(began), l.lastUsed.Load()
	if err == nil && minGap <= gap && gap < maxPause && (used == nil || time.Since(*used) > userGrace) {
		select {
		case <-time.After(min(groupSize*gap, maxPause)):
		case <-l.stopping:
		}
	}
	return conn, err
}
