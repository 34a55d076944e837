package cluster_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
)

// Elections, Hold, Keep and CommitAll are tested on every back end, by internal/test/clustertest.

func TestEscapeGivesOneReversibleSegment(t *testing.T) {
	for text, want := range map[string]string{
		"": "%", ".": "%2E", "..": "%2E%2E", "...": "...", "Az09-_.~": "Az09-_.~", "a/b c+%": "a%2Fb%20c%2B%25", "店\xff": "%E5%BA%97%FF",
	} {
		if back, err := cluster.Unescape(want); cluster.Escape(text) != want || back != text || err != nil {
			t.Errorf("%q gives %q, and %q gives %q (%v)", text, cluster.Escape(text), want, back, err)
		}
	}
}

func TestDecodedDecodesOnlyNewAndChangedEntries(t *testing.T) {
	var cache cluster.Decoded[int]
	check := func(wantValues string, wantDecoded []string, entries ...cluster.Entry) {
		t.Helper()
		var decoded, values []string
		for _, entry := range cache.Update(entries, func(e cluster.Entry) (int, error) {
			decoded = append(decoded, e.Name)
			return strconv.Atoi(string(e.Data))
		}) {
			values = append(values, fmt.Sprint(entry.Value, " ", entry.Err == nil))
		}
		if fmt.Sprint(values) != wantValues || !slices.Equal(decoded, wantDecoded) {
			t.Errorf("got %v after decoding %v, want %s and %v", values, decoded, wantValues, wantDecoded)
		}
	}
	a, b := cluster.Entry{Name: "a", Data: []byte("1")}, cluster.Entry{Name: "b", Data: []byte("junk")}
	check("[1 true 0 false]", []string{"a", "b"}, a, b)
	check("[1 true 0 false]", nil, a, b)
	b.Data = []byte("2") // as when it is created again within a millisecond
	check("[1 true 2 true]", []string{"b"}, a, b)
	for _, change := range []func(){
		func() { a.Version++ }, func() { a.Created = time.Unix(1, 0) }, func() { a.Ephemeral = true }, func() { a.Mine = true },
	} {
		change()
		check("[1 true]", []string{"a"}, a)
	}
	check("[2 true]", []string{"b"}, b) // it was forgotten while it was absent
}
