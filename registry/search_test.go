package registry

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
)

func TestSearchPagesThroughEveryMatchOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, d := start(t, Config{Documents: memstore.New()})
		keys := slices.Concat(endpoints(2, numbered(2100)...), endpoints(3, "NAME-7", "other"), []Key{{Endpoint, 3, "name-7", Client}})
		ids, err := d.Await(t.Context(), keys...)
		if err != nil {
			t.Fatal(err)
		}
		// A claim that lost its name to another id is no record.
		if _, err := d.write(t.Context(), []storedRecord{{Record: Record{Key: keys[7], ID: 5000}}}, d.claim); err != nil {
			t.Fatal(err)
		}
		for _, filter := range []Filter{{Text: "Name-7", Limit: 50}, {Limit: 1000}, {Service: 3, Limit: 1}, {Service: 2, Text: "-20", Limit: 7}, {Text: "absent", Limit: 1}} {
			var want, got []ID
			for i, key := range slices.Backward(keys) {
				if (filter.Service == None || key.Service == filter.Service) && strings.Contains(strings.ToLower(key.Name), strings.ToLower(filter.Text)) {
					want = append(want, ids[i])
				}
			}
			for filter.Kind = Endpoint; ; {
				page, err := d.Search(t.Context(), filter)
				if err != nil || len(page.Records) > filter.Limit {
					t.Fatal(len(page.Records), err)
				}
				for _, record := range page.Records {
					got = append(got, record.ID)
				}
				filter.Before = page.Next
				if page.Next == None {
					break
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("%+v: got %v, want %v", filter, got, want)
			}
		}
	})
}

func BenchmarkCachedLookUp(b *testing.B) {
	r := New(Config{Documents: memstore.New()})
	go r.Run(b.Context())
	d, err := r.Dictionary(b.Context())
	keys := endpoints(2, numbered(DefaultMaxEndpoints)...)
	if err == nil {
		_, err = d.Await(b.Context(), keys...)
	}
	if err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if d.Cached(keys[i%len(keys)]) == None {
			b.Fatal("not cached")
		}
	}
}
