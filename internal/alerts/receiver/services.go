package receiver

import (
	"context"
	"net"
)

// A Webhook gets Alertmanager's webhook format.
type Webhook struct {
	URL   string `json:"url" doc:"A secret"`
	Token string `json:"token,omitempty" doc:"A secret, sent as a bearer token"`
}

// DingTalk is a custom robot of a DingTalk group.
type DingTalk struct {
	URL    string `json:"url" doc:"A secret"`
	Secret string `json:"secret,omitempty" doc:"For a robot that wants a signature"`
}

// WeCom is a robot of a WeCom group.
type WeCom struct {
	URL string `json:"url" doc:"A secret"`
}

// Feishu is a custom robot of a Feishu or Lark group.
type Feishu struct {
	URL    string `json:"url" doc:"A secret"`
	Secret string `json:"secret,omitempty" doc:"For a robot that wants a signature"`
}

// Slack is an incoming webhook.
type Slack struct {
	URL string `json:"url" doc:"A secret"`
}

// Teams is a workflow that posts a card.
type Teams struct {
	URL string `json:"url" doc:"A secret"`
}

// PagerDuty is an integration of the Events API, version 2.
type PagerDuty struct {
	Key string `json:"key" doc:"The integration's routing key, a secret"`
	URL string `json:"url,omitempty" doc:"A secret. By default that of the US region"`
}

// Email is sent through an SMTP server.
type Email struct {
	Server   string   `json:"server" example:"smtp.example.com:465"`
	TLS      string   `json:"tls,omitempty" enum:"implicit,starttls,none" doc:"By default implicit on port 465, and otherwise starttls"`
	User     string   `json:"user,omitempty"`
	Password string   `json:"password,omitempty" doc:"A secret"`
	From     string   `json:"from"`
	To       []string `json:"to" nullable:"false"`
}

// Alertmanager is one instance. Each instance of a cluster needs a receiver of its own.
type Alertmanager struct {
	URL   string `json:"url" doc:"A secret. Its base, such as http://alertmanager:9093"`
	Token string `json:"token,omitempty" doc:"A secret, sent as a bearer token"`
}

// A Heartbeat gets no incident. It is called regularly while alerts are evaluated, so that a watcher can miss it.
type Heartbeat struct {
	URL   string `json:"url" doc:"A secret"`
	Every string `json:"every,omitempty" doc:"By default 1m"`
}

// NewClient returns a client. Dial, if set, replaces the system's network.
func NewClient(dial func(ctx context.Context, network, address string) (net.Conn, error)) *Client

// Check returns why the receiver's language, zone or service cannot be used. The error quotes no secret.
func (r Receiver) Check() error

// Service returns the name of the service that is set, as JSON has it.
func (r Receiver) Service() string

// Pace returns how often the receiver may and must be called.
func (r Receiver) Pace() Pace

// Masked returns a copy with Kept in place of each secret that is set.
func (r Receiver) Masked() Receiver

// WithSecretsOf returns a copy with the stored receiver's secret in place of each Kept. It fails if there is none,
// or if a kept password, token or key would then go to another server.
func (r Receiver) WithSecretsOf(stored Receiver) (Receiver, error)
