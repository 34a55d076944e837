package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// patience is for a loaded machine. A test that passes never uses it up.
const patience = 3 * time.Minute

var (
	binary  muster.Binary
	workDir string
)

var lastRelease = flag.Bool("last-release", false, "run the tests on the last release, to see which faults it has")

// turns are for all but the demo's test, which is the longest. The tests mostly wait for windows to pass.
var turns = make(daemon.Turns, 13)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "200")
	flag.Parse()
	err := muster.With(context.Background(), func(b muster.Binary, dir string) (err error) {
		binary, workDir = b, dir
		if *lastRelease {
			if binary, err = muster.LastRelease(context.Background()); err != nil {
				return err
			}
		}
		m.Run()
		return nil
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// A site is a test's own node.
type site struct {
	*muster.Node
	t   *testing.T
	ctx context.Context
}

func serve(t *testing.T, flags ...string) *site {
	t.Helper()
	s := prepareNode(t, flags...)
	s.must(s.Start(s.ctx))
	return s
}

func prepareNode(t *testing.T, flags ...string) *site {
	t.Helper()
	turns.Take(t)
	return prepareNodeAlone(t, flags...)
}

// prepareNodeAlone is for a test that runs before the others, with the machine to itself.
func prepareNodeAlone(t *testing.T, flags ...string) *site {
	t.Helper()
	node, err := binary.Node(t.TempDir(), flags...)
	s := &site{node, t, t.Context()}
	s.must(err)
	t.Cleanup(func() {
		if err := node.Close(); err != nil {
			t.Error(err)
		} else if t.Failed() && node.Process != nil {
			t.Log(node.Output())
		}
	})
	return s
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) eventually(check func() error) {
	s.t.Helper()
	s.must(daemon.Poll(s.ctx, patience, check))
}

// A service is a simulated machine, with all that its log has ever held.
type service struct {
	*simulator.Machine
	traffic simulator.Traffic
	// stop ends its heartbeats and closes its port.
	stop func()
}

// prepare opens the port of a service whose log goes back by history.
func (s *site) prepare(spec simulator.Spec, traffic simulator.Traffic, history time.Duration) *service {
	s.t.Helper()
	begin := time.Now().Add(spec.Skew - history)
	if spec.Log == nil {
		spec.Log = simulator.NewLog(traffic, begin)
	}
	machine, err := simulator.Start(spec)
	s.must(err)
	s.t.Cleanup(machine.Close)
	return &service{machine, traffic.When(func(second int64) bool { return second >= begin.Unix() }), machine.Close}
}

// announce starts the service's heartbeats.
func (s *site) announce(v *service) *service {
	ctx, cancel := context.WithCancel(s.ctx)
	var beating sync.WaitGroup
	beating.Go(func() { simulator.Fleet{v.Machine}.Beat(ctx, time.Second, s.Addr) })
	v.stop = func() { cancel(); beating.Wait(); v.Close() }
	s.t.Cleanup(v.stop)
	return v
}

// ordinary runs a service with two resources and two minutes of history.
func (s *site) ordinary(app string) *service {
	s.t.Helper()
	return s.announce(s.prepare(simulator.Spec{App: app}, simulator.Named(uint64(len(app)), "GET:/a", "GET:/b"), 2*time.Minute))
}

// lastHour ends now, and starts before any test's history.
func lastHour() oracle.Range {
	now := time.Now().Unix()
	return oracle.Range{First: now - 3599, Last: now}
}

// exact waits until the node has all that the services of one app have logged
// until now, and nothing else. It must know of no gap.
func (s *site) exact(services ...*service) {
	s.t.Helper()
	var traffic []simulator.Traffic
	for _, v := range services {
		traffic = append(traffic, v.traffic)
	}
	app, r := services[0].App, lastHour()
	want := oracle.OfTraffic(r, traffic...)
	s.eventually(func() error { return s.Holds(s.ctx, app, r, want) })
	if gaps := s.gaps(app); len(gaps) > 0 {
		s.t.Fatalf("app %q has the gaps %+v", app, gaps)
	}
}

func (s *site) gaps(app string) []muster.Gap {
	s.t.Helper()
	gaps, err := s.Gaps(s.ctx, app)
	s.must(err)
	return gaps
}

// awaitGap waits for the app's first gap of the cause.
func (s *site) awaitGap(app, cause string) (gap muster.Gap) {
	s.t.Helper()
	s.eventually(func() error {
		gaps := s.gaps(app)
		at := slices.IndexFunc(gaps, func(g muster.Gap) bool { return g.Cause == cause })
		if at < 0 {
			return fmt.Errorf("app %q has no gap of %s in %+v", app, cause, gaps)
		}
		gap = gaps[at]
		return nil
	})
	return gap
}

// awaitTarget waits until one of the app's machines passes the test.
func (s *site) awaitTarget(app string, passes func(muster.Target) bool) (target muster.Target) {
	s.t.Helper()
	s.eventually(func() error {
		targets, err := s.Targets(s.ctx, app)
		if at := slices.IndexFunc(targets, passes); at >= 0 {
			target = targets[at]
			return nil
		}
		return fmt.Errorf("no such machine of app %q in %+v (%w)", app, targets, err)
	})
	return target
}

func failing(code, text string) func(muster.Target) bool {
	return func(t muster.Target) bool {
		return t.ErrorCode == code && strings.Contains(t.Error, text) && t.Fix != ""
	}
}

func warned(code, fix string) func(muster.Target) bool {
	return func(t muster.Target) bool {
		return slices.ContainsFunc(t.Warnings, func(w muster.Warning) bool { return w.Code == code && strings.Contains(w.Fix, fix) })
	}
}

// awaitRequests waits until the service has had that many more.
func (s *site) awaitRequests(v *service, more int64) {
	s.t.Helper()
	want := v.Requests() + more
	s.eventually(func() error {
		if got := v.Requests(); got < want {
			return fmt.Errorf("app %q has had %d requests, want %d", v.App, got, want)
		}
		return nil
	})
}

func numbered(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("r%d", i)
	}
	return names
}
