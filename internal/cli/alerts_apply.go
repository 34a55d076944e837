package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/alertfile"
	"github.com/muster-metrics/muster/internal/api"
)

// AlertFiles holds the arguments of a command that reads alerts and receivers.
type AlertFiles struct {
	Files []string `arg:"" name:"file" help:"YAML or JSON files, or - for standard input."`
	Prune bool     `env:"-" help:"Remove every other alert that you may change and, for an admin of all apps, every other receiver."`
}

// A filePlace is where an alert or a receiver is written.
type filePlace struct {
	alertfile.Place
	path string
}

// blamedField matches a refusal of one item, and the first word of its cause, which often is a field.
var blamedField = regexp.MustCompile(`^(?:(?:alert|receiver) "(?:\\.|[^"\\])*": )?(?:there is no |the )?(time zone|\w+)`)

// blame adds the file and the line to the node's refusal. When is the alert's condition, for a mistake in that.
func (p filePlace) blame(err error, when string) error {
	problem, _ := errors.AsType[apiError](err)
	field := ""
	if match := blamedField.FindStringSubmatch(problem.Detail); match != nil {
		field = strings.Replace(match[1], "receiver", "receivers", 1)
	}
	return fmt.Errorf("%s: line %d: %w", printable(p.path), p.Line(field), withCaret(when, err))
}

// alertInput is the sum of some files.
type alertInput struct {
	alertfile.Contents
	receiverPlaces, alertPlaces []filePlace
}

func readAlerts(paths []string, getenv func(string) string) (all alertInput, err error) {
	for _, path := range paths {
		var file alertfile.File
		text, err := readText(path, alertfile.MaxBytes)
		if err == nil {
			file, err = alertfile.Read(text, getenv)
		}
		if err != nil {
			return all, BadUsage.Errorf("%s: %s", printable(path), printable(err.Error()))
		}
		all.Receivers, all.Alerts = append(all.Receivers, file.Receivers...), append(all.Alerts, file.Alerts...)
		for _, place := range file.ReceiverPlaces {
			all.receiverPlaces = append(all.receiverPlaces, filePlace{place, path})
		}
		for _, place := range file.AlertPlaces {
			all.alertPlaces = append(all.alertPlaces, filePlace{place, path})
		}
	}
	return all, nil
}

// submit sends the files' contents as part of a change.
func (f AlertFiles) submit(ctx context.Context, command *kong.Context, alerts *Alerts, change alertbook.Change) (changed bool, err error) {
	input, err := readAlerts(f.Files, os.Getenv)
	if err != nil {
		return false, err
	}
	change.Alerts, change.Receivers, change.Prune = input.Alerts, input.Receivers, f.Prune
	changed, err = alerts.change(ctx, command, change)
	switch problem, _ := errors.AsType[apiError](err); {
	case problem.Alert > 0 && problem.Alert <= len(input.Alerts):
		err = input.alertPlaces[problem.Alert-1].blame(err, input.Alerts[problem.Alert-1].When)
	case problem.Receiver > 0 && problem.Receiver <= len(input.Receivers):
		err = input.receiverPlaces[problem.Receiver-1].blame(err, "")
	}
	return changed, err
}

// change makes a change, and prints what it did.
func (a *Alerts) change(ctx context.Context, command *kong.Context, change alertbook.Change) (changed bool, err error) {
	outcome, err := submit[api.AlertOutcome](ctx, a.Node, http.MethodPut, "alerts", nil, change)
	if err != nil {
		return false, err
	}
	lines, count := editLines(outcome.Outcome), len(outcome.Alerts)+len(outcome.Receivers)
	for _, warning := range outcome.Warnings {
		lines = append(lines, said("warning: "+warning))
	}
	switch {
	case count == 0:
		lines = append(lines, "No change.")
	case change.DryRun:
		lines = append(lines, "Nothing is saved yet.")
	default:
		lines = append(lines, "Saved.")
		defer warnIfNotCopied(command, outcome.Copying)
	}
	return count > 0, printLines(command.Stdout, lines)
}

func editLines(outcome alertbook.Outcome) (lines []string) {
	for _, e := range outcome.Receivers {
		lines = append(lines, settingLines("receiver "+printable(e.Name), alertfile.Settings(e.Before), alertfile.Settings(e.After))...)
		switch {
		case e.NewSecret:
			lines = append(lines, "    A secret changes.")
		case e.Before != nil || e.After == nil || e.After.Defaults == nil:
		case *e.After.Defaults:
			lines = append(lines, "    It gets the default alerts. To stop that, give it defaults: false")
		default:
			lines = append(lines, "    It does not get the default alerts. To get them, give it defaults: true")
		}
	}
	for _, e := range outcome.Alerts {
		heading := "alert " + printable(e.Name)
		switch {
		case !alertbook.IsDefaultName(e.Name):
		case e.Before == nil:
			heading += ", in place of the built-in one"
		case e.After == nil:
			heading += ", so the built-in one applies again"
		}
		lines = append(lines, settingLines(heading, alertfile.Settings(e.Before), alertfile.Settings(e.After))...)
	}
	return lines
}

// settingLines compares two states of an item. One in which it does not exist has no settings.
func settingLines(heading string, before, after []alertfile.Setting) []string {
	lines := []string{"~ " + heading}
	if before == nil {
		lines[0] = "+ " + heading
	} else if after == nil {
		lines[0] = "- " + heading
	}
	valueIn := func(settings []alertfile.Setting, name string) string {
		if at := slices.IndexFunc(settings, func(s alertfile.Setting) bool { return s.Name == name }); at >= 0 {
			return printable(settings[at].Value)
		}
		return ""
	}
	seen := map[string]bool{}
	for _, s := range slices.Concat(after, before) {
		switch was, is := valueIn(before, s.Name), valueIn(after, s.Name); {
		case seen[s.Name], was == is:
		case before == nil, after == nil:
			lines = append(lines, fmt.Sprintf("    %s: %s", s.Name, was+is))
		default:
			lines = append(lines, fmt.Sprintf("    %s: %s -> %s", s.Name, cmp.Or(was, "(not set)"), cmp.Or(is, "(not set)")))
		}
		seen[s.Name] = true
	}
	return lines
}

type diffAlerts struct {
	AlertFiles
	ExitCode bool `help:"Exit with status 10 if anything would change."`
}

func (d diffAlerts) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	changed, err := d.submit(ctx, command, alerts, alertbook.Change{DryRun: true})
	if err == nil && changed && d.ExitCode {
		return Differs.Errorf("the files differ from the saved alerts and receivers")
	}
	return err
}

type applyAlerts struct {
	AlertFiles
	ReasonFlag
}

func (a applyAlerts) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	_, err := a.submit(ctx, command, alerts, alertbook.Change{Reason: a.Reason})
	return err
}

type removeAlert struct {
	Name     string `arg:"" help:"The alert."`
	Receiver bool   `env:"-" help:"Remove the receiver with this name instead."`
	ReasonFlag
}

func (r removeAlert) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	change := alertbook.Change{RemoveAlerts: []string{r.Name}, Reason: r.Reason}
	if r.Receiver {
		change.RemoveAlerts, change.RemoveReceivers = nil, change.RemoveAlerts
	}
	_, err := alerts.change(ctx, command, change)
	if StatusOf(err) == NotFound && !r.Receiver {
		return fmt.Errorf("%w; to remove a receiver, add --receiver", err)
	}
	return err
}
