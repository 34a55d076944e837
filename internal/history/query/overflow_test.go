package query_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
)

func TestAResourceIsIncompleteWhereItsCallsMayBeInTheOverflowRow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := history.New(t), time.Now().Unix()
		for hour, resources := range [][]string{{"early"}, {"early", metric.OverflowName}, {"late"}, {"late", metric.OverflowName}} {
			for _, resource := range resources {
				h.Log("shop", 1, began+int64(hour)*3600, resource, passed(1))
			}
			h.Sleep(time.Hour)
		}
		h.Listen(began, time.Now().Unix())
		check := func(tier string) {
			for resource, incomplete := range map[string]int{"late": 1, "early": -1, "": -1, metric.OverflowName: -1} {
				reading := open(t, h, query.Scope{App: "shop", From: began, To: began + 4*3600})
				grid, err := reading.Grid(3600)
				h.Must(err)
				_, err = reading.Series(t.Context(), grid, resource)
				h.Must(err)
				coverage, err := reading.Coverage(t.Context())
				h.Must(err)
				reading.Close()
				for hour, point := range coverage.Points(grid) {
					if (point.State == query.Incomplete) != (hour == incomplete) {
						t.Errorf("from %s, hour %d of %q is %s: %v", tier, hour, resource, point.State, coverage.Missing)
					}
				}
			}
		}
		check("blocks")
		h.Sleep(2 * time.Hour)
		roller := h.Roller(rollup.Retention{Blocks: time.Hour, Minutes: time.Hour})
		h.Must(roller.RollAll(t.Context(), time.Now()))
		check("minutes")
		h.Must(roller.Retain(t.Context(), time.Now()))
		check("hours")
	})
}

func TestASearchThatLeavesOutTheOverflowRowIsIncomplete(t *testing.T) {
	h := history.New(t)
	h.Log("shop", 1, 100, metric.OverflowName, passed(1))
	h.Listen(0, 200)
	for found, want := range map[string]query.State{"pay": query.Incomplete, metric.OverflowName: query.Complete} {
		reading := open(t, h, query.Scope{From: 100, To: 105})
		totals, err := reading.Totals(t.Context())
		h.Must(err)
		reading.Search(totals, func(t query.Total) bool { return t.Resource == found })
		coverage, err := reading.Coverage(t.Context())
		h.Must(err)
		reading.Close()
		if coverage.State != want {
			t.Errorf("a search for %s is %s", found, coverage.State)
		}
	}
}
