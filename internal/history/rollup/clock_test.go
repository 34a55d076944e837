package rollup_test

import (
	"errors"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const day = 24 * time.Hour

var defaults = rollup.Retention{Blocks: 7 * day, Minutes: 35 * day, Hours: 400 * day}

// A node has a clock that a test sets. The test's own clock is the true one, and the service's.
type node struct {
	*history.History
	t      *testing.T
	roller *rollup.Roller
	judge  *wallclock.Judge
	ahead  time.Duration
	// alone says that the node pulls no service, so it cannot check its clock.
	alone  bool
	logged int64
}

// withNode gives the test a node that has collected a call every six hours for six days.
func withNode(t *testing.T, name string, test func(*node)) {
	t.Run(name, func(t *testing.T) {
		if testing.Short() && !strings.HasPrefix(name, "192h0m0s set") && !strings.HasPrefix(name, "192h0m0s after") && name != "" {
			t.Skip("each case rolls up days")
		}
		synctest.Test(t, func(t *testing.T) {
			n := &node{History: history.New(t), t: t}
			n.restart()
			for range 24 {
				n.Sleep(6 * time.Hour)
				n.run(1)
			}
			n.run(3)
			test(n)
		})
	})
}

func (n *node) wall() time.Time { return time.Now().Add(n.ahead) }

func (n *node) restart() {
	started := time.Now()
	n.judge = wallclock.Of(n.wall, func() time.Duration { return time.Since(started) })
	n.roller = rollup.New(rollup.Config{Store: n.Kept, Registry: n.Registry, Keep: defaults, Clock: n.judge})
}

// run collects a call, and fires both jobs, once a minute.
func (n *node) run(minutes int) {
	for range minutes {
		if !n.alone {
			n.Log("shop", 1, time.Now().Unix(), "a", metric.Values{Pass: 1, Lines: 1})
			n.logged++
			n.judge.Observe("shop", wallclock.Reading{Time: time.Now(), Placed: true})
		}
		time.Sleep(time.Minute)
		if err := errors.Join(n.roller.RollAll(n.t.Context(), n.wall()), n.roller.Retain(n.t.Context(), n.wall())); n.ahead == 0 {
			n.Must(err)
		}
	}
}

func (n *node) blocks() (count int64) {
	filter := store.BlockFilter{Epoch: n.Series("shop", 1).Epoch, To: metric.WindowAt(time.Now()) + 1}
	n.Must(n.Kept.Scan(n.t.Context(), filter, func(metric.Block) error { count++; return nil }))
	return count
}

func (n *node) wantBlocks(want int64) {
	n.t.Helper()
	if got := n.blocks(); got != want {
		n.t.Errorf("%d blocks are stored, want %d", got, want)
	}
}

func (n *node) passes(machine string) (sum int64) {
	reading, err := n.Open(n.t.Context(), query.Scope{App: "shop", Machine: machine, From: time.Now().Add(-20 * day).Unix(), To: time.Now().Unix()})
	n.Must(err)
	defer reading.Close()
	totals, err := reading.Totals(n.t.Context())
	n.Must(err)
	for _, total := range totals {
		sum += total.Pass
	}
	return sum
}

// wantRecovery corrects the clock, and runs into the next hour. Lost is how many blocks are gone for good.
func (n *node) wantRecovery(lost int64) {
	n.t.Helper()
	n.ahead, n.alone = 0, false
	for _, minutes := range []int{3, 65} {
		n.run(minutes)
		time.Sleep(time.Minute)
		n.Must(n.roller.RollAll(n.t.Context(), time.Now()))
		epoch := n.Series("shop", 1).Epoch
		state, err := rollup.ReadState(n.t.Context(), n.Kept, store.BlockFilter{Epoch: epoch, To: math.MaxInt32})
		n.Must(err)
		if time.Since(state.Through.Time()).Abs() > 2*time.Minute || len(state.Late) > 0 {
			n.t.Errorf("roll-ups are %s behind, with %d late minutes", time.Since(state.Through.Time()), len(state.Late))
		}
		counters, err := rollup.ReadCounters(n.t.Context(), n.Kept, epoch, 0)
		n.Must(err)
		app, machine, counted := n.passes(""), n.passes(history.Address(1).String()), counters[0].Total[metric.AllResources][0]
		if app != n.logged || machine != n.logged-lost || counted != n.logged {
			n.t.Errorf("of %d calls the app shows %d, its machine %d and its counter %d", n.logged, app, machine, counted)
		}
	}
	n.wantBlocks(n.logged - lost)
	if gaps, err := store.Gaps(n.t.Context(), n.Kept, "", 0, math.MaxInt32); err != nil || len(gaps) > 0 {
		n.t.Errorf("the gaps are %v (%v)", gaps, err)
	}
}

func TestAWrongClockDeletesNothingAndAllRecovers(t *testing.T) {
	for _, ahead := range []time.Duration{3 * time.Hour, 8 * day, 366 * day, -8 * day} {
		for name, prepare := range map[string]func(*node){
			"set while it runs":        func(*node) {},
			"from the start":           (*node).restart,
			"with no service to check": func(n *node) { n.restart(); n.alone = true },
		} {
			withNode(t, ahead.String()+" "+name, func(n *node) {
				n.ahead = ahead
				prepare(n)
				n.run(4)
				n.wantBlocks(n.logged)
				n.wantRecovery(0)
			})
		}
	}
}

func TestWhatTheLastReleaseLeftInTheFutureIsTakenBack(t *testing.T) {
	for name, runs := range map[string]int{"before it dropped": 1, "after it dropped": 2} {
		for _, ahead := range []time.Duration{8 * day, 20 * day} {
			withNode(t, ahead.String()+" "+name, func(n *node) {
				n.Sleep(time.Hour)
				unchecked := n.Roller(defaults)
				for run := range runs {
					wrong := time.Now().Add(ahead + time.Duration(run)*time.Hour)
					n.Must(errors.Join(unchecked.RollAll(n.t.Context(), wrong), unchecked.Retain(n.t.Context(), wrong)))
				}
				// A late block causes a recount of the running totals, up to the future.
				n.Log("shop", 1, time.Now().Add(ahead-time.Hour).Unix(), "a", metric.Values{Lines: 1})
				n.Must(unchecked.RollAll(n.t.Context(), time.Now().Add(ahead+3*time.Hour)))
				n.restart()
				lost := n.logged - n.blocks()
				if (lost > 0) != (runs > 1) {
					n.t.Fatalf("%d blocks were dropped", lost)
				}
				n.Log("shop", 1, time.Now().Unix()-600, "a", metric.Values{Pass: 1, Lines: 1})
				n.logged++
				time.Sleep(2 * time.Minute)
				n.Must(n.roller.Retain(n.t.Context(), time.Now()))
				if n.roller.RollAll(n.t.Context(), time.Now()) == nil {
					n.t.Error("roll-ups went on before any service was heard")
				}
				n.wantRecovery(lost)
			})
		}
	}
}

func TestRetentionCatchesUpAfterARealOutage(t *testing.T) {
	withNode(t, "by the services' clocks", func(n *node) {
		n.Sleep(8 * day)
		n.restart()
		n.run(3)
		n.wantBlocks(3)
	})
	withNode(t, "by running time alone", func(n *node) {
		n.Sleep(8 * day)
		n.restart()
		n.alone = true
		n.run(3)
		n.wantBlocks(n.logged)
		n.Sleep(8 * day)
		n.run(3)
		n.wantBlocks(0)
	})
}
