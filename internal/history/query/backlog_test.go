package query

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
)

func TestAWalkGetsOnlySoFarAheadOfItsBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var done []int
		added, proceed := 0, make(chan struct{})
		go func() {
			synctest.Wait()
			if added != 4 {
				t.Errorf("%d quarters of the room were taken", added)
			}
			close(proceed)
		}()
		err := withBacklog(t.Context(), func(ctx context.Context, b *backlog) (err error) {
			for i := 0; err == nil && i < 9; i++ {
				err = b.add(ctx, backlogBytes/4, func() error { <-proceed; done = append(done, i); return nil })
				added++
			}
			return err
		})
		if err != nil || len(done) != 9 || !slices.IsSorted(done) {
			t.Errorf("ran %v (%v)", done, err)
		}
	})
}

func TestAFailedTaskEndsTheWalkWithItsError(t *testing.T) {
	damaged := errors.New("damaged")
	for _, bytes := range []int{0, 2 * backlogBytes} {
		err := withBacklog(t.Context(), func(ctx context.Context, b *backlog) (err error) {
			for err == nil {
				err = b.add(ctx, bytes, func() error { return damaged })
			}
			return err
		})
		if !errors.Is(err, damaged) {
			t.Errorf("with tasks of %d bytes: %v", bytes, err)
		}
	}
}
