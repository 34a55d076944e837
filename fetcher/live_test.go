package fetcher

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
)

var liveNames = []string{"", "a_b", "查询", "a"}

// ask asks the worker as a console does.
func (w *world) ask(app string) LiveReport {
	newest, _ := NewestLiveSecond(time.Now())
	return w.worker.Live(w.Context(), LiveQuery{App: app, Resources: liveNames, From: newest + 1 - LiveSeconds, To: newest + 1})
}

// watch asks about the first service's app each second, and pulls all the services when that is due. It checks
// that each report has exactly what the machines logged in the seconds that they claim, and returns the last.
func (w *world) watch(seconds int, services ...*service) (report LiveReport) {
	w.Helper()
	for range seconds {
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
		for _, s := range services {
			if time.Now().Unix()%metric.WindowSeconds == 2 {
				w.pull(w.worker, s)
			}
		}
		newest, _ := NewestLiveSecond(time.Now())
		report = w.ask(services[0].App)
		got, want := map[sampleKey]LiveCounts{}, map[sampleKey]LiveCounts{}
		for _, sum := range report.Sums {
			got[sampleKey{sum.Second, liveNames[sum.Resource]}] = sum.LiveCounts
		}
		for _, m := range report.Machines {
			for _, s := range services {
				for second := max(m.From, newest+1-LiveSeconds); s.Address() == m.Address && second < min(m.To, newest+1); second++ {
					s.addTruth(want, second)
				}
			}
		}
		if !reflect.DeepEqual(got, want) {
			w.Fatalf("at %d the machines %+v gave\n%v, but logged\n%v", newest, report.Machines, got, want)
		}
	}
	return report
}

// addTruth adds the service's own calls in a second.
func (s *service) addTruth(sums map[sampleKey]LiveCounts, second int64) {
	own := *s
	if s.calls != nil {
		own.traffic = s.calls
	}
	for key, v := range own.truth(metric.WindowOf(second)) {
		for _, name := range []string{key.resource, ""} {
			if sum := sums[sampleKey{second, name}]; key.second == second && key.resource != sentinel.InboundTotal {
				sum.add(LiveCounts{v.Pass, v.Block, v.Success, v.Exception, v.TotalRT})
				sums[sampleKey{second, name}] = sum
			}
		}
	}
}

// wantAges checks how many seconds ago each service's newest delivered second began. -1 is for none.
func (w *world) wantAges(report LiveReport, want map[*service]int64) {
	w.Helper()
	for s, age := range want {
		got := int64(-1)
		for _, m := range report.Machines {
			if m.Address == s.Address() && m.From < m.To {
				got = time.Now().Unix() - (m.To - 1)
			}
		}
		if got != age {
			w.Errorf("the newest second of %s is %d s old, want %d; the report has %q %+v", s.Address(), got, age, report.Refusal, report.Machines)
		}
	}
}

func TestLiveSecondsAreTheLogsAndLeaveThePullsExact(t *testing.T) {
	inWorld(t, func(w *world) {
		withTotal := func(second int64) []simulator.Line {
			return append(steady(sentinel.InboundTotal, 9)(second), busy(2)(second)...)
		}
		a, b, quiet := w.announce("shop", 1, busy(1)), w.announce("shop", 2, withTotal), w.announce("shop", 3, idle)
		other := w.announce("cart", 4, busy(3))
		w.run(8, a, b, quiet, other)
		report := w.watch(1, a, b, quiet, other)
		if len(report.Machines) != 3 || report.Machines[0].To-report.Machines[0].From != LiveSeconds {
			t.Errorf("the first report has %+v", report.Machines)
		}
		w.wantAges(w.watch(60, a, b, quiet, other), map[*service]int64{a: 2, b: 2, quiet: 2})
		w.checkExact(a)
	})
}

func TestAMachineIsReadOnceASecondAndOnlyWhileWatched(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, steady("a", 5))
		w.run(8, s)
		w.watch(1, s)
		before, bytes := s.requests, 0
		s.fault = func(body []byte) ([]byte, error) { bytes = max(bytes, len(body)); return body, nil }
		var consoles sync.WaitGroup
		for range 50 {
			time.Sleep(100 * time.Millisecond)
			consoles.Go(func() { w.ask("shop") })
		}
		consoles.Wait()
		if got := s.requests - before; got != 5 || bytes > 120 {
			t.Errorf("50 questions in 5 s made %d requests for up to %d bytes, want 5 of two lines and a gauge", got, bytes)
		}
		before = s.requests
		time.Sleep(time.Minute)
		if w.ask("cart"); s.requests != before || len(w.worker.watched.machines) > 0 {
			t.Errorf("without a watcher there were %d requests, and %d machines are kept", s.requests-before, len(w.worker.watched.machines))
		}
		if w.ask("shop"); s.requests != before {
			t.Error("the machine was read although its pulls have stopped")
		}
	})
}

func TestLiveSecondsLieWhereTheStoredOnesDo(t *testing.T) {
	for skew, age := range map[time.Duration]int64{time.Hour: 2, -time.Hour - time.Second: 3, -300 * time.Millisecond: 2} {
		inWorld(t, func(w *world) {
			s := w.announce("shop", 1, busy(1), func(s *service) {
				s.skew, s.SkewMillis, s.log = skew, skew.Milliseconds(), simulator.NewLog(s.traffic, time.Now().Add(-3*time.Hour))
			})
			w.wantAges(w.watch(30, s), map[*service]int64{s: age})
		})
	}
}

