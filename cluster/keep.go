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
	firstRetry = 100 * time.Millisecond
	lastRetry  = 2 * time.Second
	// farewellTimeout bounds the removal of our keys after our context has ended.
	farewellTimeout = 2 * time.Second
)

// ErrWatchEnded is what a loop returns when its watch channel closes.
var ErrWatchEnded = errors.New("the watch on the coordinator ended")

// Keep runs work until ctx ends: once for each session, and again with a
// back-off whenever it returns. Work's context ends when its session is lost.
func Keep(ctx context.Context, coordinator Coordinator, log *zap.Logger, work func(context.Context, Session) error) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		session, err := coordinator.Session(ctx)
		if err == nil {
			began := time.Now()
			err = during(ctx, session, work)
			if time.Since(began) > lastRetry {
				retry = firstRetry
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

func during(ctx context.Context, session Session, work func(context.Context, Session) error) error {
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

// farewell returns a short-lived context for cleaning up after ctx.
func farewell(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
}
