package api

import (
	"time"

	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/preflight"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A PlanList has the plans that are not over, by their start, and then those of the last 30 days, the latest first.
type PlanList struct {
	Plans []Plan `json:"plans" nullable:"false" doc:"Their parts have neither groups nor a status"`
}

// A Plan is changes of rules that start together. It has only the parts in apps that the caller may see.
type Plan struct {
	Name     string     `json:"name"`
	Revision int64      `json:"revision" doc:"For ifRevision. After a dry run, that of the stored plan, or 0"`
	State    plan.State `json:"state" enum:"scheduled,started,ended,missed,failed,cancelled,undone" doc:"If its parts differ, the state that most needs to be known"`
	Author   string     `json:"author"`
	Saved    time.Time  `json:"saved"`
	plan.Terms
	Parts    []PlanPart `json:"parts" nullable:"false"`
	Repeated bool       `json:"repeated,omitempty" doc:"True if this request was saved before"`
	Uncopied bool       `json:"uncopied,omitempty" doc:"True while the store is not known to have the latest change of the plans"`
}

// A PlanPart is a plan's change of one kind of one app's rules.
type PlanPart struct {
	App  string    `json:"app"`
	Kind rule.Kind `json:"kind"`
	rulebook.Patch
	State   plan.State `json:"state" enum:"scheduled,started,ended,missed,failed,cancelled,undone"`
	Time    time.Time  `json:"time,omitzero" doc:"When it started, or came into another state"`
	Version int64      `json:"version,omitempty" doc:"The version that its start made"`
	Cause   string     `json:"cause,omitempty" doc:"Why it has not started, or would not start now, or was not wholly undone"`

	Groups   []rulebook.Group    `json:"groups,omitempty" doc:"What it would change if it started now, or did change. After an undo, what that changes"`
	Warnings []preflight.Warning `json:"warnings,omitempty"`
	Reaches  []rulebook.Reach    `json:"reaches,omitempty" doc:"Who else reads the config to which it goes"`
	Remarks  []string            `json:"remarks,omitempty"`
	Status   *PlanStatus         `json:"status,omitempty" doc:"Present once it has started"`
}

// A PlanStatus says what has become of a part's changes, and how far the list is in force.
type PlanStatus struct {
	Changed  int            `json:"changed" doc:"How many rules its start changed"`
	Wanted   int            `json:"wanted" doc:"How many of those are still wanted as it left them"`
	Latest   int64          `json:"latest" doc:"The list's latest version, which verified is about"`
	Verified int            `json:"verified"`
	Expected int            `json:"expected"`
	Canary   bool           `json:"canary,omitempty" doc:"A canary of the list is under way"`
	Trial    rulebook.Trial `json:"trial,omitzero" doc:"Present while that is being judged"`
}

// A PlanMove changes when a plan starts, how long it lasts, or both.
type PlanMove struct {
	At        string `json:"at,omitempty" example:"+10m" doc:"RFC 3339, or + and a length of time. The end moves along"`
	ExpiresIn string `json:"expiresIn,omitempty" example:"3h"`
	plan.Confirmation
}

// A PlanUndo cancels a plan, or takes its changes back.
type PlanUndo struct {
	Reason string `json:"reason,omitempty" maxLength:"2000"`
	plan.Confirmation
}
