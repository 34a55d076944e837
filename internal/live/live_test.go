package live

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/transport"
)

// A fleet is a hub under a fake clock, over machines that each have a worker of their own.
type fleet struct {
	*testing.T
	hub  *Hub
	stop func()

	mu       sync.Mutex
	machines []*fakeMachine
	older    bool
	listing  error
	asked    []fetcher.LiveQuery
}

// A fakeMachine passes as many calls of each resource as its port's number, in every second.
type fakeMachine struct {
	port uint16
	// stuckAt, unless 0, is the end of what it delivers. Owners is how many workers report it.
	stuckAt  int64
	owners   int
	departed time.Time
	refusal  string
}

func (m *fakeMachine) target() discovery.Target {
	return discovery.Target{Machine: transport.Machine{IP: netip.MustParseAddr("127.0.0.1"), Port: m.port}}
}

func (m *fakeMachine) report(q fetcher.LiveQuery) fetcher.LiveReport {
	own := fetcher.LiveMachine{Address: m.target().Address(), Departed: m.departed, From: q.From, To: q.To}
	if m.stuckAt != 0 {
		own.To = m.stuckAt
	}
	report := fetcher.LiveReport{Refusal: m.refusal, Machines: []fetcher.LiveMachine{own}}
	for resource := range q.Resources {
		for second := own.From; second < own.To; second++ {
			calls := int64(m.port)
			counts := fetcher.LiveCounts{Pass: calls, Success: calls, TotalRT: calls * calls}
			report.Sums = append(report.Sums, fetcher.LiveSum{Resource: resource, Second: second, LiveCounts: counts, MachinePeakPass: calls})
		}
	}
	return report
}

func withFleet(t *testing.T, machines int, test func(*fleet)) {
	synctest.Test(t, func(t *testing.T) {
		f := &fleet{T: t}
		for i := range machines {
			f.machines = append(f.machines, &fakeMachine{port: uint16(i + 1), owners: 1})
		}
		f.hub = New(Config{Targets: f.targets, Ask: f.ask, AllAnswer: func() (all bool) { f.change(func() { all = !f.older }); return all }})
		ctx, stop := context.WithCancel(t.Context())
		f.stop = stop
		go f.hub.Run(ctx)
		time.Sleep(200 * time.Millisecond) // so that whole seconds from here end just after a round
		test(f)
	})
}

func (f *fleet) change(apply func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	apply()
}

func (f *fleet) targets(context.Context, string) (targets []discovery.Target, _ error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.machines {
		targets = append(targets, m.target())
	}
	return targets, f.listing
}

func (f *fleet) ask(_ context.Context, q fetcher.LiveQuery) (reports []fetcher.LiveReport) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asked = append(f.asked, q)
	for _, m := range f.machines {
		if !q.Machine.IsValid() || q.Machine == m.target().Address() {
			reports = append(reports, slices.Repeat([]fetcher.LiveReport{m.report(q)}, m.owners)...)
		}
	}
	return reports
}

func (f *fleet) queries() (asked []fetcher.LiveQuery) {
	f.change(func() { asked, f.asked = f.asked, nil })
	return asked
}

type viewer struct {
	*fleet
	leave func()
	last  api.Live
	ended bool
}

var shop = Subject{App: "shop"}

func (f *fleet) watch(subject Subject, resources ...string) *viewer {
	ctx, leave := context.WithCancel(f.Context())
	v := &viewer{fleet: f, leave: leave}
	go func() {
		_ = f.hub.Watch(ctx, subject, resources, func(m api.Live) error { f.change(func() { v.last = m }); return nil })
		f.change(func() { v.ended = true })
	}()
	synctest.Wait()
	return v
}

// sees waits, and checks the newest second of the last message.
func (v *viewer) sees(after time.Duration, want string) {
	v.Helper()
	time.Sleep(after)
	v.mu.Lock()
	defer v.mu.Unlock()
	got := v.last.Unavailable
	if i := len(v.last.Times) - 1; i >= 0 {
		p := v.last.Points[i]
		got = fmt.Sprintf("%d s ago: %v calls, %s, %d of %d", time.Now().Unix()-v.last.Times[i], v.last.Series[0].Values["pass"][i], p.State, p.Collected, p.Expected)
	}
	if v.ended {
		got += "; ended"
	}
	if got != want {
		v.Errorf("got %q, want %q", got, want)
	}
}

const whole = "2 s ago: 3 calls, provisional, 2 of 2"

