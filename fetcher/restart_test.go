package fetcher

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A shortLived service is one process after another on one port, each with a new log.
type shortLived struct {
	*service
	// runs has the first second of each process, and the second in which its calls end.
	runs [][2]int64
}

func (w *world) announceShortLived(seed uint64) *shortLived {
	s := new(shortLived)
	s.service = w.announce("shop", 8719, busy(seed).When(func(second int64) bool {
		for _, run := range s.runs {
			if run[0] <= second && second < run[1] {
				return true
			}
		}
		return false
	}))
	s.start(w)
	return s
}

func (s *shortLived) start(w *world) {
	w.note("a process starts")
	s.runs = append(s.runs, [2]int64{s.now(), s.now() + 3600})
	s.log, w.services[s.Address()] = simulator.NewLog(s.traffic, time.Now()), s.service
}

func (s *shortLived) stop(w *world) {
	w.note("the process stops")
	s.runs[len(s.runs)-1][1] = s.now()
	delete(w.services, s.Address())
}

func TestAProcessThatEndsWhileItsAddressIsUnconfirmedLeavesAGap(t *testing.T) {
	for name, restart := range map[string]func(*world, *shortLived){
		"the port is found closed": func(w *world, s *shortLived) { w.run(1, s.service) },
		"nothing is pulled":        func(*world, *shortLived) { time.Sleep(20 * time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				time.Sleep(time.Second)
				s := w.announceShortLived(1)
				w.run(2, s.service)
				w.crash(0) // the next owner finds a block whose cursor has no anchor
				w.run(2, s.service)
				w.wantError(s.service, "unconfirmed")
				s.stop(w)
				restart(w, s)
				s.start(w)
				w.run(12, s.service)
				w.checkPromise(metric.WindowAt(s.Since), s.service)
				w.wantError(s.service, "")
			})
		})
	}
}

func TestShortLivedProcessesKeepThePromiseThroughRandomFaults(t *testing.T) {
	for seed := range *seeds {
		if testing.Short() && seed >= 8 {
			break
		}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(w *world) {
				random := rand.New(rand.NewPCG(seed, 1))
				time.Sleep(time.Duration(random.IntN(5000)) * time.Millisecond)
				s := w.announceShortLived(seed)
				for range 4 {
					w.runWithFaults(1+random.IntN(5), s.service, random)
					s.stop(w)
					// A restart is noticed by the closed port, or by the time that has passed.
					if random.IntN(2) == 0 {
						w.run(1, s.service)
					} else {
						w.runWithFaults(4, s.service, random)
					}
					time.Sleep(time.Duration(random.IntN(4000)) * time.Millisecond)
					s.start(w)
				}
				w.run(16, s.service)
				if gapped := w.checkPromise(metric.WindowAt(s.Since), s.service); len(gapped) > 0 && gapped[len(gapped)-1] > metric.WindowAt(time.Now())-6 {
					t.Errorf("gaps go on after the faults have ended: %v", w.gaps(s.service))
				}
			})
		})
	}
}

// runWithFaults is run, with a firing now and then that is missed, is a new owner's first, or meets a failing store.
func (w *world) runWithFaults(firings int, s *service, random *rand.Rand) {
	for range firings {
		switch failures := rand.New(rand.NewPCG(random.Uint64(), 0)); random.IntN(6) {
		case 0:
			w.awaitFiring()
			continue
		case 1:
			if time.Since(s.Since) > 20*time.Second { // before that a new owner assumes that the first process still runs
				w.crash(0)
			}
		case 2:
			w.store.SetFault(func(method string, _ store.Collection) error {
				if method != "Get" && failures.IntN(2) == 0 {
					return errors.New("rejected")
				}
				return nil
			})
		}
		w.run(1, s)
		w.store.SetFault(nil)
	}
}
