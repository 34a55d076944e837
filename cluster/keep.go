package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	minRetryDelay = 100 * time.Millisecond
	maxRetryDelay = 2 * time.Second
	// cleanupTimeout bounds the removal of our keys after our context has ended.
	cleanupTimeout = 2 * time.Second
)

// ErrWatchEnded is what a loop returns when its watch channel closes.
var ErrWatchEnded = errors.New("the watch on the coordinator ended")

// Keep runs work until ctx ends: once for each session, and again with a
// back-off whenever it returns. Work's context ends when its session is lost.
func Keep(ctx context.Context, coordinator Coordinator, log *zap.Logger, work func(context.Context, Session) error) {
	for retry := minRetryDelay; ; retry = min(2*retry, maxRetryDelay) {
		session, err := coordinator.Session(ctx)
		if err == nil {
			began := time.Now()
			err = runInSession(ctx, session, work)
			if time.Since(began) > maxRetryDelay {
				retry = minRetryDelay
			}
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil && !errors.Is(err, ErrLost) {
			log.Warn("starting over", zap.Error(err))
		}
		if !sleep.For(ctx, retry/2+rand.N(retry/2)) {
			return
		}
	}
}

func runInSession(ctx context.Context, session Session, work func(context.Context, Session) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-session.Lost():
			cancel()
		case <-ctx.Done():
		}
	}()
	err := work(ctx, session)
	select {
	case <-session.Lost():
		return ErrLost
	default:
		return err
	}
}

// cleanupContext returns a short-lived context for cleaning up after ctx.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
}
