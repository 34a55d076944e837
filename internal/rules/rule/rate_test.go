package rule_test

import (
	"maps"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

func TestRatesAreOfTheRulesThatLimitAllOfAResourcesCalls(t *testing.T) {
	check := func(kind rule.Kind, reply string, want map[string]rule.Rate) {
		t.Helper()
		rules, err := rule.ReadReply(kind, []byte(reply))
		if got := rule.Rates(kind, rules); err != nil || !maps.Equal(got, want) {
			t.Errorf("the rates are %v, want %v (%v)", got, want, err)
		}
	}
	check(rule.Flow, `[{"resource":"a|b","count":9},{"resource":"a|b","count":5},{"resource":"a|b","count":1,"limitApp":"x"},{"resource":"threads","count":1,"grade":0},
		{"resource":"p.*","count":1,"regex":true},{"resource":"all","count":50,"clusterMode":true,"clusterConfig":{"flowId":1,"thresholdType":1}}]`,
		map[string]rule.Rate{"a_b": {PerSecond: 5}, "all": {PerSecond: 50, Shared: true}})
	check(rule.Gateway, `[{"resource":"route","count":120,"intervalSec":60},{"resource":"by-ip","count":1,"paramItem":{"parseStrategy":0}}]`, map[string]rule.Rate{"route": {PerSecond: 2}})
}
