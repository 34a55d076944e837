package exporter_test

import (
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func TestMachinesAndLag(t *testing.T) {
	withSite(t, func(s *site) {
		now := time.Now().Unix()
		for machine, lag := range []int64{5, 30, 200} {
			s.Stay("shop", machine+1, now-600, 0)
			s.Idle("shop", machine+1, now-600, now-lag)
		}
		s.Stay("shop", 4, now-900, now-800)
		draining := store.Stay{App: "shop", Address: history.Address(5), Arrived: time.Unix(now-900, 0), Departed: time.Unix(now-9, 0)}
		s.Must(store.SaveStays(s.t.Context(), s.Kept, []store.Stay{draining}))
		s.Stay("never reached", 6, now-20, 0)
		s.Stay("no log", 7, now-600, 0)
		s.Idle("no log", 7, now-600, now-5)
		edge := metric.WindowAt(time.Unix(now, 0))
		s.Must(store.AddGaps(s.t.Context(), s.Kept, []store.Gap{
			{App: "no log", Address: history.Address(7), From: edge - 20, To: edge, Cause: store.GapNoLog},
			{App: "shop", Address: history.Address(1), From: edge - 20, To: edge - 10, Cause: store.GapNoLog},
		}))

		got := s.scrape(s.node(1))
		s.has(got, values{
			{"app_machines_expected", "shop", ""}: 3, {"app_machines_collected", "shop", ""}: 2, {"app_lag_seconds", "shop", ""}: 200,
			{"app_machines_expected", "no log", ""}: 1, {"app_machines_collected", "no log", ""}: 0,
			{"app_machines_expected", "never reached", ""}: 1, {"app_machines_collected", "never reached", ""}: 0, {"app_lag_seconds", "never reached", ""}: 20,
		})
		if counters := got.counters(); len(counters) > 0 {
			s.t.Errorf("nothing is counted yet, but got %v", counters)
		}
	})
}

func TestGapsOfTheLastDay(t *testing.T) {
	withSite(t, func(s *site) {
		now := metric.WindowAt(time.Now())
		gap := func(machine int, from, to metric.Window, cause store.GapCause) store.Gap {
			return store.Gap{App: "shop", Address: history.Address(machine), From: now - from, To: now - to, Cause: cause}
		}
		s.Must(store.AddGaps(s.t.Context(), s.Kept, []store.Gap{
			gap(1, 20, 10, store.GapLogRolled), gap(1, 20, 8, store.GapLogRolled), gap(1, 15, 12, store.GapLogRolled), gap(2, 20, 19, store.GapLogRolled),
			gap(1, 3, 2, "a later release's"), gap(1, 26*metric.Hour, 25*metric.Hour, store.GapBrokenLine),
		}))
		s.has(s.scrape(s.node(1)), values{
			{"app_gap_seconds", "shop", "log_rolled"}: 65, {"app_gap_seconds", "shop", "a later release's"}: 5,
			{"app_gap_seconds", "shop", "broken_log_line"}: 0, {"app_machines_expected", "shop", ""}: 0,
		})
	})
}
