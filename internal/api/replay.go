package api

import (
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// A RuleTrial is a rule to replay, and the range.
type RuleTrial struct {
	Rule rule.Rule `json:"rule" doc:"A flow rule: by QPS, direct, for any caller, that rejects"`
	From string    `json:"from,omitempty" doc:"RFC 3339, or how long ago. By default an hour before to"`
	To   string    `json:"to,omitempty" doc:"Like from, and not included. By default now"`
}

// A RuleReplay is an estimate of what a limit would have done, in place of the rules in force.
type RuleReplay struct {
	Period
	Resource string                `json:"resource"`
	Limit    int64                 `json:"limit" doc:"Calls a second, on each machine"`
	Summary  string                `json:"summary" example:"an estimate: 1200 of 48000 calls rejected, on 3 of 200 machines"`
	Total    RuleEstimate          `json:"total"`
	Machines []RuleMachineEstimate `json:"machines" nullable:"false" doc:"Those that logged the resource, the most rejections first"`
}

// A RuleEstimate counts calls.
type RuleEstimate struct {
	Calls    int64 `json:"calls" doc:"Passed and blocked"`
	Blocked  int64 `json:"blocked" doc:"By the rules of any kind that were in force"`
	Rejected int64 `json:"rejected" doc:"By the limit, as estimated"`
	Seconds  int64 `json:"secondsOver" doc:"In which a machine was over the limit"`
	Peak     int64 `json:"peak" doc:"The most calls in one second of one machine"`
}

// Add adds other to e.
func (e *RuleEstimate) Add(other RuleEstimate) {
	*e = RuleEstimate{e.Calls + other.Calls, e.Blocked + other.Blocked, e.Rejected + other.Rejected, e.Seconds + other.Seconds, max(e.Peak, other.Peak)}
}

// A RuleMachineEstimate is the estimate for one machine.
type RuleMachineEstimate struct {
	Machine string `json:"machine"`
	RuleEstimate
}
