package publish

import (
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/store"
)

// A State says whether one machine holds the wanted rules of one kind, or why not.
type State string

// The states, which docs/rules.md explains.
const (
	Verified    State = "verified"
	Pending     State = "pending"
	Drift       State = "drift"
	Mismatch    State = "mismatch"
	Refused     State = "refused"
	Unreachable State = "unreachable"
	Unsupported State = "unsupported"
	Untrusted   State = "untrusted"
	NotInForce  State = "not_in_force"
	Contested   State = "contested"
)

// A Publication says how far one kind's wanted version is in force.
type Publication struct {
	Kind     rule.Kind `json:"kind"`
	Version  int64     `json:"version"`
	Verified int       `json:"verified"`
	Pending  int       `json:"pending"`
	Expected int       `json:"expected" doc:"Machines, less those without the module if the list is empty"`
	Summary  string    `json:"summary" example:"198 of 200 verified"`
	Checked  time.Time `json:"checked,omitzero" doc:"The oldest read among the verified machines"`
	Problem  string    `json:"problem,omitempty" doc:"Why the services' znode or config is not as wanted"`
	Source   string    `json:"source,omitempty" doc:"The config to which the kind is bound"`
	Waits    bool      `json:"waits,omitempty" doc:"True until that config has this version"`
	Pushed   string    `json:"pushed,omitempty" doc:"Present during an emergency push: how long it lasts"`
	Machines []Result  `json:"machines" nullable:"false" doc:"Those that are not verified come first"`
}

// A Result is the state of one kind of rules on one machine.
type Result struct {
	Machine  string `json:"machine"`
	Hostname string `json:"hostname"`
	State    State  `json:"state" enum:"verified,pending,drift,mismatch,refused,unreachable,unsupported,untrusted,not_in_force,contested"`
	Detail   string `json:"detail,omitempty" doc:"The cause, and what to do"`
	// Version is the one that the state is about.
	Version     int64           `json:"version"`
	Canary      bool            `json:"canary,omitempty"`
	Checked     time.Time       `json:"checked,omitzero" doc:"When its rules were last read"`
	Flaws       []rule.Flaw     `json:"flaws,omitempty" doc:"Up to 5 rules that do not act as written on its version of Sentinel"`
	Difference  rule.Difference `json:"difference,omitzero" doc:"Up to 5 rules of each"`
	Unprotected *Span           `json:"unprotected,omitempty" doc:"When the machine last lacked its rules after a start. An upper bound: the true time lies within it"`
}

// A Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// BeforeArrival says that From is not a read of the machine, but earliestStart.
	BeforeArrival bool `json:"beforeArrival,omitempty" doc:"The machine was new, so the span begins 10 s before it was first heard of, or 20 s through a stock dashboard. If its first announcement was lost, the true time is longer"`
}

// earliestStart returns the time from which a machine may have served calls, if its first announcement arrived.
func earliestStart(target discovery.Target) time.Time {
	stay := store.Stay{Arrived: target.Since}
	if target.Imported {
		stay.ArrivedBy = store.ArrivalDashboard
	}
	return stay.Began()
}
