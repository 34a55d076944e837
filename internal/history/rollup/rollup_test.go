package rollup_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A shop is the history of one app, under a fake clock that starts on the hour.
// Its times are seconds after that start.
type shop struct {
	*history.History
	t     *testing.T
	start int64
}

// passesAt holds the passed calls of each period, by its start.
type passesAt map[int64]int64

func withShop(t *testing.T, test func(shop)) {
	synctest.Test(t, func(t *testing.T) { test(shop{history.New(t), t, time.Now().Unix()}) })
}

func (s shop) log(machine int, second, pass int64) metric.Block {
	return s.Log("shop", machine, s.start+second, "buy", metric.Values{Pass: pass, Lines: 1})
}

func (s shop) sleepUntil(second int64) { s.Sleep(time.Until(time.Unix(s.start+second, 0))) }

// rollAt fires the roll-up job of a new worker.
func (s shop) rollAt(second int64) {
	s.sleepUntil(second)
	s.Must(s.Roller(rollup.Retention{}).RollAll(s.t.Context(), time.Now()))
}

func (s shop) retain(keep rollup.Retention) { s.Must(s.Roller(keep).Retain(s.t.Context(), time.Now())) }

func (s shop) everything() store.BlockFilter {
	return store.BlockFilter{Epoch: s.Series("shop", 1).Epoch, To: math.MaxInt32}
}

func (s shop) state() rollup.State {
	state, err := rollup.ReadState(s.t.Context(), s.Kept, s.everything())
	s.Must(err)
	return state
}

func (s shop) counters() rollup.Counters {
	all, err := rollup.ReadCounters(s.t.Context(), s.Kept, s.everything().Epoch, 0)
	s.Must(err)
	return all[0]
}

func (s shop) wantTotal(want int64) {
	s.t.Helper()
	if got := s.counters().Total[metric.AllResources][0]; got != want {
		s.t.Errorf("the running total is %d, want %d", got, want)
	}
}

func (s shop) wantLate(want int) {
	s.t.Helper()
	if late := s.state().Late; len(late) != want {
		s.t.Errorf("the marked minutes are %v, want %d", late, want)
	}
}

func (s shop) want(tier store.Tier, want passesAt) {
	s.t.Helper()
	got := passesAt{}
	filter := store.RollupFilter{Tier: tier, Epoch: s.everything().Epoch, Rows: []metric.Resource{metric.AllResources}, To: math.MaxInt32}
	s.Must(s.Kept.ScanRollups(s.t.Context(), filter, func(r store.Rollup) error {
		return metric.ReadSummaries(r.Data, func(_ uint32, sum *metric.Summary) { got[r.Start.Start()-s.start] += sum.Pass })
	}))
	if !maps.Equal(got, want) {
		s.t.Errorf("tier %d has %v, want %v", tier, got, want)
	}
}

func TestAPeriodIsRolledUpEightSecondsAfterItsEnd(t *testing.T) {
	withShop(t, func(s shop) {
		s.log(1, 0, 1)
		s.log(2, 59, 2)
		s.log(1, 60, 4)
		s.rollAt(67)
		s.want(store.Minutes, nil)
		s.rollAt(68)
		s.want(store.Minutes, passesAt{0: 3})
		s.wantTotal(3)

		s.rollAt(3607)
		s.want(store.Minutes, passesAt{0: 3, 60: 4})
		s.want(store.Hours, nil)
		s.rollAt(3608)
		s.want(store.Hours, passesAt{0: 7})
		s.wantTotal(7)
	})
}

func TestALateBlockMarksItsMinuteUntilEveryTierHasIt(t *testing.T) {
	withShop(t, func(s shop) {
		s.log(1, 0, 1)
		s.rollAt(3608)
		s.log(2, 30, 2)
		s.wantLate(1)

		s.rollAt(3620) // another late block may still come under the same mark
		s.wantLate(1)
		s.rollAt(3668)
		s.wantLate(0)
		s.want(store.Minutes, passesAt{0: 3})
		s.want(store.Hours, passesAt{0: 3})
		s.wantTotal(3)
	})
}

func TestALateBlockThatOnlyBecomesFinalLeavesNoMark(t *testing.T) {
	withShop(t, func(s shop) {
		block := s.log(1, 0, 1)
		s.rollAt(68)
		block.Cursor = metric.Cursor{From: block.Window, Through: block.Window + 1, Anchor: metric.Anchor{Lines: block.Lines}}
		s.Put(block)
		s.wantLate(0)
		block.Lines++
		s.Put(block)
		s.wantLate(1)
	})
}

