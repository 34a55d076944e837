package evaluator_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/store"
)

var blocks = alertbook.Alert{Name: "blocks", When: "app = shop and block > 0", Over: "10s"}

// blockingIn is traffic in which the second machine blocks 3 calls a second of "buy" in the ranges from <= second < to.
func blockingIn(ranges ...[2]int64) func(int, int64) calls {
	return func(machine int, second int64) calls {
		if machine == 2 && slices.ContainsFunc(ranges, func(r [2]int64) bool { return r[0] <= second && second < r[1] }) {
			return calls{"buy": blocking(3), "browse": passing(5)}
		}
		return calls{"buy": passing(10), "browse": passing(5)}
	}
}

func secondMachineLateIn(from, to int64) func(int, int64) bool {
	return func(machine int, second int64) bool { return machine == 2 && from <= second && second < to }
}

func TestABlockedCallFiresWithItsWindowAndAnswersTheFirstQuestions(t *testing.T) {
	inWorld(t, blockingIn([2]int64{61, 100}), func(w *world) {
		w.Stay("shop", 1, began+20, 0)
		w.fleet.rates = map[string]rule.Rate{"buy": {PerSecond: 10}}
		w.fleet.version.Stamp = rulebook.Stamp{Number: 7, Time: at(40), Author: "ada", Reason: "spare the database"}
		w.save(blocks)
		w.runTo(65)
		w.want("")
		w.runTo(70)
		fired := w.want("blocks buy firing 65")[0]
		want := incident.Facts{
			Traffic:  &incident.Traffic{From: at(55), To: at(65), Partial: true, Pass: 200, Block: 12, RT: 10, MachinePeakPass: 10},
			Affected: 1, Expected: 2, Machines: []string{"host"}, Limit: &incident.Limit{Machine: "host of 127.0.0.1:2", Found: true, PerSecond: 10},
			RuleChange: &incident.RuleChange{Kind: "flow", Version: 7, Time: at(40), Author: "ada", Reason: "spare the database"},
			Arrivals:   &incident.Arrivals{Count: 1, Latest: "host", Time: at(20)},
		}
		if diff := cmp.Diff(want, fired.Facts); diff != "" || w.noticed[fired.ID] != 69 {
			t.Errorf("it was noticed at %d, with these facts (-want +got):\n%s", w.noticed[fired.ID], diff)
		}
		w.runTo(145)
		w.want("blocks buy firing 65")
		w.runTo(170)
		w.want("blocks buy recovered 65-110")
	})
}

func TestForWaitsAndHoldJoinsWhatFlaps(t *testing.T) {
	inWorld(t, blockingIn([2]int64{20, 25}, [2]int64{50, 55}, [2]int64{150, 200}), func(w *world) {
		w.save(blocks, alertbook.Alert{Name: "lasting", When: blocks.When, Over: "5s", For: "30s", Hold: "0s"})
		w.runTo(185)
		w.want("blocks buy firing 155; blocks buy recovered 25-65")
		if pending := w.status().Pending; !cmp.Equal(pending, map[string][]string{"lasting": {"shop"}}) {
			t.Errorf("these are pending: %v", pending)
		}
		w.runTo(270)
		w.want("blocks buy recovered 155-210; blocks buy recovered 25-65; lasting buy recovered 155-205")
	})
}

func TestPartialDataFiresOnlyWhatMoreDataCannotUndo(t *testing.T) {
	failing := func(machine int, second int64) calls {
		v := passing(10)
		if machine == 1 && second >= 30 {
			v.Exception = 10
		}
		return calls{"buy": v}
	}
	inWorld(t, failing, func(w *world) {
		w.late = secondMachineLateIn(0, 150)
		w.save(
			alertbook.Alert{Name: "count", When: "exception > 50", Over: "10s"}, alertbook.Alert{Name: "any", When: "exception_ratio > 0", Over: "10s"},
			alertbook.Alert{Name: "ratio", When: "exception_ratio > 40%", Over: "10s"}, alertbook.Alert{Name: "little", When: "qps < 15", Over: "10s"},
		)
		w.runTo(145)
		w.want("any buy firing 35; count buy firing 40")
		if lacking := w.status().Lacking; len(lacking["ratio"]) != 1 || len(lacking["little"]) != 1 {
			t.Errorf("these lack data: %v", lacking)
		}
		w.runTo(200)
		if got := brief(w.current()); !strings.Contains(got, "ratio buy firing") || strings.Contains(got, "little") || len(w.status().Lacking) > 0 {
			t.Errorf("with all data the incidents are %q, and these lack data: %v", got, w.status().Lacking)
		}
	})
}

