package storetest

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/store"
)

const notes store.Collection = "notes"

func document(id, group string, number int64) store.Document {
	return store.Document{ID: id, Group: group, Number: number, Body: fmt.Appendf(nil, `{"number":%d}`, number)}
}

func idsOf(documents []store.Document) (ids []string) {
	for _, d := range documents {
		ids = append(ids, d.ID)
	}
	return ids
}

// swap returns the documents with their new revisions, empty for conflicts.
func (f fixture) swap(collection store.Collection, documents ...store.Document) []store.Document {
	f.Helper()
	written := slices.Clone(documents)
	revisions, err := f.store.Swap(f.Context(), collection, documents)
	f.check(err)
	if len(revisions) != len(documents) {
		f.Fatalf("Swap returned %d revisions for %d documents", len(revisions), len(documents))
	}
	for i := range written {
		written[i].Revision = revisions[i]
	}
	return written
}

// write is a swap that must meet no conflict.
func (f fixture) write(collection store.Collection, documents ...store.Document) []store.Document {
	f.Helper()
	written := f.swap(collection, documents...)
	for i, d := range written {
		if d.Revision == "" || d.Revision == documents[i].Revision {
			f.Fatalf("Swap of %q at revision %q returned revision %q", d.ID, documents[i].Revision, d.Revision)
		}
	}
	return written
}

func (f fixture) wantConflict(collection store.Collection, d store.Document) {
	f.Helper()
	if f.swap(collection, d)[0].Revision != "" {
		f.Fatalf("Swap of %q at revision %q succeeded, want a conflict", d.ID, d.Revision)
	}
}

func (f fixture) wantGet(want ...store.Document) {
	f.Helper()
	got, err := f.store.Get(f.Context(), notes, idsOf(want))
	f.check(err)
	f.wantDocuments("Get", want, got)
}

func (f fixture) wantList(collection store.Collection, filter store.DocumentFilter, want ...store.Document) {
	f.Helper()
	got, err := f.store.List(f.Context(), collection, filter)
	f.check(err)
	f.wantDocuments(fmt.Sprintf("List(%+v)", filter), want, got)
}

func (f fixture) wantDocuments(call string, want, got []store.Document) {
	f.Helper()
	if len(want)+len(got) > 0 && !reflect.DeepEqual(want, got) {
		f.Fatalf("%s (-want +got):\n%s", call, cmp.Diff(want, got))
	}
}
