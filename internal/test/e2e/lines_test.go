package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

func TestEveryShapeOfLineAndName(t *testing.T) {
	s := serve(t)
	traffic := simulator.Named(1, "twice", "twice", " padded ", "padded", "a+b", "a b", "100%", "%41", "查询订单", "a|b", "a_b", `"<&>\`, strings.Repeat("长", 200))
	var services []*service
	for fields, spec := range map[int]simulator.Spec{7: {App: "old", Old: true}, 8: {App: "netty", Netty: true}, 10: {App: "商店 a+b/100%@x"}} {
		v := s.prepare(spec, traffic, time.Minute)
		v.Log.SetFields(fields)
		services = append(services, s.announce(v))
	}
	for _, v := range services {
		s.exact(v)
	}
}

func TestNoMetricsIsAnIdleMachine(t *testing.T) {
	s := serve(t)
	wakes := time.Now().Unix() + 20
	traffic := simulator.Named(1, "rare").When(func(second int64) bool { return second >= wakes })
	old := s.announce(s.prepare(simulator.Spec{App: "old", Old: true}, traffic, time.Minute))
	s.awaitTarget("old", func(t muster.Target) bool { return t.State == "ok" })
	time.Sleep(time.Until(time.Unix(wakes+1, 0)))
	s.exact(old)
	if log := s.Output(); strings.Contains(log, "cannot pull") {
		t.Error("an idle machine was logged as failing")
	}
}

func TestAFlushInTwoPartsWithAPause(t *testing.T) {
	s := serve(t)
	var services []*service
	// The flush stops in each second of a window in turn, after one of three lines.
	window := time.Now().Unix()/5*5 + 10
	for i := range int64(5) {
		v := s.prepare(simulator.Spec{App: fmt.Sprint("app", i)}, simulator.Named(1, "twice", "other", "twice"), time.Minute)
		v.Log.Pause(window+i, 1)
		services = append(services, s.announce(v))
	}
	for i, v := range services {
		r := oracle.Range{First: window + int64(i), Last: window + 60}
		part := oracle.OfTraffic(oracle.Range{First: r.First, Last: r.First}, func(second int64) []simulator.Line { return v.traffic(second)[:1] })
		s.eventually(func() error { return s.Holds(s.ctx, v.App, r, part) })
	}
	s.awaitRequests(services[0], 3)
	for _, v := range services {
		v.Log.Resume()
	}
	for _, v := range services {
		s.exact(v)
	}
}

func TestAReplyCutAtSentinelsLineCap(t *testing.T) {
	s := serve(t)
	// The first page, a minute, holds about 150,000 lines.
	began := time.Now().Add(-10 * time.Minute).Unix()
	names := slices.Repeat(numbered(20), 150)
	burst, calm := simulator.Named(1, names...), simulator.Named(2, "calm")
	traffic := func(second int64) []simulator.Line {
		if second < began+75 {
			return burst(second)
		}
		return calm(second)
	}
	shop := s.prepare(simulator.Spec{App: "shop"}, traffic, 10*time.Minute-5*time.Second)
	longest := shop.longestReply()
	s.exact(s.announce(shop))
	if longest() < simulator.LineCap {
		t.Errorf("the longest reply had %d lines, so none was cut", longest())
	}
}

func TestABrokenLineCostsOnlyItsWindow(t *testing.T) {
	s := serve(t)
	window := time.Now().Unix() / 5 * 5
	broken := map[string]int64{"past, first": window - 60, "past, middle": window - 58, "live, first": window + 20, "live, last": window + 24}
	services := map[string]*service{}
	for app, second := range broken {
		v := s.prepare(simulator.Spec{App: app}, simulator.Named(1, "a", "b"), 2*time.Minute)
		v.Log.Break(second, int(second%5))
		services[app] = s.announce(v)
	}
	time.Sleep(time.Until(time.Unix(window+32, 0)))
	for app, second := range broken {
		gap, own := s.awaitGap(app, "broken_log_line").Range(), second/5*5
		if gap.First < own-5 || gap.Last != own+4 {
			t.Errorf("%s: the gap is %+v, want the window at %d and at most the one before", app, gap, own)
		}
		r := lastHour()
		s.eventually(func() error { return s.Holds(s.ctx, app, r, oracle.OfTraffic(r, services[app].traffic), gap) })
		if gaps := s.gaps(app); len(gaps) != 1 {
			t.Errorf("%s: the gaps are %+v, want one", app, gaps)
		}
		s.awaitTarget(app, warned("broken_log_line", "line break"))
	}
}

func TestNamesPastTheCapShareOneRow(t *testing.T) {
	s := serve(t, "--max-resources", "15")
	neighbour := s.ordinary("neighbour")
	now := time.Now().Unix()
	r := oracle.Range{First: now - 12, Last: now - 3}
	var once []simulator.Line // too few calls, in too few windows, to earn an id past the cap
	for _, name := range numbered(3000) {
		once = append(once, simulator.Line{Resource: name, Pass: 1, Success: 1, RT: 7})
	}
	traffic := simulator.Traffic(func(int64) []simulator.Line { return once }).When(r.Contains)
	for _, host := range []string{"one", "two"} {
		s.announce(s.prepare(simulator.Spec{App: "greedy", Hostname: host}, traffic, time.Minute))
	}
	s.awaitTarget("greedy", warned("overflow", "--max-resources"))
	all := oracle.OfTraffic(r, traffic, traffic)
	s.eventually(func() error {
		got, err := s.Samples(s.ctx, "greedy", r)
		if err != nil {
			return err
		}
		want := oracle.Samples{}
		for key, sum := range all {
			if _, named := got[key]; !named {
				key.Resource = "__overflow__"
			}
			want[key] = want[key].Plus(sum)
		}
		if rows := 10 * (15 + 1); len(want) != rows {
			return fmt.Errorf("got %d samples, want %d", len(want), rows)
		}
		return oracle.Compare(want, got)
	})
	s.exact(neighbour)
}
