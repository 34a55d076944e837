// Package memstore is a store in memory whose failures a test controls. It
// starts no goroutine, so it works under a fake clock.
package memstore

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A Fault is called with the method's name before each operation, and before each item of a write. Its error
// fails the call, but the other items are still written.
type Fault func(method string, collection store.Collection) error

// Store implements store.Store.
type Store struct {
	mu        sync.Mutex
	fault     Fault
	blocks    map[metric.Series]map[metric.Window]metric.Block
	rollups   map[store.RollupKey]store.Rollup
	documents map[store.Collection]map[string]store.Document
	revisions int
}

// New returns an empty store.
func New() *Store {
	return &Store{
		blocks: map[metric.Series]map[metric.Window]metric.Block{}, rollups: map[store.RollupKey]store.Rollup{},
		documents: map[store.Collection]map[string]store.Document{},
	}
}

// SetFault sets or clears the fault. It is called with the store locked.
func (s *Store) SetFault(fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = fault
}

// Drop deletes a collection.
func (s *Store) Drop(collection store.Collection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.documents, collection)
}

// each locks the store, and calls apply for each of count items that does not fail.
func (s *Store) each(ctx context.Context, method string, collection store.Collection, count int, apply func(int)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var failure error
	for i := range count {
		err := ctx.Err()
		if err == nil && s.fault != nil {
			err = s.fault(method, collection)
		}
		failure = cmp.Or(failure, err)
		if err == nil {
			apply(i)
		}
	}
	return failure
}

// Ping implements store.Store.
func (s *Store) Ping(ctx context.Context) error { return s.each(ctx, "Ping", "", 1, func(int) {}) }

// Close implements store.Store.
func (s *Store) Close() error {
	s.SetFault(func(string, store.Collection) error { return fs.ErrClosed })
	return nil
}

// Put implements store.Blocks.
func (s *Store) Put(ctx context.Context, blocks []metric.Block) error {
	return s.each(ctx, "Put", "", len(blocks), func(i int) {
		block := blocks[i]
		if s.blocks[block.Series] == nil {
			s.blocks[block.Series] = map[metric.Window]metric.Block{}
		}
		if stored, exists := s.blocks[block.Series][block.Window]; !exists || block.Version() > stored.Version() {
			block.Rows = slices.Clone(block.Rows)
			s.blocks[block.Series][block.Window] = block
		}
	})
}

// Scan implements store.Blocks.
func (s *Store) Scan(ctx context.Context, filter store.BlockFilter, visit func(metric.Block) error) error {
	var found []metric.Block
	err := s.each(ctx, "Scan", "", 1, func(int) {
		for series, blocks := range s.blocks {
			if filter.Selects(series) {
				found = appendRange(found, blocks, max(filter.From, 0), filter.To)
			}
		}
	})
	for _, block := range found {
		if err = cmp.Or(err, ctx.Err()); err == nil {
			err = visit(block)
		}
	}
	return err
}

// appendRange appends the blocks of the windows from <= w < to. It loops over the range or the map, whichever is smaller.
func appendRange(found []metric.Block, blocks map[metric.Window]metric.Block, from, to metric.Window) []metric.Block {
	if to-from < metric.Window(len(blocks)) {
		for window := from; window < to; window++ {
			if block, exists := blocks[window]; exists {
				found = append(found, block)
			}
		}
		return found
	}
	for window, block := range blocks {
		if from <= window && window < to {
			found = append(found, block)
		}
	}
	return found
}

// Newest implements store.Blocks.
func (s *Store) Newest(ctx context.Context, series []metric.Series) (map[metric.Series]metric.Block, error) {
	newest := map[metric.Series]metric.Block{}
	return newest, s.each(ctx, "Newest", "", len(series), func(i int) {
		if blocks := s.blocks[series[i]]; len(blocks) > 0 {
			block := blocks[slices.Max(slices.Collect(maps.Keys(blocks)))]
			block.Rows = nil
			newest[series[i]] = block
		}
	})
}

// DropBefore implements store.Blocks.
func (s *Store) DropBefore(ctx context.Context, window metric.Window) error {
	return s.each(ctx, "DropBefore", "", 1, func(int) {
		for _, blocks := range s.blocks {
			maps.DeleteFunc(blocks, func(w metric.Window, _ metric.Block) bool { return w < window })
		}
	})
}

// Get implements store.Documents.
func (s *Store) Get(ctx context.Context, collection store.Collection, ids []string) ([]store.Document, error) {
	found := make([]store.Document, len(ids))
	return found, s.each(ctx, "Get", collection, len(ids), func(i int) {
		found[i] = s.documents[collection][ids[i]]
		found[i].ID, found[i].Body = ids[i], slices.Clone(found[i].Body)
	})
}

// Swap implements store.Documents.
func (s *Store) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	revisions := make([]store.Revision, len(documents))
	return revisions, s.each(ctx, "Swap", collection, len(documents), func(i int) {
		document := documents[i]
		if s.documents[collection][document.ID].Revision != document.Revision {
			return
		}
		if s.documents[collection] == nil {
			s.documents[collection] = map[string]store.Document{}
		}
		s.revisions++
		document.Revision, document.Body = store.Revision(strconv.Itoa(s.revisions)), slices.Clone(document.Body)
		s.documents[collection][document.ID], revisions[i] = document, document.Revision
	})
}

// List implements store.Documents.
func (s *Store) List(ctx context.Context, collection store.Collection, filter store.DocumentFilter) ([]store.Document, error) {
	var found []store.Document
	err := s.each(ctx, "List", collection, 1, func(int) {
		for _, document := range s.documents[collection] {
			if document.Group == cmp.Or(filter.Group, document.Group) && document.Number >= filter.MinNumber && (filter.Below == 0 || document.Number < filter.Below) {
				document.Body = slices.Clone(document.Body)
				found = append(found, document)
			}
		}
	})
	slices.SortFunc(found, func(a, b store.Document) int { return cmp.Compare(b.Number, a.Number) })
	return found[:min(len(found), cmp.Or(filter.Limit, len(found)))], err
}

// Delete implements store.Documents.
func (s *Store) Delete(ctx context.Context, collection store.Collection, ids []string) error {
	return s.each(ctx, "Delete", collection, len(ids), func(i int) { delete(s.documents[collection], ids[i]) })
}
