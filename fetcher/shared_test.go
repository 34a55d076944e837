package fetcher

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// neighbour starts a younger process on the host of another, with a log of its own.
func (w *world) neighbour(of *service, traffic simulator.Traffic) *service {
	time.Sleep(time.Millisecond)
	return w.announce(of.App, of.Port+1, traffic, func(s *service) {
		s.Hostname, s.counts, s.olderSiblings = of.Hostname, of.counts, []discovery.OlderSibling{{Address: of.Address(), Endpoint: of.Endpoint()}}
	})
}

// sharer starts a younger process whose port serves the older one's log, whatever its own calls.
func (w *world) sharer(of *service, calls simulator.Traffic) *service {
	s := w.neighbour(of, of.traffic)
	s.log, s.calls = of.log, calls
	return s
}

// runApart has another worker pull the younger machine.
func (w *world) runApart(firings int, older, younger *service, youngerWorker *Fetcher) {
	for range firings {
		w.awaitFiring()
		w.pull(w.worker, older)
		w.pull(youngerWorker, younger)
	}
}

// wantOnce fails unless the machines together have each line of the log once, also inside gaps.
func (w *world) wantOnce(from metric.Window, services ...*service) {
	w.Helper()
	found, _ := w.stored(services...)
	for window := from; window < metric.WindowAt(time.Now())-3; window++ {
		for key, want := range services[0].truth(window) {
			if found[key] != want {
				w.Fatalf("%+v is stored as %+v, but was logged as %+v; gaps %v", key, found[key], want, w.gaps(services[0]))
			}
		}
	}
}

func steady(resource string, calls int64) simulator.Traffic {
	return func(int64) []simulator.Line {
		return []simulator.Line{{Resource: resource, Pass: calls, Success: calls}}
	}
}

func TestLinesThatTwoPortsServeCountOnceAndTheRestIsAGap(t *testing.T) {
	for name, c := range map[string]struct {
		older, younger simulator.Traffic
		counts         bool
	}{
		"other calls":                    {busy(1), busy(2), true},
		"as many calls of another name":  {steady("a", 40), steady("b", 40), true},
		"more calls of the same name":    {steady("a", 40), steady("a", 70), true},
		"services without live counters": {busy(1), busy(2), false},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				older := w.announce("shop", 8719, between(c.older, -5, forever), func(s *service) { s.counts = c.counts })
				younger, youngerWorker := w.sharer(older, between(c.younger, -5, forever)), w.newWorker()
				w.runApart(30, older, younger, youngerWorker)
				youngerWorker = w.newWorker()
				w.runApart(30, older, younger, youngerWorker)
				w.wantOnce(older.backfillStart(), older, younger)
				gaps := w.gaps(younger)
				for second := younger.Since.Unix() - 5; second < younger.now()-10; second++ {
					if !inGap(gaps, second, store.GapSharedLog) {
						t.Fatalf("%d s ago is in none of the gaps %v", younger.now()-second, gaps)
					}
				}
				problem := youngerWorker.Diagnoses("shop")[0].Error
				if len(w.gaps(younger)) > 3 || problem == nil || problem.Code != "shared_log" || !strings.Contains(problem.Fix, "log.use.pid") {
					t.Errorf("the error is %+v, and the gaps are %v", problem, w.gaps(younger))
				}
			})
		})
	}
}

func TestASharedLogIsCompleteWhileTheYoungerProcessHasNoCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		older := w.announce("shop", 8719, busy(1), counting)
		younger := w.sharer(older, between(busy(2), 100, 110))
		w.run(60, older, younger)
		w.wantOnce(older.backfillStart(), older, younger)
		w.wantError(younger, "")
		since := younger.Since.Unix()
		if w.hasGap(younger, since+80, store.GapSharedLog) || !w.hasGap(younger, since+100, store.GapSharedLog) || w.hasGap(younger, since+250, store.GapSharedLog) {
			t.Errorf("it came in window %d, and the gaps are %v", metric.WindowOf(since), w.gaps(younger))
		}
	})
}

func TestTheYoungerProcessReadsASharedLogOnFromWhereTheOlderEnded(t *testing.T) {
	inWorld(t, func(w *world) {
		older := w.announce("shop", 8719, busy(1), counting)
		w.run(3, older)
		younger := w.sharer(older, busy(2))
		w.run(10, younger, older)
		w.run(1, older)
		delete(w.services, older.Address())
		w.run(12, older, younger)
		younger.olderSiblings[0].Departed, younger.calls = true, nil
		w.run(10, younger)
		w.wantOnce(older.backfillStart(), older, younger)
		w.wantError(younger, "")
		if w.hasGap(younger, younger.now()-80, store.GapSharedLog) {
			t.Errorf("the gaps are %v", w.gaps(younger))
		}
	})
}

