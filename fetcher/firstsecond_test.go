package fetcher

import (
	"fmt"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func joined(parts ...simulator.Traffic) simulator.Traffic {
	return func(second int64) (lines []simulator.Line) {
		for _, part := range parts {
			lines = append(lines, part(second)...)
		}
		return lines
	}
}

// logStarts are pairs of seconds after a machine's arrival: when its writer starts, and when its calls go on.
var logStarts = [][2]int64{{-5, -4}, {-5, 2}, {-5, 40}, {-5, forever}, {100, 101}, {100, forever}}

func TestAFirstSecondThatNoRequestCanReadIsMarkedQuietly(t *testing.T) {
	for _, logStart := range logStarts {
		t.Run(fmt.Sprint(logStart), func(t *testing.T) {
			inWorld(t, func(w *world) {
				first := time.Now().Unix() + logStart[0]
				s := w.announce("shop", 8719, joined(between(busy(1), logStart[0], logStart[0]), between(busy(1), logStart[1], forever)), counting)
				s.log.Unindex(first)
				for range 50 {
					w.run(1, s)
					if w.errorCode(s) != "" || len(w.diagnosis(s).Warnings) > 0 {
						t.Fatalf("an ordinary start shows as %+v", w.diagnosis(s))
					}
				}
				w.wantCauses(s, store.GapFirstSecond)
				if gapped := w.checkPromise(s.backfillStart(), s); !w.hasGap(s, first, store.GapFirstSecond) || len(gapped) > int(countEvery)+1 {
					t.Errorf("the first second is in window %d, and the gaps are %v", metric.WindowOf(first), w.gaps(s))
				}
			})
		})
	}
}

func TestAFirstSecondIsReadFromALineOfTheProcessBefore(t *testing.T) {
	for _, logStart := range logStarts {
		t.Run(fmt.Sprint(logStart), func(t *testing.T) {
			inWorld(t, func(w *world) {
				own := joined(between(busy(1), logStart[0], logStart[0]), between(busy(1), logStart[1], forever))
				s := w.announce("shop", 8719, joined(between(busy(2), -3000, -1234), own), counting)
				s.log.Unindex(s.now() + logStart[0])
				w.run(50, s)
				w.checkExact(s)
			})
		})
	}
}

func TestALogThatHidesNoSecondGetsNoMark(t *testing.T) {
	for _, begin := range []int64{-30, -5, 3, 100} {
		t.Run(fmt.Sprint(begin), func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := w.announce("shop", 8719, between(busy(1), begin, forever), counting)
				w.run(30, s)
				w.checkExact(s)
			})
		})
	}
}

func TestALogThatBeganBeforeTheCountersReachIsMarkedAtItsStart(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, between(busy(1), -93, forever), counting)
		first := s.now() - 93
		s.log.Unindex(first)
		w.run(10, s)
		if gapped := w.checkPromise(s.backfillStart(), s); len(gapped) != 1 || !w.hasGap(s, first, store.GapFirstSecond) {
			t.Errorf("the gaps are %v", w.gaps(s))
		}
	})
}

func TestAServiceThatFailsTheCheckOfItsLogsStartIsStillRead(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, between(busy(1), -5, forever), counting, func(s *service) { s.countersFault = sentinel.ErrHungUp })
		w.run(12, s)
		w.wantError(s, "")
		if gapped := w.checkPromise(s.backfillStart(), s); len(gapped) != 1 {
			t.Errorf("the gaps are %v", w.gaps(s))
		}
	})
}

func TestAProcessThatLosesItsLogBeforeItsFirstReadLeavesAGap(t *testing.T) {
	for name, wait := range map[string]func(*world, *service){
		"no worker pulls": func(*world, *service) { time.Sleep(time.Minute) },
		"it announces itself anew": func(_ *world, s *service) {
			time.Sleep(time.Minute)
			s.Since = time.Now().UTC()
		},
		"its port is closed": func(w *world, s *service) {
			s.fault = func([]byte) ([]byte, error) { return nil, sentinel.ErrUnreachable }
			w.run(1, s)
			s.fault = nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				started := time.Now().Unix() - 5
				s := w.announce("shop", 8719, between(busy(1), -5, forever))
				wait(w, s)
				s.log = simulator.NewLog(s.traffic, time.Now().Add(2*time.Second))
				w.run(8, s)
				w.checkPromise(metric.WindowOf(started), s)
				if !w.hasGap(s, started, store.GapLogRolled) {
					t.Errorf("it started in window %d, and the gaps are %v", metric.WindowOf(started), w.gaps(s))
				}
			})
		})
	}
}

func TestTheCallsBeforeTheFirstHeartbeatAreReadWithoutABackfill(t *testing.T) {
	inWorld(t, func(w *world) {
		w.worker.config.Backfill = 0
		started := time.Now().Unix() - 5
		s := w.announce("shop", 8719, between(busy(1), -5, forever))
		w.run(4, s)
		if gapped := w.checkPromise(metric.WindowOf(started), s); len(gapped) > 0 {
			t.Errorf("the gaps are %v", w.gaps(s))
		}
	})
}
