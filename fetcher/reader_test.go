package fetcher

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func (w *world) wantCauses(s *service, want ...store.GapCause) {
	w.Helper()
	var got []store.GapCause
	for _, gap := range w.gaps(s) {
		got = append(got, gap.Cause)
	}
	if !slices.Equal(slices.Compact(got), want) {
		w.Fatalf("gaps are %v, want causes %v", w.gaps(s), want)
	}
}

func (w *world) wantError(s *service, code string) {
	w.Helper()
	if got := w.errorCode(s); got != code {
		w.Fatalf("the diagnosis has error %q, want %q: %+v", got, code, w.diagnosis(s).Error)
	}
}

// countCalls counts the items that are passed to a store method from now on.
func (w *world) countCalls(method string) *int {
	count := new(int)
	w.store.SetFault(func(called string, _ store.Collection) error {
		if called == method {
			*count++
		}
		return nil
	})
	return count
}

func TestABusyMachineCostsOneRequestAndOneFinalBlockAWindow(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(2, s)
		puts, requests := w.countCalls("Put"), s.requests
		w.run(10, s)
		_, blocks := w.stored(s)
		newest := blocks[metric.WindowAt(time.Now())-1]
		if *puts != 10 || s.requests-requests != 10 || !newest.Final || newest.CPU != 3100 {
			t.Errorf("%d blocks from %d requests, the newest %+v", *puts, s.requests-requests, newest)
		}
		w.checkExact(s)
	})
}

func TestAnIdleWindowGetsOneEmptyBlock(t *testing.T) {
	inWorld(t, func(w *world) {
		end := time.Now().Unix() - 30
		s := w.announce("shop", 8719, busy(1).When(func(second int64) bool { return second < end }))
		w.run(2, s)
		puts := w.countCalls("Put")
		w.run(30, s)
		if *puts != 30 {
			t.Errorf("30 idle windows took %d writes", *puts)
		}
		w.checkExact(s)
	})
}

func TestNothingIsWrittenForTheTimeBeforeAMachineRan(t *testing.T) {
	inWorld(t, func(w *world) {
		begin := time.Now().Unix() - 20
		s := w.announce("shop", 8719, busy(1).When(func(second int64) bool { return second >= begin }))
		w.run(5, s)
		_, blocks := w.stored(s)
		for window := range blocks {
			if window < metric.WindowOf(begin) {
				t.Errorf("window %d claims that there was no traffic", window)
			}
		}
		w.checkExact(s)
	})
}

func TestAProvisionalBlockIsShownAndThenCorrected(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(2, s)
		window := metric.WindowAt(time.Now())
		s.log.Pause(window.Start()+3, 1)
		w.run(4, s)
		if _, blocks := w.stored(s); blocks[window].Lines != 10 || blocks[window].Final {
			t.Fatalf("during the pause the block is %+v", blocks[window])
		}
		s.log.Resume()
		w.run(4, s)
		w.checkExact(s)
	})
}

// https://github.com/alibaba/Sentinel/issues/3380
func TestABrokenLineCostsItsWindowAndAtMostTheOneBefore(t *testing.T) {
	for _, ahead := range []int64{-60, 20} {
		for place := range int64(10) {
			t.Run(fmt.Sprint(ahead, "/", place), func(t *testing.T) {
				inWorld(t, func(w *world) {
					s := w.announce("shop", 8719, busy(1))
					second := s.now() + ahead + place/2
					s.log.Break(second, int(place%2))
					w.run(14, s)
					want := []metric.Window{metric.WindowOf(second)}
					if place == 0 {
						want = []metric.Window{want[0] - 1, want[0]}
					}
					if diff := cmp.Diff(want, w.checkPromise(s.backfillStart(), s)); diff != "" {
						t.Error(diff)
					}
					w.wantCauses(s, store.GapBrokenLine)
					w.wantError(s, "")
				})
			})
		}
	}
}

