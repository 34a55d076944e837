package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/preflight"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
)

func printOutcome(out io.Writer, app string, kind rule.Kind, outcome api.RuleOutcome, dryRun bool) error {
	state := fmt.Sprint("saved as version ", outcome.Number)
	switch {
	case outcome.Repeated:
		state = fmt.Sprint("was saved before, as version ", outcome.Number)
	case !outcome.Changed:
		state = fmt.Sprint("no change from version ", outcome.Number)
	case dryRun:
		state = fmt.Sprint("would be version ", outcome.Number)
	}
	if outcome.Source != "" {
		state += ", bound to " + printable(outcome.Source)
	}
	if outcome.Canary != nil {
		state += fmt.Sprintf(", with a canary on %d machines", len(outcome.Canary.Machines))
	}
	if len(outcome.Reverts) > 0 {
		state += ", first expiry at " + timeCell(slices.MinFunc(outcome.Reverts, func(a, b rulebook.Revert) int { return a.At.Compare(b.At) }).At)
	}
	if outcome.Uncopied {
		state += ", not yet copied to the store"
	}
	heading := fmt.Sprintf("%s %s: %s", printable(app), kind, state)
	return printLines(out, slices.Concat([]string{heading}, changeLines(kind, outcome.Groups, outcome.Diff), warningLines(outcome.Warnings), sourceLines(outcome)))
}

func warningLines(warnings []preflight.Warning) (lines []string) {
	for _, w := range warnings {
		lines = append(lines, "  "+said(fmt.Sprintf("warning: the %s rule of %.200q: %s", w.Kind, w.Subject, w.Message)))
	}
	return lines
}

// changeLines describes the groups, or the plain diff if the node is of a release that sends none.
func changeLines(kind rule.Kind, groups []rulebook.Group, diff []rule.Change) (lines []string) {
	for i := 0; groups == nil && i < len(diff); i++ {
		lines = append(lines, "  "+effectText(kind, rulebook.Effect{Change: diff[i]}))
	}
	for _, group := range groups {
		indent := "  "
		if group.Name != rulebook.AllMachines {
			lines, indent = append(lines, indent+groupHeading(group)), "    "
		}
		for _, effect := range group.Changes {
			lines = append(lines, indent+effectText(kind, effect))
		}
	}
	return lines
}

func groupHeading(group rulebook.Group) string {
	heading := map[rulebook.GroupName]string{
		rulebook.InCanary: "The canary, ", rulebook.Joining: "Joining the canary, ", rulebook.Leaving: "Leaving the canary, ", rulebook.Others: "All other machines",
	}[group.Name] + someMachines(group.Machines) + ":"
	switch {
	case group.Name == rulebook.Unread:
		return heading + " cannot be read, and whatever they hold is replaced"
	case len(group.Changes) == 0:
		return heading + " no change"
	}
	return heading
}

func someMachines(machines []string) string {
	const most = 3
	if len(machines) > most {
		return fmt.Sprintf("%s and %d more", someMachines(machines[:most]), len(machines)-most)
	}
	return printable(strings.Join(machines, " "))
}

func effectText(kind rule.Kind, e rulebook.Effect) string {
	var text string
	switch {
	case e.Before == nil && e.After == nil:
		text = fmt.Sprintf("~ %s: stays removed", printable(e.Subject))
	case e.Before == nil:
		text = "+ " + briefText(kind, e.After)
	case e.After == nil:
		text = "- " + briefText(kind, e.Before)
	default:
		text = fmt.Sprintf("~ %s: %s", printable(e.Subject), cmp.Or(fieldChanges(e.Before, e.After, e.Fields), "only its expiry"))
	}
	switch was, is := e.ExpiryBefore, e.ExpiryAfter; {
	case is != nil && was != nil && !was.At.Equal(is.At):
		return fmt.Sprintf("%s (until %s in place of %s, then %s)", text, timeCell(is.At), timeCell(was.At), revertText(kind, *is))
	case is != nil:
		return fmt.Sprintf("%s (until %s, then %s)", text, timeCell(is.At), revertText(kind, *is))
	case was != nil:
		return fmt.Sprintf("%s (permanent: the expiry at %s ends)", text, timeCell(was.At))
	}
	return text
}

func briefText(kind rule.Kind, r rule.Rule) string { return printable(string(rulefile.Brief(kind, r))) }

func revertText(kind rule.Kind, revert rulebook.Revert) string {
	if revert.To == nil {
		return "removed"
	}
	return briefText(kind, revert.To)
}

func fieldChanges(before, after rule.Rule, names []string) string {
	var fields []string
	for _, name := range names {
		fields = append(fields, fmt.Sprintf("%s %s -> %s", name, cmp.Or(string(before[name]), "none"), cmp.Or(string(after[name]), "none")))
	}
	return printable(strings.Join(fields, ", "))
}

// clashLines puts the two changes of each rule side by side.
func clashLines(clashes []rulebook.Clash) []string {
	rows := table{{"RULE", "FIELD", "WAS", "THEIRS", "YOURS"}}
	for _, clash := range clashes {
		sides, all := []rule.Rule{clash.Base, clash.Theirs, clash.Yours}, rule.Rule{}
		for _, side := range sides {
			maps.Copy(all, side)
		}
		for _, name := range slices.Sorted(maps.Keys(all)) {
			cells, values := []string{clash.Subject, name}, map[string]bool{}
			for _, side := range sides {
				if side == nil {
					cells = append(cells, "no rule")
				} else {
					cells, values[string(side[name])] = append(cells, string(side[name])), true
				}
			}
			if len(values) > 1 && name != "id" {
				rows.add(cells...)
			}
		}
	}
	return rows.indented()
}

// summaryText tells a version's changes in a few words.
func summaryText(s *rulebook.Summary) string {
	if s == nil || s.Rules == 0 {
		return ""
	}
	text := strings.Join(s.Subjects, " ")
	if s.Rules > len(s.Subjects) {
		text += fmt.Sprintf(" (%d rules)", s.Rules)
	}
	if s.CanaryPercent != 0 {
		text += fmt.Sprintf(", canary %d%%", s.CanaryPercent)
	}
	if !s.Until.IsZero() {
		text += ", until " + timeCell(s.Until)
	}
	return text
}
