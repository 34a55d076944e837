package fetcher

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func counting(s *service) { s.counts = true }

// between is the traffic of the seconds first to last, counted from now.
func between(traffic simulator.Traffic, first, last int64) simulator.Traffic {
	now := time.Now().Unix()
	return traffic.When(func(second int64) bool { return now+first <= second && second <= now+last })
}

const forever = 1 << 30

func idle(int64) []simulator.Line { return nil }

// hasGap reports whether a gap of the cause holds the second.
func (w *world) hasGap(s *service, second int64, cause store.GapCause) bool {
	return inGap(w.gaps(s), second, cause)
}

func inGap(gaps []store.Gap, second int64, causes ...store.GapCause) bool {
	window := metric.WindowOf(second)
	return slices.ContainsFunc(gaps, func(g store.Gap) bool { return slices.Contains(causes, g.Cause) && g.From <= window && window < g.To })
}

// runAccounting fails if a call that is not in the log gets a minute old outside a gap.
func (w *world) runAccounting(firings int, s *service) {
	w.Helper()
	for range firings {
		w.run(1, s)
		gaps := w.gaps(s)
		for second := s.Since.Unix(); second <= s.now()-55; second++ {
			if !inGap(gaps, second, store.GapNoLog, store.GapFirstSecond) && len(s.calls(second)) > len(s.traffic(second)) {
				w.Fatalf("the calls of %d s ago are in none of the gaps %v", s.now()-second, gaps)
			}
		}
	}
}

func TestABusyServiceWithoutALogIsIncompleteWithinAMinute(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, idle, counting, func(s *service) { s.calls = between(busy(1), -5, forever) })
		w.runAccounting(10, s)
		w.wantError(s, "no_metric_log")
		if fix := w.diagnosis(s).Error.Fix; !strings.Contains(fix, "flush.interval") || !strings.Contains(fix, "log.dir") {
			t.Errorf("the fix is %q", fix)
		}
		w.runAccounting(100, s)
		if gaps := w.gaps(s); len(gaps) > 2 || !w.hasGap(s, s.Since.Unix()-5, store.GapNoLog) || !w.hasGap(s, s.now()-5, store.GapNoLog) {
			t.Errorf("the gaps are %v, want one that grows", gaps)
		}
		w.crash(10 * time.Second)
		w.runAccounting(30, s)
		w.wantError(s, "no_metric_log")
	})
}

func TestEveryCallThatIsNotLoggedLiesInAGap(t *testing.T) {
	for name, scenario := range map[string]func() (logged, calls simulator.Traffic){
		"a call every two minutes": func() (_, _ simulator.Traffic) {
			return idle, busy(1).When(func(second int64) bool { return second%120 == 77 })
		},
		"traffic begins late": func() (_, _ simulator.Traffic) { return idle, between(busy(1), 200, forever) },
		"the disk fills": func() (_, _ simulator.Traffic) {
			return between(busy(1), -600, 101), between(busy(1), -600, forever)
		},
		"the disk fills just before the last call": func() (_, _ simulator.Traffic) {
			return between(busy(1), -600, 101), between(busy(1), -600, 102)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				logged, calls := scenario()
				s := w.announce("shop", 8719, logged, counting, func(s *service) { s.calls = calls })
				w.runAccounting(100, s)
				if !slices.ContainsFunc(w.gaps(s), func(g store.Gap) bool { return g.Cause == store.GapNoLog }) {
					t.Errorf("the gaps are %v", w.gaps(s))
				}
			})
		})
	}
}

func TestAServiceThatLogsAgainIsCompleteAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		before, after := between(busy(1), -600, 50), between(busy(1), 200, 230)
		logged := func(second int64) []simulator.Line { return append(before(second), after(second)...) }
		s := w.announce("shop", 8719, logged, counting, func(s *service) { s.calls = between(busy(1), -600, 230) })
		w.runAccounting(80, s)
		w.wantError(s, "")
		if gapped := w.checkPromise(s.backfillStart(), s); len(gapped) > (200-50)/5+4 {
			t.Errorf("the gaps are %v", w.gaps(s))
		}
	})
}

func TestAServiceThatIsIdleOrLogsItsFewCallsStaysCompleteAndCheap(t *testing.T) {
	for name, c := range map[string]struct {
		traffic      simulator.Traffic
		mostRequests int
	}{
		"never called":          {idle, 126},
		"called twice a minute": {busy(1).When(func(second int64) bool { return second%30 == 6 }), 160},
		"called all the time":   {busy(1), 100},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := w.announce("shop", 8719, c.traffic, counting)
				w.run(3, s)
				before := s.requests
				w.run(100, s)
				if got := s.requests - before; got > c.mostRequests {
					t.Errorf("100 windows took %d requests", got)
				}
				w.wantError(s, "")
				w.checkExact(s)
			})
		})
	}
}
