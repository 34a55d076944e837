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

func TestWideReadingsTakeTurnsAndLeaveTheLightLaneFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &lanes{light: make(chan struct{}, 1), wide: make(chan struct{}, 1), heavy: make(chan struct{}, 1)}
		widened := make(chan *permit, 2)
		for range cap(widened) {
			p, err := l.enter(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			go func() {
				if p.widen(t.Context()) == nil {
					widened <- p
				}
			}()
			synctest.Wait()
		}
		first := <-widened
		if len(widened) > 0 || len(l.light) > 0 {
			t.Fatalf("%d more run, and %d are in the light lane", len(widened), len(l.light))
		}
		if err := errors.Join(first.charge(t.Context(), heavyBytes+1), first.widen(t.Context())); err != nil || first.lane != l.heavy {
			t.Errorf("a heavy reading left its lane (%v)", err)
		}
		if second := <-widened; second.lane != l.wide {
			t.Error("the second did not get the first one's place")
		}
	})
}
