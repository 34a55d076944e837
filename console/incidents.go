package console

import (
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/query"
)

const (
	// statusTimeout keeps a store that hangs from hiding what is firing.
	statusTimeout  = 3 * time.Second
	previewedShown = 200
)

// alerting is how alerts stand at one time.
type alerting struct {
	*alertbook.State
	// incidents are the current ones that the caller may see.
	incidents []incident.Incident
	status    evaluator.Status
	blind     *api.Blindness
}

// showsIncidentsOf returns the test for the apps whose incidents are listed. That of blindness has no app, and concerns everyone.
func showsIncidentsOf(ctx context.Context, asked string) func(app string) bool {
	hides := access.Hides(ctx)
	return func(app string) bool { return app == "" || !hides(app) && (asked == "" || app == asked) }
}

func (c console) readAlerting(ctx context.Context, app string) (a alerting, err error) {
	if a.State, err = c.Alerts.Book.State(ctx); err != nil {
		return a, err
	}
	session, err := c.Coordinator.Session(ctx)
	if err == nil {
		a.incidents, err = incident.Current(ctx, session, showsIncidentsOf(ctx, app))
	}
	if err != nil || a.Empty() {
		return a, err
	}
	timed, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	a.status, err = evaluator.ReadStatus(timed, c.Documents)
	// Just after the first alert is saved, its evaluation is still starting.
	starting := err == nil && time.Since(a.Since) < evaluator.BlindAfter
	if cause, fix := notifier.Blindness(a.status, err); cause != "" && !starting {
		a.blind = &api.Blindness{Cause: cause, Fix: fix}
	}
	return a, nil
}

type incidentsQuery struct {
	App   string `query:"app" doc:"By default all"`
	From  string `query:"from" doc:"RFC 3339, or how long ago. By default 7 days before to"`
	To    string `query:"to" doc:"Like from. By default now"`
	Open  bool   `query:"open" doc:"Only what is firing now. That also works while the store is down"`
	Limit int    `query:"limit" minimum:"1" maximum:"5000" default:"500" doc:"The most ended incidents"`
}

func (c console) incidents(ctx context.Context, q *incidentsQuery) (list api.IncidentList, err error) {
	scope, err := rangeOf(api.Question{From: q.From, To: q.To}, evaluator.PreviewTime)
	if err != nil {
		return list, err
	}
	now, err := c.readAlerting(ctx, q.App)
	if err != nil {
		return list, err
	}
	shows := showsIncidentsOf(ctx, q.App)
	filter := incident.Filter{App: q.App, From: instant(scope.From), To: instant(scope.To), Keep: func(i incident.Incident) bool { return shows(i.App) }}
	found := slices.DeleteFunc(now.incidents, func(i incident.Incident) bool { return q.Open && !i.Open() || !q.Open && !filter.Matches(i) })
	if !q.Open { // an incident reaches the history before it leaves the coordinator, so this order misses none
		var ended []incident.Incident
		if ended, list.More, err = incident.History(ctx, c.Documents, filter, q.Limit); err != nil {
			return list, err
		}
		listed := map[string]bool{}
		for _, i := range found {
			listed[i.ID] = true
		}
		found = append(found, slices.DeleteFunc(ended, func(i incident.Incident) bool { return listed[i.ID] })...)
	}
	slices.SortFunc(found, func(a, b incident.Incident) int {
		if !a.Open() && !b.Open() && !a.Ended.Equal(b.Ended) {
			return b.Ended.Compare(a.Ended)
		}
		return incident.ByUrgency(a, b)
	})
	list.Incidents, list.Blind = shownIncidents(ctx, found), now.blind
	for at, i := range found {
		if silence, silenced := now.SilenceOf(i, time.Now()); silenced && i.Open() {
			list.Incidents[at].SilencedUntil = silence.Until
		}
	}
	hides := access.Hides(ctx)
	list.Watching = slices.ContainsFunc(now.Conditions, func(c *alertbook.Condition) bool {
		return !c.Disabled && (c.App == "" || !hides(c.App)) && (q.App == "" || c.Concerns(q.App, ""))
	})
	return list, nil
}

func shownIncidents(ctx context.Context, found []incident.Incident) []api.Incident {
	shown, seesAll := make([]api.Incident, len(found)), !access.Hides(ctx)("")
	for at, i := range found {
		if i.AllApps && !seesAll {
			i.When = ""
		}
		shown[at] = api.Incident{Incident: i, Link: i.Link()}
	}
	return shown
}

func (c console) previewAlert(ctx context.Context, in *withBody[alertbook.Alert]) (preview api.AlertPreview, err error) {
	condition, err := alertbook.Compile(in.Body)
	if err != nil {
		return preview, err
	}
	if err := appViewer.Admit(ctx, condition.App); err != nil {
		return preview, err
	}
	now := time.Now()
	scope := evaluator.Scope{App: condition.App, Hides: access.Hides(ctx), From: now.Add(-evaluator.PreviewTime), To: now}
	replay, err := evaluator.Replayer{Query: c.Query, Fleet: c.Alerts.Fleet}.Replay(ctx, condition, scope)
	if err != nil {
		return preview, err
	}
	preview = api.AlertPreview{Available: evaluator.CanReplay(condition), ReadAs: condition.Expression.Reading, Total: len(replay.Incidents), Messages: replay.Messages()}
	slices.Reverse(replay.Incidents)
	preview.Incidents = shownIncidents(ctx, replay.Incidents[:min(preview.Total, previewedShown)])
	from := min(replay.From.Unix(), replay.To.Unix()-1)
	reading, err := c.open(ctx, query.Scope{From: from, To: replay.To.Unix()}, "", "", condition.Expression)
	if err != nil {
		return preview, err
	}
	defer reading.Close()
	preview.Period, _, err = periodOf(ctx, reading)
	return preview, err
}
