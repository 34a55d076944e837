package publish

import (
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

func TestARuleIsNotVerifiedOnAVersionThatIgnoresIt(t *testing.T) {
	inWorld(t, func(w *world) {
		w.start("shop", 1, "[]")
		w.start("shop", 2, "[]")
		w.beat("shop", "1.8.6", 1)
		w.beat("shop", newest, 2)
		w.adopt("shop", rule.System, "[]")
		w.save(rule.System, `[{"qps":5}]`)
		w.wantStates("shop", rule.System, "not_in_force:1.8.", "verified")
	})
}

func TestAStoredRuleThatWouldVoidOthersIsKeptFromTheMachineAndBlocksNoEdit(t *testing.T) {
	const slowQueue = `{"resource":"export","count":0.2,"controlBehavior":2,"maxQueueingTimeMs":100}`
	inWorld(t, func(w *world) {
		p := w.start("shop", 1, "[]")
		w.beat("shop", newest, 1)
		w.adopt("shop", rule.Flow, `[{"resource":"a","count":1},`+slowQueue+`]`)
		w.wantHeld(p, rule.Flow, wantedRules)
		w.save(rule.Flow, `[{"resource":"a","count":50},`+slowQueue+`]`)
		w.wantHeld(p, rule.Flow, otherRules)
		w.wantStates("shop", rule.Flow, `not_in_force:"export"`)
	})
}

func TestNothingIsVerifiedWhileSentinelIsSwitchedOff(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.settledShop()
		w.change(func() { p.switchedOff = true })
		time.Sleep(driftInterval + restartProbeInterval)
		w.wantStates("shop", rule.Flow, "not_in_force:switched off")
		w.change(func() { p.switchedOff = false })
		time.Sleep(restartProbeInterval)
		w.wantStates("shop", rule.Flow, "verified")
	})
}

func TestAGatewayRuleIsNotVerifiedWithoutItsAPIGroup(t *testing.T) {
	inWorld(t, func(w *world) {
		p := w.start("shop", 1, "[]")
		w.change(func() { p.Rules = simulator.NewRules(map[string]string{"gateway-api": "[]", "gateway-flow": "[]"}) })
		w.beat("shop", newest, 1)
		w.adopt("shop", rule.API, "[]")
		w.adopt("shop", rule.Gateway, `[{"resource":"books","resourceMode":1,"count":1}]`)
		w.wantStates("shop", rule.Gateway, "not_in_force:no API group of this name")
		w.save(rule.API, `[{"apiName":"books","predicateItems":[{"pattern":"/books"}]}]`)
		w.wantStates("shop", rule.Gateway, "verified")
	})
}
