package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/suggest"
	"github.com/muster-metrics/muster/internal/util/when"
)

// Alerts are the parts that the routes for alerts use.
type Alerts struct {
	Book     alertbook.Book
	Notifier *notifier.Notifier
	Fleet    evaluator.Fleet
}

// receiverTestTimeout leaves time to wait for the service's turn, and then for its answer.
const receiverTestTimeout = 25 * time.Second

func (c console) registerAlerts(v1 routes) {
	get(v1, appViewer, "/alerts", "listAlerts", "Alerts with their states, receivers and silences", c.alerts)
	change := operation(http.MethodPut, "/alerts", "changeAlerts", "Add, replace or remove alerts and receivers")
	change.MaxBodyBytes = 8 << 20
	handle(v1, appEditor, change, c.changeAlerts)
	get(v1, appViewer, "/alerts/incidents", "listIncidents", "What is firing, and what has fired", c.incidents)
	handleWithin(v1, appViewer, operation(http.MethodPost, "/alerts/preview", "previewAlert", "When an alert would have fired in the last seven days"), queryTimeout, c.previewAlert)
	handleWithin(v1, fleetAdmin, operation(http.MethodPost, "/alerts/receivers/{name}/test", "testReceiver", "Send a test message"), receiverTestTimeout, c.testReceiver)
	handle(v1, appEditor, operation(http.MethodPost, "/alerts/silences", "addSilence", "Stop messages for a time"), c.addSilence)
	handle(v1, appEditor, operation(http.MethodDelete, "/alerts/silences/{name}", "endSilence", "End a silence, by its id"), c.endSilence)
}

// showsAlert reports whether the caller may see an alert that concerns the app, or any if that is empty. One that is
// not limited to an app may name any, so only a viewer of all sees it.
func showsAlert(ctx context.Context, condition *alertbook.Condition, app string) bool {
	return (condition.Default || !access.Hides(ctx)(condition.App)) && (app == "" || condition.Concerns(app, ""))
}

func (c console) alerts(ctx context.Context, q *appQuery) (api.AlertList, error) {
	list := api.AlertList{Alerts: []api.AlertEntry{}, Silences: []alertbook.Silence{}, Copying: api.Copying{Uncopied: c.Alerts.Book.Uncopied()}}
	now, err := c.readAlerting(ctx, q.App)
	if err != nil {
		return list, err
	}
	hides, shows, firing := access.Hides(ctx), showsIncidentsOf(ctx, q.App), map[string]int{}
	for _, i := range now.incidents {
		if i.Open() {
			firing[i.Alert]++
		}
	}
	for _, condition := range now.Conditions {
		if showsAlert(ctx, condition, q.App) {
			entry := api.AlertEntry{
				Alert: now.Written(condition.Name), App: condition.App, Default: condition.Default, Firing: firing[condition.Name],
				Receivers: append([]string{}, condition.Receivers...),
				Lacking:   slices.DeleteFunc(now.status.Lacking[condition.Name], func(app string) bool { return !shows(app) }),
			}
			slices.Sort(entry.Lacking)
			if entry.Editable = access.Require(ctx, access.Editor, condition.Owner()) == nil; !entry.Default {
				entry.Tag = alertbook.Tag(entry.Alert)
			}
			entry.State = now.stateOf(condition, entry, shows)
			list.Alerts = append(list.Alerts, entry)
		}
	}
	for _, s := range now.Silences {
		if time.Now().Before(s.Until) && !hides(s.App) && (q.App == "" || s.App == "" || s.App == q.App) {
			list.Silences = append(list.Silences, s)
		}
	}
	list.Blind = now.blind
	list.Receivers, err = c.receivers(ctx, now.Receivers)
	return list, err
}

func (a alerting) stateOf(condition *alertbook.Condition, entry api.AlertEntry, shows func(app string) bool) string {
	switch {
	case condition.Disabled:
		return api.AlertDisabled
	case entry.Firing > 0:
		return api.AlertFiring
	case a.blind != nil || !a.status.Evaluated.After(condition.Saved):
		return api.AlertUnknown
	case slices.ContainsFunc(a.status.Pending[condition.Name], shows):
		return api.AlertPending
	case len(entry.Lacking) > 0:
		return api.AlertNoData
	case slices.ContainsFunc(a.status.Starting[condition.Name], shows):
		return api.AlertUnknown
	}
	return api.AlertOK
}