func TestTheSweepFindsABlockWhoseMarkWasLost(t *testing.T) {
	withShop(t, func(s shop) {
		s.log(1, 0, 1)
		s.log(1, 60, 4)
		s.rollAt(3608)
		s.log(2, 30, 2)
		s.Store.Drop("rollup_marks")

		s.retain(rollup.Retention{})
		s.wantLate(1)
		s.rollAt(3668)
		s.want(store.Hours, passesAt{0: 7})
	})
}

func TestRetentionStoresAHorizonOneRunBeforeItDrops(t *testing.T) {
	withShop(t, func(s shop) {
		const hour = 3600
		for i := range int64(4) {
			s.log(1, i*hour, 1<<i)
		}
		s.rollAt(4*hour + 8)
		keep, first := rollup.Retention{Blocks: time.Hour, Minutes: 2 * time.Hour, Hours: 3 * time.Hour}, metric.WindowOf(s.start)
		for _, wantBlocks := range []int{4, 1} {
			s.retain(keep)
			if got := s.state().Horizons; got != (rollup.Horizons{Blocks: first + 3*metric.Hour, Minutes: first + 2*metric.Hour, Hours: first + metric.Hour}) {
				s.t.Errorf("the horizons are %+v, from %d", got, first)
			}
			if minutes, err := s.Kept.Weigh(s.t.Context(), s.everything()); len(minutes) != wantBlocks {
				s.t.Errorf("%d minutes have blocks (%v), want %d", len(minutes), err, wantBlocks)
			}
		}
		s.want(store.Minutes, passesAt{2 * hour: 4, 3 * hour: 8})
		s.want(store.Hours, passesAt{hour: 2, 2 * hour: 4, 3 * hour: 8})
	})
}

func TestABlockBehindTheHorizonBecomesAGapAndOneAfterItIsCounted(t *testing.T) {
	withShop(t, func(s shop) {
		s.log(1, 0, 1)
		s.log(1, 3600, 2)
		s.rollAt(7208)
		s.retain(rollup.Retention{Blocks: time.Hour})
		s.retain(rollup.Retention{Blocks: time.Hour})

		behind := s.log(2, 0, 100)
		s.log(2, 3600, 4)
		s.rollAt(7268)
		s.want(store.Minutes, passesAt{0: 1, 3600: 6})
		s.wantTotal(7)
		want := store.Gap{App: "shop", From: behind.Window, To: behind.Window + metric.Minute, Cause: store.GapTooLate}
		if gaps, err := store.Gaps(s.t.Context(), s.Kept, "shop", 0, math.MaxInt32); !slices.Equal(gaps, []store.Gap{want}) {
			s.t.Errorf("the gaps are %v (%v)", gaps, err)
		}
	})
}

func TestHorizonsStayAtZeroUntilSomethingAgesOut(t *testing.T) {
	withShop(t, func(s shop) {
		s.log(1, 0, 1)
		s.rollAt(68)
		s.retain(defaults)
		if got := s.state().Horizons; got != (rollup.Horizons{}) {
			s.t.Errorf("the horizons are %+v", got)
		}
	})
}

func TestAMinuteCountsOnceThoughItsWorkerDiedBeforeStoringProgress(t *testing.T) {
	withShop(t, func(s shop) {
		s.log(1, 0, 5)
		s.rollAt(68)
		s.Store.Drop("rollup_state")
		s.log(1, 70, 2)
		s.rollAt(128)
		s.wantTotal(7)
	})
}

func TestBlockedAndFailedCallsOutrankPassedOnes(t *testing.T) {
	withShop(t, func(s shop) {
		var want []metric.Resource
		for i, values := range []metric.Values{{Pass: 1}, {Pass: 50}, {Exception: 2}, {Block: 1}} {
			values.Lines = 1
			block := s.Log("shop", 1, s.start, fmt.Sprint(i), values)
			want = slices.Insert(want, 0, s.Resource(block.Series.App, fmt.Sprint(i)))
		}
		s.rollAt(68)
		top, err := s.counters().Top(3)
		if !slices.EqualFunc(top, want[:3], func(got rollup.ResourceCount, id metric.Resource) bool { return got.Resource == id }) {
			s.t.Errorf("the top is %v (%v), want %v", top, err, want[:3])
		}
	})
}
