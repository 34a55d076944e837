package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/console"
)

func TestRulesThatCannotBeReadBackArePushedOnceAndNeverVerified(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.services.latin1.Store(true)
		machine := s.service(1, limit("a", 1))
		s.post("adopt", `{"kinds":["flow"]}`).has(200, "")
		s.put(1, "", limit("下单", 2)).has(200, "")
		s.holds(10*time.Minute, "下单=2", machine)
		s.states("0 of 1 verified; 127.0.0.1:1 mismatch")
		s.get("/api/v1/rules/status"+flowOfShop).has(200, "force-response=true")
		s.want("writes", fmt.Sprint(machine.Writes()), "1")

		s.put(2, "", limit("下单", 3)).has(200, "")
		s.holds(10*time.Minute, "下单=3", machine)
		s.want("writes", fmt.Sprint(machine.Writes()), "2")

		machine.Set("flow", "[]")
		s.holds(5*time.Second, "下单=3", machine)
	})
}

func TestQuestionMarksThatWereAdoptedReplaceNoGarbledNameUnlessRepublished(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		machine := s.service(1, limit("??", 1))
		s.post("adopt", `{"kinds":["flow"]}`).has(200, "")
		s.services.latin1.Store(true)
		machine.Set("flow", "["+limit("下单", 1)+"]")
		s.holds(time.Minute, "下单=1", machine)
		s.put(1, "", limit("??", 1), limit("b", 2)).has(200, "")
		s.holds(time.Minute, "下单=1", machine)
		s.states("0 of 1 verified; 127.0.0.1:1 mismatch")

		s.post("republish", `{"ifVersion":2}`).has(200, "")
		s.holds(time.Minute, "??=1 b=2", machine)
	})
}

func TestGarbledDriftThatIsLeftIsRecordedOnce(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.services.latin1.Store(true)
		machine := s.service(1, limit("a", 1))
		s.post("adopt", `{"kinds":["flow"]}`).has(200, "")
		s.configure(`{"drift":"leave"}`).has(200, "")
		time.Sleep(time.Minute)
		machine.Set("flow", "["+limit("下单", 1)+"]")
		s.holds(10*time.Minute, "下单=1", machine)
		s.want("entries of drift", fmt.Sprint(strings.Count(strings.Join(s.audited("app=shop"), "\n"), "rules.drift")), "1")
	})
}
