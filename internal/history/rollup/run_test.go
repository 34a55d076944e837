package rollup_test

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var errReadOnly = errors.New("the index is read-only")

type readOnlyDay struct {
	store.Store
	day metric.Window
}

func (s readOnlyDay) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	if rollups[0].Start.Floor(metric.Day) == s.day {
		return errReadOnly
	}
	return s.Store.PutRollups(ctx, rollups)
}

func TestADayThatCannotBeWrittenHoldsUpNoOtherDaysCorrection(t *testing.T) {
	withNode(t, "", func(n *node) {
		stuck := n.Log("shop", 2, time.Now().Add(-2*day).Unix(), "a", metric.Values{Lines: 1})
		n.Log("shop", 3, time.Now().Add(-4*day).Unix(), "a", metric.Values{Lines: 1})
		time.Sleep(2 * time.Minute)
		roller := rollup.New(rollup.Config{Store: readOnlyDay{n.Kept, stuck.Window.Floor(metric.Day)}, Registry: n.Registry})
		if err := roller.RollAll(n.t.Context(), time.Now()); !errors.Is(err, errReadOnly) {
			n.t.Errorf("got %v", err)
		}
		state, err := rollup.ReadState(n.t.Context(), n.Kept, store.BlockFilter{Epoch: stuck.Series.Epoch, To: math.MaxInt32})
		n.Must(err)
		if len(state.Late) != 1 || !state.Late[store.AppMinute{App: stuck.Series.App, Start: stuck.Window.Floor(metric.Minute)}] {
			n.t.Errorf("the late minutes are %v", state.Late)
		}
	})
}
