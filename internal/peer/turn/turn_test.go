package turn

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

// onTwoNodes runs a test under a fake clock. Calling expireA ends the session of a.
func onTwoNodes(t *testing.T, test func(t *testing.T, a, b *Queue, expireA func())) {
	synctest.Test(t, func(t *testing.T) {
		first, err := standalone.Open("")
		clustertest.WantError(t, err, nil)
		second := first.Connect()
		t.Cleanup(func() { clustertest.Close(t, first); clustertest.Close(t, second) })
		test(t, NewQueue(first, "/turn", "a"), NewQueue(second, "/turn", "b"), first.Expire)
	})
}

func TestCallersOnAllNodesWorkOneAtATime(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b *Queue, _ func()) {
		var working atomic.Int32
		var callers sync.WaitGroup
		errOfWork := errors.New("the work's own error")
		for _, q := range []*Queue{a, a, a, b, b} {
			callers.Go(func() {
				err := q.Do(t.Context(), func(context.Context) error {
					defer working.Add(-1)
					if working.Add(1) > 1 {
						t.Error("two callers work at once")
					}
					time.Sleep(time.Second)
					return errOfWork
				})
				if !errors.Is(err, errOfWork) {
					t.Errorf("got %v", err)
				}
			})
		}
		callers.Wait()
	})
}

func TestAWaitingCallerCanGiveUpAndALostTurnEndsTheWork(t *testing.T) {
	onTwoNodes(t, func(t *testing.T, a, b *Queue, expireA func()) {
		holder := make(chan error)
		go func() { holder <- a.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return nil }) }()
		synctest.Wait()
		for _, q := range []*Queue{a, b} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			if err := q.Do(ctx, func(context.Context) error { t.Error("it worked out of turn"); return nil }); err == nil {
				t.Error("giving up is no error")
			}
			cancel()
		}
		expireA()
		clustertest.WantError(t, <-holder, cluster.ErrDeposed)
		for _, q := range []*Queue{b, a} {
			clustertest.WantError(t, q.Do(t.Context(), func(context.Context) error { return nil }), nil)
		}
	})
}
