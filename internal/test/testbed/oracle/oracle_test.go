package oracle

import (
	"maps"
	"testing"

	"github.com/muster-metrics/muster/internal/demo/simulator"
)

func TestCompareSeesLossDoublingAndStrays(t *testing.T) {
	traffic, span := simulator.Named(1, "a", "b"), Range{100, 110}
	want := OfTraffic(span, traffic)
	if err := Compare(want, maps.Clone(want)); err != nil {
		t.Errorf("equal samples: %v", err)
	}
	for name, got := range map[string]Samples{
		"lost":    OfTraffic(span, traffic).Without(Range{105, 105}),
		"doubled": OfTraffic(span, traffic, traffic.When(func(second int64) bool { return second == 105 })),
		"stray":   OfTraffic(Range{100, 111}, traffic),
	} {
		if Compare(want, got) == nil {
			t.Errorf("a %s second went unseen", name)
		}
	}
	if Compare(Samples{}, Samples{}) == nil {
		t.Error("comparing nothing with nothing passed")
	}
}
