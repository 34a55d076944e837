package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/muster-metrics/muster/store"
)

// Get implements store.Documents.
func (s *Store) Get(ctx context.Context, collection store.Collection, ids []string) ([]store.Document, error) {
	var documents []store.Document
	err := s.read(ctx, func(iter *pebble.Iterator) (err error) {
		documents, err = seekDocuments(iter, collection, ids)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("get from %s: %w", collection, err)
	}
	return documents, nil
}

// Swap implements store.Documents. Revisions are random, so one from before a
// deletion never matches the document's successor.
func (s *Store) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	revisions := make([]store.Revision, len(documents))
	err := s.write(ctx, func(batch *pebble.Batch) error {
		for i, document := range documents {
			stored, err := getDocument(batch, collection, document.ID)
			if err != nil {
				return err
			}
			if stored.Revision != document.Revision {
				continue
			}
			document.Revision = store.Revision(rand.Text())
			if err := errors.Join(remove(batch, collection, stored), insert(batch, collection, document)); err != nil {
				return err
			}
			revisions[i] = document.Revision
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("write to %s: %w", collection, err)
	}
	return revisions, nil
}

// List implements store.Documents.
func (s *Store) List(ctx context.Context, collection store.Collection, filter store.DocumentFilter) ([]store.Document, error) {
	var documents []store.Document
	err := s.read(ctx, func(iter *pebble.Iterator) error {
		ids, err := listIDs(iter, collection, filter)
		if err != nil {
			return err
		}
		iter.SetBounds(nil, nil)
		documents, err = seekDocuments(iter, collection, ids)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", collection, err)
	}
	return documents, nil
}

func listIDs(iter *pebble.Iterator, collection store.Collection, filter store.DocumentFilter) ([]string, error) {
	prefix := indexPrefix(collection, filter.Group)
	first := prefix
	if filter.Below != 0 {
		if filter.Below <= filter.MinNumber {
			return nil, nil
		}
		first = indexKey(collection, filter.Group, filter.Below-1, "")
	}
	iter.SetBounds(first, after(indexKey(collection, filter.Group, filter.MinNumber, "")))
	var ids []string
	for iter.First(); iter.Valid() && (filter.Limit <= 0 || len(ids) < filter.Limit); iter.Next() {
		if len(iter.Key()) < len(prefix)+numberSize {
			return nil, errCorrupt
		}
		ids = append(ids, string(iter.Key()[len(prefix)+numberSize:]))
	}
	return ids, iter.Error()
}

// Delete implements store.Documents.
func (s *Store) Delete(ctx context.Context, collection store.Collection, ids []string) error {
	return annotate("delete from "+string(collection), s.write(ctx, func(batch *pebble.Batch) error {
		for _, id := range ids {
			stored, err := getDocument(batch, collection, id)
			if err != nil {
				return err
			}
			if err := remove(batch, collection, stored); err != nil {
				return err
			}
		}
		return nil
	}))
}

func insert(batch *pebble.Batch, collection store.Collection, d store.Document) error {
	value := appendString(appendString(appendNumber(nil, d.Number), string(d.Revision)), d.Group)
	return errors.Join(
		batch.Set(documentKey(collection, d.ID), append(value, d.Body...), nil),
		batch.Set(indexKey(collection, d.Group, d.Number, d.ID), nil, nil),
		batch.Set(indexKey(collection, "", d.Number, d.ID), nil, nil),
	)
}

func remove(batch *pebble.Batch, collection store.Collection, d store.Document) error {
	if d.Revision == "" {
		return nil
	}
	return errors.Join(
		batch.Delete(documentKey(collection, d.ID), nil),
		batch.Delete(indexKey(collection, d.Group, d.Number, d.ID), nil),
		batch.Delete(indexKey(collection, "", d.Number, d.ID), nil),
	)
}

func getDocument(batch *pebble.Batch, collection store.Collection, id string) (store.Document, error) {
	value, err := get(batch, documentKey(collection, id))
	return parseDocument(id, value, err)
}

func seekDocuments(iter *pebble.Iterator, collection store.Collection, ids []string) ([]store.Document, error) {
	documents := make([]store.Document, len(ids))
	for i, id := range ids {
		value, err := seek(iter, documentKey(collection, id))
		if documents[i], err = parseDocument(id, value, err); err != nil {
			return nil, err
		}
	}
	return documents, nil
}

// parseDocument turns the outcome of get or seek into a document.
func parseDocument(id string, value []byte, err error) (store.Document, error) {
	switch {
	case errors.Is(err, pebble.ErrNotFound):
		return store.Document{ID: id}, nil
	case err != nil:
		return store.Document{}, err
	case len(value) < numberSize:
		return store.Document{}, errCorrupt
	}
	revision, rest, _ := cutString(value[numberSize:])
	group, body, ok := cutString(rest)
	if !ok {
		return store.Document{}, errCorrupt
	}
	return store.Document{ID: id, Group: group, Number: readNumber(value), Body: body, Revision: store.Revision(revision)}, nil
}
