package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	maxBatchKeys  = 2000
	maxBatchBytes = 1 << 20
	maxBatches    = 64
	// heartbeatPause is the time in which the heartbeats of one name are merged into one write.
	heartbeatPause = 10 * time.Second
)

// ErrQueueFull reports that new names come faster than they can be stored.
var ErrQueueFull = errors.New("too many new names are waiting for ids")

// A queue is the distinct stage of one kind: it merges requests for the same
// name, and fills the next batch while one is being stored.
type queue struct {
	// pause is the wait after each round of batches.
	pause    time.Duration
	priority Priority
	metrics  *metrics
	wake     latest.Value[struct{}] // set with mu held

	mu      sync.Mutex
	waiting []*pendingBatch
	tickets map[scopedKey]ticket // for the keys of the waiting batches, and of the one being sent
}

type scopedKey struct {
	epoch uint32
	Key
}

// A pendingBatch is a batch and, once done is closed, its outcome.
type pendingBatch struct {
	Batch
	dictionary *Dictionary
	bytes      int
	sending    bool

	done chan struct{}
	ids  []ID
	err  error
}

// A ticket is one key's position in a pendingBatch.
type ticket struct {
	batch *pendingBatch
	index int
}

func newQueue(pause time.Duration, metrics *metrics) *queue {
	return &queue{pause: pause, metrics: metrics, wake: latest.New[struct{}](), tickets: map[scopedKey]ticket{}}
}

// add queues a key, or merges it with the same key in the queue. It never blocks.
func (q *queue) add(dictionary *Dictionary, key Key, details Details) (ticket, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	scoped := scopedKey{dictionary.epoch, key}
	if t, queued := q.tickets[scoped]; queued && t.merge(details) {
		q.metrics.merged.Inc()
		return t, nil
	}
	var last *pendingBatch
	if len(q.waiting) > 0 {
		last = q.waiting[len(q.waiting)-1]
	}
	if last == nil || last.dictionary != dictionary || len(last.Keys) >= maxBatchKeys || last.bytes >= maxBatchBytes {
		if len(q.waiting) >= maxBatches {
			q.metrics.shed.Inc()
			return ticket{}, ErrQueueFull
		}
		last = &pendingBatch{Batch: Batch{Epoch: dictionary.epoch, Kind: key.Kind, Priority: q.priority, Details: map[int]Details{}}, dictionary: dictionary, done: make(chan struct{})}
		q.waiting = append(q.waiting, last)
	}
	t := ticket{last, len(last.Keys)}
	q.tickets[scoped], last.Keys, last.bytes = t, append(last.Keys, key), last.bytes+len(key.Name)
	t.merge(details)
	q.metrics.queued.Inc()
	q.metrics.waiting.Inc()
	q.wake.Set(struct{}{})
	return t, nil
}

// merge adds details to the ticket's key. It reports false if they would change a batch that is already being sent.
func (t ticket) merge(details Details) bool {
	b := t.batch
	before := b.Details[t.index]
	after := before.combine(b.Kind, details)
	if after.equal(before) {
		return true
	}
	if !b.sending {
		b.Details[t.index], b.bytes = after, b.bytes+after.bytes()-before.bytes()
	}
	return !b.sending
}

func (q *queue) run(ctx context.Context, remote func(context.Context, Batch) ([]ID, error)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.wake:
		}
		// What is added during a round leaves a wake-up for the next.
		for range q.length() {
			next := q.take()
			began := time.Now()
			next.send(ctx, remote)
			if next.err == nil {
				q.metrics.sent.Observe(time.Since(began).Seconds())
			} else {
				q.metrics.failed.Observe(time.Since(began).Seconds())
			}
			q.finish(next)
		}
		sleep.For(ctx, q.pause)
	}
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

func (q *queue) take() *pendingBatch {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.waiting[0]
	q.waiting[0], q.waiting, next.sending = nil, q.waiting[1:], true
	return next
}

func (q *queue) finish(b *pendingBatch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, key := range b.Keys {
		if scoped := (scopedKey{b.Epoch, key}); q.tickets[scoped].batch == b {
			delete(q.tickets, scoped)
		}
	}
	if len(q.tickets) == 0 { // a map keeps the memory of its largest burst
		q.tickets = map[scopedKey]ticket{}
	}
	q.metrics.waiting.Sub(float64(len(b.Keys)))
	close(b.done)
}

func (b *pendingBatch) send(ctx context.Context, remote func(context.Context, Batch) ([]ID, error)) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	b.ids, b.err = remote(ctx, b.Batch)
	if b.err == nil && len(b.ids) != len(b.Keys) {
		b.err = fmt.Errorf("the node in charge answered %d names with %d ids", len(b.Keys), len(b.ids))
	}
	if b.err == nil {
		for i, key := range b.Keys {
			b.dictionary.remember(key, b.ids[i], b.Priority)
		}
	}
}

func (t ticket) wait(ctx context.Context) (ID, error) {
	select {
	case <-ctx.Done():
		return None, ctx.Err()
	case <-t.batch.done:
	}
	if t.batch.err != nil {
		return None, t.batch.err
	}
	return t.batch.ids[t.index], nil
}
