package calltree

import (
	"slices"
	"testing"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

func TestTheTreeLeavesOutItsRoot(t *testing.T) {
	for reply, want := range map[string][]Call{
		`[]`:                                     {},
		`[{"id":"r","resource":"machine-root"}]`: {},
		`[{"id":"r"},{"id":"c","parentId":"r","resource":"a","passQps":3}]`: {{"c", "r", "a", Figures{Pass: 3}}},
	} {
		fleet := fakefleet.New(fakefleet.Replies(map[string]string{"jsonTree": reply}))
		if got, err := Tree(t.Context(), fleet.Fleet, fakefleet.Target(1)); err != nil || got == nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v (%v), want %v", reply, got, err, want)
		}
	}
}

func TestAReplyThatIsNotJSONIsNotQuoted(t *testing.T) {
	fleet := fakefleet.New(fakefleet.Replies(map[string]string{"clusterNode": "secret"}))
	if _, err := Flat(t.Context(), fleet.Fleet, fakefleet.Target(1)); err == nil || err.Error() != sentinel.ErrNotSentinel.Error() {
		t.Errorf("got %v", err)
	}
}
