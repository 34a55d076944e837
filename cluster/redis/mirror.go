package redis

import (
	"context"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// pollInterval bounds the delay when the message about a change is lost.
const pollInterval = time.Second

// A mirror copies one directory, by asking what has changed since a revision.
type mirror struct {
	session *session
	dir     string
	stale   chan struct{}
	stop    context.CancelFunc

	revision string
	entries  []cluster.Entry
}

func newMirror(s *session, dir string) *mirror {
	ctx, stop := context.WithCancel(context.Background())
	m := &mirror{session: s, dir: dir, stale: make(chan struct{}, 1), stop: stop, revision: "0"}
	subscription := s.client.Subscribe(ctx)
	s.Go(func() { m.listen(ctx, subscription) })
	s.Go(func() {
		defer subscription.Close()
		for sleep.For(ctx, pollInterval) {
			backend.Signal(m.stale)
		}
	})
	return m
}

func (m *mirror) Stale() <-chan struct{} { return m.stale }

func (m *mirror) Close() { m.stop() }

// listen marks the mirror stale at each message. The subscription's confirmation counts as one, because the directory
// may have changed before it. An error only delays the watch, and Receive dials again.
func (m *mirror) listen(ctx context.Context, subscription *goredis.PubSub) {
	_ = subscription.Subscribe(ctx, m.session.prefix+"dir:"+m.dir)
	for {
		if _, err := subscription.Receive(ctx); err == nil {
			backend.Signal(m.stale)
		} else if !sleep.For(ctx, pollInterval) {
			return
		}
	}
}

func (m *mirror) Refresh(ctx context.Context) ([]cluster.Entry, error) {
	reply, err := m.session.call(ctx, "changes", m.dir, m.revision)
	if err != nil {
		return nil, err
	}
	pairs, extent, revision := reply[:len(reply)-2], reply[len(reply)-2], reply[len(reply)-1]
	changes := map[string]*cluster.Entry{}
	if extent == "all" {
		for _, entry := range m.entries {
			changes[entry.Name] = nil
		}
	}
	for i := 0; i < len(pairs); i += 2 {
		name, value := pairs[i], pairs[i+1]
		changes[name] = nil
		if value != "" {
			entry, err := m.session.decode(name, value)
			if err != nil {
				return nil, err
			}
			changes[name] = &entry
		}
	}
	m.entries, m.revision = backend.Merge(m.entries, changes), revision
	return m.entries, nil
}
