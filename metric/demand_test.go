package metric_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/muster-metrics/muster/metric"
)

func TestFormat1BoundsTheDemandAndIsExactWithoutBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			whole  metric.Summary
			blocks []metric.Block
			demand int64
		)
		mostBlocked := rapid.SampledFrom([]int64{0, 9}).Draw(t, "most blocked")
		for machine := range rapid.Uint32Range(1, 3).Draw(t, "machines") {
			var rows metric.Builder
			for second := range rapid.Int64Range(1, 5).Draw(t, "seconds") {
				v := metric.Values{Pass: rapid.Int64Range(0, 9).Draw(t, "pass"), Block: rapid.Int64Range(0, mostBlocked).Draw(t, "block"), Lines: 1}
				rows.Add(2, 0, 100+second, v)
				demand = max(demand, v.Pass+v.Block)
			}
			blocks = append(blocks, metric.Block{Series: metric.Series{Machine: 1 + machine}, Window: 20, Rows: rows.Pack()})
		}
		var old metric.SummaryPacker
		err := (&metric.Adder{Only: []metric.Resource{2}}).Sum(blocks, func(_ metric.Resource, _ int64, s *metric.Summary) { whole.Merge(s) })
		if old.Add(0, &whole); err != nil || whole.Demand.Machine != (metric.Bounds{Least: demand, Most: demand}) {
			t.Fatalf("the demand is %d, and blocks give %+v (%v)", demand, whole.Demand, err)
		}
		err = metric.ReadSummaries(old.Packed, func(_ uint32, s *metric.Summary) {
			s.Place(60, 60)
			d := s.Demand
			if d.Machine.Least > demand || d.Machine.Most < demand || d.App.Least > whole.Demand.App.Least || d.App.Most < whole.Demand.App.Most ||
				s.Block == 0 && !d.Machine.Exact() || d.At != 60 || d.Seconds != 60 {
				t.Fatalf("format 1 gives %+v for %+v", d, whole.Demand)
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
