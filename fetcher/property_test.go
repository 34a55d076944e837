package fetcher

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var seeds = flag.Uint64("seeds", 120, "how many random histories the cursor's property test runs")

// A faultRun is one seed's run of random faults against one service.
type faultRun struct {
	*world
	*rand.Rand
	s *service
	// lossy histories also destroy parts of the log, so they may have gaps.
	lossy bool
	// zombie is a worker that pulls now and then with a cursor of its own.
	zombie      *Fetcher
	pausedUntil time.Time
	shown       samples
	// misled says that a reply was cut but looked whole, which may cause a gap where nothing was lost.
	misled bool
}

func TestCursorKeepsThePromiseThroughRandomFaults(t *testing.T) {
	for seed := range *seeds {
		if testing.Short() && seed >= 8 {
			break
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				h := &faultRun{world: w, Rand: rand.New(rand.NewPCG(seed, 0)), lossy: seed%2 == 1, zombie: w.newWorker()}
				h.begin(seed)
				for range 70 {
					h.step()
				}
				h.s.log.Resume()
				w.run(45, h.s)
				h.checkShown()
				h.checkEnd(seed)
			})
		})
	}
}

func (h *faultRun) begin(seed uint64) {
	time.Sleep(time.Duration(h.IntN(5000)) * time.Millisecond)
	patterns := []func(int64) bool{
		func(int64) bool { return true },
		func(second int64) bool { return second*second%7 < 2 },
		func(second int64) bool { return second%23 == 0 },
		func(second int64) bool { return second%200 < 30 },
	}
	h.s = h.announce("shop", 8719, busy(seed).When(patterns[seed/2%4]), func(s *service) {
		s.skew = []time.Duration{0, 0, 3 * time.Second, -4 * time.Second, 1201 * time.Second, -1198 * time.Second}[h.IntN(6)]
		s.gaugeless, s.SkewMillis = h.IntN(3) == 0, s.skew.Milliseconds()
		s.counts = h.lossy // a flush that pauses for long enough is taken for a log that is not written
	})
}

func (h *faultRun) step() {
	if time.Now().After(h.pausedUntil) {
		h.s.log.Resume()
	}
	switch h.IntN(24) {
	case 0:
		h.crash(0)
	case 1:
		h.down(time.Duration(h.IntN(400)) * time.Second)
	case 2, 3:
		h.s.fault = h.wireFault()
	case 4, 5:
		failures := rand.New(rand.NewPCG(h.Uint64(), 0))
		h.store.SetFault(func(method string, _ store.Collection) error {
			if method != "Get" && failures.IntN(2) == 0 {
				return errors.New("rejected")
			}
			return nil
		})
	case 6:
		if time.Now().After(h.pausedUntil) {
			h.s.log.Pause(h.s.now()+int64(h.IntN(4)), h.IntN(4))
			h.pausedUntil = time.Now().Add(time.Duration(h.IntN(30)) * time.Second)
		}
	case 7, 8:
		h.trace = append(h.trace, "zombie:")
		h.pull(h.zombie, h.s)
		h.trace = append(h.trace, "owner:")
	case 9, 10:
		if h.lossy {
			h.damageLog()
		}
	}
	h.run(1, h.s)
	h.s.fault = nil
	h.store.SetFault(nil)
	if h.IntN(4) == 0 {
		h.checkShown()
	}
}

// down stops the worker for the duration. It first resumes the flush, which never pauses for longer than
// Sentinel's buffer lasts.
func (h *faultRun) down(duration time.Duration) {
	h.s.log.Resume()
	h.crash(duration)
	if h.lossy && duration > 20*time.Second && h.IntN(2) == 0 {
		h.roll(300)
	}
}

func (h *faultRun) anchored() bool {
	m := h.worker.machines[h.s.Item()]
	return m != nil && m.reader != nil && h.errorCode(h.s) == "" && m.reader.cursor.Anchor.Lines > 0
}

func (h *faultRun) roll(mostKept int) {
	oldest := h.s.now() - int64(h.IntN(mostKept))
	h.trace = append(h.trace, fmt.Sprint("rolled up to ", metric.WindowOf(oldest)))
	h.s.log.Roll(oldest)
	clear(h.zombie.machines) // it cannot know what others have shown of a window that is now half gone
}

func (h *faultRun) wireFault() func([]byte) ([]byte, error) {
	switch kind := h.IntN(5); {
	case kind == 0 && h.s.gaugeless && !h.lossy:
		// An old release sends no length, so a body cut between lines looks whole.
		// Only the next read shows that, so the log must still be there.
		h.misled = true
		return func(body []byte) ([]byte, error) { return body[:bytes.LastIndexByte(body[:len(body)/2], '\n')+1], nil }
	case kind == 1:
		return failWith(sentinel.ErrBrokenLog)
	default:
		return failWith([]error{sentinel.ErrHungUp, sentinel.ErrTimeout, sentinel.ErrUnreachable, sentinel.ErrCutShort}[h.IntN(4)])
	}
}

func (h *faultRun) damageLog() {
	switch soon := h.s.now() + 1 + int64(h.IntN(6)); h.IntN(4) {
	case 0:
		// Without an anchor, a log is trusted to outlast a few pulls.
		if h.anchored() {
			h.roll(12)
		}
	case 1:
		h.s.log.Fork(soon)
	default:
		h.s.log.Break(soon, h.IntN(3))
	}
}

// checkShown fails if anything that a query could have seen has gone or shrunk.
func (h *faultRun) checkShown() {
	now, _ := h.stored(h.s)
	for key, before := range h.shown {
		if now[key].Lines < before.Lines {
			h.Fatalf("%+v was shown as %+v, and is now %+v", key, before, now[key])
		}
	}
	h.shown = now
}

func (h *faultRun) checkEnd(seed uint64) {
	if d := h.diagnosis(h.s); d.Error != nil || d.Behind(time.Now()) {
		h.Fatalf("the machine did not recover: %+v, %+v", d, d.Error)
	}
	if !h.lossy {
		// With no line to anchor on, an outage cannot be told from a rolled log.
		if gapped := h.checkPromise(h.s.backfillStart(), h.s); len(gapped) > 0 && !h.misled && seed/2%4 < 3 {
			h.Fatalf("gaps although the log lost nothing: %v", h.gaps(h.s))
		}
		return
	}
	gapped := h.checkPromise(metric.WindowAt(h.s.Since), h.s)
	if slices.Contains(gapped, metric.WindowAt(time.Now())-4) {
		h.Fatalf("gaps go on after the faults have ended: %v", h.gaps(h.s))
	}
}
