package ctxlock

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaiterGetsTheLockOrGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mutex
		lockWithin := func(limit time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			return m.Lock(ctx)
		}
		if err := lockWithin(time.Second); err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(time.Minute, m.Unlock)
		if err := lockWithin(time.Second); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("while it is held: %v", err)
		}
		if err := lockWithin(time.Hour); err != nil {
			t.Errorf("once it is free: %v", err)
		}
	})
}
