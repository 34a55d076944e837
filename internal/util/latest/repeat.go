package latest

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
)

// Repeat calls use with the latest state that follow has set, and again after the time that use returns. It ends
// when follow fails.
func Repeat[T any](ctx context.Context, follow func(ctx context.Context, set func(T)) error, use func(context.Context, T) time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	changes := New[T]()
	group.Go(func() error { return follow(ctx, changes.Set) })
	group.Go(func() error {
		var state T
		var again <-chan time.Time
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case state = <-changes:
			case <-again:
			}
			again = time.After(use(ctx, state))
		}
	})
	return group.Wait()
}
