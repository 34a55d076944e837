package receiver

import (
	"context"
	"fmt"
	"maps"

	"github.com/muster-metrics/muster/internal/alerts/incident"
)

// A Webhook gets Alertmanager's webhook format.
type Webhook struct {
	URL   string `json:"url" doc:"A secret"`
	Token string `json:"token,omitempty" doc:"A secret, sent as a bearer token"`
}

func (s *Webhook) check() error      { return checkURL(s.URL) }
func (s *Webhook) address() string   { return s.URL }
func (s *Webhook) secrets() []secret { return []secret{{"url", &s.URL}, {"token", &s.Token}} }
func (s *Webhook) pace() Pace        { return Pace{} }

type webhookAlert struct {
	Status string `json:"status"`
	alert
	Fingerprint string `json:"fingerprint"`
}

func (s *Webhook) send(ctx context.Context, d delivery) (int, *Failure) {
	var alerts []alert
	var groupLabels pairs
	if d.Test {
		alerts, groupLabels = []alert{d.testAlert()}, pairs{"alertname": testName}
	} else {
		alerts, groupLabels = d.alerts(d.Groups[0]), pairs{"app": d.Groups[0].App}.withoutEmpty()
	}
	status, listed := "resolved", []webhookAlert{}
	labels, annotations := pairs{}, pairs{}
	for n, a := range alerts {
		item := webhookAlert{"resolved", a, a.key.Fingerprint()}
		if a.EndsAt.IsZero() || a.Annotations["state"] == string(incident.Happened) {
			item.Status, status = string(incident.Firing), string(incident.Firing)
		}
		if listed = append(listed, item); n == 0 {
			labels, annotations = maps.Clone(a.Labels), maps.Clone(a.Annotations)
		}
		labels.keepCommon(a.Labels)
		annotations.keepCommon(a.Annotations)
	}
	groupKey := fmt.Sprintf("{receiver=%q}:{app=%q}", d.receiver, groupLabels["app"])
	if d.Test {
		groupKey = fmt.Sprintf("{receiver=%q}:{alertname=%q}", d.receiver, testName)
	}
	_, failure := d.post(ctx, s.URL, s.Token, object{
		"version": "4", "groupKey": groupKey, "truncatedAlerts": 0, "status": status, "receiver": d.receiver,
		"groupLabels": groupLabels, "commonLabels": labels, "commonAnnotations": annotations,
		"externalURL": d.Console, "alerts": listed,
	})
	return 1, failure
}
