package publish

import (
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

const (
	newest    = "1.8.9"
	cartRules = `[{"resource":"cart","count":9}]`
)

// settledShop returns a machine at port 1 that has held the wanted rules for long.
func (w *world) settledShop() *process {
	p := w.start("shop", 1, "[]")
	w.beat("shop", newest, 1)
	w.adopt("shop", rule.Flow, "[]")
	w.save(rule.Flow, wantedRules)
	time.Sleep(10 * time.Minute)
	w.wantStates("shop", rule.Flow, "verified")
	return p
}

func (w *world) wantNoWrite(p *process) {
	w.Helper()
	if p.Writes() > 0 {
		w.Fatalf("it got a write, and holds %s", p.Get("flow"))
	}
}

func TestAnotherAppAtADeadMachinesAddressKeepsItsOwnRules(t *testing.T) {
	for name, downtime := range map[string]time.Duration{"the port is seen closed": 10 * time.Second, "between two reads": 0} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.settledShop()
				w.beat("shop", newest, 1)
				w.killFirst()
				time.Sleep(downtime)
				cart := w.start("cart", 1, cartRules)
				time.Sleep(20 * time.Second)
				w.save(rule.Flow, otherRules)
				time.Sleep(20 * time.Second)
				w.wantNoWrite(cart)
				w.wantStates("shop", rule.Flow, "pending:after its next heartbeat")
				recorded, err := w.book.Audit.Waiting(w.ctx, audit.Filter{Keep: func(e audit.Entry) bool { return e.Action == "rules.drift" }})
				if shown := w.status("shop", rule.Flow).Machines[0].Difference; err != nil || len(recorded) > 0 || !shown.None() {
					w.Errorf("the other app's rules are shown as %v, and recorded as %v (%v)", shown, recorded, err)
				}

				w.adopt("cart", rule.Flow, `[{"resource":"cart","count":10}]`)
				w.beat("cart", newest, 1)
				w.wantHeld(cart, rule.Flow, `[{"resource":"cart","count":10}]`)
				w.wantStates("cart", rule.Flow, "verified")
			})
		})
	}
}

func TestAMachineThatHoldsOurLastListIsWrittenAtOnce(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.settledShop()
		w.save(rule.Flow, otherRules)
		w.wantHeld(p, rule.Flow, otherRules)

		// A port that was only out of reach for a while is still the same process's.
		w.killFirst()
		time.Sleep(10 * time.Second)
		w.change(func() { w.processes[1] = p })
		time.Sleep(3 * time.Second)
		w.save(rule.Flow, wantedRules)
		w.wantHeld(p, rule.Flow, wantedRules)
	})
}

func TestARestartedMachineGetsEveryKindWithOneHeartbeat(t *testing.T) {
	const breaker = `[{"resource":"a","grade":2,"count":3,"timeWindow":4}]`
	for _, downtime := range []time.Duration{0, 10 * time.Second} {
		inWorld(t, func(w *world) {
			w.adopt("shop", rule.Degrade, breaker)
			w.settledShop()
			w.killFirst()
			time.Sleep(downtime)
			p := w.start("shop", 1, "[]")
			time.Sleep(5 * time.Second)
			w.wantNoWrite(p)
			w.beat("shop", newest, 1)
			w.wantHeld(p, rule.Flow, wantedRules)
			w.wantHeld(p, rule.Degrade, breaker)
		})
	}
}

func TestTwoLiveAppsAtOneAddressGetNoWrite(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.settledShop()
		w.adopt("cart", rule.Flow, cartRules)
		writes := p.Writes()
		for round := range 12 {
			for _, app := range []string{"cart", "shop"} {
				w.beat(app, newest, 1)
				time.Sleep(4 * time.Second)
				if round > 0 {
					w.wantStates("shop", rule.Flow, `contested:The other app is "cart"`)
					w.wantStates("cart", rule.Flow, `contested:two apps announce 127.0.0.1:1`)
				}
			}
			if round == 3 {
				w.save(rule.Flow, otherRules)
			}
		}
		if _, err := w.fleet.Call(w.ctx, fakefleet.Target(1), WriteCommand(rule.Flow, "[]")); err == nil || p.Writes() != writes {
			w.Fatalf("it holds %s (%v)", p.Get("flow"), err)
		}

		for range 7 {
			w.beat("shop", newest, 1)
			time.Sleep(9 * time.Second)
		}
		w.wantHeld(p, rule.Flow, otherRules)
		w.wantStates("shop", rule.Flow, "verified")
	})
}

func TestAnAppWithoutWantedRulesIsGivenTimeToClaimItsAddressAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("cart", 1, cartRules)
		w.beat("cart", newest, 1)
		w.adopt("shop", rule.Flow, wantedRules)
		p := w.start("shop", 1, "[]")
		w.beat("shop", newest, 1)
		time.Sleep(discovery.RivalWait - 2*time.Second)
		w.wantNoWrite(p)
		w.wantStates("shop", rule.Flow, "pending:another app announced this address")
		time.Sleep(3 * time.Second)
		w.wantHeld(p, rule.Flow, wantedRules)
	})
}

func TestRulesThatAStartingServiceLoadsOverOursAreNoticedAndRepairedUnderEveryPolicy(t *testing.T) {
	const breaker, fromFile = `[{"resource":"a","grade":2,"count":3,"timeWindow":4}]`, `[{"resource":"file","grade":2,"count":3,"timeWindow":4}]`
	for _, policy := range []rulebook.DriftPolicy{rulebook.Repair, rulebook.Leave} {
		for _, newItem := range []bool{false, true} {
			inWorld(t, func(w *world) {
				w.adopt("shop", rule.Degrade, breaker)
				w.setPolicy("shop", policy)
				w.settledShop()
				port, others := uint16(2), []string{"verified"}
				if !newItem {
					port, others = 1, nil
					w.killFirst()
					time.Sleep(10 * time.Second)
				}
				began, p := time.Now(), w.start("shop", port, "[]")
				time.Sleep(3 * time.Second)
				w.beat("shop", newest, port)
				w.wantHeld(p, rule.Degrade, breaker)

				time.Sleep(8 * time.Second)
				p.Set("degrade", fromFile) // not the kind that is always read often
				time.Sleep(1500 * time.Millisecond)
				w.wantStates("shop", rule.Degrade, append(others, "pending")...)
				w.beat("shop", newest, port)
				w.wantHeld(p, rule.Degrade, breaker)
				status := w.status("shop", rule.Degrade)
				if span := status.Machines[port-1].Unprotected; span == nil || span.From.After(began) || span.BeforeArrival != newItem || time.Since(span.To) > time.Second {
					w.Errorf("it started at %s, and was unprotected %+v", began, span)
				}
				if time.Since(status.Machines[port-1].Checked) > 2*time.Second || status.Checked.IsZero() {
					w.Errorf("the status is %+v", status)
				}

				// The service loads its file only once, so the next change is drift.
				p.Set("degrade", `[{"resource":"by hand","grade":2,"count":3,"timeWindow":4}]`)
				time.Sleep(5 * time.Second)
				w.beat("shop", newest, port)
				if state := w.status("shop", rule.Degrade).Machines[0].State; (state == Drift) != (policy == rulebook.Leave) {
					w.Errorf("under %s, a later change is %s", policy, state)
				}
			})
		}
	}
}
