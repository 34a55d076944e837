package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/api"
)

const notWatching = "No alert is watching, so nothing can fire. Add an alert, or a receiver that gets the default ones."

type listAlerts struct {
	App string `short:"a" predictor:"app" help:"Only what concerns this app."`
	Zone
	JSON bool `name:"json" help:"Print the API's list, with the open incidents."`
}

// An alertOverview is the JSON of "muster alerts list".
type alertOverview struct {
	api.AlertList
	Incidents []api.Incident `json:"incidents"`
	Watching  bool           `json:"watching"`
}

func (l listAlerts) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	now, err := l.now()
	if err != nil {
		return err
	}
	list, err := alerts.list(ctx, l.App)
	if err != nil {
		return err
	}
	open, err := get[api.IncidentList](ctx, alerts.Node, "alerts/incidents", parameters("app", l.App, "open", "true"))
	if err != nil {
		return err
	}
	list.Blind = cmp.Or(list.Blind, open.Blind)
	overview := alertOverview{list, open.Incidents, open.Watching}
	if l.JSON {
		return cmp.Or(printJSON(command.Stdout, overview), blindError(list.Blind))
	}
	defer warnIfNotCopied(command, list.Copying)
	return cmp.Or(printLines(command.Stdout, overview.lines(now.Location())), blindError(list.Blind))
}

func blindError(blind *api.Blindness) error {
	if blind == nil {
		return nil
	}
	return Incomplete.Errorf("alerts are blind: %s. %s", printable(blind.Cause), fixLine(blind.Fix))
}

func (o alertOverview) lines(zone *time.Location) []string {
	alerts := table{{"ALERT", "STATE", "WATCH", "WHEN", "RECEIVERS"}}
	for _, e := range o.Alerts {
		state := e.State
		if e.Firing > 0 {
			state += fmt.Sprintf(" (%d)", e.Firing)
		}
		if len(e.Lacking) > 0 {
			state += ", lacks data of " + someMachines(e.Lacking)
		}
		alerts.add(e.Alert.Name, state, string(cmp.Or(e.Alert.Watch, incident.Resources)), e.Alert.When, strings.Join(e.Receivers, ", "))
	}
	silences := table{{"SILENCE", "COVERS", "UNTIL", "AUTHOR", "REASON"}}
	for _, s := range o.Silences {
		silences.add(s.ID, targetText(s.Target), localCell(s.Until, zone), s.Author, s.Reason)
	}
	receivers := table{{"RECEIVER", "SERVICE", "DEFAULTS", "LAST SENT", "LAST FAILURE"}}
	for _, r := range o.Receivers {
		failure := localCell(r.LastFailure, zone)
		if r.Failing {
			failure += ", still failing"
		}
		if r.Failure != "" {
			failure += ": " + said(r.Failure)
		}
		receivers.add(r.Name, r.Service, strconv.FormatBool(r.Defaults), localCell(r.LastSent, zone), failure)
	}
	firing := incidentTable(o.Incidents, zone).linesIfAny()
	switch {
	case firing != nil:
	case o.Blind != nil:
		firing = []string{"What is firing is not known."}
	case !o.Watching:
		firing = []string{notWatching}
	case slices.ContainsFunc(o.Alerts, func(e api.AlertEntry) bool { return e.State == api.AlertUnknown || len(e.Lacking) > 0 }):
		firing = []string{"Nothing is known to be firing, but some alerts lack data or are not evaluated yet."}
	default:
		firing = []string{"Nothing is firing."}
	}
	return paragraphs(alerts.linesIfAny(), firing, silences.linesIfAny(), receivers.linesIfAny())
}

// paragraphs puts an empty line between the parts that have lines.
func paragraphs(parts ...[]string) (lines []string) {
	for _, part := range parts {
		if len(lines) > 0 && len(part) > 0 {
			lines = append(lines, "")
		}
		lines = append(lines, part...)
	}
	return lines
}

func localCell(t time.Time, zone *time.Location) string {
	if t.IsZero() {
		return ""
	}
	return t.In(zone).Format(time.DateTime + " -07:00")
}

func incidentTable(incidents []api.Incident, zone *time.Location) table {
	rows := table{{"STARTED", "LASTED", "STATE", "ALERT", "APP", "SUBJECT", "DETAIL"}}
	for _, i := range incidents {
		state, lasted := string(i.State), ""
		switch i.State {
		case incident.LacksData:
			state = "firing, lacks data"
		case incident.NoData:
			state = "ended without data"
		case incident.Removed:
			state = "alert removed"
		default:
		}
		if i.Missed {
			state += ", missed: nobody was told"
		}
		if !i.SilencedUntil.IsZero() {
			state += ", silenced"
		}
		if !i.Ended.IsZero() && i.State != incident.Happened {
			lasted = i.Ended.Sub(i.Started).Round(time.Second).String()
		}
		subject := strings.Join(slices.DeleteFunc([]string{i.Resource, i.Machine, i.Kind}, func(part string) bool { return part == "" }), " ")
		if i.Others {
			subject = fmt.Sprint(i.Facts.Others, " others")
		}
		rows.add(localCell(i.Started, zone), lasted, state, i.Alert, i.App, subject, factsText(i.Facts, zone))
	}
	return rows
}

func factsText(facts incident.Facts, zone *time.Location) string {
	if t := facts.Traffic; t != nil {
		count := func(calls int64) string { return measureCell("", float64(calls), t.Partial) }
		return fmt.Sprintf("%s passed, %s blocked, %s failed in %v", count(t.Pass), count(t.Block), count(t.Exception), t.To.Sub(t.From))
	}
	if !facts.Expires.IsZero() {
		return "ends at " + localCell(facts.Expires, zone)
	}
	return said(facts.Cause)
}

type alertHistory struct {
	App string `short:"a" predictor:"app" help:"Only this app."`
	Range
	Limit int  `short:"n" default:"500" help:"Most ended incidents to list, up to 5000."`
	JSON  bool `name:"json" help:"Print the API's reply."`
}

func (h alertHistory) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	asked, err := h.span(7 * day)
	if err != nil {
		return err
	}
	list, err := get[api.IncidentList](ctx, alerts.Node, "alerts/incidents", asked.addTo(parameters("app", h.App, "limit", strconv.Itoa(h.Limit))))
	if err != nil {
		return err
	}
	if h.JSON {
		err = printJSON(command.Stdout, list)
	} else {
		err = printLines(command.Stdout, incidentTable(list.Incidents, asked.zone()).linesIfAny())
	}
	if list.More {
		fmt.Fprintln(command.Stderr, "More have ended in this range: raise --limit, or choose a shorter range.")
	}
	if !list.Watching {
		fmt.Fprintln(command.Stderr, notWatching)
	}
	if err = cmp.Or(err, blindError(list.Blind)); err == nil && len(list.Incidents) == 0 {
		return NotFound.Errorf("no incident is recorded from %s", asked)
	}
	return err
}