func TestAServiceThatFailsEveryReadForAWhileGetsNoGap(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(2, s)
		s.fault = failWith(sentinel.ErrBrokenLog)
		w.run(12, s)
		w.wantError(s, "broken_log")
		s.fault = nil
		w.run(3, s)
		w.checkExact(s)
	})
}

// https://github.com/alibaba/Sentinel/issues/215
func TestAShortLineMakesAGapAndTheGoodOnesAreKept(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(2, s)
		window := metric.WindowAt(time.Now())
		stamp := fmt.Sprintf("%d|", (window.Start()+2)*1000)
		s.fault = func(body []byte) ([]byte, error) {
			return []byte(strings.Replace(string(body), stamp, stamp+"short|1\n"+stamp, 1)), nil
		}
		w.run(6, s)
		found, _ := w.stored(s)
		for key, want := range s.truth(window) {
			if found[key] != want {
				t.Errorf("%+v is %+v, want %+v", key, found[key], want)
			}
		}
		if diff := cmp.Diff([]metric.Window{window}, w.checkPromise(s.backfillStart(), s)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestTheReplyCapLosesOnlyAWindowThatExceedsIt(t *testing.T) {
	inWorld(t, func(w *world) {
		flood := metric.WindowAt(time.Now()) - 6
		wide := func(lines int) []simulator.Line {
			names := make([]string, lines)
			for i := range names {
				names[i] = fmt.Sprint("r", i%50)
			}
			return simulator.Named(1, names...)(0)
		}
		heavy, tooHeavy := wide(simulator.LineCap/20+100), wide(simulator.LineCap/5+100)
		s := w.announce("shop", 8719, func(second int64) []simulator.Line {
			switch window := metric.WindowOf(second); {
			case window == flood:
				return tooHeavy
			case window >= flood-4 && window < flood:
				return heavy
			}
			return busy(1)(second)
		})
		w.run(3, s)
		if diff := cmp.Diff([]metric.Window{flood}, w.checkPromise(s.backfillStart(), s)); diff != "" {
			t.Error(diff)
		}
		w.wantCauses(s, store.GapOverCap)
	})
}

func TestWhatWasShownSurvivesALogThatRollsInsideItsWindow(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(3, s)
		window := metric.WindowAt(time.Now())
		s.log.Pause(window.Start()+1, 3)
		w.run(1, s)
		s.log.Resume()
		s.log.Roll(window.Start() + 1)
		w.run(8, s)
		if found, _ := w.stored(s); found[sampleKey{window.Start(), "查询"}].Lines != 1 {
			t.Error("the window's first second was replaced by what is left of the window")
		}
		w.checkPromise(s.backfillStart(), s)
		w.wantCauses(s, store.GapLogRolled)
	})
}

func TestALongIdleMachineThatRestartsWithANewLogHasAShortGap(t *testing.T) {
	inWorld(t, func(w *world) {
		idle := time.Now().Unix()
		s := w.announce("shop", 8719, busy(1).When(func(second int64) bool { return second < idle || second > idle+1000 }))
		w.run(199, s)
		s.log.Roll(s.now())
		w.run(10, s)
		if gapped := w.checkPromise(s.backfillStart(), s); len(gapped) == 0 || len(gapped) > 15 {
			t.Errorf("gaps are %v", w.gaps(s))
		}
	})
}

func TestTheUnindexedFirstSecondOfARestartIsKept(t *testing.T) {
	inWorld(t, func(w *world) {
		first := (metric.WindowAt(time.Now()) + 5).Start()
		s := w.announce("shop", 8719, busy(1).When(func(second int64) bool { return second < first-12 || second >= first }))
		s.log.Unindex(first)
		w.run(12, s)
		w.checkExact(s)
	})
}

