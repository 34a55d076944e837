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

// Kinds returns all kinds. API groups come before the gateway rules that refer to them.
func Kinds() []Kind { return []Kind{Flow, Degrade, System, Authority, Param, API, Gateway} }

// otherNames has the folded names of kinds in Spring Cloud Alibaba, and in the usual names of data sources.
var otherNames = map[string]Kind{"gwflow": Gateway, "gwapigroup": API, "param": Param, "api": API}

// ParseKind takes any letter case, "_" or nothing for "-", and an ending such as "-rules".
func ParseKind(name string) (Kind, error) {
	folded := strings.TrimSuffix(strings.TrimSuffix(foldName(name), "rules"), "rule")
	var names []string
	for _, kind := range Kinds() {
		names = append(names, string(kind))
		if foldName(string(kind)) == folded || otherNames[folded] == kind {
			return kind, nil
		}
	}
	return "", fmt.Errorf("there is no kind of rules %.64q%s (the kinds are %s)", name, suggest.Instead(name, names), strings.Join(names, ", "))
}

// Commands returns the names of the commands that read and write the list, and the value of their parameter "type".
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

// typedFields is the typed view of the fields that a kind's rules are known to have.
type typedFields interface {
	// subject is the resource or API group, which every rule but a system rule has.
	subject() string
	// identity tells the rule from others, and stays the same when only its limits change.
	identity() string
	check() *Mistake
	// canonicalize clears the fields that have no effect, and puts the rest in one standard form.
	canonicalize()
}

// defaults returns the fields that a client gets when it parses "{}".
func (k Kind) defaults() typedFields {
	base := resourceFields{LimitApp: anyCaller}
	switch k {
	case Flow:
		return &FlowFields{resourceFields: base, Grade: GradeQPS, WarmUpPeriodSec: 10, MaxQueueingTimeMs: 500}
	case Degrade:
		return &degradeFields{resourceFields: base, MinRequestAmount: 5, SlowRatioThreshold: 1, StatIntervalMs: 1000}
	case System:
		return new(noLimits)
	case Authority:
		return &authorityFields{}
	case Param:
		return &paramFields{resourceFields: base, Grade: GradeQPS, DurationInSec: 1, Items: []paramItem{}}
	case Gateway:
		return &gatewayFields{Grade: GradeQPS, IntervalSec: 1, MaxQueueingTimeoutMs: 500}
	case API:
		return &apiFields{Items: []apiItem{}}
	}
	panic("bug: no such kind of rules: " + k)
}