func TestMissingDataIsNoRecovery(t *testing.T) {
	for name, lose := range map[string]func(*world){
		"a machine is not read": func(w *world) { w.late = secondMachineLateIn(40, 1000) },
		"a gap":                 func(w *world) { w.addGap(1, 40, 1000) },
		"all machines have left": func(w *world) {
			w.late = func(_ int, second int64) bool { return second >= 45 }
			w.Stay("shop", 1, began-8*86400, began+40)
			w.Stay("shop", 2, began-8*86400, began+40)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, blockingIn([2]int64{20, 35}), func(w *world) {
				w.save(alertbook.Alert{Name: "blocks", When: blocks.When, Over: "10s", NoDataAfter: "2m"})
				w.runTo(40)
				lose(w)
				w.runTo(160)
				w.want("blocks buy lacks_data 25")
				w.runTo(260)
				w.want("blocks buy no_data 25-165")
			})
		})
	}
}

func TestAResourceWithoutCallsIsSeenIfItIsNamed(t *testing.T) {
	stopping := func(_ int, second int64) calls {
		if second < 30 {
			return calls{"buy": passing(10), "browse": passing(10)}
		}
		return nil
	}
	inWorld(t, stopping, func(w *world) {
		w.save(
			alertbook.Alert{Name: "named", When: "app = shop and resource = buy and pass = 0", Over: "10s"},
			alertbook.Alert{Name: "whole", Watch: incident.App, When: "qps < 1", Over: "10s"},
		)
		w.runTo(90) // an idle window can still gain lines for a minute
		w.want("")
		w.runTo(120)
		w.want("named buy firing 40; whole  firing 40")
	})
}

func TestANewOwnerNeitherLosesAnIncidentNorStartsItAnew(t *testing.T) {
	for _, pause := range []int64{0, 20, 300} {
		t.Run(fmt.Sprint("after ", pause, " s"), func(t *testing.T) {
			inWorld(t, blockingIn([2]int64{10, 200 + pause}), func(w *world) {
				w.save(alertbook.Alert{Name: "blocks", When: blocks.When, Over: "5s", Hold: "0s"}, alertbook.Alert{Name: "lasting", When: blocks.When, Over: "5s", For: "2m"})
				w.runTo(110)
				w.stop()
				w.runTo(110 + pause)
				w.start()
				w.runTo(185 + pause)
				w.want("blocks buy firing 15; lasting buy firing 15")
				w.runTo(300 + pause)
				w.want(fmt.Sprintf("blocks buy recovered 15-%d; lasting buy recovered 15-%[1]d", 205+pause))
				if found := w.history(); len(found) > 0 {
					t.Errorf("the review of the pause added %s", brief(found))
				}
			})
		})
	}
}

func TestABurstDuringAFailoverIsTold(t *testing.T) {
	inWorld(t, blockingIn([2]int64{42, 44}), func(w *world) {
		w.late = secondMachineLateIn(40, 70) // its worker has died too
		w.save(blocks)
		w.runTo(40)
		w.stop()
		w.runTo(60)
		w.start()
		w.runTo(75)
		w.want("blocks buy firing 45")
	})
}

func TestBlocksThatAreBackfilledIntoTheRangeAreCounted(t *testing.T) {
	inWorld(t, blockingIn([2]int64{-70, -60}), func(w *world) {
		w.late = secondMachineLateIn(0, 20)
		w.save(alertbook.Alert{Name: "blocks", When: blocks.When, Over: "2m"})
		w.runTo(25)
		if fired := w.want("blocks buy firing 5")[0]; fired.Facts.Traffic.Block != 30 {
			t.Errorf("its traffic is %+v", fired.Facts.Traffic)
		}
	})
}

