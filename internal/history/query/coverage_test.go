package query_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// lastTwoMinutes runs a story in which machine 1 of shop has logged, and been collected, in every
// window until now. It compares the state of each window, as its first letter.
func lastTwoMinutes(t *testing.T, want string, scenario func(h *history.History, now int64)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		h, now := history.On(t, memstore.New()), time.Now().Unix()
		h.Stay("shop", 1, now-3600, 0)
		for second := now - 120; second < now; second += metric.WindowSeconds {
			h.Log("shop", 1, second, "a", passed(1))
		}
		scenario(h, now)
		reading := open(t, h, query.Scope{App: "shop", From: now - 120, To: now})
		defer reading.Close()
		grid, err := reading.Grid(metric.WindowSeconds)
		h.Must(err)
		coverage, err := reading.Coverage(t.Context())
		h.Must(err)
		var got strings.Builder
		for _, point := range coverage.Points(grid) {
			got.WriteByte(point.State.String()[0])
		}
		if got.String() != want {
			t.Errorf("\n got %s\nwant %s", &got, want)
		}
	})
}

func listen(h *history.History, from, to int64) {
	h.Must(store.SaveListening(context.Background(), h.Kept, store.Listening{From: time.Unix(from, 0), To: time.Unix(to, 0)}))
}

func TestTimeIsCompleteOnlyOnceItIsKnownToHaveBeenHeard(t *testing.T) {
	lastTwoMinutes(t, "ccccccccccccccccccccccpp", func(h *history.History, now int64) { listen(h, now-3600, now) })
	lastTwoMinutes(t, "cccccccccccccccccppppppp", func(h *history.History, now int64) { listen(h, now-3600, now-25) })
	lastTwoMinutes(t, "cccccccccccccccuuuuuuuuu", func(h *history.History, now int64) { listen(h, now-3600, now-35) })
}

func TestABreakInListeningReachesAHeartbeatsIntervalBothWays(t *testing.T) {
	lastTwoMinutes(t, "ccccccccccuuuuucccccccpp", func(h *history.History, now int64) {
		listen(h, now-3600, now-60)
		listen(h, now-59, now)
	})
	lastTwoMinutes(t, "ccccccccccccccccccccccpp", func(h *history.History, now int64) {
		listen(h, now-3600, now-60)
		listen(h, now-62, now)
	})
}

func TestABreakInListeningSaysWhetherTheKnownMachinesWereCollected(t *testing.T) {
	const from, to = 1000, 1025
	gap := store.Gap{App: "shop", Address: history.Address(1), From: metric.WindowOf(from), To: metric.WindowOf(from) + 1, Cause: store.GapNoLog}
	for name, c := range map[string]struct {
		first, second [2]int64 // each machine's stay, in which it is collected
		gaps          []store.Gap
		want          bool
	}{
		"both stay":                   {[2]int64{900, 1100}, [2]int64{900, 1100}, nil, true},
		"one comes much later":        {[2]int64{900, 1100}, [2]int64{1050, 1100}, nil, true},
		"one is first heard in it":    {[2]int64{900, 1100}, [2]int64{1015, 1100}, nil, false},
		"one is first heard after it": {[2]int64{900, 1100}, [2]int64{to, 1100}, nil, false},
		"one leaves in it":            {[2]int64{900, 1100}, [2]int64{900, 1005}, nil, false},
		"one has a gap":               {[2]int64{900, 1100}, [2]int64{900, 1100}, []store.Gap{gap}, false},
		"there is none":               {[2]int64{900, 950}, [2]int64{1050, 1100}, nil, false},
	} {
		h := history.New(t)
		h.Listen(800, from)
		h.Listen(to, 1200)
		for machine, stay := range [][2]int64{c.first, c.second} {
			h.Stay("shop", 1+machine, stay[0], stay[1])
			h.Idle("shop", 1+machine, stay[0], stay[1])
		}
		h.Must(store.AddGaps(t.Context(), h.Kept, c.gaps))
		reading := open(t, h, query.Scope{App: "shop", From: 900, To: from + 10})
		coverage, err := reading.Coverage(t.Context())
		reading.Close()
		h.Must(err)
		want := query.Missing{From: from, To: from + 10, Cause: query.CauseNotListening, KnownCollected: c.want}
		if coverage.State < query.Unknown || coverage.Missing[0] != want {
			t.Errorf("%s: the range is %s and lacks %+v, want %+v", name, coverage.State, coverage.Missing, want)
		}
	}
}

func withStay(stay store.Stay, arrived, departed int64) func(*history.History, int64) {
	return func(h *history.History, now int64) {
		listen(h, now-3600, now+10)
		stay.App, stay.Address, stay.Arrived = "shop", history.Address(2), time.Unix(now+arrived, 0)
		end := now
		if departed != 0 {
			stay.Departed, stay.Cause, end = time.Unix(now+departed, 0), store.DepartureWithdrawn, now+departed
		}
		h.Must(store.SaveStays(context.Background(), h.Kept, []store.Stay{stay}))
		for second := now + arrived + metric.WindowSeconds; second < end; second += metric.WindowSeconds {
			h.Log("shop", 2, second, "a", passed(1))
		}
	}
}

func TestTheSecondsBeforeAFirstHeartbeatWaitForTheFirstRead(t *testing.T) {
	lastTwoMinutes(t, "ccccccccccccccccpppccccc", withStay(store.Stay{AwaitsFirstRead: true}, -30, 0))
	lastTwoMinutes(t, "cccciiiccccccccccccccccc", withStay(store.Stay{AwaitsFirstRead: true}, -90, 0))
	lastTwoMinutes(t, "cccccccccccccccccccccccc", withStay(store.Stay{}, -90, 0))
}

func TestTheTimeAfterADepartureIsProvisionalUntilItIsFinal(t *testing.T) {
	lastTwoMinutes(t, "ccccccccccccccccccpppppp", withStay(store.Stay{}, -90, -30))
	lastTwoMinutes(t, "cccccccccccccccccccccccc", withStay(store.Stay{Closed: true}, -90, -30))
}

func TestAFirstSecondIsUnknownAndAnyOtherGapIncomplete(t *testing.T) {
	lastTwoMinutes(t, "ccuccicccccccccccccccccc", func(h *history.History, now int64) {
		listen(h, now-3600, now+10)
		first := metric.WindowOf(now - 120)
		h.Must(store.AddGaps(context.Background(), h.Kept, []store.Gap{
			{App: "shop", Address: history.Address(1), From: first + 2, To: first + 3, Cause: store.GapFirstSecond},
			{App: "shop", Address: history.Address(2), From: first + 2, To: first + 3, Cause: store.GapFirstSecond}, // it has no block there
			{App: "shop", Address: history.Address(1), From: first + 5, To: first + 6, Cause: store.GapNoLog},
		}))
	})
}