func (c console) receivers(ctx context.Context, all []receiver.Receiver) ([]api.ReceiverEntry, error) {
	statuses, err := c.Alerts.Notifier.Statuses(ctx)
	entries := make([]api.ReceiverEntry, len(all))
	for i, r := range all {
		entries[i] = api.ReceiverEntry{Name: r.Name, Service: r.Service(), Defaults: r.Defaults != nil && *r.Defaults, Status: statuses[r.Name]}
		if access.Require(ctx, access.Admin, "") == nil {
			entries[i].Settings, entries[i].Tag = new(r.Masked()), alertbook.Tag(r.Masked())
		} else {
			entries[i].Failure = ""
		}
	}
	return entries, err
}

func (c console) changeAlerts(ctx context.Context, in *withBody[alertbook.Change]) (out api.AlertOutcome, err error) {
	if out.Outcome, err = c.Alerts.Book.Apply(ctx, in.Body); err != nil {
		return out, err
	}
	out.Warnings, out.Uncopied = c.alertWarnings(ctx, out.Alerts), c.Alerts.Book.Uncopied()
	return out, nil
}

// alertWarnings names the saved alerts that would stay silent by a slip.
func (c console) alertWarnings(ctx context.Context, edits []alertbook.Edit) []string {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	warnings := []string{}
	apps, unknown := c.Query.Apps(ctx)
	apps = slices.DeleteFunc(apps, access.Hides(ctx))
	for _, edit := range edits {
		if edit.After == nil || edit.After.Disabled {
			continue
		}
		if app := alertbook.Owner(*edit.After); app != "" && unknown == nil && !slices.Contains(apps, app) {
			warnings = append(warnings, fmt.Sprintf("alert %q: no app %q was ever collected%s", edit.Name, app, suggest.Instead(app, apps)))
		}
		if len(edit.After.Receivers) == 0 && !alertbook.IsDefaultName(edit.Name) {
			warnings = append(warnings, fmt.Sprintf("alert %q has no receiver, so it shows only in the console", edit.Name))
		}
	}
	return warnings
}

type receiverPath struct {
	Name string `path:"name"`
}

func (c console) testReceiver(ctx context.Context, in *receiverPath) (api.TestResult, error) {
	err := c.Alerts.Notifier.Test(ctx, in.Name)
	failure, failed := errors.AsType[*receiver.Failure](err)
	switch {
	case errors.Is(err, notifier.ErrTooSoon):
		return api.TestResult{}, problem{http.StatusTooManyRequests, err}
	case err != nil && !failed:
		return api.TestResult{}, err
	}
	result := api.TestResult{Accepted: !failed}
	if failed {
		result.Failure = failure.Message
	}
	return result, c.Rules.Audit.Note(ctx, audit.Entry{Action: "receivers.test", Subject: in.Name})
}

func (c console) addSilence(ctx context.Context, in *withBody[api.NewSilence]) (alertbook.Silence, error) {
	until := in.Body.Until
	if (in.Body.For == "") == until.IsZero() {
		return alertbook.Silence{}, badRequest("a silence needs an end: give either for or until")
	}
	if until.IsZero() {
		length, err := when.Length(in.Body.For)
		if err != nil {
			return alertbook.Silence{}, badRequest("for: %w", err)
		}
		until = time.Now().Add(length)
	}
	if in.Body.Machine != "" {
		address, err := parseMachine(in.Body.Machine)
		if err != nil {
			return alertbook.Silence{}, err
		}
		in.Body.Machine = address.String()
	}
	return c.Alerts.Book.Silence(ctx, in.Body.Target, until, in.Body.Reason)
}

func (c console) endSilence(ctx context.Context, in *removal) (api.Copying, error) {
	err := c.Alerts.Book.EndSilence(ctx, in.Name, in.Reason)
	return api.Copying{Uncopied: c.Alerts.Book.Uncopied()}, err
}
