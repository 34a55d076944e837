package storetest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/store"
)

func documentRoundTrip(f fixture) {
	var documents []store.Document
	for i, name := range []string{
		"a", "A", "a ", "ab", "a\x00", "a\x00b", "\x00", "a/b?c#d", "%2F", "..", "_all", "*", "a,b", `"\`, "line\nbreak",
		"<&>\u2028", "订单", "\U0010ffff", "0", "00", "null", "AAAA", strings.Repeat("x", 512), strings.Repeat("é", 256),
	} {
		documents = append(documents, document(name, name, int64(-i)))
	}
	for i, body := range []string{
		`{}`, "{ \"b\" : 1.0,\n\t\"a\": [1, \"x\", null] }", `{"number":"text","a.b":1,"a":2,"":3,"_id":4}`,
		`{"big":18446744073709551616,"html":"<\u00e9&订>"}`, `{"long":"` + strings.Repeat("y", 200_000) + `"}`,
	} {
		documents[i].Body = []byte(body)
	}
	written := f.write(notes, documents...)
	f.wantGet(written...)
	f.wantGet(written[1], store.Document{ID: "missing"}, written[0], written[1])
	f.wantList(notes, store.DocumentFilter{MinNumber: math.MinInt64}, written...)
	for _, d := range written {
		f.wantList(notes, store.DocumentFilter{Group: d.Group, MinNumber: math.MinInt64}, d)
	}
	f.check(f.store.Delete(f.Context(), notes, idsOf(written)))
	f.wantList(notes, store.DocumentFilter{MinNumber: math.MinInt64})
}

func swapConflicts(f fixture) {
	first := f.write(notes, document("a", "g", 1))[0]
	f.wantConflict(notes, document("a", "g", 2))
	second := f.write(notes, first)[0] // equal content still makes a new revision
	f.wantConflict(notes, first)
	f.wantGet(second)

	absent, garbled := document("absent", "g", 3), second
	absent.Revision, garbled.Revision = second.Revision, "never issued"
	f.wantConflict(notes, garbled)
	f.wantConflict("unwritten", second)

	mixed := f.swap(notes, document("b", "g", 4), first, absent, document("c", "g", 5))
	if mixed[1].Revision != "" || mixed[2].Revision != "" {
		f.Errorf("Swap = %+v, want conflicts in the middle", mixed)
	}
	f.wantList(notes, store.DocumentFilter{}, mixed[3], mixed[0], second)
}

func deleteDocuments(f fixture) {
	written := f.write(notes, document("a", "g", 1), document("b", "g", 2))
	f.check(f.store.Delete(f.Context(), notes, []string{"a", "missing", "a"}))
	f.wantGet(store.Document{ID: "a"}, written[1])
	f.wantList(notes, store.DocumentFilter{Group: "g"}, written[1])
	f.wantConflict(notes, written[0])

	again := f.write(notes, document("a", "g", 1))
	f.wantConflict(notes, written[0])
	f.wantGet(again...)
}

func collectionsAreSeparate(f fixture) {
	note := f.write(notes, document("a", "g", 1))
	for i, other := range []store.Collection{"note", "notes_old", "blocks"} {
		f.wantList(other, store.DocumentFilter{}, f.write(other, document("a", "g", int64(i+2)))...)
		f.check(f.store.Delete(f.Context(), other, []string{"a"}))
	}
	f.wantList(notes, store.DocumentFilter{}, note...)
	f.wantScan(allOf(shop))
}

func listFilters(f fixture) {
	d := f.write(notes,
		document("c", "x", math.MaxInt64), document("a", "x", math.MaxInt64-1), document("g", "y", 256),
		document("b", "x", 1), document("f", "y", 0), document("d", "x", -1), document("e", "x", math.MinInt64))
	f.wantList(notes, store.DocumentFilter{}, d[:5]...)
	f.wantList(notes, store.DocumentFilter{MinNumber: math.MinInt64}, d...)
	f.wantList(notes, store.DocumentFilter{MinNumber: -1}, d[:6]...)
	f.wantList(notes, store.DocumentFilter{MinNumber: math.MaxInt64}, d[0])
	f.wantList(notes, store.DocumentFilter{Limit: 3}, d[:3]...)
	f.wantList(notes, store.DocumentFilter{Group: "x", Limit: 3}, d[0], d[1], d[3])
	f.wantList(notes, store.DocumentFilter{Group: "y", MinNumber: 1, Limit: 9}, d[2])
	f.wantList(notes, store.DocumentFilter{Group: "z"})
	f.wantList(notes, store.DocumentFilter{Below: 256}, d[3], d[4])
	f.wantList(notes, store.DocumentFilter{Group: "x", MinNumber: -1, Below: math.MaxInt64, Limit: 2}, d[1], d[3])

	d[0].Group, d[0].Number = "y", 2
	moved := f.write(notes, d[0])[0]
	f.wantList(notes, store.DocumentFilter{Group: "x"}, d[1], d[3])
	f.wantList(notes, store.DocumentFilter{Group: "y"}, d[2], moved, d[4])
	f.wantList(notes, store.DocumentFilter{MinNumber: 2}, d[1], d[2], moved)
}

// manyDocuments has runs of equal numbers, which any page boundary will split.
func manyDocuments(f fixture) {
	if testing.Short() {
		f.Skip("it fills several pages")
	}
	var documents []store.Document
	for i := range many {
		documents = append(documents, document(fmt.Sprintf("%06d", i), "g", int64(i%3)))
	}
	written := f.write(notes, documents...)
	f.wantGet(written...)

	for limit, count := range map[int]int{0: many, many - 1: many - 1} {
		got, err := f.store.List(f.Context(), notes, store.DocumentFilter{Group: "g", Limit: limit})
		f.check(err)
		if !slices.IsSortedFunc(got, func(a, b store.Document) int { return cmp.Compare(b.Number, a.Number) }) {
			f.Errorf("List with limit %d is out of order", limit)
		}
		distinct := map[string]bool{}
		for _, d := range got {
			i, err := strconv.Atoi(d.ID)
			f.check(err)
			f.wantDocuments("List", written[i:i+1], []store.Document{d})
			distinct[d.ID] = true
		}
		if len(got) != count || len(distinct) != count {
			f.Errorf("List with limit %d returned %d documents, %d distinct, want %d", limit, len(got), len(distinct), count)
		}
	}
	f.check(f.store.Delete(f.Context(), notes, idsOf(written[1:])))
	f.wantList(notes, store.DocumentFilter{}, written[0])
}
