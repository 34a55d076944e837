package e2e

import (
	"context"
	"maps"
	"math"
	"net/url"
	"slices"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// watchShop follows the Java shop until three more seconds have come. It returns a check that the last word on
// each second is what has been stored of it.
func (s *site) watchShop() (checkStored func()) {
	s.t.Helper()
	resources := []string{"POST:/orders", "GET:/products/{id}", "查询订单", "cache_get"}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	watched, newest := oracle.Samples{}, map[int64]bool{}
	s.must(s.Watch(ctx, url.Values{"app": {"shop"}, "resource": resources}, func(m api.Live) bool {
		// The next read may still correct the newest second.
		for i, second := range m.Times[:max(0, len(m.Times)-1)] {
			if m.Points[i] != (api.Tally{State: api.Provisional, Collected: 1, Expected: 1}) {
				s.t.Errorf("the second %d is %+v", second, m.Points[i])
			}
			for _, series := range m.Series {
				of := func(measure string) int64 { return int64(series.Values[measure][i]) }
				watched[oracle.Key{Resource: series.Resource, Second: second}] = oracle.Sum{
					Pass: of("pass"), Block: of("block"), Success: of("success"), Exception: of("exception"),
					TotalRT: int64(math.Round(series.Values["rt"][i] * series.Values["success"][i])),
				}
			}
		}
		if len(m.Times) > 1 {
			newest[slices.Max(m.Times)] = true
		}
		return len(newest) < 3
	}))
	last := slices.Max(slices.Collect(maps.Keys(newest)))
	return func() {
		s.t.Helper()
		stored, err := s.Samples(s.ctx, "shop", oracle.Range{First: last - 60, Last: last})
		s.must(err)
		var total oracle.Sum
		for key, got := range watched {
			want := stored[key]
			if want.Lines = 0; got != want {
				s.t.Errorf("%+v was live as %+v, but is stored as %+v", key, got, want)
			}
			total = total.Plus(got)
		}
		if total.Block == 0 {
			s.t.Errorf("the live seconds had only %+v", total)
		}
	}
}
