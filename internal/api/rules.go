package api

import (
	"github.com/muster-metrics/muster/internal/rules/preflight"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// Rules are an app's wanted rules, now or at some time.
type Rules struct {
	App      string            `json:"app"`
	Settings rulebook.Settings `json:"settings"`
	Kinds    []RuleWanted      `json:"kinds" nullable:"false"`
	RuleCopying
}

// RuleCopying says whether an app's rules are safe from the loss of the coordinator's data.
type RuleCopying struct {
	Uncopied bool `json:"uncopied,omitempty" doc:"True while the store is not known to have the latest change of the app's rules or settings"`
}

// RuleWanted is the wanted version of one kind.
type RuleWanted struct {
	Kind    rule.Kind `json:"kind"`
	Adopted bool      `json:"adopted" doc:"False if the kind is only observed. It then has no rules here"`
	rulebook.Version
	Trial rulebook.Trial `json:"trial,omitzero" doc:"Present while the canary is being judged"`
}

// RuleGuarded is common to the requests that change a list: the version that the author saw, and the expiry or canary.
type RuleGuarded struct {
	IfVersion      int64                 `json:"ifVersion" minimum:"0" doc:"The version that the author saw. If there is a later one, the answer is 409, unless this same request made it"`
	Reason         string                `json:"reason,omitempty" maxLength:"2000"`
	ExpiresIn      string                `json:"expiresIn,omitempty" example:"30m" doc:"After this time the rules that the change touches go back. If it touches none, this is for the canary's rules, or else for all temporary ones"`
	Expiry         rulebook.ExpiryChoice `json:"expiry,omitempty" enum:"stays,ends" doc:"What becomes of the expiry of a temporary rule that the change touches. Without this or expiresIn, such a change gets 409"`
	CanaryPercent  int                   `json:"canaryPercent,omitempty" minimum:"0" maximum:"100" doc:"Only this share of the machines gets the change, until it is promoted. 100 promotes"`
	Judge          string                `json:"judge,omitempty" example:"5m" doc:"Judge the canary for this long. It is then promoted, unless it has failed and was aborted, or is left to a person"`
	CanaryMachines []string              `json:"canaryMachines,omitempty" doc:"Those that the dry run showed. If others would be chosen now, the answer is 409"`
	Shared         bool                  `json:"shared,omitempty" doc:"Needed if the dry run's reaches name another app or kind"`
	DryRun         bool                  `json:"dryRun,omitempty" doc:"Check and compare, and save nothing"`
}

// A RuleEdit replaces one kind's whole list.
type RuleEdit struct {
	RuleGuarded
	Rules         []rule.Rule `json:"rules" nullable:"false" doc:"In the client's or the stock dashboard's shape. One without an id gets that of the current rule that it stands for"`
	AllowUnknown  bool        `json:"allowUnknown,omitempty" doc:"Admit fields that neither Muster nor the current rules know"`
	BaseVersion   int64       `json:"baseVersion,omitempty" minimum:"1" doc:"The version that rules was edited from, if that is before ifVersion. Only the rules that differ from it are changed"`
	Retime        []int64     `json:"retime,omitempty" maxItems:"10000" doc:"Ids of rules that get expiresIn or expiry although they do not change"`
	OutsideCanary bool        `json:"outsideCanary,omitempty" doc:"Send the change to all machines while a canary of other rules goes on"`
}

// A RuleOutcome is the answer to a change, or to its dry run.
type RuleOutcome struct {
	rulebook.Outcome
	Warnings []preflight.Warning `json:"warnings,omitempty" doc:"Why rules that the change brings may not act"`
	Remarks  []string            `json:"remarks,omitempty" doc:"What else the author should know of a binding, a push or a judged canary"`
	Source   string              `json:"source,omitempty" doc:"The location that a binding names"`
	Revision string              `json:"revision,omitempty" doc:"That config's, for ifRevision"`
}

// A RuleRollback brings an earlier version's rules back.
type RuleRollback struct {
	RuleGuarded
	To int64 `json:"to" minimum:"1"`
}

// A RuleStep is an action that needs no rules.
type RuleStep struct {
	IfVersion int64  `json:"ifVersion" minimum:"0"`
	Reason    string `json:"reason,omitempty" maxLength:"2000"`
	Shared    bool   `json:"shared,omitempty" doc:"Needed if the dry run's reaches name another app or kind"`
	DryRun    bool   `json:"dryRun,omitempty" doc:"Check and compare, and save nothing"`
}

// A RuleRelease makes Muster stop managing an app's rules.
type RuleRelease struct {
	Kinds []rule.Kind `json:"kinds,omitempty" doc:"By default all that are adopted"`
	RuleShown
	DryRun bool   `json:"dryRun,omitempty" doc:"Check, and save nothing"`
	Reason string `json:"reason,omitempty" maxLength:"2000"`
}

// RuleShown is what the dry run of an adoption or a release went by. A request that sends it back acts on the
// same kinds, and is refused if any of this has changed.
type RuleShown struct {
	IfVersions map[rule.Kind]int64  `json:"ifVersions,omitempty" doc:"By kind, the version that the author saw. These kinds are then the default"`
	IfHeld     map[rule.Kind]string `json:"ifHeld,omitempty" doc:"By kind, a digest of the lists that the machines held, for an adoption"`
}

// NoRules is the choice to adopt a kind with an empty list.
const NoRules = "none"

// A RuleAdoption takes the machines' rules as the wanted ones.
type RuleAdoption struct {
	Kinds  []rule.Kind          `json:"kinds,omitempty" doc:"By default all that are not adopted, and that any machine has the module for"`
	Choose map[rule.Kind]string `json:"choose,omitempty" doc:"By kind, where machines differ or do not answer: the digest of a list, a machine's ip:port, or none for no rules"`
	RuleShown
	DryRun bool   `json:"dryRun,omitempty" doc:"Check and compare, and save nothing"`
	Reason string `json:"reason,omitempty" maxLength:"2000"`
}

// RuleMade is the versions that a request made.
type RuleMade struct {
	Kinds    []RuleWanted                   `json:"kinds" nullable:"false"`
	Groups   map[rule.Kind][]rulebook.Group `json:"groups,omitempty" doc:"By kind, what an adoption changes on each group of machines"`
	Shown    RuleShown                      `json:"shown,omitzero" doc:"After a dry run: the members to add to the request that confirms it"`
	Repeated bool                           `json:"repeated,omitempty" doc:"True if this request was saved before"`
}

// RuleNewSettings changes an app's settings. Fields that are absent stay as they are.
type RuleNewSettings struct {
	Drift      rulebook.DriftPolicy `json:"drift,omitempty" enum:"repair,leave"`
	Znodes     map[rule.Kind]string `json:"znodes,omitempty" doc:"By kind. An empty path goes back to pushing"`
	IfSettings *rulebook.Settings   `json:"ifSettings,omitempty" doc:"The settings that the author saw. If they have changed since, the answer is 409"`
	Reason     string               `json:"reason,omitempty" maxLength:"2000"`
}

// A RuleHistory is a page of versions, the latest first.
type RuleHistory struct {
	Versions []rulebook.Stamp `json:"versions" nullable:"false"`
	Next     int64            `json:"next,omitempty" doc:"The below of the next page"`
}

// A RuleComparison is a version, and how it differs from another.
type RuleComparison struct {
	rulebook.Version
	Against int64            `json:"against"`
	Diff    []rule.Change    `json:"diff" nullable:"false" doc:"Of the member rules alone, which during a canary are the canary's. groups has every change"`
	Groups  []rulebook.Group `json:"groups" nullable:"false" doc:"What changed on each group of machines"`
}

// A RuleObservation is what an app's machines hold now.
type RuleObservation struct {
	Kinds []publish.Observed `json:"kinds" nullable:"false"`
}

// A RuleStatus says how far an app's wanted rules are in force.
type RuleStatus struct {
	Kinds           []publish.Publication `json:"kinds" nullable:"false" doc:"The adopted ones"`
	Warnings        []preflight.Warning   `json:"warnings,omitempty" doc:"Rules that name what no machine knows"`
	Vanished        *Vanished             `json:"vanished,omitempty" doc:"Machines that left in the last hour without a replacement, and are not counted"`
	VanishedUnknown bool                  `json:"vanishedUnknown,omitempty" doc:"The store did not answer, so machines may have vanished"`
	RuleCopying
}
