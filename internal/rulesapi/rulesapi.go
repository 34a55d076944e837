// Package rulesapi has the messages of /api/v1/rules and /api/v1/audit, which the
// console, the workers and the command line share.
package rulesapi

import (
	"time"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// Rules are an app's wanted rules, now or at some time.
type Rules struct {
	App      string            `json:"app"`
	Settings rulebook.Settings `json:"settings"`
	Kinds    []Wanted          `json:"kinds" nullable:"false"`
	Copying
}

// Copying says whether an app's rules are safe from the loss of the coordinator's data.
type Copying struct {
	Uncopied bool `json:"uncopied,omitempty" doc:"True while the store is not known to have the latest change of the app's rules or settings"`
}

// Wanted is one kind's version.
type Wanted struct {
	Kind    rule.Kind `json:"kind"`
	Adopted bool      `json:"adopted" doc:"False if the kind is only observed. It then has no rules here"`
	rulebook.Version
}

// Guarded is the part of a request that says who saw what, and limits the change.
type Guarded struct {
	IfVersion     int64  `json:"ifVersion" minimum:"0" doc:"The version that the author saw. If there is a later one, the answer is 409"`
	Reason        string `json:"reason,omitempty" maxLength:"2000"`
	ExpiresIn     string `json:"expiresIn,omitempty" example:"30m" doc:"After this time the rules that the change touches go back"`
	CanaryPercent int    `json:"canaryPercent,omitempty" minimum:"0" maximum:"99" doc:"Only this share of the machines gets the change, until it is promoted"`
	DryRun        bool   `json:"dryRun,omitempty" doc:"Check and compare, and save nothing"`
}

// An Edit replaces one kind's whole list.
type Edit struct {
	Guarded
	Rules        []rule.Rule `json:"rules" nullable:"false" doc:"In the client's or the stock dashboard's shape. One without an id gets that of the current rule that it stands for"`
	AllowUnknown bool        `json:"allowUnknown,omitempty" doc:"Admit fields that neither Muster nor the current rules know"`
}

// A Rollback brings an earlier version's rules back.
type Rollback struct {
	Guarded
	To int64 `json:"to" minimum:"1"`
}

// A Step is an action that needs no rules.
type Step struct {
	IfVersion int64  `json:"ifVersion" minimum:"0"`
	Reason    string `json:"reason,omitempty" maxLength:"2000"`
}

// A Release ends Muster's care of an app's rules.
type Release struct {
	Kinds  []rule.Kind `json:"kinds,omitempty" doc:"By default all that are adopted"`
	Reason string      `json:"reason,omitempty" maxLength:"2000"`
}

// NoRules is the choice to adopt a kind with an empty list.
const NoRules = "none"

// An Adoption takes the machines' rules as the wanted ones.
type Adoption struct {
	Kinds  []rule.Kind          `json:"kinds,omitempty" doc:"By default all that are not adopted, and that any machine has the module for"`
	Choose map[rule.Kind]string `json:"choose,omitempty" doc:"By kind, where machines differ or do not answer: the digest of a list, a machine's ip:port, or none for no rules"`
	Reason string               `json:"reason,omitempty" maxLength:"2000"`
}

// Made is the versions that a request made.
type Made struct {
	Kinds []Wanted `json:"kinds" nullable:"false"`
}

// NewSettings changes those that it has.
type NewSettings struct {
	Drift  rulebook.DriftPolicy `json:"drift,omitempty" enum:"repair,leave"`
	Znodes map[rule.Kind]string `json:"znodes,omitempty" doc:"By kind. An empty path goes back to pushing"`
	Reason string               `json:"reason,omitempty" maxLength:"2000"`
}

// A History is a page of versions, the latest first.
type History struct {
	Versions []rulebook.Stamp `json:"versions" nullable:"false"`
	Next     int64            `json:"next,omitempty" doc:"The below of the next page"`
}

// A Comparison is a version, and how it differs from another.
type Comparison struct {
	rulebook.Version
	Against int64         `json:"against"`
	Diff    []rule.Change `json:"diff" nullable:"false"`
}

// An Observation is what an app's machines hold now.
type Observation struct {
	Kinds []Observed `json:"kinds" nullable:"false"`
}

// Observed is one kind of an Observation.
type Observed struct {
	Kind        rule.Kind `json:"kind"`
	Lists       []Held    `json:"lists" nullable:"false" doc:"The most common first"`
	Unsupported []string  `json:"unsupported" nullable:"false" doc:"Machines without the module"`
	Failures    []Failure `json:"failures" nullable:"false"`
}

// Held is a list, and the machines whose rules have its effect.
type Held struct {
	Digest   string      `json:"digest"`
	Machines []string    `json:"machines" nullable:"false"`
	Rules    []rule.Rule `json:"rules" nullable:"false"`
	// Difference is from the first list.
	Difference rule.Difference `json:"difference,omitzero" doc:"From the first list"`
}

// A Failure says why a machine's rules are not known.
type Failure struct {
	Machine string `json:"machine"`
	Error   string `json:"error"`
}

// A State sums up how one machine stands to one kind's wanted rules.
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
)

// A Status says how far an app's wanted rules are in force.
type Status struct {
	Kinds []Publication `json:"kinds" nullable:"false" doc:"The adopted ones"`
	Copying
}

// A Publication is one kind of a Status.
type Publication struct {
	Kind     rule.Kind `json:"kind"`
	Version  int64     `json:"version"`
	Verified int       `json:"verified"`
	Pending  int       `json:"pending"`
	Expected int       `json:"expected" doc:"Machines, less those without the module if the list is empty"`
	Summary  string    `json:"summary" example:"198 of 200 verified"`
	Problem  string    `json:"problem,omitempty" doc:"Why the services' znode is not as wanted"`
	Machines []Result  `json:"machines" nullable:"false" doc:"Those that are not verified come first"`
}

// A Result is one machine's.
type Result struct {
	Machine  string `json:"machine"`
	Hostname string `json:"hostname"`
	State    State  `json:"state" enum:"verified,pending,drift,mismatch,refused,unreachable,unsupported,untrusted"`
	Detail   string `json:"detail,omitempty" doc:"The cause, and what to do"`
	// Version is the one that the state is about.
	Version     int64           `json:"version"`
	Canary      bool            `json:"canary,omitempty"`
	Checked     time.Time       `json:"checked,omitzero"`
	Difference  rule.Difference `json:"difference,omitzero" doc:"Up to 5 rules of each"`
	Unprotected *Span           `json:"unprotected,omitempty" doc:"When the machine last lacked its rules after a start, at most"`
}

// A Span is a stretch of time.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}
