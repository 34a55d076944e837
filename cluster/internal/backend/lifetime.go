package backend

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-metrics/muster/cluster"
)

// A Lifetime tracks whether one session with a server is lost, and owns the session's goroutines.
type Lifetime struct {
	ctx    context.Context
	cancel context.CancelCauseFunc

	mu    sync.Mutex // makes Wait see every task that Go has started
	tasks sync.WaitGroup
}

// NewLifetime returns the Lifetime of a session that is not lost yet.
func NewLifetime() *Lifetime {
	l := &Lifetime{}
	l.ctx, l.cancel = context.WithCancelCause(context.Background())
	return l
}

// Lost implements cluster.Session.
func (l *Lifetime) Lost() <-chan struct{} { return l.ctx.Done() }

// Lose marks the session as lost, and returns Err. The first cause is kept. It never blocks.
func (l *Lifetime) Lose(cause error) error {
	// The cause is not wrapped, or callers would mistake a time-out in it for their own context's deadline.
	l.cancel(fmt.Errorf("%w: %s", cluster.ErrLost, cause.Error()))
	return l.Err()
}

// Err is nil until the session is lost, and then wraps cluster.ErrLost.
func (l *Lifetime) Err() error { return context.Cause(l.ctx) }

// Go starts a task and reports true, unless the session is lost.
func (l *Lifetime) Go(task func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.Err() != nil {
		return false
	}
	l.tasks.Go(task)
	return true
}

// Wait blocks until the session is lost and its tasks have returned.
func (l *Lifetime) Wait() {
	<-l.Lost()
	l.mu.Lock()
	l.mu.Unlock() //nolint:staticcheck // a Go that saw the session alive has finished by now
	l.tasks.Wait()
}

// Call runs a request that cannot be cancelled, and stops waiting for it when
// ctx ends or the session is lost. Closing the connection must unblock it.
func Call[T any](ctx context.Context, l *Lifetime, request func() (T, error)) (T, error) {
	var none, value T
	if err := ctx.Err(); err != nil {
		return none, err
	}
	done := make(chan error, 1)
	l.Go(func() {
		var err error
		value, err = request()
		done <- err
	})
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	case <-l.Lost():
		return none, l.Err()
	}
}

// Do is Call for a request without a result.
func (l *Lifetime) Do(ctx context.Context, request func() error) error {
	_, err := Call(ctx, l, func() (struct{}, error) { return struct{}{}, request() })
	return err
}

// KeepAlive renews a lease of length timeout, whose last renewal was sent at sentAt. Without a reply it marks the
// session as lost after two thirds of the time-out, before the server can end it. That time counts from when a renewal
// was sent, so neither slow replies nor other traffic from the server can extend it.
func (l *Lifetime) KeepAlive(sentAt time.Time, timeout time.Duration, renew func() error) {
	margin := timeout * 2 / 3
	l.Go(func() {
		for l.Err() == nil {
			ctx, cancel := context.WithDeadline(context.Background(), sentAt.Add(margin))
			select {
			case <-time.After(time.Until(sentAt.Add(timeout / 4))):
			case <-l.Lost():
			}
			sentAt = time.Now()
			err := l.Do(ctx, renew)
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				err = fmt.Errorf("no answer for %v", margin.Round(time.Millisecond))
			}
			if err != nil {
				_ = l.Lose(err)
			}
		}
	})
}