func TestASharedLogIsLiveOnce(t *testing.T) {
	for name, c := range map[string]struct {
		calls simulator.Traffic
		age   int64
	}{"an idle sharer": {idle, 2}, "a busy sharer": {busy(2), -1}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				older := w.announce("shop", 1, busy(1), func(s *service) { s.counts = true })
				younger := w.sharer(older, c.calls)
				w.wantAges(w.watch(90, older, younger), map[*service]int64{older: 2, younger: c.age})
			})
		})
	}
}

func TestAnotherAppOnTheAddressIsNeverLive(t *testing.T) {
	for name, c := range map[string]struct {
		before  simulator.Traffic
		watched int
	}{"while watched": {busy(1), 10}, "before the first question": {busy(1), 0}, "after an empty log": {idle, 10}} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				s := w.announce("shop", 1, c.before)
				w.run(8, s)
				w.watch(c.watched, s)
				w.announce("cart", 1, steady("a", 1000).When(func(second int64) bool { return second > s.Since.Unix()+30 }))
				w.watch(3, s)
			})
		})
	}
}

func TestAFailingMachineIsLeftAloneUntilAPullWorks(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, steady("a", 5))
		w.run(8, s)
		w.watch(5, s)
		before := s.requests
		s.fault = failWith(sentinel.ErrHungUp)
		w.wantAges(w.watch(4, s), map[*service]int64{s: 6})
		if problem := w.diagnosis(s).Error; s.requests != before+1 || problem != nil {
			t.Errorf("it got %d requests, and the diagnosis %+v", s.requests-before, problem)
		}
		s.fault = nil
		if report := w.watch(1, s); report.Machines[0].To-report.Machines[0].From != LiveSeconds {
			t.Errorf("after the next pull it has delivered %+v", report.Machines)
		}
	})
}

// hanging answers nothing from one port.
type hanging struct {
	*world
	port uint16
}

func (h hanging) Metrics(ctx context.Context, target sentinel.Endpoint, first, last int64) (*sentinel.Reply, error) {
	if target.Address.Port() == h.port {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return h.world.Metrics(ctx, target, first, last)
}

func TestAMachineThatHangsDelaysTheOthersOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		a, b := w.announce("shop", 1, busy(1)), w.announce("shop", 2, busy(2))
		w.run(8, a, b)
		w.worker.config.Client = hanging{w, 2}
		w.wantAges(w.ask("shop"), map[*service]int64{a: 3, b: -1})
		w.wantAges(w.watch(1, a, b), map[*service]int64{a: 2, b: -1})
	})
}

func TestALateFlushIsNotTakenForIdleness(t *testing.T) {
	inWorld(t, func(w *world) {
		end := time.Now().Unix() + 60
		s := w.announce("shop", 1, steady("a", 5).When(func(second int64) bool { return second < end }))
		w.run(8, s)
		w.watch(1, s)
		s.log.Pause(time.Now().Unix()-1, 0)
		w.wantAges(w.watch(3, s), map[*service]int64{s: 5})
		s.log.Resume()
		w.wantAges(w.watch(1, s), map[*service]int64{s: 2})
		w.wantAges(w.watch(30, s), map[*service]int64{s: 2})
	})
}

func TestAFlushThatWasCaughtHalfwayIsCorrected(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, func(second int64) []simulator.Line {
			return append(steady("a", 5)(second), steady("查询", 7)(second)...)
		})
		w.run(8, s)
		w.watch(1, s)
		s.log.Pause(time.Now().Unix()-1, 1)
		time.Sleep(time.Second)
		w.ask("shop")
		s.log.Resume()
		w.wantAges(w.watch(1, s), map[*service]int64{s: 2})
	})
}

func TestAWorkerRefusesWhatPassesACapAndKeepsWhatItReads(t *testing.T) {
	for _, c := range []struct {
		machines, resources int
		refusal             string
	}{
		{1, maxLiveMachineLines + 100, "logs more than 1000 resources"},
		{maxLiveLines/maxLiveMachineLines + 1, maxLiveMachineLines, "20000 lines"},
		{maxLiveMachines, 1, "500 machines"},
	} {
		inWorld(t, func(w *world) {
			small := w.announce("shop", 1, steady("a", 5))
			w.run(2, small)
			w.watch(1, small)
			for i := range c.machines {
				m := &machine{}
				m.published.Store(&Diagnosis{App: "huge"})
				m.offer.Store(&liveOffer{mode: liveFromLog, made: time.Now(), endpoint: small.Endpoint(), linesPerSecond: c.resources})
				w.worker.machines[fmt.Sprint(i)] = m
			}
			before := small.requests
			if report := w.ask("huge"); !strings.Contains(report.Refusal, c.refusal) || small.requests != before {
				t.Errorf("got the refusal %q and %d requests, want %q and none", report.Refusal, small.requests-before, c.refusal)
			}
			w.wantAges(w.watch(1, small), map[*service]int64{small: 2})
		})
	}
}

func TestAPullEstimatesTheLinesThatALiveReadCosts(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, func(int64) []simulator.Line { return slices.Repeat(steady("a", 1)(0), maxLiveMachineLines+1) })
		w.run(3, s)
		if report := w.ask("shop"); !strings.Contains(report.Refusal, "127.0.0.1:1 logs more than") {
			t.Errorf("got %q %+v", report.Refusal, report.Machines)
		}
	})
}