func TestAMachineThatTakesAnothersPlaceIsNotLeftOutOfACompleteRange(t *testing.T) {
	inWorld(t, blockingIn(), func(w *world) {
		w.save(blocks, alertbook.Alert{Name: "too-many", When: "qps > 25 and rt > 1", Over: "5s"})
		w.runTo(55)
		// The third has logged since 45, and its first read comes after those windows were glanced at.
		stay := store.Stay{App: "shop", Address: history.Address(3), Arrived: at(54), ArrivedBy: store.ArrivalHeartbeat, FirstRead: time.Now().Add(time.Second)}
		w.Must(store.SaveStays(w.t.Context(), w.Store, []store.Stay{stay}))
		w.series[3], w.through[3] = w.Series("shop", 3), metric.WindowOf(began+45)
		w.late = secondMachineLateIn(55, 80)
		w.runTo(140)
		w.want("too-many buy firing 50")
	})
}

func TestIncidentsOutliveTheCoordinatorsData(t *testing.T) {
	inWorld(t, blockingIn([2]int64{10, 60}), func(w *world) {
		w.save(blocks)
		w.runTo(50)
		w.stop()
		w.openTree()
		w.start()
		w.runTo(130)
		w.want("blocks buy recovered 15-70")
	})
}

func TestWhatEndsWhileTheStoreIsDownGoesOnlyToTheHistory(t *testing.T) {
	traffic := func(machine int, second int64) calls {
		all := blockingIn([2]int64{60, 80})(machine, second)
		if second >= 100 {
			all["browse"] = blocking(1)
		}
		return all
	}
	inWorld(t, traffic, func(w *world) {
		w.save(blocks)
		w.runTo(40)
		w.setStoreDown(true)
		w.runTo(130)
		w.setStoreDown(false)
		w.runTo(260)
		w.want("blocks browse firing 130")
		if found := w.history(); brief(found) != "blocks buy recovered 65-90" || !found[0].Missed {
			t.Errorf("the history has %+v", found)
		}
	})
}

func TestManyResourcesShareOneIncidentPastTheWorstTwenty(t *testing.T) {
	many := func(_ int, second int64) calls {
		all := calls{}
		for i := range int64(30) {
			if all[fmt.Sprint("r", i)] = passing(1); 10 <= second && second < 20 {
				all[fmt.Sprint("r", i)] = blocking(1 + i)
			}
		}
		return all
	}
	inWorld(t, many, func(w *world) {
		w.save(blocks)
		w.runTo(30)
		all := w.current()
		rest := slices.IndexFunc(all, func(i incident.Incident) bool { return i.Others })
		if got := brief(all); len(all) != 21 || all[rest].Facts.Others != 10 || strings.Contains(got, " r9 ") || !strings.Contains(got, " r10 ") {
			t.Fatalf("the incidents are %s", got)
		}
		w.runTo(130)
		if got := brief(w.current()); strings.Count(got, "recovered") != 21 {
			t.Errorf("the incidents are %s", got)
		}
	})
}

func TestAChangeOfTheAlertIsNoRecovery(t *testing.T) {
	both := func(int, int64) calls { return calls{"buy": blocking(1), "browse": blocking(1)} }
	inWorld(t, both, func(w *world) {
		w.save(blocks)
		w.runTo(20)
		w.save(alertbook.Alert{Name: "blocks", When: "app = shop and resource = buy and block > 1", Over: "10s"})
		w.runTo(30)
		w.want("blocks browse removed 5-24; blocks buy firing 5")
		w.apply(alertbook.Change{RemoveAlerts: []string{"blocks"}})
		w.runTo(50)
		w.want("blocks browse removed 5-24; blocks buy removed 5-34")
	})
}

