package safecopy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/store"
)

// collection has a document for each unit, also for one that was deleted.
const collection store.Collection = "coordinator_copy"

const (
	storeTimeout = time.Minute
	storeRetry   = time.Second
	// rereadInterval bounds how long a store that has lost the copy stays without one.
	rereadInterval = 10 * time.Minute
	saveBatchSize  = 50
)

func (u unit) documentID() string { return digest([]byte(u)) }

func decode(d store.Document) (r record, err error) {
	if err := json.Unmarshal(d.Body, &r); err != nil {
		return r, fmt.Errorf("document %s of %s is damaged: %w", d.ID, collection, err)
	}
	return r, nil
}

func readCopy(ctx context.Context, documents store.Documents) ([]record, error) {
	found, err := documents.List(ctx, collection, store.DocumentFilter{})
	records := make([]record, len(found))
	for i := 0; err == nil && i < len(found); i++ {
		records[i], err = decode(found[i])
	}
	return records, err
}

// syncStore loads the copy when asked to, and saves the records that the store lacks, until ctx ends.
func (k *Keeper) syncStore(ctx context.Context) {
	for reread := time.Now().Add(rereadInterval); ctx.Err() == nil; {
		var (
			requested, done int
			unsaved         []record
		)
		idle, cancel := context.WithDeadline(ctx, reread)
		busy := k.await(idle, func() bool {
			requested, done, unsaved = k.loadsRequested, k.loadsDone, nil
			for u, r := range k.known {
				if k.uncopied(u) {
					unsaved = append(unsaved, r)
				}
			}
			return requested > done || len(unsaved) > 0 || k.storeErr != nil
		})
		cancel()
		var err error
		if !busy || requested > done || len(unsaved) == 0 {
			err, reread = k.load(ctx, requested), time.Now().Add(rereadInterval)
		} else {
			for batch := range slices.Chunk(unsaved, saveBatchSize) {
				if err = k.save(ctx, batch); err != nil {
					break
				}
			}
		}
		k.update(func() {
			if err != nil && k.storeErr == nil && ctx.Err() == nil {
				k.log.Warn("cannot use the copy of rules and users in the store; will keep trying", zap.Error(err))
			}
			k.storeErr = err
		})
		if err != nil {
			sleep.For(ctx, storeRetry)
		}
	}
}

func (k *Keeper) load(ctx context.Context, requested int) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	records, err := readCopy(ctx, k.documents)
	if err != nil {
		return err
	}
	k.update(func() {
		clear(k.stored)
		for _, r := range records {
			k.noteStored(r)
		}
		k.loadsDone = requested
	})
	return nil
}

// noteStored notes that the store holds a record. The caller holds the lock.
func (k *Keeper) noteStored(r record) {
	k.stored[r.Unit] = r.Serial
	if k.learn(r) {
		k.due[r.Unit] = true
	}
}

// save writes the records that are later than the store's. One that meets a conflict stays uncopied.
func (k *Keeper) save(ctx context.Context, records []record) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	ids := make([]string, len(records))
	for i, r := range records {
		ids[i] = r.Unit.documentID()
	}
	held, err := k.documents.Get(ctx, collection, ids)
	if err != nil {
		return err
	}
	var (
		writes          []store.Document
		written, stored []record
	)
	for i, r := range records {
		if theirs, err := decode(held[i]); err == nil && theirs.Serial >= r.Serial {
			stored = append(stored, theirs)
			continue
		}
		body, _ := json.Marshal(r) // it cannot fail
		written = append(written, r)
		writes = append(writes, store.Document{ID: ids[i], Group: "units", Number: r.Serial, Body: body, Revision: held[i].Revision})
	}
	revisions, err := k.documents.Swap(ctx, collection, writes)
	if err != nil {
		return err
	}
	k.update(func() {
		for i, r := range written {
			if revisions[i] != "" {
				stored = append(stored, r)
			}
		}
		for _, r := range stored {
			k.noteStored(r)
		}
	})
	return nil
}
