package rollup_test

import (
	"encoding/binary"
	"math"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const daySeconds = 86400

// dayOfShop returns the first day's total of the shop's one resource.
func (s shop) dayOfShop() metric.Summary {
	reading, err := s.Open(s.t.Context(), query.Scope{App: "shop", From: s.start, To: s.start + daySeconds})
	s.Must(err)
	defer reading.Close()
	totals, err := reading.Totals(s.t.Context())
	s.Must(err)
	return *totals[0].Summary
}

func (s shop) rows(tier store.Tier, rows ...metric.Resource) (found []store.Rollup) {
	s.Must(s.Kept.ScanRollups(s.t.Context(), store.RollupFilter{Tier: tier, Epoch: s.everything().Epoch, Rows: rows, To: math.MaxInt32}, func(r store.Rollup) error {
		r.Data = append([]byte{}, r.Data...)
		found = append(found, r)
		return nil
	}))
	return found
}

func TestADayIsReadFromItsRowOnlyWhileThatHasAllItsHours(t *testing.T) {
	withShop(t, func(s shop) {
		wantDemand := func(when string, want int64) {
			t.Helper()
			if d := s.dayOfShop().Demand; d.Machine != (metric.Bounds{Least: want, Most: want}) {
				t.Errorf("%s the demand is %+v, want %d", when, d, want)
			}
		}
		s.log(1, 10, 5)
		s.Log("shop", 2, s.start+7200, "buy", metric.Values{Pass: 4, Block: 3, Lines: 1})
		s.rollAt(daySeconds + 70)
		wantDemand("rolled up,", 7)
		s.log(1, 20, 9)
		wantDemand("with a late block", 9)

		// A node of an earlier release mends the hour, and knows nothing of the day.
		s.sleepUntil(daySeconds + 190)
		s.Must(rollup.New(rollup.Config{Store: s.Kept, Registry: s.Registry, HasOlderNodes: func() bool { return true }}).RollAll(s.t.Context(), time.Now()))
		s.wantLate(0)
		wantDemand("with a stale day", 9)

		s.log(1, 30, 11)
		s.rollAt(daySeconds + 310)
		hours := s.rows(store.Hours, store.TotalsRow)
		for i := range hours {
			hours[i].Version, hours[i].Data = hours[i].Version+1, nil
		}
		s.Must(s.Kept.PutRollups(s.t.Context(), hours))
		wantDemand("from the day's row alone", 11)
	})
}

func TestNothingOfFormat2IsWrittenBesideAnOlderNode(t *testing.T) {
	for _, older := range []bool{true, false} {
		withShop(t, func(s shop) {
			s.Log("shop", 1, s.start, "buy", metric.Values{Pass: 5, Lines: 1})
			s.Log("shop", 1, s.start+1, "buy", metric.Values{Pass: 4, Block: 3, Lines: 1})
			s.sleepUntil(daySeconds + 70)
			s.Must(rollup.New(rollup.Config{Store: s.Kept, Registry: s.Registry, HasOlderNodes: func() bool { return older }}).RollAll(s.t.Context(), time.Now()))
			for _, r := range append(s.rows(store.Minutes, store.TotalsRow), s.rows(store.Hours, store.TotalsRow, metric.AllResources)...) {
				_, keyBytes := binary.Uvarint(r.Data)
				if columns, _ := binary.Uvarint(r.Data[keyBytes:]); columns < 1<<21 != older {
					t.Errorf("with an older node %t, %+v has the columns %b", older, r.RollupKey, columns)
				}
			}
			want := map[bool]metric.Bounds{true: {Least: 5, Most: 8}, false: {Least: 7, Most: 7}}[older]
			if days := s.rows(store.Hours, store.DayRow); len(days) == 0 != older || s.dayOfShop().Demand.Machine != want {
				t.Errorf("with an older node %t, there are %d days, and the demand is %+v", older, len(days), s.dayOfShop().Demand)
			}
		})
	}
}
