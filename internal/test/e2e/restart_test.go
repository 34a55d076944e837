package e2e

import (
	"maps"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

func TestKilledTwiceWithAMinuteDown(t *testing.T) {
	s := serve(t)
	quiet := s.ordinary("quiet")
	// At a thousand lines a second, catching up on a minute takes six requests.
	busy := s.announce(s.prepare(simulator.Spec{App: "busy"}, simulator.Named(1, slices.Repeat(numbered(10), 100)...), time.Minute))
	s.exact(quiet)
	s.exact(busy)

	s.Kill()
	time.Sleep(time.Minute)
	var requests atomic.Int32
	midway := make(chan struct{})
	busy.SetFault(func(conn net.Conn, reply []byte) {
		if requests.Add(1) == 4 {
			close(midway)
			simulator.Mute(conn, reply)
		}
		_, _ = conn.Write(reply)
	})
	s.must(s.Launch())
	select {
	case <-midway:
	case <-time.After(patience):
		t.Fatal("catching up never began")
	}
	s.Kill()

	s.must(s.Start(s.ctx))
	s.exact(quiet)
	s.exact(busy)
}

func TestWhatWasShownSurvivesAKillAndARolledLog(t *testing.T) {
	s := serve(t)
	shop := s.ordinary("shop")
	s.exact(shop)
	s.exact(shop) // its first blocks carry no anchor
	r := lastHour()
	shown, err := s.Samples(s.ctx, "shop", r)
	s.must(err)
	s.Kill()
	time.Sleep(10 * time.Second)
	rolled := time.Now().Unix()
	shop.Log.Roll(rolled)
	s.must(s.Start(s.ctx))

	gap := s.awaitGap("shop", "log_rolled").Range()
	got, err := s.Samples(s.ctx, "shop", r)
	s.must(err)
	maps.DeleteFunc(got, func(key oracle.Key, _ oracle.Sum) bool { _, was := shown[key]; return !was }) // stored just before the kill
	s.must(oracle.Compare(shown, got))
	if gap.First < r.Last-15 || gap.Last > rolled+10 {
		t.Errorf("the gap %+v is much more than what rolled away, %d to %d", gap, r.Last, rolled)
	}

	time.Sleep(time.Until(time.Unix(gap.Last+3, 0)))
	r = lastHour()
	var excused []oracle.Range
	for _, g := range s.gaps("shop") {
		excused = append(excused, g.Range())
	}
	s.eventually(func() error { return s.Holds(s.ctx, "shop", r, oracle.OfTraffic(r, shop.traffic), excused...) })
}

func TestYesterdayIsServedAfterACleanStop(t *testing.T) {
	s := serve(t, "--backfill", "25h")
	then := time.Now().Add(-24 * time.Hour).Unix()
	r := oracle.Range{First: then, Last: then + 120}
	traffic := simulator.Named(1, "nightly").When(r.Contains)
	shop := s.announce(s.prepare(simulator.Spec{App: "shop"}, traffic, 25*time.Hour))
	want := oracle.OfTraffic(r, traffic)
	s.eventually(func() error { return s.Holds(s.ctx, "shop", r, want) })

	shop.stop()
	s.must(s.Stop(s.ctx))
	s.must(s.Start(s.ctx))
	s.must(s.Holds(s.ctx, "shop", r, want))
}