func TestWatchersShareOneQuestionASecondAndNoneIsAskedWithoutThem(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		time.Sleep(time.Minute)
		a, b := f.watch(shop, "a"), f.watch(shop, "b", "a", metric.OverflowName)
		if asked := f.queries(); len(asked) != 1 {
			t.Errorf("%d questions by the first watcher's arrival, want 1", len(asked))
		}
		a.sees(10*time.Second, whole)
		if asked := f.queries(); len(asked) != 10 || !slices.Equal(asked[9].Resources, []string{metric.OverflowName, "a", "b"}) {
			t.Errorf("in 10 s the workers were asked %+v", asked)
		}
		f.change(func() {
			values := b.last.Series[0].Values
			if len(a.last.Series) != 1 || len(b.last.Series) != 2 || len(b.last.Times) != fetcher.LiveSeconds || values["rt"][0] != 5.0/3 || values["machine_peak_pass"][0] != 2 {
				t.Errorf("the watchers got %+v and %+v", a.last, b.last)
			}
		})
		a.leave()
		b.sees(time.Second, whole)
		b.leave()
		f.queries()
		time.Sleep(time.Minute)
		if asked := f.queries(); len(asked) > 0 {
			t.Errorf("%d questions after the last watcher left", len(asked))
		}
	})
}

func TestAMachineThatStopsDeliveringMakesNoDip(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		v := f.watch(shop, "")
		f.change(func() { f.machines[1].stuckAt = time.Now().Unix() - 1 })
		v.sees(5*time.Second, "7 s ago: 3 calls, provisional, 2 of 2")
		f.change(func() { f.machines[1].owners = 0 })
		v.sees(5*time.Second, "")
		v.sees(10*time.Second, "2 s ago: 1 calls, incomplete, 1 of 2")
		f.change(func() { f.machines[0].owners = 0 })
		v.sees(20*time.Second, "no machine can be read now")
	})
}

func TestAMachineThatHasLeftIsNotWaitedFor(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		v := f.watch(shop, "")
		f.change(func() { f.machines[1].stuckAt, f.machines[1].departed = time.Now().Unix()-1, time.Now() })
		v.sees(3*time.Second, "2 s ago: 1 calls, provisional, 1 of 1")
	})
}

func TestAMachineThatTheCoordinatorHasLostIsWaitedFor(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		v := f.watch(shop, "")
		f.change(func() { f.machines = f.machines[:1] })
		v.sees(listEvery+2*time.Second, "")
		v.sees(fetcher.LiveSeconds*time.Second, "2 s ago: 1 calls, provisional, 1 of 1")
	})
}

func TestAMachineWithTwoOwnersIsNotCountedTwice(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		v := f.watch(shop, "")
		f.change(func() { f.machines[0].owners = 2 })
		v.sees(time.Second, "")
		f.change(func() { f.machines[0].owners = 1 })
		v.sees(time.Second, whole)
	})
}

func TestAWatcherIsToldWhyNothingIsRead(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		f.older, f.listing = true, errors.New("it is down")
		v := f.watch(shop, "")
		v.sees(0, "some node is of an earlier release")
		f.change(func() { f.older = false })
		v.sees(time.Second, "it is down")
		if len(f.queries()) > 0 {
			t.Error("the workers were asked")
		}
		f.change(func() { f.listing, f.machines[1].refusal = nil, "too much" })
		v.sees(time.Second, "too much")
		f.change(func() { f.listing, f.machines[1].refusal = errors.New("it is down again"), "" })
		v.sees(2*listEvery, whole)
		f.stop()
		v.sees(time.Second, "the node is stopping; ended")
		f.watch(shop, "").sees(0, "the node is stopping; ended")
	})
}

func TestOnlySingleMachinesOfAHugeAppAreRead(t *testing.T) {
	withFleet(t, maxMachines+1, func(f *fleet) {
		f.watch(shop, "").sees(time.Second, "the app has more than 200 machines: choose one of them")
		if len(f.queries()) > 0 {
			t.Error("the workers were asked")
		}
		f.watch(Subject{"shop", f.machines[6].target().Address()}, "").sees(time.Second, "2 s ago: 7 calls, provisional, 1 of 1")
	})
}

func TestWatchersAreCappedAndAStuckOneDelaysNoOther(t *testing.T) {
	withFleet(t, 2, func(f *fleet) {
		go func() {
			_ = f.hub.Watch(f.Context(), shop, nil, func(api.Live) error { <-f.Context().Done(); return nil })
		}()
		var v *viewer
		for range maxWatchers - 1 {
			v = f.watch(shop, "")
		}
		v.sees(5*time.Second, whole)
		if refused := f.watch(shop, ""); !refused.ended || !strings.Contains(refused.last.Unavailable, "200 pages and commands") {
			t.Errorf("one more watcher got %+v", refused.last)
		}
		v.leave()
		synctest.Wait()
		f.watch(shop, "").sees(time.Second, whole)
	})
}
