// Package rollup makes minutes from blocks, hours from minutes and days from hours, and drops
// what has aged out. A roll-up is always computed again, never incremented, so
// any worker may make any of them twice. docs/design.md gives the reasons.
package rollup

import (
	"context"
	"encoding/json"
	"fmt"
	"math"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const stateCollection store.Collection = "rollup_state"

const (
	horizonsID = "horizons"
	// buckets is how many shards the apps are spread over. Progress is stored by bucket.
	buckets = 16
)

// Horizons are the whole hours before which each tier is dropped. They are 0 until the first data ages out. They
// move back only to undo the work of a wrong clock.
type Horizons struct {
	Blocks  metric.Window `json:"blocks"`
	Minutes metric.Window `json:"minutes"`
	Hours   metric.Window `json:"hours"`
}

// progress says how far a bucket is: every minute and hour that ends by Through is rolled up.
type progress struct {
	Through metric.Window `json:"through"`
}

func progressID(epoch, bucket uint32) string { return fmt.Sprintf("progress:%d:%d", epoch, bucket) }

// A State says where a range's data can be read.
type State struct {
	Horizons
	// Through is the end of the roll-ups. Later time has only blocks.
	Through metric.Window
	// Late has the minutes whose roll-ups may lack some blocks. The same goes for their hours.
	Late map[store.AppMinute]bool
}

// ReadState returns the state of the hours that the filter touches. It ignores Machine.
func ReadState(ctx context.Context, documents store.Documents, filter store.BlockFilter) (State, error) {
	ids := []string{horizonsID}
	for bucket := range uint32(buckets) {
		if filter.App == 0 || filter.App%buckets == bucket {
			ids = append(ids, progressID(filter.Epoch, bucket))
		}
	}
	state := State{Through: math.MaxInt64, Late: map[store.AppMinute]bool{}}
	found, err := documents.Get(ctx, stateCollection, ids)
	if err == nil {
		err = decode(found[0], &state.Horizons)
	}
	for i := 1; err == nil && i < len(found); i++ {
		var p progress
		err = decode(found[i], &p)
		state.Through = min(state.Through, p.Through)
	}
	if err != nil {
		return State{}, fmt.Errorf("read how far roll-ups reach: %w", err)
	}
	from, to := max(filter.From.Floor(metric.Hour), state.Blocks), min(filter.To.Ceil(metric.Hour), state.Through)
	if from >= to {
		return state, nil
	}
	selection := store.DocumentFilter{MinNumber: int64(from), Below: int64(to)}
	if filter.App != 0 {
		selection.Group = appID(filter.Epoch, filter.App)
	}
	marks, err := listMarks(ctx, documents, selection)
	for _, m := range marks {
		if m.Epoch == filter.Epoch {
			state.Late[m.minute()] = true
		}
	}
	return state, err
}

func appID(epoch, app uint32) string { return fmt.Sprintf("%d:%d", epoch, app) }

// decode leaves the value as it is if the document does not exist.
func decode[T any](document store.Document, value *T) error {
	if document.Revision == "" {
		return nil
	}
	if err := json.Unmarshal(document.Body, value); err != nil {
		return fmt.Errorf("read %s: %w", document.ID, err)
	}
	return nil
}

// decodeAll decodes the result of a Get or a List.
func decodeAll[T any](found []store.Document, err error) ([]T, error) {
	values := make([]T, len(found))
	for i := 0; err == nil && i < len(found); i++ {
		err = decode(found[i], &values[i])
	}
	return values, err
}

func load[T any](ctx context.Context, documents store.Documents, id string) (value T, err error) {
	found, err := documents.Get(ctx, stateCollection, []string{id})
	if err == nil {
		err = decode(found[0], &value)
	}
	return value, err
}

// update applies change to each document's body, and retries after a conflict. Change reports whether there is
// anything to write.
func update[T any](ctx context.Context, documents store.Documents, collection store.Collection, ids []string, change func(id string, body *T) (bool, error)) error {
	for len(ids) > 0 {
		found, err := documents.Get(ctx, collection, ids)
		if err != nil {
			return err
		}
		var changed []store.Document
		for _, document := range found {
			var body T
			if err := decode(document, &body); err != nil {
				return err
			}
			if write, err := change(document.ID, &body); err != nil {
				return err
			} else if !write {
				continue
			}
			document.Group = string(collection)
			if document.Body, err = json.Marshal(body); err != nil {
				return err
			}
			changed = append(changed, document)
		}
		revisions, err := documents.Swap(ctx, collection, changed)
		if err != nil {
			return err
		}
		ids = nil
		for i, revision := range revisions {
			if revision == "" {
				ids = append(ids, changed[i].ID)
			}
		}
	}
	return nil
}
