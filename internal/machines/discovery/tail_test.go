package discovery_test

import (
	"math"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// refuseGaps makes the store refuse gaps. The returned function ends that, and gives the count of later writes of gaps.
func (w *world) refuseGaps() (accept func() *atomic.Int64) {
	var accepting atomic.Bool
	var writes atomic.Int64
	w.store.SetFault(func(method string, collection store.Collection) error {
		if method != "Swap" || collection != "gaps" {
			return nil
		}
		if !accepting.Load() {
			return errFault
		}
		writes.Add(1)
		return nil
	})
	return func() *atomic.Int64 { accepting.Store(true); return &writes }
}

func (w *world) shopStay() store.Stay {
	stays, err := store.AppStays(w.Context(), w.store, "shop", time.Time{})
	w.must(err)
	return stays[0]
}

// wantTail expects the shop's only gap to run from the window to its departure.
func (w *world) wantTail(from metric.Window) {
	w.Helper()
	stay := w.shopStay()
	want := store.Gap{App: "shop", Address: stay.Address, From: from, To: metric.WindowAt(stay.Departed) + 1, Cause: store.GapUnreadTail}
	if gaps, err := store.Gaps(w.Context(), w.store, "shop", 0, math.MaxInt32); !slices.Equal(gaps, []store.Gap{want}) {
		w.Errorf("the gaps are %v (%v), want %v", gaps, err, want)
	}
}

func TestAStayClosesOnlyOnceItsTailIsRecorded(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		accept := w.refuseGaps()
		w.start()
		leave := w.announce("shop", 1)
		read := metric.WindowAt(time.Now())
		w.cursor.Store(&metric.Cursor{From: read, Through: read + 1})
		advance(timeout)
		leave()
		advance(3 * timeout)
		w.wantStays("shop:1 withdrawn")

		writes := accept()
		advance(timeout)
		w.wantStays("shop:1 withdrawn closed")
		w.wantTail(read)
		if writes.Load() != 1 {
			w.Errorf("the tail was recorded %d times", writes.Load())
		}
	})
}

func TestTheBacklogWritesAClosedStayOnlyOnceItsTailIsRecorded(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		accept, n := w.refuseGaps(), w.start()
		n.cut.Store(true)
		n.coordinator.Expire()
		w.deferBeat(n, "shop", 1)
		advance(2 * timeout)
		n.cut.Store(false)
		advance(timeout)
		w.wantStays()

		accept()
		advance(timeout)
		w.wantStays("shop:1 silent closed")
		w.wantTail(metric.WindowAt(w.shopStay().Began()))
	})
}

func TestAStayAwaitsItsFirstReadUntilTheCursorPassesItsArrival(t *testing.T) {
	simulate(t, discovery.Config{}, func(w *world) {
		w.start()
		w.announce("shop", 1)
		arrived := metric.WindowAt(w.shopStay().Arrived)
		for _, through := range []metric.Window{arrived, arrived + 1} {
			w.cursor.Store(&metric.Cursor{Through: through})
			advance(metric.WindowLength + slack)
			if stay := w.shopStay(); stay.AwaitsFirstRead != (through == arrived) || stay.FirstRead.IsZero() != stay.AwaitsFirstRead {
				w.Errorf("with the cursor %d windows past its arrival, the stay is %+v", through-arrived, stay)
			}
		}
	})
}