func TestSeparateLogsAreNeverMerged(t *testing.T) {
	same := func(first int64) func() (a, b simulator.Traffic) {
		return func() (_, _ simulator.Traffic) {
			return between(busy(1), first, forever), between(busy(1), first, forever)
		}
	}
	for name, scenario := range map[string]func() (older, younger simulator.Traffic){
		"other calls":                   func() (_, _ simulator.Traffic) { return busy(1), busy(2) },
		"equal calls for an hour":       same(math.MinInt32),
		"equal calls since their start": same(-5),
		"equal calls that begin later":  same(100),
		"equal calls, begun apart":      func() (_, _ simulator.Traffic) { return busy(1), between(busy(1), -5, forever) },
		"equal bursts": func() (_, _ simulator.Traffic) {
			bursts := busy(1).When(func(second int64) bool { return second%100 < 3 })
			return bursts, bursts
		},
		"equal calls at first": func() (_, _ simulator.Traffic) {
			return busy(1), joined(between(busy(1), math.MinInt32, 50), between(busy(2), 51, forever))
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				first, second := scenario()
				older := w.announce("shop", 8719, first, counting)
				younger := w.neighbour(older, second)
				w.run(50, younger, older)
				for _, s := range []*service{older, younger} {
					w.checkExact(s)
					w.wantError(s, "")
				}
			})
		})
	}
}

func TestEqualLogsWithHiddenFirstSecondsAreNotMerged(t *testing.T) {
	inWorld(t, func(w *world) {
		later := between(busy(1), -4, forever)
		older := w.announce("shop", 8719, joined(between(steady("a", 7), -5, -5), later), counting)
		younger := w.neighbour(older, joined(between(steady("a", 9), -6, -6), later))
		older.log.Unindex(older.now() - 5)
		younger.log.Unindex(older.now() - 6)
		w.run(30, older, younger)
		w.wantCauses(younger, store.GapFirstSecond)
		w.wantOnce(metric.WindowAt(younger.Since), younger)
	})
}

func TestANeighbourWithItsOwnLogCostsNoMoreRequests(t *testing.T) {
	inWorld(t, func(w *world) {
		older := w.announce("shop", 8719, busy(1), counting)
		younger := w.neighbour(older, busy(2))
		w.run(3, older, younger)
		before := older.requests + younger.requests
		w.run(100, older, younger)
		if got := older.requests + younger.requests - before; got != 200 {
			t.Errorf("200 windows took %d requests", got)
		}
	})
}

func TestASharedLogIsNoLongerReportedOnceItIsMended(t *testing.T) {
	restart := func(s *service, traffic simulator.Traffic, firstSecond int64) {
		s.traffic, s.calls = joined(between(steady("a", firstSecond), 0, 0), between(traffic, 1, forever)), nil
		s.log = simulator.NewLog(s.traffic, time.Now())
		s.log.Unindex(s.now())
	}
	for name, mend := range map[string]func(w *world, older, younger *service){
		"the younger gets its own log": func(_ *world, _, younger *service) { restart(younger, busy(2), 9) },
		"both get their own, with equal calls": func(_ *world, older, younger *service) {
			restart(older, busy(1), 7)
			restart(younger, busy(1), 9)
		},
		"the older stops": func(w *world, older, _ *service) { delete(w.services, older.Address()) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				older := w.announce("shop", 8719, busy(1), counting)
				younger := w.sharer(older, busy(2))
				w.run(30, older, younger)
				w.wantError(younger, "shared_log")
				mend(w, older, younger)
				w.run(7, older, younger)
				d := w.diagnosis(younger)
				if d.Error != nil || slices.ContainsFunc(d.Warnings, func(p Problem) bool { return p.Code == "shared_log" }) {
					t.Errorf("after 35 s the error is %+v, and the warnings are %+v", d.Error, d.Warnings)
				}
				if !w.hasGap(younger, younger.now()-60, store.GapSharedLog) {
					t.Errorf("the time before is in none of the gaps %v", w.gaps(younger))
				}
			})
		})
	}
}
