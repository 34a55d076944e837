package registry

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	maxBatchKeys  = 2000
	maxBatchBytes = 1 << 20
	maxBatches    = 64
	// heartbeatRest is the time in which the heartbeats of one name become one write.
	heartbeatRest = 10 * time.Second
)

// ErrQueueFull reports that new names come faster than they can be stored.
var ErrQueueFull = errors.New("too many new names are waiting for ids")

// A queue is the distinct stage of one kind: it merges requests for the same
// name, and fills the next batch while one is being stored.
type queue struct {
	// rest is the pause after each round of batches.
	rest     time.Duration
	priority Priority
	metrics  *metrics
	wake     chan struct{}

	mu      sync.Mutex
	waiting []*flight
	tickets map[scopedKey]ticket // of waiting flights, and the one under way
}

type scopedKey struct {
	epoch uint32
	Key
}

// A flight is a batch and, once done is closed, its outcome.
type flight struct {
	Batch
	dictionary *Dictionary
	bytes      int
	underWay   bool

	done chan struct{}
	ids  []ID
	err  error
}

// A ticket is one key's seat in a flight.
type ticket struct {
	flight *flight
	seat   int
}

func newQueue(rest time.Duration, metrics *metrics) *queue {
	return &queue{rest: rest, metrics: metrics, wake: make(chan struct{}, 1), tickets: map[scopedKey]ticket{}}
}

// add never blocks.
func (q *queue) add(dictionary *Dictionary, key Key, details Details) (ticket, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	scoped := scopedKey{dictionary.epoch, key}
	if t, queued := q.tickets[scoped]; queued && t.absorb(details) {
		q.metrics.merged.Inc()
		return t, nil
	}
	var last *flight
	if len(q.waiting) > 0 {
		last = q.waiting[len(q.waiting)-1]
	}
	if last == nil || last.dictionary != dictionary || len(last.Keys) >= maxBatchKeys || last.bytes >= maxBatchBytes {
		if len(q.waiting) >= maxBatches {
			q.metrics.shed.Inc()
			return ticket{}, ErrQueueFull
		}
		last = &flight{Batch: Batch{Epoch: dictionary.epoch, Kind: key.Kind, Priority: q.priority, Details: map[int]Details{}}, dictionary: dictionary, done: make(chan struct{})}
		q.waiting = append(q.waiting, last)
	}
	t := ticket{last, len(last.Keys)}
	q.tickets[scoped], last.Keys, last.bytes = t, append(last.Keys, key), last.bytes+len(key.Name)
	t.absorb(details)
	q.metrics.queued.Inc()
	q.metrics.waiting.Inc()
	select {
	case q.wake <- struct{}{}:
	default:
	}
	return t, nil
}

// absorb merges details into the seat, unless they would change a flight that has left.
func (t ticket) absorb(details Details) bool {
	f := t.flight
	before := f.Details[t.seat]
	after := before.combine(f.Kind, details)
	if after.equal(before) {
		return true
	}
	if !f.underWay {
		f.Details[t.seat], f.bytes = after, f.bytes+after.bytes()-before.bytes()
	}
	return !f.underWay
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
			if next.send(ctx, remote); next.err == nil {
				q.metrics.sent.Observe(time.Since(began).Seconds())
			} else {
				q.metrics.failed.Observe(time.Since(began).Seconds())
			}
			q.land(next)
		}
		sleep.For(ctx, q.rest)
	}
}

func (q *queue) length() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.waiting)
}

func (q *queue) take() *flight {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := q.waiting[0]
	q.waiting[0], q.waiting, next.underWay = nil, q.waiting[1:], true
	return next
}

func (q *queue) land(f *flight) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, key := range f.Keys {
		if scoped := (scopedKey{f.Epoch, key}); q.tickets[scoped].flight == f {
			delete(q.tickets, scoped)
		}
	}
	q.metrics.waiting.Sub(float64(len(f.Keys)))
	close(f.done)
}

func (f *flight) send(ctx context.Context, remote func(context.Context, Batch) ([]ID, error)) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	f.ids, f.err = remote(ctx, f.Batch)
	if f.err == nil && len(f.ids) != len(f.Keys) {
		f.err = fmt.Errorf("the node in charge answered %d names with %d ids", len(f.Keys), len(f.ids))
	}
	if f.err == nil {
		for i, key := range f.Keys {
			f.dictionary.remember(key, f.ids[i], f.Priority)
		}
	}
}

func (t ticket) wait(ctx context.Context) (ID, error) {
	select {
	case <-ctx.Done():
		return None, ctx.Err()
	case <-t.flight.done:
	}
	if t.flight.err != nil {
		return None, t.flight.err
	}
	return t.flight.ids[t.seat], nil
}
