package fetcher

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestCatchingUpHoldsFewPagesButNoneForASilentMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := newCatchUpLimit(1)
		admit := func() (pagePermit, error) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return limit.admit(ctx, pageLines)
		}
		const room = heldLinesPerCore / pageLines
		for i := range 3 * room {
			if _, err := admit(); err != nil {
				t.Fatalf("after %d silent machines: %v", i, err)
			}
		}
		var last pagePermit
		for i := range room {
			var err error
			if last, err = admit(); err != nil {
				t.Fatalf("with %d pages held: %v", i, err)
			}
			last.keep()
		}
		if _, err := admit(); err == nil {
			t.Fatalf("more than %d pages are held", room)
		}
		last.release()
		last.release()
		if _, err := admit(); err != nil {
			t.Errorf("after a release: %v", err)
		}
	})
}
