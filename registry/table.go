package registry

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster-metrics/muster/store"
)

const (
	inventory    store.Collection = "inventory"
	registerLock store.Collection = "register_lock"
)

// A table is one epoch's records in the store. Each is two documents, both
// inserted create-only: a claim under its id, written first, and an entry under
// its name, which also has the details. The claim keeps ids unique even if the
// counter is lost while a writer holds ids from it.
type table struct {
	documents store.Documents
	epoch     uint32
}

// A storedRecord is a record with the revision at which it was read. A new one has no revision.
type storedRecord struct {
	Record
	revision store.Revision
}

// scope is the prefix of all that a kind stores. It holds the epoch, so a late write from an older epoch is
// never read.
func (t table) scope(kind Kind) string { return fmt.Sprintf("%d.%s", t.epoch, kind) }

func (t table) entryGroup(key Key) string {
	return fmt.Sprintf("%d.%s.of.%d%s", t.epoch, key.Kind, key.Service, key.Variant)
}

func (t table) entryID(key Key) string { return t.entryGroup(key) + "." + store.Key(key.Name) }

func (t table) claimID(kind Kind, id ID) string { return fmt.Sprintf("%d.%s.%d", t.epoch, kind, id) }

// A layout returns the id, group and body of one of a record's two documents.
type layout func(Record) (id, group string, body Record)

func (t table) entry(r Record) (id, group string, body Record) {
	return t.entryID(r.Key), t.entryGroup(r.Key), r
}

func (t table) claim(r Record) (id, group string, body Record) {
	return t.claimID(r.Kind, r.ID), t.scope(r.Kind), Record{Key: r.Key, ID: r.ID}
}

func (t table) getEntries(ctx context.Context, keys []Key) ([]store.Document, error) {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = t.entryID(key)
	}
	found, err := t.documents.Get(ctx, inventory, names)
	if err != nil {
		return nil, fmt.Errorf("read the dictionary: %w", err)
	}
	return found, nil
}

// ids returns each key's stored id, or None.
func (t table) ids(ctx context.Context, keys []Key) ([]ID, error) {
	found, err := t.getEntries(ctx, keys)
	ids := make([]ID, len(found))
	for i, document := range found {
		ids[i] = ID(document.Number)
	}
	return ids, err
}

// entries returns each key's stored record, or the zero one.
func (t table) entries(ctx context.Context, keys []Key) ([]storedRecord, error) {
	found, err := t.getEntries(ctx, keys)
	entries := make([]storedRecord, len(found))
	for i, document := range found {
		entries[i].revision = document.Revision
		if document.Revision != "" && err == nil {
			entries[i].Record, err = decodeOne(document)
		}
	}
	return entries, err
}

// claims returns the keys of those ids that were claimed.
func (t table) claims(ctx context.Context, kind Kind, ids []ID) ([]Record, error) {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = t.claimID(kind, id)
	}
	return decode(t.documents.Get(ctx, inventory, names))
}

// confirm returns the claims' whole records. It drops a claim whose name went
// to another id, which was therefore never handed out.
func (t table) confirm(ctx context.Context, claims []Record) ([]Record, error) {
	entries, err := t.entries(ctx, keysOf(claims))
	var records []Record
	for i, entry := range entries {
		if entry.ID == claims[i].ID {
			records = append(records, entry.Record)
		}
	}
	return records, err
}

// list returns the records that differ from the key only in name.
func (t table) list(ctx context.Context, group Key) ([]Record, error) {
	return decode(t.documents.List(ctx, inventory, store.DocumentFilter{Group: t.entryGroup(group)}))
}

// highest returns the highest id ever claimed.
func (t table) highest(ctx context.Context, kind Kind) (ID, error) {
	top, err := decode(t.documents.List(ctx, inventory, store.DocumentFilter{Group: t.scope(kind), Limit: 1}))
	if err != nil || len(top) == 0 {
		return lastReservedID, err
	}
	return top[0].ID, nil
}

// write stores each record in the layout, and returns those that met no conflict.
func (t table) write(ctx context.Context, records []storedRecord, at layout) ([]storedRecord, error) {
	if len(records) == 0 {
		return nil, nil
	}
	documents := make([]store.Document, len(records))
	for i, r := range records {
		id, group, record := at(r.Record)
		body, err := json.Marshal(record)
		if err != nil {
			return nil, err
		}
		documents[i] = store.Document{ID: id, Group: group, Number: int64(r.ID), Body: body, Revision: r.revision}
	}
	revisions, err := t.documents.Swap(ctx, inventory, documents)
	if err != nil {
		return nil, fmt.Errorf("write the dictionary: %w", err)
	}
	var written []storedRecord
	for i, revision := range revisions {
		if revision != "" {
			written = append(written, records[i])
		}
	}
	return written, nil
}

func decode(documents []store.Document, err error) ([]Record, error) {
	if err != nil {
		return nil, fmt.Errorf("read the dictionary: %w", err)
	}
	records := make([]Record, 0, len(documents))
	for _, document := range documents {
		if document.Revision == "" {
			continue
		}
		record, err := decodeOne(document)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, nil
}

func decodeOne(document store.Document) (record Record, err error) {
	if err := json.Unmarshal(document.Body, &record); err != nil {
		return record, fmt.Errorf("read dictionary record %s: %w", document.ID, err)
	}
	return record, nil
}
