package query

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"
)

// A backlog holds up to so many bytes and tasks. That is over two million samples in blocks.
const (
	backlogBytes = 8 << 20
	backlogTasks = 1024
)

// A backlog runs a walk's summing on a second goroutine, in order, so that the walk can wait for the store meanwhile.
type backlog struct {
	tasks chan func() error
	room  *semaphore.Weighted
}

// withBacklog calls walk, and returns once all that it added is done. A task that fails cancels the walk.
func withBacklog(ctx context.Context, walk func(context.Context, *backlog) error) error {
	b := &backlog{tasks: make(chan func() error, backlogTasks), room: semaphore.NewWeighted(backlogBytes)}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	failure := make(chan error, 1)
	go func() {
		var err error
		for task := range b.tasks {
			if err = task(); err != nil {
				break
			}
		}
		failure <- err
		cancel()
	}()
	err := func() error {
		defer close(b.tasks)
		return walk(ctx, b)
	}()
	return cmp.Or(<-failure, err)
}

// add queues a task that holds so many bytes. A nil backlog runs it at once.
func (b *backlog) add(ctx context.Context, bytes int, task func() error) error {
	if b == nil {
		return task()
	}
	held := int64(min(bytes, backlogBytes))
	if err := b.room.Acquire(ctx, held); err != nil {
		return err
	}
	select {
	case b.tasks <- func() error { defer b.room.Release(held); return task() }:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
