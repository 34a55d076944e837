package e2e

import (
	"bytes"
	"fmt"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// longestReply starts to note the most lines that the service has sent at once.
func (v *service) longestReply() func() int64 {
	var longest atomic.Int64
	v.SetFault(func(conn net.Conn, reply []byte) {
		longest.Store(max(longest.Load(), int64(bytes.Count(reply, []byte("\n")))))
		_, _ = conn.Write(reply)
	})
	return longest.Load
}

func TestFailedRepliesAreDiagnosedAndReadAgain(t *testing.T) {
	s := serve(t)
	faults := map[string]simulator.Fault{"hung_up": simulator.HangUp, "cut_short": simulator.CutShort, "timeout": simulator.Mute}
	services := map[string]*service{}
	for code := range faults {
		services[code] = s.ordinary(code)
	}
	for code, fault := range faults {
		s.exact(services[code])
		services[code].SetFault(fault)
	}
	for code := range faults {
		s.awaitTarget(code, failing(code, ""))
	}
	for _, v := range services {
		v.SetFault(nil)
	}
	for _, v := range services {
		s.exact(v)
		s.awaitTarget(v.App, func(t muster.Target) bool { return t.State == "ok" && t.Error == "" })
	}
}

func TestMachinesThatNeverAnswerDelayNoOther(t *testing.T) {
	s := serve(t)
	healthy := s.ordinary("healthy")
	// Each healthy request counts the mute ones that are open at that moment.
	const count = 40
	var hanging, most atomic.Int64
	healthy.SetFault(func(conn net.Conn, reply []byte) {
		most.Store(max(most.Load(), hanging.Load()))
		_, _ = conn.Write(reply)
	})
	for i := range count {
		v := s.prepare(simulator.Spec{App: "mute", Hostname: fmt.Sprint("host", i)}, healthy.traffic, 0)
		v.SetFault(func(conn net.Conn, reply []byte) {
			hanging.Add(1)
			defer hanging.Add(-1)
			simulator.Mute(conn, reply)
		})
		s.announce(v)
	}
	s.awaitTarget("mute", failing("timeout", ""))
	s.eventually(func() error {
		if most.Load() != count {
			return fmt.Errorf("the healthy machine was pulled beside at most %d hanging pulls, want %d", most.Load(), count)
		}
		return nil
	})
	s.exact(healthy)
}

func TestSkewedClocksAreCorrected(t *testing.T) {
	s := serve(t)
	var services []*service
	for _, spec := range []simulator.Spec{
		{App: "ahead", Skew: 20*time.Minute + time.Second}, {App: "behind", Skew: -20*time.Minute - time.Second},
		{App: "old ahead", Skew: 20 * time.Minute, Old: true}, {App: "old behind", Skew: -20 * time.Minute, Old: true},
	} {
		v := s.prepare(spec, simulator.Named(1, "a", "b"), 5*time.Minute)
		onItsClock, nearestWindow := v.traffic, int64(spec.Skew.Round(5*time.Second).Seconds())
		v.traffic = func(second int64) []simulator.Line { return onItsClock(second + nearestWindow) }
		services = append(services, s.announce(v))
	}
	for _, v := range services {
		s.exact(v)
		if shown := s.awaitTarget(v.App, warned("skew", "NTP")).SkewSeconds; math.Abs(shown-v.Skew.Seconds()) > 2.5 {
			t.Errorf("%s: the skew shows as %v s, want %s", v.App, shown, v.Skew)
		}
	}
}

func TestAnUnreachableAddressShowsBesideHealthyHeartbeats(t *testing.T) {
	s := serve(t)
	container := s.prepare(simulator.Spec{App: "container", Listen: "127.0.0.2:0"}, simulator.Named(1, "a"), 0)
	container.Close()
	s.announce(container)
	target := s.awaitTarget("container", failing("unreachable", ""))
	if !target.Announcing || !strings.Contains(target.Fix, "It announces 127.0.0.2, but its heartbeats come from 127.0.0.1") {
		t.Errorf("got %+v, want healthy heartbeats and both addresses", target)
	}
}

func TestAnAddressTakenOverByAnotherApp(t *testing.T) {
	s := serve(t)
	first := s.ordinary("first")
	s.exact(first)
	first.stop()
	left := time.Now().Unix()

	// The newcomer answers pulls before its first heartbeat.
	second := s.prepare(simulator.Spec{App: "second", Listen: first.Address.String()}, simulator.Named(7, "GET:/a", "other"), time.Minute)
	s.awaitTarget("first", failing("unconfirmed", ""))
	s.exact(s.announce(second))

	tail, r := s.awaitGap("first", "unread_tail").Range(), lastHour()
	got, err := s.Samples(s.ctx, "first", r)
	s.must(err)
	logged := oracle.OfTraffic(r, first.traffic.When(func(second int64) bool { return second <= left }))
	for key, sum := range got {
		if logged[key] != sum {
			t.Fatalf("the first app has %+v at %+v, which it never logged", sum, key)
		}
	}
	s.must(oracle.Compare(logged.Without(tail), got.Without(tail)))
	if targets, err := s.Targets(s.ctx, "first"); err != nil || len(targets) > 0 {
		t.Errorf("the first app still has %+v (%v)", targets, err)
	}
}

func TestARestartOnTheNextPortWithTheOldLog(t *testing.T) {
	s := serve(t, "--heartbeat-timeout", "10s")
	spec := simulator.Spec{App: "shop", Hostname: "shop-1"}
	before := s.announce(s.prepare(spec, simulator.Named(1, "a", "b"), 2*time.Minute))
	s.exact(before)
	spec.Log = before.Log
	after := s.prepare(spec, before.traffic, 0)
	before.stop()
	s.announce(after)

	tail := s.awaitGap("shop", "unread_tail").Range()
	r := lastHour()
	want := oracle.OfTraffic(r, before.traffic)
	s.eventually(func() error { return s.Holds(s.ctx, "shop", r, oracle.OfTraffic(r, before.traffic), tail) })
	got, err := s.Samples(s.ctx, "shop", r)
	s.must(err)
	for key, sum := range got {
		if want[key] != sum {
			t.Fatalf("%+v is %+v, want %+v also inside the gap", key, sum, want[key])
		}
	}
}
