package names_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

func dictionaryOf(t *testing.T, r *registry.Registry) *registry.Dictionary {
	t.Helper()
	dictionary, err := r.Dictionary(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return dictionary
}

func TestNamesAndIDsTranslateBothWaysWithTheReservedRows(t *testing.T) {
	h := history.New(t)
	app, dictionary := h.Series("shop", 1).App, dictionaryOf(t, h.Registry)
	want := map[string]metric.Resource{
		"buy": h.Resource(app, "buy"), "": metric.AllResources, sentinel.InboundTotal: metric.InboundTotal, metric.OverflowName: metric.Overflow,
	}
	found, err := names.FindResources(t.Context(), dictionary, app, append(slices.Collect(maps.Keys(want)), "unknown")...)
	if !maps.Equal(found, want) {
		t.Errorf("found %v (%v), want %v", found, err, want)
	}
	for name, id := range want {
		if got, err := names.Resources(t.Context(), dictionary, id); err != nil || !maps.Equal(got, map[metric.Resource]string{id: name}) {
			t.Errorf("resource %d is %v (%v), want %q", id, got, err, name)
		}
	}
	if _, err := names.Apps(t.Context(), dictionary, app, 99); err == nil || !strings.Contains(err.Error(), "app 99") {
		t.Errorf("an id that was never issued gave %v", err)
	}
}

func TestTheCacheMixesKnownAndNewNamesInOrder(t *testing.T) {
	h, cache := history.New(t), names.NewCache()
	app := h.Series("shop", 1).App
	ids := map[string]metric.Resource{"a": h.Resource(app, "a"), "b": h.Resource(app, "b"), "c": h.Resource(app, "c")}
	for _, want := range [][]string{{"b"}, {"a", "b", "c"}, {"a", "c"}} {
		var asked []metric.Resource
		for _, name := range want {
			asked = append(asked, ids[name])
		}
		if got, err := cache.Resources(t.Context(), dictionaryOf(t, h.Registry), app, asked); !slices.Equal(got, want) {
			t.Errorf("got %q (%v), want %q", got, err, want)
		}
	}
}

func TestNewestBlocksFollowTheStaysAndAreZeroForUnknownMachines(t *testing.T) {
	h := history.New(t)
	h.Log("shop", 1, 100, "a", metric.Values{Lines: 1})
	newest := h.Log("shop", 1, 200, "a", metric.Values{Lines: 1})
	h.Series("shop", 2)
	got, err := names.NewestBlocks(h.Registry, h.Kept)(t.Context(), []store.Stay{
		{App: "cart", Address: history.Address(1)}, {App: "shop", Address: history.Address(1)},
		{App: "shop", Address: history.Address(2)}, {App: "shop", Address: history.Address(3)},
	})
	want := []metric.Block{{}, newest, {}, {}}
	if !slices.EqualFunc(got, want, func(a, b metric.Block) bool { return a.Series == b.Series && a.Window == b.Window }) {
		t.Errorf("got %+v (%v)", got, err)
	}
}

func TestStoredEpochStartsNoEpoch(t *testing.T) {
	documents := memstore.New()
	for range 2 {
		if epoch, err := names.StoredEpoch(t.Context(), documents); epoch != 0 || err != nil {
			t.Fatalf("an empty store has epoch %d (%v)", epoch, err)
		}
	}
	want := dictionaryOf(t, registry.New(registry.Config{Documents: documents})).Epoch()
	if epoch, err := names.StoredEpoch(t.Context(), documents); epoch != want {
		t.Errorf("got epoch %d (%v), want %d", epoch, err, want)
	}
}

func TestOnlyRecurringBusyOrRuledNamesGetAnIDPastTheCap(t *testing.T) {
	for name, c := range map[string]struct {
		windows  []metric.Window
		calls    int64
		promoted bool
	}{
		"three windows":            {[]metric.Window{0, 1, 2}, 1, false},
		"four windows of a minute": {[]metric.Window{0, 4, 8, 11}, 1, true},
		"four windows, far apart":  {[]metric.Window{0, 4, 8, 12}, 1, false},
		"one burst":                {[]metric.Window{0, 0}, 1000, false},
		"busy in two windows":      {[]metric.Window{0, 1}, 200, true},
		"not busy enough":          {[]metric.Window{0, 1}, 100, false},
		"has_rule":                 {[]metric.Window{0}, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := registry.New(registry.Config{Documents: memstore.New(), MaxEndpoints: 1})
			history.RunRegistry(t, r)
			dictionary, key := dictionaryOf(t, r), registry.Key{Kind: registry.Endpoint, Service: 2, Name: name}
			if ids, err := dictionary.Await(t.Context(), registry.Key{Kind: registry.Endpoint, Service: 2, Name: "first"}, key); err != nil || ids[1] != registry.OverCap {
				t.Fatalf("got ids %v (%v)", ids, err)
			}
			var lines []names.Line
			for _, window := range c.windows {
				lines = append(lines, names.Line{Key: key, Window: 1000 + window, Values: metric.Values{Pass: c.calls}})
			}
			ruled := func(context.Context, string) ([]string, error) { return []string{"has|rule"}, nil }
			if ids, err := names.NewPromoter(ruled).Promote(t.Context(), dictionary, "shop", lines); err != nil || (ids[key] > registry.None) != c.promoted {
				t.Errorf("got ids %v (%v)", ids, err)
			}
		})
	}
}
