package backend

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// The pause between attempts to connect doubles from minPause up to maxPause.
const (
	minPause = 50 * time.Millisecond
	maxPause = time.Second
)

// A ServerSession is a cluster.Session with the methods that a Reconnector needs to end it.
type ServerSession interface {
	cluster.Session
	// Err is why the session was lost, or nil.
	Err() error
	// Abandon frees a lost session's resources, and leaves its ephemeral keys.
	Abandon()
	// End marks the session as lost, tries to remove its ephemeral keys, and abandons it.
	End()
}

// A Reconnector implements cluster.Coordinator by connecting again after each loss.
type Reconnector struct {
	log   *zap.Logger
	stop  context.CancelFunc
	done  <-chan struct{}
	tasks sync.WaitGroup

	mu      sync.Mutex
	current ServerSession
	failure error         // why there is no session
	changed chan struct{} // closes when current is replaced
}

// Reconnect starts connecting in the background. Calls of connect never overlap.
func Reconnect(log *zap.Logger, connect func(context.Context) (ServerSession, error)) *Reconnector {
	ctx, stop := context.WithCancel(context.Background())
	k := &Reconnector{log: log, stop: stop, done: ctx.Done(), changed: make(chan struct{})}
	k.tasks.Go(func() { k.run(ctx, connect) })
	return k
}

// Session implements cluster.Coordinator.
func (k *Reconnector) Session(ctx context.Context) (cluster.Session, error) {
	for {
		k.mu.Lock()
		current, changed := k.current, k.changed
		k.mu.Unlock()
		if ctx.Err() == nil && current != nil && current.Err() == nil {
			return current, nil
		}
		select {
		case <-changed:
		case <-k.done:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, k.explain(ctx.Err())
		}
	}
}

// Close implements cluster.Coordinator.
func (k *Reconnector) Close() error {
	k.stop()
	k.tasks.Wait()
	return nil
}

func (k *Reconnector) explain(err error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failure == nil {
		return fmt.Errorf("wait for the coordinator: %w", err)
	}
	return fmt.Errorf("wait for the coordinator: %w: %s", err, k.failure.Error())
}

func (k *Reconnector) run(ctx context.Context, connect func(context.Context) (ServerSession, error)) {
	var warned time.Time
	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		session, err := connect(ctx)
		k.publish(session, err)
		if err == nil {
			began := time.Now()
			k.hold(ctx, session)
			// A server that drops each session at once is not asked in a tight loop.
			if time.Since(began) > maxPause {
				pause, warned = minPause, time.Time{}
			}
		} else if ctx.Err() == nil && time.Since(warned) > time.Minute {
			k.log.Warn("cannot connect to the coordinator; will keep trying", zap.Error(err))
			warned = time.Now()
		}
		sleep.For(ctx, pause/2+rand.N(pause/2))
	}
}

func (k *Reconnector) publish(session ServerSession, failure error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current, k.failure = session, failure
	close(k.changed)
	k.changed = make(chan struct{})
}

// hold returns when the session is lost, or has been ended because ctx did.
func (k *Reconnector) hold(ctx context.Context, session ServerSession) {
	select {
	case <-session.Lost():
		k.log.Warn("reconnecting to the coordinator", zap.Error(session.Err()))
		k.tasks.Go(session.Abandon)
	case <-ctx.Done():
		session.End()
	}
}