func TestReadingGoesOnInTheFileOfAnOverlappingSuccessor(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		s.log.Fork(s.now() + 22)
		w.run(16, s)
		if gapped := w.checkPromise(s.backfillStart(), s); len(gapped) > 5 {
			t.Errorf("gaps are %v", w.gaps(s))
		}
		w.wantCauses(s, store.GapSharedLog)
	})
}

func TestAnotherAppOnTheAddressIsNeverStoredAsTheOldOne(t *testing.T) {
	for name, traffic := range map[string]simulator.Traffic{"busy": busy(1), "idle": busy(1).When(func(int64) bool { return false })} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				old := w.announce("shop", 8719, traffic)
				w.run(4, old)
				before, _ := w.stored(old)
				delete(w.services, old.Address())
				w.run(1, old)
				w.announce("intruder", 8719, busy(2))
				w.run(30, old)
				w.wantError(old, "unconfirmed")
				if after, _ := w.stored(old); !cmp.Equal(before, after) {
					t.Errorf("%d samples became %d", len(before), len(after))
				}
			})
		})
	}
}

func TestARestartOnTheNextPortAndBackStoresTheLogOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		first := w.announce("shop", 8719, busy(1))
		w.run(4, first)
		delete(w.services, first.Address())
		w.run(2, first)
		second := w.announce("shop", 8720, busy(1), func(s *service) { s.Hostname = first.Hostname })
		w.run(6, first, second)
		w.checkExact(first, second)

		delete(w.services, second.Address())
		w.run(1, first, second)
		w.services[first.Address()] = first
		w.run(6, first, second)
		w.checkPromise(first.backfillStart(), first, second)
		if found, _ := w.stored(first, second); found[sampleKey{first.now() - 10, "查询"}].Lines != 1 {
			t.Error("reading did not go on at the first port")
		}
	})
}

func TestADepartedMachinesUnreadTailIsAGap(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(6, s)
		time.Sleep(time.Minute)
		w.must(RecordTail(t.Context(), w.store, w.registry, store.Stay{App: s.App, Address: s.Address(), Arrived: s.Since, Departed: time.Now()}))
		if gapped := w.checkPromise(s.backfillStart(), s); len(gapped) > 12 {
			t.Errorf("the gap reaches too far back: %v", w.gaps(s))
		}
		w.wantCauses(s, store.GapUnreadTail)
	})
}

func TestPullingStopsWhileTheStoreOrTheDictionaryIsDown(t *testing.T) {
	for method, code := range map[string]string{"Put": "store", "Swap": "dictionary"} {
		t.Run(code, func(t *testing.T) {
			inWorld(t, func(w *world) {
				later := time.Now().Unix() + 10
				s := w.announce("shop", 8719, func(second int64) []simulator.Line {
					return simulator.Named(1, fmt.Sprint("after:", second >= later))(second)
				})
				w.run(2, s)
				w.store.SetFault(func(called string, _ store.Collection) error {
					if called == method {
						return errors.New("down")
					}
					return nil
				})
				w.run(2, s)
				requests := s.requests
				w.run(20, s)
				if s.requests != requests {
					t.Errorf("%d more requests were made", s.requests-requests)
				}
				w.wantError(s, code)
				w.store.SetFault(nil)
				w.run(1, s)
				w.checkExact(s)
			})
		})
	}
}

func TestADeletedDictionaryStartsOverUnderANewEpoch(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 8719, busy(1))
		w.run(3, s)
		w.store.Drop("inventory")
		w.store.Drop("register_lock")
		w.run(8, s)
		w.checkExact(s)
	})
}

func TestAnErrorStaysShownWhileALaggingMachineIsTriedAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, busy(1))
		w.run(3, s)
		var shown []string
		s.fault = func([]byte) ([]byte, error) {
			shown = append(shown, w.errorCode(s))
			return nil, sentinel.ErrTimeout
		}
		w.run(30, s)
		if slices.Contains(shown[failuresPerPull:], "") {
			t.Errorf("during the requests the diagnosis had %q", shown)
		}
	})
}
