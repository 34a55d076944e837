package centre

import (
	"fmt"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
)

func TestUsualNames(t *testing.T) {
	for name, want := range map[string]rule.Kind{
		"shop-flow-rules": rule.Flow, "shop-param-rules": rule.Param, "Shop-Degrade-Rules.json": rule.Degrade, "shop-api-rules": rule.API,
		"sentinel.shop.gw-flow": rule.Gateway, "shop-gateway-rules": rule.Gateway, "shop-sentinel-authority": rule.Authority,
		"shop-api-flow-rules": "", "cart-flow-rules": "", "shop": "", "shop-prod.yaml": "",
	} {
		if kind, named := usualKind("nacos:///G/"+name, "shop"); named != (want != "") || named && kind != want {
			t.Errorf("%s: got %q, want %q", name, kind, want)
		}
	}
}

func TestAConfigIsProposedOnlyIfTheMachinesShowThatTheyReadIt(t *testing.T) {
	const (
		inDev  = "nacos://dev/SENTINEL_GROUP/shop-flow-rules"
		odd    = "nacos:///DEFAULT_GROUP/sentinel-limits"
		ofCart = "nacos:///SENTINEL_GROUP/cart-flow-rules"
	)
	for name, test := range map[string]struct {
		configs     map[string]string
		reads, want string
	}{
		"a usual name":            {map[string]string{inNacos: listOf("a=1"), ofCart: listOf("a=1")}, inNacos, "[flow /SENTINEL_GROUP/shop-flow-rules same]"},
		"any other name":          {map[string]string{odd: listOf("a=1"), ofCart: listOf("a=1")}, odd, "[flow /DEFAULT_GROUP/sentinel-limits same]"},
		"equal in two namespaces": {map[string]string{inNacos: listOf("a=1"), inDev: listOf("a=1")}, inDev, "[flow dev/SENTINEL_GROUP/shop-flow-rules same]"},
		"empty, and listened to":  {map[string]string{inNacos: "[]"}, inNacos, "[flow /SENTINEL_GROUP/shop-flow-rules same]"},
		"empty, and not":          {map[string]string{inNacos: "[]"}, odd, "[flow /SENTINEL_GROUP/shop-flow-rules ambiguous]"},
		"not read":                {map[string]string{inNacos: listOf("a=1")}, odd, "[flow /SENTINEL_GROUP/shop-flow-rules differs]"},
		"a fork's entity": {
			map[string]string{"nacos:///SENTINEL_GROUP/shop-authority-rules": `[{"app":"shop","rule":{"resource":"a","limitApp":"b"}}]`}, odd,
			"[authority /SENTINEL_GROUP/shop-authority-rules unreadable]",
		},
	} {
		inWorld(t, fakenacos.V2, func(w *world) {
			for location, content := range test.configs {
				w.Put(location, content)
			}
			w.start("shop", 2, test.reads)
			w.start("cart", 3, ofCart)
			proposals, err := w.service.Proposals(w.ctx, w.shop())
			w.must(err)
			var got string
			for _, p := range proposals {
				got += fmt.Sprintf("[%s %s %s]", p.Kind, strings.TrimPrefix(p.Location, "nacos://"), p.Match)
			}
			w.want(name, got, test.want)
		})
	}
}

func TestAKeyInApolloIsProposed(t *testing.T) {
	inWorld(t, "apollo", func(w *world) {
		w.Put(w.location, listOf("a=1"))
		w.start("shop", 2, w.location)
		proposals, err := w.service.Proposals(w.ctx, w.shop())
		w.must(err)
		w.want("the proposals", fmt.Sprint(len(proposals), proposals[0].Location, proposals[0].Match), "1"+inApollo+"same")
	})
}
