package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

func verdictLines(v *rulebook.Verdict) []string {
	if v == nil {
		return nil
	}
	rows := table{{"RESOURCE", "MACHINES", "CALLS", "BLOCKED", "FAILED", "RT"}}
	for _, f := range v.Figures {
		for i, c := range []rulebook.Conduct{f.Canary, f.Expected, f.Others} {
			rows.add(cmp.Or(f.Resource, "(all others)"), [...]string{"canary", "expected", "others"}[i], fmt.Sprint(c.Calls), fmt.Sprint(c.Blocked), fmt.Sprint(c.Failed), decimal(c.RT))
		}
	}
	return append([]string{fmt.Sprintf("Verdict on the canary, from %s to %s: %s", timeCell(v.From), timeCell(v.To), v.Result), "  " + said(v.Cause)}, rows.indented()...)
}

// trialLines say what a canary waits for, if it is judged or was.
func trialLines(w api.RuleWanted) []string {
	length := time.Duration(w.Trial.Seconds) * time.Second
	switch {
	case w.Trial.Running() && w.Trial.Since.IsZero():
		return []string{fmt.Sprintf("The %s canary is judged for %v, once its machines are verified.", w.Kind, length)}
	case w.Trial.Running():
		return []string{fmt.Sprintf("The %s canary is being judged until %s.", w.Kind, timeCell(w.Trial.Since.Add(length)))}
	case w.Canary != nil && w.Verdict != nil:
		return append(verdictLines(w.Verdict), "It waits for muster rules promote or abort.")
	}
	return nil
}

// awaitVerdict waits for the verdict on a change's canary, if the deadline leaves time for that.
func (r *Rules) awaitVerdict(ctx context.Context, out io.Writer, c *ruleChange, deadline time.Time) error {
	length := time.Duration(c.outcome.JudgeSeconds) * time.Second
	if time.Until(deadline) <= length {
		return printLines(out, []string{fmt.Sprintf("The canary is judged for %v. muster rules history has the verdict then, and a longer --wait waits for it.", length)})
	}
	for time.Now().Before(deadline) {
		if !sleep.For(ctx, time.Second) {
			return Interrupted.Errorf("interrupted; the change is saved")
		}
		wanted, err := r.wanted(ctx, c.app, c.kind)
		switch {
		case StatusOf(err) == Unreachable, err == nil && wanted.Trial.Asked.Equal(c.outcome.Time):
			continue
		case err != nil:
			return err
		case wanted.Verdict == nil:
			return Conflict.Errorf("the %s rules of %q were changed again: see muster rules history", c.kind, c.app)
		}
		if err := printLines(out, verdictLines(wanted.Verdict)); err != nil || wanted.Verdict.Result == rulebook.Inconclusive {
			return cmp.Or(err, Incomplete.Errorf("the canary waits for muster rules promote or abort"))
		}
		err = r.await(ctx, out, listOf(c.app, c.kind), wanted.Number, deadline)
		if wanted.Verdict.Result == rulebook.Failed {
			return Unhealthy.Errorf("the canary has failed, and is aborted")
		}
		return err
	}
	return Incomplete.Errorf("the canary is still being judged")
}
