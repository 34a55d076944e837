package expr_test

import (
	"math"
	"testing"

	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/metric"
)

func TestAnOpenMeasureDecidesOnlyWhatAllItsValuesAgreeOn(t *testing.T) {
	subject := expr.Subject{App: "shop", AnyResource: true, Bounds: func(m metric.Measure) (low, high float64) {
		return map[string]float64{"block": 5, "extra": 1}[m.Name], math.Inf(1)
	}}
	for source, want := range map[string]expr.Truth{
		"block > 4": expr.True, "block >= 5": expr.True, "block > 5": expr.Unknown, "block < 5": expr.False, "block <= 5": expr.Unknown,
		"block = 5": expr.Unknown, "block in (1, 4)": expr.False, "block != 0": expr.True, "not block > 9": expr.Unknown, "extra > 0": expr.True,
		"block > 0 and rt > 1": expr.Unknown, "rt > 1 and block > 0": expr.Unknown, "rt > 1 and block = 0": expr.False,
		"rt > 1 or block > 0": expr.True, "rt > 1 or block = 0": expr.Unknown, "block = 0 or rt > 1": expr.Unknown,
		"orders": expr.Unknown, "app = cart and orders": expr.False, "app = shop or resource = a": expr.True,
	} {
		e, err := expr.Parse(source, metric.Measure{Name: "extra"})
		if err != nil || e.Decide(&subject) != want {
			t.Errorf("%s is not %d (%v)", source, want, err)
		}
	}
}
