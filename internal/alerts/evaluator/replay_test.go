package evaluator_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/metric"
)

var seeds = flag.Uint64("seeds", 6, "how many random histories the property tests run")

var randomConditions = []string{
	"block > 0", "block >= 40", "exception_ratio > 10%", "rt > 30 and pass > 20", "qps < 12", "peak_pass > 45 or block_ratio > 20%", "not pass > 100",
}

// randomTraffic changes its mood every 20 s.
func randomTraffic(seed uint64) func(int, int64) calls {
	return func(machine int, second int64) calls {
		all := calls{}
		for i, name := range []string{"buy", "browse"} {
			random := rand.New(rand.NewPCG(seed*8+uint64(2*machine+i), uint64(second+1e6)/20))
			v := passing(1 + random.Int64N(30))
			v.Block, v.Exception, v.TotalRT = max(0, random.Int64N(20)-15), max(0, random.Int64N(v.Pass+1)-10), v.Pass*random.Int64N(50)
			all[name] = v
		}
		return all
	}
}

func randomAlerts(random *rand.Rand) (alerts []alertbook.Alert) {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for i, when := range randomConditions {
		alerts = append(alerts, alertbook.Alert{Name: fmt.Sprint(i), When: when, Over: pick("5s", "10s", "30s"), For: pick("0s", "0s", "15s"), Hold: pick("0s", "20s"), NoDataAfter: "1m"})
	}
	return alerts
}

// holds is the oracle: whether the condition is true of all that was logged in the range that ends at a time.
func (w *world) holds(c *alertbook.Condition, resource string, end time.Time) bool {
	var sum metric.Summary
	for second := end.Add(-c.Range).Unix(); second < end.Unix(); second++ {
		var one metric.Summary
		for machine := 1; machine <= 2; machine++ {
			one.AddMachine(uint32(machine), new(w.traffic(machine, second-began)[resource]))
		}
		one.Seal()
		sum.Merge(&one)
	}
	return c.Expression.Matches(&expr.Subject{App: "shop", Resource: resource, Summary: &sum, Seconds: int64(c.Range / time.Second)})
}

func (w *world) conditions() []*alertbook.Condition {
	state, err := w.book.State(w.t.Context())
	w.Must(err)
	return state.Conditions
}

func (w *world) replay(c *alertbook.Condition, from, to int64) evaluator.Replay {
	replay, err := evaluator.Replayer{Query: w.Engine, Fleet: w.fleet}.Replay(w.t.Context(), c, evaluator.Scope{App: c.App, Hides: func(string) bool { return false }, From: at(from), To: at(to)})
	w.Must(err)
	return replay
}

func eachSeed(t *testing.T, test func(w *world, random *rand.Rand)) {
	for seed := range *seeds {
		if seed == 0 || !testing.Short() {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				inWorld(t, randomTraffic(seed), func(w *world) { test(w, rand.New(rand.NewPCG(seed, 1))) })
			})
		}
	}
}

func TestNoFiringAndNoRecoveryIsFalseWhateverIsLateOrRestarts(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		w.save(randomAlerts(random)...)
		for second := int64(0); second < 400; second += 50 {
			w.late = secondMachineLateIn(second, second+random.Int64N(100)-30)
			if random.IntN(3) == 0 {
				w.stop()
				w.runTo(second + random.Int64N(50))
				w.start()
			}
			w.runTo(second + 50)
		}
		all := slices.Concat(w.current(), w.history())
		for _, c := range w.conditions() {
			for _, i := range all {
				if i.Alert == c.Name && (!w.holds(c, i.Resource, i.Started) || i.State == incident.Recovered && w.holds(c, i.Resource, i.Ended)) {
					w.t.Errorf("%s, of %+v, is not what was logged", brief([]incident.Incident{i}), c.Alert)
				}
			}
		}
		if len(all) < 10 {
			w.t.Errorf("only these incidents were checked: %s", brief(all))
		}
	})
}

func TestAReplayFindsWhatWasFoundLive(t *testing.T) {
	eachSeed(t, func(w *world, random *rand.Rand) {
		time.Sleep(56 * time.Minute) // so that the range crosses into the next hour
		from := now()
		w.through[1], w.through[2] = metric.WindowAt(time.Now())-20, metric.WindowAt(time.Now())-20
		w.save(randomAlerts(random)...)
		w.runTo(from + 500)
		// A glance can join two incidents that the steps alone would part, or start one before its first step is taken.
		// So only whether a time lay in one, or just before one, is compared.
		during := func(incidents []incident.Incident, key incident.Key, second, lead int64) bool {
			return slices.ContainsFunc(incidents, func(i incident.Incident) bool {
				return i.Key == key && !i.Started.After(at(second+lead)) && (i.Open() || i.Ended.After(at(second)))
			})
		}
		for _, c := range w.conditions() {
			live, replayed := w.current(), w.replay(c, from, from+480).Incidents
			for _, resource := range []string{"buy", "browse"} {
				key := incident.Key{Alert: c.Name, App: "shop", Subject: incident.Subject{Resource: resource}}
				for second := from + 5; second < from+400; second += 5 {
					isReplayed := during(replayed, key, second, 0)
					agree := isReplayed && during(live, key, second, 20) || !isReplayed && c.Wait > 0 && !during(live, key, second, 0)
					if w.holds(c, resource, at(second)) && !agree {
						w.t.Fatalf("%+v holds for %s at %d, but live there are %s, and in the replay %s", c.Alert, resource, second, brief(live), brief(replayed))
					}
				}
			}
		}
	})
}

func TestAPreviewOfSevenDaysCountsItsMessages(t *testing.T) {
	const day = 86400
	inWorld(t, blockingIn([2]int64{-3*day - 10, -3*day + 20}, [2]int64{-3*day + 100, -3*day + 101}), func(w *world) {
		w.pull(metric.WindowOf(began))
		w.storePast(-3*day-60, -3*day+200)
		w.save(blocks, alertbook.Alert{Name: "lost", Watch: incident.Collection, When: "app = shop", For: "1h"})
		conditions := w.conditions()
		replay := w.replay(conditions[0], -7*day, 0)
		if want := fmt.Sprintf("blocks buy recovered %d-%d; blocks buy recovered %d-%d", -3*day+105, -3*day+115, -3*day-5, -3*day+30); brief(replay.Incidents) != want {
			t.Errorf("it finds %s, want %s", brief(replay.Incidents), want)
		}
		if replay.Messages() != 4 || !replay.From.Equal(at(-7*day)) {
			t.Errorf("from %v it counts %d messages", replay.From, replay.Messages())
		}
		if replay := w.replay(conditions[1], -3*day-7200, -3*day+200); len(replay.Incidents) != 2 || replay.Messages() != 2 || !replay.Incidents[0].Ended.Equal(at(-3*day-55)) {
			t.Errorf("the time without blocks gives %s", brief(replay.Incidents))
		}
	})
}
