// Package rule knows Sentinel's rules: their shapes, which of them a client
// accepts, and when two lists have the same effect. It does no I/O.
package rule

import (
	"fmt"
	"strings"

	"github.com/muster-metrics/muster/internal/util/suggest"
)

// A Kind is one of a machine's lists. A write replaces a whole list.
type Kind string

// The kinds.
const (
	Flow      Kind = "flow"
	Degrade   Kind = "degrade"
	System    Kind = "system"
	Authority Kind = "authority"
	Param     Kind = "param-flow"
	API       Kind = "gateway-api"
	Gateway   Kind = "gateway-flow"
)

// Kinds returns all. API groups come before the gateway rules that name them.
func Kinds() []Kind { return []Kind{Flow, Degrade, System, Authority, Param, API, Gateway} }

// ParseKind takes any letter case, and "_" or nothing for "-".
func ParseKind(name string) (Kind, error) {
	var all []string
	for _, kind := range Kinds() {
		if all = append(all, string(kind)); foldName(string(kind)) == foldName(name) {
			return kind, nil
		}
	}
	return "", fmt.Errorf("there is no kind of rules %.64q%s (the kinds are %s)", name, suggest.Instead(name, all), strings.Join(all, ", "))
}

// Commands returns those that read and write the list, and their parameter "type".
func (k Kind) Commands() (get, set, parameter string) {
	switch k {
	case Param:
		return "getParamFlowRules", "setParamFlowRules", ""
	case Gateway:
		return "gateway/getRules", "gateway/updateRules", ""
	case API:
		return "gateway/getApiDefinitions", "gateway/updateApiDefinitions", ""
	}
	return "getRules", "setRules", string(k)
}

// known is the typed view of the fields that a kind's rules are known to have.
type known interface {
	// subject is the resource or API group, which every rule but a system rule has.
	subject() string
	// identity is what the rule is about, whatever its limits.
	identity() string
	check() *Mistake
	// reduce clears what has no effect, and spells the rest one way.
	reduce()
}

// defaults returns a rule as a client makes it of "{}".
func (k Kind) defaults() known {
	base := guarded{LimitApp: anyCaller}
	switch k {
	case Flow:
		return &FlowFields{guarded: base, Grade: GradeQPS, WarmUpPeriodSec: 10, MaxQueueingTimeMs: 500}
	case Degrade:
		return &degradeFields{guarded: base, MinRequestAmount: 5, SlowRatioThreshold: 1, StatIntervalMs: 1000}
	case System:
		return new(noLimits)
	case Authority:
		return &authorityFields{}
	case Param:
		return &paramFields{guarded: base, Grade: GradeQPS, DurationInSec: 1, Items: []paramItem{}}
	case Gateway:
		return &gatewayFields{Grade: GradeQPS, IntervalSec: 1, MaxQueueingTimeoutMs: 500}
	case API:
		return &apiFields{Items: []apiItem{}}
	}
	panic("bug: no such kind of rules: " + k)
}
