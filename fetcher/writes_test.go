package fetcher

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// readOnlyPast refuses the blocks before a window, and takes its time over that.
type readOnlyPast struct {
	store.Store
	before metric.Window
	delay  time.Duration
}

func (s *readOnlyPast) Put(ctx context.Context, blocks []metric.Block) error {
	var taken []metric.Block
	refused := map[metric.Series]error{}
	for _, b := range blocks {
		if b.Window < s.before {
			refused[b.Series] = errors.New("the index is read-only")
		} else {
			taken = append(taken, b)
		}
	}
	if err := s.Store.Put(ctx, taken); err != nil || len(refused) == 0 {
		return err
	}
	time.Sleep(s.delay)
	return &store.PartialError{Refused: refused}
}

func TestABackfillThatTheStoreRefusesHoldsUpOnlyItsOwnMachine(t *testing.T) {
	for _, refusing := range []string{"blocks", "blocks slowly", "marks"} {
		t.Run(refusing, func(t *testing.T) {
			inWorld(t, func(w *world) {
				kept := &readOnlyPast{Store: w.store}
				config := w.worker.config
				config.Store = rollup.Marking(kept)
				w.worker = New(config)
				w.parts.Go(func() { w.worker.Run(w.Context()) })
				live := w.announce("shop", 8719, busy(1))
				w.run(4, live)

				switch refusing {
				case "marks":
					w.store.SetFault(func(method string, collection store.Collection) error {
						return map[string]error{"Swap rollup_marks": errors.New("the index is read-only")}[method+" "+string(collection)]
					})
				case "blocks slowly":
					kept.delay = 25 * time.Second
					fallthrough
				default:
					kept.before = metric.WindowAt(time.Now()) - 3
				}
				late := w.announce("cart", 8720, busy(2))
				var pulls sync.WaitGroup
				pulls.Go(func() { w.pull(w.worker, late) })
				w.pull(w.worker, live)
				pulls.Wait()
				for range 3 {
					w.awaitFiring()
					began := time.Now()
					pulls.Go(func() { w.pull(w.worker, late) })
					w.pull(w.worker, live)
					if d := w.diagnosis(live); d.Error != nil || d.Through.Before(began.Add(-metric.WindowLength)) || time.Since(began) > time.Second {
						t.Errorf("after %s the other machine has %+v", time.Since(began), d)
					}
					pulls.Wait()
					w.wantError(late, "store")
				}

				w.store.SetFault(nil)
				kept.before = 0
				w.run(3, live, late)
				w.checkExact(live)
				w.checkExact(late)
			})
		})
	}
}
