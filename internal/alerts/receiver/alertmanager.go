package receiver

import (
	"context"
	"net/url"
	"strings"
	"time"
)

// Alertmanager is one instance. Each instance of a cluster needs a receiver of its own.
type Alertmanager struct {
	URL   string `json:"url" doc:"A secret. Its base, such as http://alertmanager:9093"`
	Token string `json:"token,omitempty" doc:"A secret, sent as a bearer token"`
}

const (
	alertmanagerPath = "/api/v2/alerts"
	// alertmanagerBytes is the size past which a call takes no further group.
	alertmanagerBytes = 512 << 10
	// An open alert is sent again each period, and ends by itself after four periods without that.
	alertmanagerPeriod = time.Minute
)

func (s *Alertmanager) check() error      { return checkURL(s.URL) }
func (s *Alertmanager) address() string   { return s.URL }
func (s *Alertmanager) secrets() []secret { return []secret{{"url", &s.URL}, {"token", &s.Token}} }
func (s *Alertmanager) pace() Pace        { return Pace{Repeat: alertmanagerPeriod} }

func (s *Alertmanager) send(ctx context.Context, d delivery) (int, *Failure) {
	alerts, groups, size := []alert{}, 0, 0
	if d.Test {
		alerts = append(alerts, d.testAlert())
	}
	for _, g := range d.Groups {
		more := d.alerts(g)
		if size += len(encode(more)); size > alertmanagerBytes && groups > 0 {
			break
		}
		alerts, groups = append(alerts, more...), groups+1
	}
	for i := range alerts {
		if alerts[i].EndsAt.IsZero() {
			alerts[i].EndsAt = time.Now().Add(4 * alertmanagerPeriod).UTC()
		}
	}
	address, _ := url.Parse(s.URL) // it was checked
	if !strings.HasSuffix(address.Path, alertmanagerPath) {
		address = address.JoinPath(alertmanagerPath)
	}
	_, failure := d.post(ctx, address.String(), s.Token, alerts)
	return groups, failure
}
