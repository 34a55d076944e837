package api

import (
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
)

// An AlertList has what the caller may see of the alerts, receivers and silences.
type AlertList struct {
	Alerts    []AlertEntry        `json:"alerts" nullable:"false"`
	Receivers []ReceiverEntry     `json:"receivers" nullable:"false"`
	Silences  []alertbook.Silence `json:"silences" nullable:"false" doc:"Those that have not ended"`
	Blind     *Blindness          `json:"blind,omitempty"`
	Copying
}

// Blindness says why alerts are not being evaluated.
type Blindness struct {
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
}

// The states of an alert.
const (
	AlertOK       = "ok"
	AlertFiring   = "firing"
	AlertPending  = "pending"
	AlertNoData   = "no_data"
	AlertUnknown  = "unknown"
	AlertDisabled = "disabled"
)

// An AlertEntry is an alert, and how it stands.
type AlertEntry struct {
	Alert     alertbook.Alert `json:"alert" doc:"As it was written"`
	App       string          `json:"app,omitempty" doc:"The only app that it concerns"`
	Default   bool            `json:"default,omitempty" doc:"It is built in. Saving an alert with its name replaces it"`
	Tag       string          `json:"tag" doc:"For ifAlerts. Empty for a default alert"`
	Editable  bool            `json:"editable" doc:"The caller may change it"`
	Receivers []string        `json:"receivers" nullable:"false" doc:"Where its messages go"`
	State     string          `json:"state" enum:"ok,firing,pending,no_data,unknown,disabled" doc:"Pending while it holds, but not yet for long enough. Unknown until it is first evaluated, and while alerts are blind"`
	Firing    int             `json:"firing" doc:"Its open incidents"`
	Lacking   []string        `json:"lacking,omitempty" doc:"The apps whose data is too incomplete to decide it"`
}

// A ReceiverEntry is a receiver, and how sending to it has gone.
type ReceiverEntry struct {
	Name     string             `json:"name"`
	Service  string             `json:"service" enum:"webhook,dingtalk,wecom,feishu,slack,teams,pagerduty,email,alertmanager,heartbeat"`
	Defaults bool               `json:"defaults" doc:"It gets the default alerts"`
	Settings *receiver.Receiver `json:"settings,omitempty" doc:"With (kept) for each secret. Only an admin of all apps gets them"`
	Tag      string             `json:"tag,omitempty" doc:"For ifReceivers"`
	notifier.Status
}

// An AlertOutcome says what a change did, or in a dry run would do.
type AlertOutcome struct {
	alertbook.Outcome
	Warnings []string `json:"warnings" nullable:"false"`
	Copying
}

// An Incident is one firing of an alert.
type Incident struct {
	incident.Incident
	Link          string    `json:"link" doc:"The console's page about it, from the # on"`
	SilencedUntil time.Time `json:"silencedUntil,omitzero" doc:"Present if it is open, and a silence covers it"`
}

// An IncidentList has the open incidents, the most urgent first, and then those that ended last.
type IncidentList struct {
	Incidents []Incident `json:"incidents" nullable:"false"`
	More      bool       `json:"more,omitempty" doc:"More have ended in the range than the limit allows"`
	Watching  bool       `json:"watching" doc:"False if no enabled alert concerns the app, so that an empty list says nothing"`
	Blind     *Blindness `json:"blind,omitempty"`
}

// An AlertPreview says when an alert would have fired. Its range is the last seven days, or less if their seconds
// are not all kept or are too many to read.
type AlertPreview struct {
	Available bool `json:"available" doc:"False for the watches rules and expiry, of which there is no history"`
	Period
	ReadAs    string     `json:"readAs" doc:"The condition with nothing left implied"`
	Total     int        `json:"total" doc:"How many incidents there would have been"`
	Messages  int        `json:"messages" doc:"How many messages each receiver would have got, at most"`
	Incidents []Incident `json:"incidents" nullable:"false" doc:"The latest 200, the latest first"`
}

// A NewSilence is a request to stop messages for a time. It needs either For or Until.
type NewSilence struct {
	alertbook.Target
	For    string    `json:"for,omitempty" example:"2h"`
	Until  time.Time `json:"until,omitzero" required:"false"`
	Reason string    `json:"reason" maxLength:"2000"`
}

// A TestResult says whether a receiver's service took a test message.
type TestResult struct {
	Accepted bool   `json:"accepted" doc:"The service took it. Some, such as Teams, can still fail to show it"`
	Failure  string `json:"failure,omitempty"`
}
