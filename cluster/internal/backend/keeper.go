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

// The pause between attempts to connect doubles from the first to the second.
const (
	minPause = 50 * time.Millisecond
	maxPause = time.Second
)

// A Contact is a session with a server, as its Keeper sees it.
type Contact interface {
	cluster.Session
	// Err is why the session was lost, or nil.
	Err() error
	// Abandon frees a lost session's resources, and leaves its ephemeral keys.
	Abandon()
	// End loses the session, tries to remove its ephemeral keys, and abandons it.
	End()
}

// A Keeper implements cluster.Coordinator by connecting again after each loss.
type Keeper struct {
	log   *zap.Logger
	stop  context.CancelFunc
	done  <-chan struct{}
	tasks sync.WaitGroup

	mu      sync.Mutex
	current Contact
	failure error         // why there is no session
	changed chan struct{} // closes when current is replaced
}

// Keep starts connecting in the background. Calls of connect never overlap.
func Keep(log *zap.Logger, connect func(context.Context) (Contact, error)) *Keeper {
	ctx, stop := context.WithCancel(context.Background())
	k := &Keeper{log: log, stop: stop, done: ctx.Done(), changed: make(chan struct{})}
	k.tasks.Go(func() { k.run(ctx, connect) })
	return k
}

// Session implements cluster.Coordinator.
func (k *Keeper) Session(ctx context.Context) (cluster.Session, error) {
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
func (k *Keeper) Close() error {
	k.stop()
	k.tasks.Wait()
	return nil
}

func (k *Keeper) explain(err error) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failure == nil {
		return fmt.Errorf("wait for the coordinator: %w", err)
	}
	return fmt.Errorf("wait for the coordinator: %w: %s", err, k.failure.Error())
}

func (k *Keeper) run(ctx context.Context, connect func(context.Context) (Contact, error)) {
	var warned time.Time
	for pause := minPause; ctx.Err() == nil; pause = min(2*pause, maxPause) {
		contact, err := connect(ctx)
		k.publish(contact, err)
		if err == nil {
			began := time.Now()
			k.hold(ctx, contact)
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

func (k *Keeper) publish(contact Contact, failure error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.current, k.failure = contact, failure
	close(k.changed)
	k.changed = make(chan struct{})
}

// hold returns when the session is lost, or has been ended because ctx did.
func (k *Keeper) hold(ctx context.Context, contact Contact) {
	select {
	case <-contact.Lost():
		k.log.Warn("reconnecting to the coordinator", zap.Error(contact.Err()))
		k.tasks.Go(contact.Abandon)
	case <-ctx.Done():
		contact.End()
	}
}
