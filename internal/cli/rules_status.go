package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// WaitFlag is the flag of a command that waits for machines.
type WaitFlag struct {
	Wait time.Duration `default:"30s" help:"How long to wait until every machine is verified. With 0s it does not look."`
}

// deadline is zero if there is to be no wait.
func (w WaitFlag) deadline() time.Time {
	if w.Wait <= 0 {
		return time.Time{}
	}
	return time.Now().Add(w.Wait)
}

// anyVersion makes await take the latest.
const anyVersion = -1

// await waits until the version is verified, and prints the result. It stops at the deadline, or once no machine is
// pending or unreachable.
func (r *Rules) await(ctx context.Context, out io.Writer, list url.Values, version int64, deadline time.Time) error {
	for pause := 50 * time.Millisecond; !deadline.IsZero(); pause = min(2*pause, time.Second) {
		status, err := get[api.RuleStatus](ctx, r.Node, "rules/status", list)
		if err != nil {
			return fmt.Errorf("the change is saved, but not verified: %w", err)
		}
		if version == anyVersion && len(status.Kinds) > 0 {
			version = status.Kinds[0].Version
		}
		if len(status.Kinds) == 0 || status.Kinds[0].Version > version {
			return Conflict.Errorf("the %s rules of %q were changed again before version %d was verified", list.Get("kind"), list.Get("app"), version)
		}
		unsettled := 0
		for _, m := range status.Kinds[0].Machines {
			if m.State == publish.Pending || m.State == publish.Unreachable {
				unsettled++
			}
		}
		if p := status.Kinds[0]; p.Waits && p.Pushed == "" {
			unsettled++
		}
		if status.Kinds[0].Version == version && unsettled == 0 || time.Now().After(deadline) {
			err := printPublication(out, list.Get("app"), status.Kinds[0], false)
			return cmp.Or(printLines(out, vanishedLines(status.Vanished)), err)
		}
		if !sleep.For(ctx, pause) {
			return Interrupted.Errorf("interrupted; the change is saved")
		}
	}
	return nil
}

// printPublication lists the machines that are not verified, and with restarts also those that once lacked their rules or have a remark.
func printPublication(out io.Writer, app string, p publish.Publication, restarts bool) error {
	lines := []string{fmt.Sprintf("%s %s version %d: %s", printable(app), p.Kind, p.Version, said(p.Summary))}
	if !p.Checked.IsZero() {
		lines[0] += ", read at " + timeCell(p.Checked) + " or later"
	}
	for _, note := range []string{p.Problem, p.Pushed} {
		if note != "" {
			lines = append(lines, "  "+said(note))
		}
	}
	rows := table{{"MACHINE", "STATE", "UNPROTECTED", "WHY"}}
	var footnote []string
	for _, m := range p.Machines {
		if m.State != publish.Verified || restarts && (m.Unprotected != nil || m.Detail != "") {
			rows.add(m.Machine, string(m.State), spanCell(m.Unprotected), said(m.Detail))
			if m.Unprotected != nil && m.Unprotected.BeforeArrival {
				footnote = []string{"  * Longer if its first heartbeat was lost."}
			}
		}
	}
	lines = slices.Concat(lines, rows.indented(), footnote)
	return cmp.Or(printLines(out, lines), unverified(app, p))
}

func spanCell(span *publish.Span) string {
	if span == nil {
		return ""
	}
	cell := fmt.Sprintf("up to %s, until %s", (span.To.Sub(span.From) + time.Second - 1).Truncate(time.Second), timeCell(span.To))
	if span.BeforeArrival {
		cell += " *"
	}
	return cell
}

func vanishedLines(note *api.Vanished) []string {
	if note == nil {
		return nil
	}
	rows := table{{"MACHINE", "HOST", "LEFT"}}
	for _, m := range note.Machines {
		rows.add(m.Machine, m.Hostname, timeCell(m.Left))
	}
	return append([]string{said(fmt.Sprintf("Note, shown until %s: %s", timeCell(note.Until), note.Message))}, rows.indented()...)
}

// unverified says what is needed for the rules to be in force everywhere, or returns nil if they are.
func unverified(app string, p publish.Publication) error {
	advice := "Muster goes on trying"
	switch {
	case p.Verified == p.Expected && (p.Problem == "" && !p.Waits || p.Pushed != ""):
		return nil
	case p.Verified == p.Expected:
		return Incomplete.Errorf("the %s rules of %q are in force now, but their data source is not as wanted", p.Kind, app)
	case p.Waits:
		advice = "the change waits for its config centre, and muster rules push sends it straight to the machines"
	}
	for _, m := range p.Machines {
		switch m.State {
		case publish.Drift:
			advice = "muster rules republish overwrites the drift, and muster rules source binds a config that it comes from"
		case publish.NotInForce, publish.Contested, publish.Unsupported, publish.Untrusted:
			advice = "that lasts until the cause is mended"
		default:
		}
	}
	return Incomplete.Errorf("the %s rules of %q are not in force everywhere; %s", p.Kind, app, advice)
}

type ruleStatus struct {
	AppArgument
	JSON bool `name:"json" help:"Print the API's reply."`
}

func (s ruleStatus) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	status, err := get[api.RuleStatus](ctx, rules.Node, "rules/status", listOf(s.App, rule.Kind(rules.Kind)))
	if err != nil {
		return err
	} else if len(status.Kinds) == 0 {
		return NotFound.Errorf("these rules of %q are only observed: see muster rules adopt", s.App)
	}
	out := command.Stdout
	if s.JSON {
		out, err = io.Discard, printJSON(command.Stdout, status)
	}
	for _, p := range status.Kinds {
		err = errors.Join(err, printPublication(out, s.App, p, true))
		if !s.JSON && slices.ContainsFunc(p.Machines, func(m publish.Result) bool { return m.Canary }) {
			wanted, readErr := rules.wanted(ctx, s.App, p.Kind)
			err = errors.Join(err, readErr, printLines(out, trialLines(wanted)))
		}
	}
	err = errors.Join(err, printLines(out, warningLines(status.Warnings)))
	err = errors.Join(err, printLines(out, vanishedLines(status.Vanished)))
	if status.VanishedUnknown {
		err = errors.Join(err, printLines(out, []string{said("Note: the store does not answer, so machines that have lately left are not listed.")}))
	}
	if status.Uncopied {
		err = errors.Join(err, printLines(out, []string{notCopiedNote}))
	}
	return err
}
