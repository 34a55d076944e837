package simulation

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
)

// A shop is three machines with 100 calls a second each. The rule with the count 666 makes half of them fail.
type shop struct {
	*world
	hook     *robots.Webhook
	machines simulator.Fleet
	rules    []*simulator.Rules
}

func newShop(t *testing.T) shop {
	s := shop{world: newWorld(t, 0), hook: new(robots.Webhook)}
	s.serveWebhook(s.hook)
	for i := range byte(3) {
		ip, rules := netip.AddrFrom4([4]byte{127, 5, 0, i + 1}), simulator.NewRules(nil)
		var harmed sync.Map // a second is logged as it first was
		traffic := func(second int64) []simulator.Line {
			line := simulator.Line{Resource: "GET:/a", Pass: 100, Success: 100, RT: 5}
			if is, _ := harmed.LoadOrStore(second, strings.Contains(rules.Get("flow"), "666")); is == true {
				line.Exception = 50
			}
			return []simulator.Line{line}
		}
		machine, err := simulator.Start(simulator.Spec{
			App: "shop", Hostname: ip.String(), Listen: ip.String() + ":8719", Network: s.serviceHost(ip), Rules: rules, Log: simulator.NewLog(traffic, time.Now()),
		})
		s.must(err)
		s.machines, s.rules = append(s.machines, machine), append(s.rules, rules)
	}
	t.Cleanup(s.machines.Close)
	s.running.Go(func() { s.machines.Beat(t.Context(), simulator.HeartbeatInterval, balancerAddress) })
	time.Sleep(40 * time.Second)
	s.send(http.MethodPut, "alerts", `{"receivers":[{"name":"shops","webhook":{"url":"http://`+webhookAddress+`"}},{"name":"carts","webhook":{"url":"http://`+webhookAddress+`"}}],
		"alerts":[{"name":"a","when":"app = shop and block > 0","receivers":["shops"]},{"name":"b","when":"app = cart and block > 0","receivers":["carts"]}]}`)
	s.send(http.MethodPost, "rules/adopt?app=shop", `{"kinds":["flow"]}`)
	time.Sleep(2 * time.Second)
	return s
}

func (s shop) send(method, path, body string) {
	s.t.Helper()
	_, err := s.nodes[0].client.Do(s.t.Context(), method, "/api/v1/"+path, body)
	s.must(err)
}

func (s shop) try(count int) {
	s.t.Helper()
	s.send(http.MethodPut, "rules"+shopsFlow, fmt.Sprintf(`{"ifVersion":%d,"canaryPercent":10,"judge":"40s","rules":[{"resource":"GET:/a","count":%d}]}`, s.wanted().Number, count))
}

func (s shop) wanted() api.RuleWanted {
	rules, err := muster.JSON[api.Rules](s.t.Context(), s.nodes[0].client, "/api/v1/rules"+shopsFlow)
	s.must(err)
	return rules.Kinds[0]
}

// want lets the time pass, and then counts the machines that hold a count, and lists what the shop's receiver was told.
func (s shop) want(after time.Duration, count, holders int, told ...string) {
	s.t.Helper()
	time.Sleep(after)
	var got []string
	for _, p := range s.hook.Taken() {
		for _, a := range p.Alerts {
			if name := a.Labels["alertname"]; a.Annotations["state"] == "happened" && a.Status == "firing" {
				got = append(got, name)
			}
		}
	}
	held := slices.DeleteFunc(slices.Clone(s.rules), func(r *simulator.Rules) bool { return !strings.Contains(r.Get("flow"), fmt.Sprint(`"count":`, count)) })
	if len(held) != holders || !slices.Equal(got, told) {
		s.t.Fatalf("%d machines hold %d, and the receivers were told %q; want %d and %q. The latest version is %+v", len(held), count, got, holders, told, s.wanted())
	}
}

func (s shop) restartAll(down time.Duration) {
	for i := range s.nodes {
		s.nodes[i].kill()
	}
	time.Sleep(down)
	for i := range s.nodes {
		s.start(&s.nodes[i])
	}
}

func TestACanaryIsJudgedThroughFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a cluster for many simulated minutes")
	}
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		s.try(666)
		s.want(2*time.Second, 666, 1)
		s.want(24*time.Second, 666, 0, "canary-failed")

		// The first one's harm must not pass for what is usual on that machine.
		time.Sleep(10 * time.Second)
		s.try(666)
		s.want(26*time.Second, 666, 0, "canary-failed", "canary-failed")

		s.try(200)
		time.Sleep(20 * time.Second)
		s.restartAll(10 * time.Second)
		s.want(55*time.Second, 200, 3, "canary-failed", "canary-failed", "canary-passed")
		if v := s.wanted().Verdict; v.Figures[0].Canary.Calls != 4000 || v.Figures[0].Others.Calls != 8000 {
			t.Errorf("the verdict is %+v", v)
		}

		s.try(300)
		time.Sleep(20 * time.Second)
		s.machines[slices.IndexFunc(s.rules, func(r *simulator.Rules) bool { return !strings.Contains(r.Get("flow"), "300") })].SetFault(simulator.HangUp)
		s.want(160*time.Second, 300, 1, "canary-failed", "canary-failed", "canary-passed", "canary-inconclusive")
		if w := s.wanted(); w.Trial.Running() || !strings.HasPrefix(w.Verdict.Cause, "incomplete data") {
			t.Errorf("got %+v and %+v", w.Trial, w.Verdict)
		}
	})
}

func TestAPlanOutlivesTheCoordinatorsDataAndSaysWhenItWasMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		schedule := func(name, at string) {
			s.send(http.MethodPut, "rules/plan", fmt.Sprintf(`{"name":%q,"at":%q,"expiresIn":"10s","parts":[{"app":"shop","kind":"flow","set":[{"resource":"GET:/a","count":500}]}]}`, name, at))
		}
		schedule("first", "+40s")
		schedule("second", "+60s")
		s.coordinator.wipe()
		s.want(39*time.Second, 500, 0)
		s.want(2*time.Second, 500, 3)
		s.want(10*time.Second, 500, 0)
		s.restartAll(25 * time.Second)
		s.want(45*time.Second, 500, 0, "plan-missed")
	})
}
