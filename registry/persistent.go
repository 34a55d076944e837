package registry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/util/ctxlock"
	"github.com/muster-metrics/muster/store"
)

// A writer is the persistent stage of one kind in one epoch.
type writer struct {
	table   table
	kind    Kind
	metrics *metrics

	mu    ctxlock.Mutex
	quota quota
}

func (w *writer) persist(ctx context.Context, batch Batch) ([]ID, error) {
	var open []Record
	indexOf := make(map[Key]int, len(batch.Keys))
	for i, key := range batch.Keys {
		incoming := Record{Key: key, Details: batch.Details[i]}
		if err := incoming.Validate(); err != nil {
			return nil, err
		}
		if key.Kind != w.kind {
			return nil, fmt.Errorf("a batch of kind %s holds a %s", w.kind, key.Kind)
		}
		if _, twice := indexOf[key]; !twice {
			indexOf[key], open = len(open), append(open, Record{Key: key})
		}
		merged := &open[indexOf[key]].Details
		*merged = merged.combine(w.kind, incoming.Details)
	}
	if err := w.mu.Lock(ctx); err != nil {
		return nil, err
	}
	defer w.mu.Unlock()
	// A key that loses a race is read again, and so adopts the winner's id.
	resolved := make(map[Key]ID, len(open))
	for len(open) > 0 {
		if err := w.attempt(ctx, open, batch.Priority, resolved); err != nil {
			w.quota.forget()
			return nil, err
		}
		open = slices.DeleteFunc(open, func(r Record) bool { return resolved[r.Key] != None })
		w.metrics.lost.Add(float64(len(open)))
	}
	ids := make([]ID, len(batch.Keys))
	for i, key := range batch.Keys {
		ids[i] = resolved[key]
	}
	return ids, nil
}

// attempt combines the records that are stored, and creates the others.
func (w *writer) attempt(ctx context.Context, incoming []Record, priority Priority, resolved map[Key]ID) error {
	stored, err := w.table.entries(ctx, keysOf(incoming))
	if err != nil {
		return err
	}
	var fresh, changed []storedRecord
	for i, in := range incoming {
		entry := stored[i]
		details := entry.Details.combine(w.kind, in.Details).normalized()
		switch {
		case entry.ID == None:
			details.Registered = time.Now().UTC().Truncate(time.Millisecond)
			fresh = append(fresh, storedRecord{Record: Record{Key: in.Key, Details: details}})
		case details.equal(entry.Details):
			resolved[in.Key] = entry.ID
		default:
			entry.Details = details
			changed = append(changed, entry)
		}
	}
	combined, err := w.table.write(ctx, changed, w.table.entry)
	w.metrics.combined.Add(float64(len(combined)))
	for _, entry := range combined {
		resolved[entry.Key] = entry.ID
	}
	if err != nil || len(fresh) == 0 {
		return err
	}
	return w.create(ctx, fresh, priority, resolved)
}

func (w *writer) create(ctx context.Context, wanted []storedRecord, priority Priority, resolved map[Key]ID) error {
	counter, err := w.counter(ctx)
	if err != nil {
		return err
	}
	fresh, refused, err := w.quota.admit(ctx, w.table, wanted, priority, int(counter.Number)-int(lastReservedID))
	w.metrics.overCap.Add(float64(len(refused)))
	for _, entry := range refused {
		resolved[entry.Key] = OverCap
	}
	if err != nil || len(fresh) == 0 {
		return err
	}
	first, err := w.reserve(ctx, counter, len(fresh))
	if err != nil {
		return err
	}
	for i := range fresh {
		fresh[i].ID = first + ID(i)
	}
	claimed, err := w.table.write(ctx, fresh, w.table.claim)
	if err != nil {
		return err
	}
	created, err := w.table.write(ctx, claimed, w.table.entry)
	w.metrics.created.Add(float64(len(created)))
	for _, entry := range created {
		resolved[entry.Key] = entry.ID
	}
	if len(created) < len(fresh) {
		w.quota.forget()
	}
	return err
}

// counter reads the kind's lock document. A missing one starts at the highest id.
func (w *writer) counter(ctx context.Context) (store.Document, error) {
	scope := w.table.scope(w.kind)
	found, err := w.table.documents.Get(ctx, registerLock, []string{scope})
	if err != nil {
		return store.Document{}, fmt.Errorf("read the %s counter: %w", w.kind, err)
	}
	if found[0].Revision != "" {
		return found[0], nil
	}
	highest, err := w.table.highest(ctx, w.kind)
	return store.Document{ID: scope, Group: scope, Number: int64(highest), Body: []byte("{}")}, err
}

// reserve takes count ids from the counter in one optimistic write, and returns the first.
func (w *writer) reserve(ctx context.Context, counter store.Document, count int) (ID, error) {
	for {
		first := counter.Number + 1
		counter.Number += int64(count)
		if counter.Number > math.MaxInt32 {
			return None, fmt.Errorf("all %s ids are used up", w.kind)
		}
		revisions, err := w.table.documents.Swap(ctx, registerLock, []store.Document{counter})
		if err != nil {
			return None, fmt.Errorf("advance the %s counter: %w", w.kind, err)
		}
		if revisions[0] != "" {
			return ID(first), nil
		}
		w.metrics.contested.Inc()
		if counter, err = w.counter(ctx); err != nil || ctx.Err() != nil {
			return None, errors.Join(err, ctx.Err())
		}
	}
}
