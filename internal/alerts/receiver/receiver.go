// Package receiver sends incidents to chat robots, pagers, mail and webhooks. Each service has a file of its own.
package receiver

import (
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
)

// A Receiver is where messages go. Exactly one of its services is set.
type Receiver struct {
	Name     string `json:"name"`
	Language string `json:"language,omitempty" enum:"en,zh" doc:"By default en"`
	TimeZone string `json:"timeZone,omitempty" example:"Asia/Shanghai" doc:"For times in a message. By default UTC, or Asia/Shanghai for zh"`
	Defaults *bool  `json:"defaults,omitempty" doc:"Whether it gets the default alerts. A new one does, unless an alert that is saved with it names it"`

	Webhook      *Webhook      `json:"webhook,omitempty"`
	DingTalk     *DingTalk     `json:"dingtalk,omitempty"`
	WeCom        *WeCom        `json:"wecom,omitempty"`
	Feishu       *Feishu       `json:"feishu,omitempty"`
	Slack        *Slack        `json:"slack,omitempty"`
	Teams        *Teams        `json:"teams,omitempty"`
	PagerDuty    *PagerDuty    `json:"pagerduty,omitempty"`
	Email        *Email        `json:"email,omitempty"`
	Alertmanager *Alertmanager `json:"alertmanager,omitempty"`
	Heartbeat    *Heartbeat    `json:"heartbeat,omitempty"`
}

// Kept stands for a secret that is not shown. In a change it means the secret that is stored.
const Kept = "(kept)"

// A Group is one app's part of a message. The group without an app has the incident of blindness.
type Group struct {
	App string
	// News has the incidents that have fired or ended since the receiver was last told.
	News []incident.Incident
	// Firing has the app's other open incidents, of which the receiver has been told.
	Firing []incident.Incident
}

// A Batch is all that a receiver has not been told yet, the most urgent group first.
type Batch struct {
	Groups []Group
	// Console is the console's URL, without a slash at its end.
	Console string
	// Test asks for a message that says that it is a test. The batch then has no group.
	Test bool
	// WithoutNames leaves out resources' names and other users' text, after a Failure with Content set.
	WithoutNames bool
}

// A Pace says how often a service may and must be called.
type Pace struct {
	// Gap is the least time between two messages to the destination.
	Gap time.Duration
	// Repeat, if set, is how often all open incidents must be sent again, in groups without News. For a heartbeat it
	// is how often to send an empty batch.
	Repeat time.Duration
	// Destination is a digest that is equal for two receivers which share one rate limit.
	Destination string
}

// A Failure is the only error of sending. Its text holds no secret, and no part of a URL.
type Failure struct {
	Message string
	// Wait, if set, is how long the service wants no message.
	Wait time.Duration
	// Permanent says that only a change of the receiver or at the service can help.
	Permanent bool
	// Content says that the service refused the text of this message.
	Content bool
}

func (f *Failure) Error() string { return f.Message }
