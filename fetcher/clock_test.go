package fetcher

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func TestSkewIsMeasuredFromRepliesWhereNoHeartbeatTellsIt(t *testing.T) {
	for _, skew := range []time.Duration{20 * time.Minute, -20 * time.Minute, 9 * time.Second, -3 * time.Second} {
		t.Run(skew.String(), func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := w.announce("shop", 8719, busy(1), func(s *service) { s.skew = skew })
				w.run(6, s)
				w.checkExact(s)
				if got := w.diagnosis(s).Skew; (got - skew).Abs() > time.Second {
					t.Errorf("the diagnosis says %s", got)
				}
			})
		})
	}
}

func TestSkewOfOverADayIsRefusedUntilItIsMended(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1), func(s *service) { s.skew = 25 * time.Hour })
		w.run(3, s)
		w.wantError(s, "skew")
		if found, _ := w.stored(s); len(found) > 0 {
			t.Errorf("%d samples were stored", len(found))
		}
		s.skew = 0
		w.run(6, s)
		w.checkExact(s)
	})
}

func TestAClockStepIsAGapAndNeitherMovesNorDoublesASecond(t *testing.T) {
	for _, by := range []time.Duration{time.Minute, -time.Minute, 6 * time.Second, -6 * time.Second} {
		for _, down := range []time.Duration{0, 90 * time.Second} {
			t.Run(by.String()+" down "+down.String(), func(t *testing.T) {
				inWorld(t, func(w *world) {
					s := w.announce("shop", 8719, stamped)
					w.run(4, s)
					before, _ := w.stored(s)
					s.skew = by
					w.crash(down)
					w.run(1, s)
					w.crash(0)
					w.run(30, s)
					after, blocks := w.stored(s)
					landed := map[int64]bool{}
					for key, values := range after {
						if old, known := before[key]; known && old != values || landed[values.Pass] {
							t.Fatalf("second %d moved or doubled", values.Pass)
						}
						landed[values.Pass] = true
					}
					recent := time.Now().Unix() - 15
					if got := after[sampleKey{recent, "r"}].Pass - recent; got != int64(by.Round(metric.WindowLength).Seconds()) {
						t.Errorf("recent seconds are shifted by %d", got)
					}
					w.wantCauses(s, store.GapClockStep)
					for window := s.backfillStart(); window < metric.WindowOf(recent); window++ {
						gapped := slices.ContainsFunc(w.gaps(s), func(g store.Gap) bool { return g.From <= window && window < g.To })
						if blocks[window].Lines != metric.WindowSeconds && !gapped {
							t.Fatalf("window %d has %d lines and no gap", window, blocks[window].Lines)
						}
					}
				})
			})
		}
	}
}