func TestLongRangesLastWeekAndLimits(t *testing.T) {
	const week = 7 * 86400
	traffic := func(machine int, second int64) calls {
		switch {
		case second < -week/2:
			return calls{"fell": passing(100), "gone": passing(100), "steady": passing(10)}
		case machine == 1:
			return calls{"fell": passing(10), "steady": passing(10), "new": passing(90)}
		}
		return calls{"fell": passing(10), "steady": passing(10)}
	}
	inWorld(t, traffic, func(w *world) {
		w.fleet.rates = map[string]rule.Rate{"new": {PerSecond: 100}, "steady": {PerSecond: 100}, "fell": {PerSecond: 21, Shared: true}}
		w.pull(metric.WindowOf(began))
		w.storePast(-week, -week+300)
		w.save(
			alertbook.Alert{Name: "fell", When: "week_ratio < 50% and last_week_qps > 1"}, alertbook.Alert{Name: "rose", Watch: incident.App, When: "week_ratio > 2"},
			alertbook.Alert{Name: "long", When: "pass > 20000", Over: "4m"}, alertbook.Alert{Name: "near", When: "limit_ratio >= 90%", Over: "5s", For: "5s"},
		)
		w.runTo(160)
		all := w.want("fell fell firing 60; fell gone firing 60; long new firing 60; near fell firing 75; near new firing 75")
		fell := all[slices.IndexFunc(all, func(i incident.Incident) bool { return i.Alert == "fell" && i.Resource == "fell" })].Facts.Traffic
		if fell.Pass != 1200 || *fell.LastWeek != 12000 || fell.Partial {
			t.Errorf("its traffic is %+v", fell)
		}
		w.runTo(460) // last week has no blocks from here on
		if got := brief(w.current()); !strings.Contains(got, "fell fell lacks_data") {
			t.Errorf("the incidents are %s", got)
		}
	})
}

func TestAMachineThatIsNotCollected(t *testing.T) {
	inWorld(t, blockingIn(), func(w *world) {
		w.late = secondMachineLateIn(20, 300)
		w.Stay("never", 3, began, 0)
		w.save(alertbook.Alert{Name: "lost", Watch: incident.Collection})
		w.runTo(170)
		w.want("")
		w.runTo(220)
		all := w.want("lost 127.0.0.1:2 firing 20; lost 127.0.0.1:3 firing 10")
		for _, i := range all {
			if want := map[string]string{"shop": "it hangs up", "never": "no worker has read its log"}[i.App]; i.Facts.Cause != want || i.Facts.Affected != 1 {
				t.Errorf("%s has the facts %+v", i.App, i.Facts)
			}
		}
		w.runTo(340)
		if got := brief(w.current()); !strings.HasPrefix(got, "lost 127.0.0.1:2 recovered") {
			t.Errorf("the incidents are %s", got)
		}
	})
}

func TestRulesThatAreNotInForceAndRulesThatEndSoon(t *testing.T) {
	inWorld(t, blockingIn(), func(w *world) {
		w.fleet.lacks = []publish.Lack{{Kind: rule.Flow, Result: publish.Result{Machine: "127.0.0.1:2", State: publish.Drift}}}
		w.fleet.version.List = rulebook.List{Rules: []rule.Rule{rule.LimitRule("buy", 5).WithID(3)}, Reverts: []rulebook.Revert{{ID: 3, At: at(400)}}}
		w.save(alertbook.Alert{Name: "rules", Watch: incident.Rules}, alertbook.Alert{Name: "ending", Watch: incident.Expiry, Before: "5m"})
		w.runTo(95)
		w.want("")
		w.runTo(180)
		for _, i := range w.want("ending flow firing 128; rules 127.0.0.1:2 firing 38") {
			if !strings.Contains(i.Facts.Cause, "flow rules are not verified: drift") && !slices.Equal(i.Facts.Temporary, []string{"buy"}) {
				t.Errorf("%s has the facts %+v", i.Alert, i.Facts)
			}
		}
		w.fleet.set(func() {
			w.fleet.lacks, w.fleet.version.Reverts, w.fleet.unanswered = nil, nil, errors.New("no answer")
		})
		w.runTo(260)
		w.want("ending flow lacks_data 128; rules 127.0.0.1:2 lacks_data 38")
		w.fleet.set(func() { w.fleet.unanswered = nil })
		w.runTo(320)
		w.want("ending flow recovered 128-278; rules 127.0.0.1:2 recovered 38-278")
	})
}

func TestNothingIsReadOrWrittenWithoutAnAlert(t *testing.T) {
	inWorld(t, blockingIn([2]int64{0, 100}), func(w *world) {
		w.setStoreDown(true)
		time.Sleep(5 * time.Second)
		w.Must(w.job.Run(w.t.Context(), scheduler.Task{Due: time.Now()}))
		w.want("")
	})
}
