package audit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/store"
)

// Recent has the IDs of the latest entries about one thing, the newest first. Whoever makes those entries keeps it.
// That many different entries can take turns, and still be merged.
type Recent [4]string

// RepeatableOp is Op for what Muster may notice again and again. If one of the recent entries says just the same, and
// still waits for the store, the operation counts this one in it. It then conflicts if that entry has moved on
// meanwhile. An entry of a person, or of a version, is never merged.
func RepeatableOp[Before, After any](ctx context.Context, l Log, session cluster.Session, recent Recent, e Entry, before Before, after After) (cluster.Op, Recent, error) {
	e, err := complete(e, before, after)
	if err != nil {
		return cluster.Op{}, recent, err
	}
	if l.MayMerge == nil || !l.MayMerge() || e.Actor != System || e.Version != 0 {
		op, err := createOp(e)
		return op, Recent{}, err
	}
	waiting := []string{e.ID}
	for _, id := range recent {
		if id == "" {
			break
		}
		key, err := session.Get(ctx, outbox+"/"+id)
		if errors.Is(err, cluster.ErrNotFound) {
			continue
		} else if err != nil {
			return cluster.Op{}, recent, err
		}
		if first, err := packed.Unmarshal[Entry](key.Data); err == nil && e.repeats(first) {
			first.Count, first.Last = max(first.Count, 1)+1, e.Time
			data, err := packed.Marshal(first)
			return cluster.Update(outbox+"/"+id, data, key.Version), recent, err
		}
		waiting = append(waiting, id)
	}
	op, err := createOp(e)
	var next Recent
	copy(next[:], waiting)
	return op, next, err
}

func (e Entry) repeats(first Entry) bool {
	return e.Actor == first.Actor && e.Action == first.Action && e.App == first.App && e.Subject == first.Subject &&
		e.Machine == first.Machine && e.Version == first.Version && e.Reason == first.Reason &&
		bytes.Equal(e.Before, first.Before) && bytes.Equal(e.After, first.After)
}

var errCountRaced = errors.New("another node stored the same audit entry meanwhile")

// raiseCounts replaces the stored entries that have a lower count than the merged ones. Any node may have stored an
// earlier state of an entry.
func (l Log) raiseCounts(ctx context.Context, merged []Entry) error {
	if len(merged) == 0 {
		return nil
	}
	ids := make([]string, len(merged))
	for i, e := range merged {
		ids[i] = e.ID
	}
	documents, err := l.Documents.Get(ctx, entries, ids)
	if err != nil {
		return err
	}
	var raised []store.Document
	for i, document := range documents {
		var stored Entry
		if err := json.Unmarshal(document.Body, &stored); err != nil {
			return err
		}
		if stored.Count < merged[i].Count {
			stored.Count, stored.Last = merged[i].Count, merged[i].Last
			if document.Body, err = json.Marshal(stored); err != nil {
				return err
			}
			raised = append(raised, document)
		}
	}
	revisions, err := l.Documents.Swap(ctx, entries, raised)
	if err == nil && slices.Contains(revisions, "") {
		return errCountRaced
	}
	return err
}
