package query

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func TestHeavyReadingsQueueAndLeaveTheLightLaneFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &lanes{light: make(chan struct{}, 1), heavy: make(chan struct{}, 1)}
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan error, maxWaiting+2)
		for range cap(results) {
			p, err := l.enter(ctx)
			if err != nil {
				t.Fatal(err)
			}
			go func() { results <- p.charge(ctx, heavyBytes+1) }()
			synctest.Wait()
		}
		if running, last := <-results, <-results; running != nil || !errors.Is(last, ErrBusy) || len(results) > 0 || len(l.light) > 0 {
			t.Errorf("the first got %v and the last %v; %d more ended", running, last, len(results))
		}
		cancel()
		for range maxWaiting {
			if err := <-results; !errors.Is(err, context.Canceled) {
				t.Errorf("a cancelled one got %v", err)
			}
		}
	})
}
