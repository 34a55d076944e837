package rulebook

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

const shortestTrial, longestTrial = 15 * time.Second, time.Hour

// A Trial is the judging of a canary. It ends with its verdict, or with any change of what the canary tries or where.
type Trial struct {
	Seconds int64     `json:"seconds" doc:"For how long the canary is judged"`
	Asked   time.Time `json:"asked"`
	Since   time.Time `json:"since,omitzero" doc:"When that time began. Absent until the canary's machines are verified"`
}

// Running reports whether there is a trial.
func (t Trial) Running() bool { return t.Seconds != 0 }

// A Result is how a trial ended.
type Result string

// The results. Passed promotes the canary, Failed aborts it, and Inconclusive leaves it to a person.
const (
	Passed       Result = "passed"
	Failed       Result = "failed"
	Inconclusive Result = "inconclusive"
)

// A Verdict is a trial's result, and the figures behind it.
type Verdict struct {
	Result  Result    `json:"result" enum:"passed,failed,inconclusive"`
	Cause   string    `json:"cause"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Figures []Figures `json:"figures,omitempty" doc:"Of up to 10 resources, with the one that decided first"`
}

// Figures compare one resource on the canary's machines with the others', and with what was expected.
type Figures struct {
	Resource string  `json:"resource,omitempty" doc:"Absent for the sum of the resources that no changed rule names"`
	Canary   Conduct `json:"canary"`
	Others   Conduct `json:"others"`
	Expected Conduct `json:"expected" doc:"For the canary's calls"`
}

// Conduct is what became of some calls.
type Conduct struct {
	Calls   int64   `json:"calls" doc:"Passed and blocked"`
	Blocked int64   `json:"blocked"`
	Failed  int64   `json:"failed"`
	RT      float64 `json:"rt" doc:"The mean, in milliseconds"`
}

func (d *draft) askForTrial(length time.Duration) error {
	switch {
	case length < shortestTrial || length > longestTrial:
		return Refusal("a canary can be judged for 15 seconds to 1 hour")
	case d.olderNodes:
		return d.conflict("a node of an earlier release is running, and would forget to judge the canary: finish the upgrade first")
	case slices.ContainsFunc(d.OnTrial(d.kind), func(e Effect) bool { return e.ExpiryAfter != nil && e.ExpiryAfter.At.Sub(d.Time) <= length }):
		return Refusal("the change would expire before its canary is judged: judge it for less time")
	case d.Canary != nil:
		d.JudgeSeconds = int64(length / time.Second)
	}
	return nil
}

// updateTrial starts the trial that the draft asks for, or ends one that no longer fits.
func (d *draft) updateTrial(current Version) {
	same := func(a, b Effect) bool {
		return a.ID == b.ID && sameRule(d.kind, a.Before, b.Before) && sameRule(d.kind, a.After, b.After)
	}
	switch {
	case d.JudgeSeconds != 0:
		d.head.Trial = Trial{Seconds: d.JudgeSeconds, Asked: d.Time}
	case !d.head.Trial.Running():
	case d.Verdict != nil, !slices.Equal(d.canaryMachines(), current.canaryMachines()), !slices.EqualFunc(d.OnTrial(d.kind), current.OnTrial(d.kind), same):
		d.head.Trial = Trial{}
	}
}

// BeginTrial records from when a canary is in force. It fails if the app has changed since it was read.
func BeginTrial(ctx context.Context, session cluster.Session, app App, kind rule.Kind, since time.Time) error {
	head := app.Kinds[kind]
	head.Trial.Since, app.Kinds = since.UTC(), maps.Clone(app.Kinds)
	app.Kinds[kind] = head
	save, err := app.save()
	if err != nil {
		return err
	}
	return session.Commit(ctx, save)
}

// Decide ends a trial by its verdict. It changes nothing if that trial has ended already.
func (b Book) Decide(ctx context.Context, app string, kind rule.Kind, trial Trial, verdict Verdict) (Outcome, error) {
	action := map[Result]Action{Passed: Promote, Failed: Abort, Inconclusive: Hold}[verdict.Result]
	// Whoever started the canary has agreed to the other readers of its config.
	r := Request{App: app, Kind: kind, IfVersion: AnyVersion, Author: audit.System, Reason: verdict.Cause, Shared: true}
	return b.commit(ctx, r, action, func(d *draft) error {
		switch d.Verdict = &verdict; {
		case d.Canary == nil || !d.head.Trial.Running() || !d.head.Trial.Asked.Equal(trial.Asked):
			d.unchanged = true
		case action == Promote:
			d.Canary = nil
		case action == Abort:
			d.List, d.Canary = d.Canary.Others, nil
		}
		return nil
	})
}
