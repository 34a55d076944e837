package fetcher

import (
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/util/wallclock"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// resetJudge gives the worker a new wallclock.Judge, as a restart does. The returned function sets the node's
// clock ahead: the test's clock moves on, but the running time and the services' clocks do not.
func (w *world) resetJudge() (setAhead func(time.Duration)) {
	started := time.Now()
	w.worker.config.Clock = wallclock.Of(time.Now, func() time.Duration { return time.Since(started) })
	return func(by time.Duration) {
		w.sleepLong(by)
		started = started.Add(by)
		for _, s := range w.services {
			s.skew -= by
		}
	}
}

// stamped logs each second's own time as its pass count, so a test can see where the second was stored.
func stamped(second int64) []simulator.Line { return []simulator.Line{{Resource: "r", Pass: second}} }

func TestNothingIsWrittenByAClockThatTheServicesContradict(t *testing.T) {
	for _, ahead := range []time.Duration{3 * time.Hour, 25 * time.Hour} {
		for name, restart := range map[string]bool{"set while it runs": false, "from the start": true} {
			t.Run(ahead.String()+" "+name, func(t *testing.T) {
				inWorld(t, func(w *world) {
					// Later traffic is sparse, so that catching up on a day is cheap.
					sparse := busy(1).When(func(second int64) bool { return second%97 == 0 })
					setAhead, s := w.resetJudge(), w.announce("shop", 8719, joined(between(busy(2), -forever, 60), sparse))
					w.run(4, s)
					_, before := w.stored(s)
					setAhead(ahead)
					if restart {
						w.crash(0)
						w.resetJudge()
					}
					w.run(6, s)
					w.wantError(s, "skew")
					if _, after := w.stored(s); len(after) != len(before) || len(w.gaps(s)) > 0 {
						t.Fatalf("%d blocks became %d, with the gaps %v", len(before), len(after), w.gaps(s))
					}
					s.skew = 0 // the clocks agree again
					w.run(3, s)
					if d := w.diagnosis(s); d.Error != nil || d.Behind(time.Now()) || len(w.gaps(s)) > 0 {
						t.Errorf("the diagnosis is %+v, with the gaps %v", d, w.gaps(s))
					}
				})
			})
		}
	}
}

func TestAMachineWhoseOwnClockIsSetIsStillFollowed(t *testing.T) {
	for name, restart := range map[string]bool{"alone while the node runs": false, "among others while the node is down": true} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.resetJudge()
				all := []*service{w.announce("shop", 8719, busy(1))}
				if restart {
					all = append(all, w.announce("cart", 8720, busy(2)), w.announce("bank", 8721, busy(3)))
				}
				w.run(4, all...)
				all[0].skew = 20 * time.Minute
				if restart {
					w.crash(0)
					w.resetJudge()
				}
				w.run(6, all...)
				if d := w.diagnosis(all[0]); d.Error != nil || d.Behind(time.Now()) {
					t.Errorf("the diagnosis is %+v", d)
				}
			})
		})
	}
}

func TestACursorInTheFutureComesBack(t *testing.T) {
	const ahead = 3 * metric.Hour
	// Each returns the newest block that a node with a wrong clock has left.
	for name, left := range map[string]func(now metric.Window) metric.Block{
		"of a machine that came meanwhile": func(now metric.Window) metric.Block {
			at := now + ahead - 10
			return metric.Block{Window: at, Cursor: metric.Cursor{From: at, Earlier: at, Through: at, Offset: -ahead, Seen: at}}
		},
		"after the last release saw the correction": func(now metric.Window) metric.Block {
			at := now + 2*ahead
			return metric.Block{Window: at, Cursor: metric.Cursor{From: at, Earlier: at, Through: at, Seen: at}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.resetJudge()
				s := w.announce("shop", 8719, stamped)
				w.run(1, s)
				series := w.worker.machines[s.Item()].series
				w.crash(10 * time.Minute)
				began := metric.WindowAt(time.Now())
				block := left(began)
				block.Series = series
				w.must(w.store.Put(w.Context(), []metric.Block{block}))
				for range 2 { // a new owner finds the same block
					w.crash(0)
					w.run(8, s)
					found, _ := w.stored(s)
					for key, values := range found {
						if values.Pass != key.second {
							t.Fatalf("second %d is stored at %d", values.Pass, key.second)
						}
					}
					if recent := time.Now().Unix() - 10; found[sampleKey{recent, "r"}].Lines != 1 {
						t.Fatalf("it is not collected: %+v", w.diagnosis(s))
					}
				}
				if block.Cursor.Offset != 0 && len(w.checkPromise(began-9, s)) > 0 {
					t.Errorf("the gaps are %v", w.gaps(s))
				}
				if !slices.ContainsFunc(w.gaps(s), func(g store.Gap) bool { return g.From <= block.Window && block.Window < g.To }) {
					t.Errorf("the block in the future is in none of the gaps %v", w.gaps(s))
				}
			})
		})
	}
}
