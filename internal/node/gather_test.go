package node

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"
)

// An arrivals is a listener at which a connection arrives after each gap.
type arrivals struct {
	net.Listener
	gap  time.Duration
	last time.Time // when the connection that was accepted last arrived
}

func (a *arrivals) Accept() (net.Conn, error) {
	a.last = a.last.Add(a.gap)
	time.Sleep(time.Until(a.last))
	return new(net.TCPConn), nil
}

func TestHeartbeatsAreGatheredOnlyWhileNobodyElseWaits(t *testing.T) {
	const connections, ms = 100, time.Millisecond
	for name, c := range map[string]struct {
		gap        time.Duration
		path       string
		stopping   bool
		groups     int
		worstDelay time.Duration
	}{
		"a large fleet":        {gap: 2 * ms, path: "/registry/machine", groups: 10, worstDelay: 20 * ms},
		"a smaller one":        {gap: 50 * ms, path: "/base/registry/machine/token", groups: 20, worstDelay: 200 * ms},
		"too few to gather":    {gap: 200 * ms, path: "/registry/machine", groups: connections},
		"a console in use":     {gap: 50 * ms, path: "/api/v1/apps", groups: connections},
		"a node that's ending": {gap: 50 * ms, path: "/registry/machine", stopping: true, groups: connections},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				stopping := make(chan struct{})
				if c.stopping {
					close(stopping)
				}
				g, queue := &gatherer{stopping: stopping}, &arrivals{gap: c.gap, last: time.Now()}
				listener, handler := g.wrap(queue), g.noteUsers(http.NotFoundHandler())
				groups, worstDelay := map[time.Time]bool{}, time.Duration(0)
				for range connections {
					handler.ServeHTTP(httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, c.path, nil))
					if _, err := listener.Accept(); err != nil {
						t.Fatal(err)
					}
					groups[time.Now()], worstDelay = true, max(worstDelay, time.Since(queue.last))
				}
				if len(groups) != c.groups || worstDelay != c.worstDelay {
					t.Errorf("got %d groups and a delay of %v, want %d and %v", len(groups), worstDelay, c.groups, c.worstDelay)
				}
			})
		})
	}
}
