package e2e

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
)

// awaitHeld returns when a service's flow rules have the text, or lack it.
func (s *site) awaitHeld(port int, text string, has bool) time.Time {
	s.t.Helper()
	service := muster.Client{Addr: daemon.Addr(port)}
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		// Sentinel fails a read that meets a change of its rules.
		held, err := service.Get(s.ctx, "/getRules?type=flow")
		if err == nil && strings.Contains(string(held), text) == has {
			return time.Now()
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the service holds %s (%v)", held, err)
		}
	}
}

// The log lines of these tests are the method behind the times in docs/plans.md.
func TestAScheduledLimitComesAndGoesThoughTheNodeIsKilled(t *testing.T) {
	s := serve(t)
	shop := s.javaShop()
	s.adopt("shop")
	s.run(0, "scheduled", "rules", "set", "shop", "even", "7", "--at", "+25s", "--expires-in", "25s", "--plan", "sale")
	sale, err := muster.JSON[api.Plan](s.ctx, s.Client, "/api/v1/rules/plan?name=sale")
	s.must(err)
	for i, due := range []time.Time{sale.At, sale.Until} {
		s.Kill()
		s.must(s.Start(s.ctx))
		seen := s.awaitHeld(shop.Port, `"count":7`, i == 0)
		if t.Log("the service had the change after", seen.Sub(due)); seen.Before(due) {
			t.Error("that is too early")
		}
	}
	s.run(0, "ended", "rules", "plan", "status", "sale")
}

func TestAHarmfulCanaryIsAbortedAndAHarmlessOneIsPromoted(t *testing.T) {
	s, hook := serve(t), new(robots.Webhook)
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	first, second := s.javaShop(), s.javaShop()
	s.adopt("shop")
	s.run(0, "", "alerts", "apply", s.save("receivers: [{name: on-call, webhook: {url: '"+server.URL+"'}}]"))
	s.eventually(func() error {
		if status := s.output("rules", "status", "shop", "--kind", "flow"); !strings.Contains(status, "2 of 2 verified") {
			return fmt.Errorf("the status is %s", status)
		}
		return nil
	})

	// Replay sees room for all 50 calls a second, but a rule that warms up begins at a third of its count.
	warmingUp, asked := s.save("app: shop\nflow: [{resource: even, count: 60, controlBehavior: 1, warmUpPeriodSec: 600}]"), time.Now()
	s.run(6, "0% were expected", "rules", "apply", warmingUp, "--canary", "50", "--judge", "2m", "--wait", patience.String())
	t.Log("the harmful canary was aborted, and that verified, after", time.Since(asked))

	s.run(0, ": passed", "rules", "set", "shop", "even", "25", "--canary", "50", "--judge", "15s", "--wait", patience.String())
	s.contains(s.held(first.Port, "getRules?type=flow"), `"count":25`)
	s.contains(s.held(second.Port, "getRules?type=flow"), `"count":25`)
	s.contains(s.output("rules", "history", "shop"), "abort (failed)", "promote (passed)")
	s.eventually(func() error {
		if told := fmt.Sprint(hook.Taken()); !strings.Contains(told, "Canary failed in shop") || !strings.Contains(told, "Canary passed in shop") {
			return fmt.Errorf("the webhook has %s", told)
		}
		return nil
	})
	s.contains(s.output("rules", "review", "shop", "--from", "10m"), "too little data for any finding", "even")
}
