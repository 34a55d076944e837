// Package batch merges the concurrent calls of many goroutines into few calls
// of a back end.
package batch

import (
	"context"
	"time"
)

// A Batcher has one flush in flight at a time. Callers wait for theirs, so a
// slow back end slows them down instead of filling a queue.
type Batcher[In, Out any] struct {
	// limit is the number of items at which a batch is full; one call may exceed it.
	limit int
	// linger is how long a batch that is not full waits for more calls.
	linger time.Duration
	flush  func(context.Context, []In) (Out, error)
	calls  chan call[In, Out]
}

type call[In, Out any] struct {
	items []In
	done  chan<- result[Out]
}

type result[Out any] struct {
	out Out
	err error
}

// New returns a batcher, which works while Run does.
func New[In, Out any](limit int, linger time.Duration, flush func(context.Context, []In) (Out, error)) *Batcher[In, Out] {
	return &Batcher[In, Out]{limit: limit, linger: linger, flush: flush, calls: make(chan call[In, Out])}
}

// Do adds items to a batch, and returns the result of that whole batch, which
// its callers share and must not modify. If ctx ends first, the items may still
// be flushed, so the caller must not modify them either.
func (b *Batcher[In, Out]) Do(ctx context.Context, items ...In) (out Out, err error) {
	done := make(chan result[Out], 1)
	select {
	case b.calls <- call[In, Out]{items, done}:
	case <-ctx.Done():
		return out, ctx.Err()
	}
	select {
	case r := <-done:
		return r.out, r.err
	case <-ctx.Done():
		return out, ctx.Err()
	}
}

// Run flushes batches until ctx ends.
func (b *Batcher[In, Out]) Run(ctx context.Context) {
	var (
		items   []In
		callers []chan<- result[Out]
		due     <-chan time.Time
	)
	for {
		select {
		case <-ctx.Done():
			return
		case c := <-b.calls:
			items = append(items, c.items...)
			callers = append(callers, c.done)
			if due == nil {
				due = time.After(b.linger)
			}
			if len(items) < b.limit {
				continue
			}
		case <-due:
		}
		out, err := b.flush(ctx, items)
		for _, done := range callers {
			done <- result[Out]{out, err}
		}
		items, callers, due = nil, nil, nil
	}
}
