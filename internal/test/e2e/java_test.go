package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

func TestRealSentinel(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.8.9", "1.6.3"} {
		t.Run(version, func(t *testing.T) {
			s := serve(t)
			jar, err := javaservice.Build(s.ctx, "sentinel.version="+version)
			daemon.Require(t, err)
			shop, err := jar.Start(t.TempDir(), "shop", "csp.sentinel.dashboard.server="+s.Addr)
			daemon.Require(t, err)
			t.Cleanup(shop.Kill)
			s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" && t.Version == version })
			checkStored := s.watchShop()
			s.equalsLog(shop)
			checkStored()

			s.Kill()
			time.Sleep(12 * time.Second)
			s.must(s.Start(s.ctx))
			s.equalsLog(shop)
			if gaps := s.gaps("shop"); len(gaps) > 0 {
				t.Fatalf("there are the gaps %+v", gaps)
			}

			// Sentinel logs the line break as it is, and then cannot read that line.
			s.must(shop.Call("two\nlines"))
			gap := s.awaitGap("shop", "broken_log_line").Range()
			if gap.Last-gap.First >= 10 {
				t.Errorf("the gap %+v is more than two windows", gap)
			}
			time.Sleep(time.Until(time.Unix(gap.Last+2, 0)))
			s.equalsLog(shop, gap)

			s.must(shop.Stop(s.ctx))
			s.importsExactly("shop", shop.LogDir, 2)
		})
	}
}

// equalsLog waits until the node has what the service has logged until now.
func (s *site) equalsLog(shop *javaservice.Service, excused ...oracle.Range) {
	s.t.Helper()
	r := lastHour()
	s.eventually(func() error {
		logged, err := shop.Served(r)
		if err != nil {
			return err
		}
		var total oracle.Sum
		for _, sum := range logged {
			total = total.Plus(sum)
		}
		if total.Block == 0 || total.Exception == 0 {
			r = lastHour()
			return fmt.Errorf("the traffic so far is only %+v", total)
		}
		if !slices.ContainsFunc(slices.Collect(maps.Keys(logged)), func(k oracle.Key) bool { return k.Resource == "查询订单" }) {
			return errors.New("the log has no Chinese name")
		}
		return s.Holds(s.ctx, "shop", r, logged, excused...)
	})
}
