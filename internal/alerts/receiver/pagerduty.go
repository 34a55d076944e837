package receiver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// PagerDuty is an integration of the Events API, version 2.
type PagerDuty struct {
	Key string `json:"key" doc:"The integration's routing key, a secret"`
	URL string `json:"url,omitempty" doc:"A secret. By default that of the US region"`
}

func (s *PagerDuty) check() error {
	if len(s.Key) != 32 {
		return fmt.Errorf("the key has %d characters, but an integration's routing key has 32", len(s.Key))
	}
	return checkURL(s.address())
}

func (s *PagerDuty) address() string   { return cmp.Or(s.URL, "https://events.pagerduty.com/v2/enqueue") }
func (s *PagerDuty) secrets() []secret { return []secret{{"key", &s.Key}, {"url", &s.URL}} }

// pace stays under 120 events a minute for a key.
func (s *PagerDuty) pace() Pace { return Pace{Gap: 600 * time.Millisecond, Destination: s.Key} }

// send keeps one PagerDuty alert open for as long as an app has an open incident.
func (s *PagerDuty) send(ctx context.Context, d delivery) (int, *Failure) {
	if d.Test {
		return 0, s.test(ctx, d)
	}
	g := d.Groups[0]
	isChange := func(i incident.Incident) bool { return i.Watch == incident.Change }
	for _, i := range g.News {
		if !isChange(i) {
			continue
		}
		if failure := s.change(ctx, d, i); failure != nil {
			return 1, failure
		}
	}
	if g.News = slices.DeleteFunc(slices.Clone(g.News), isChange); len(g.News) == 0 && len(d.Groups[0].News) > 0 {
		return 1, nil
	}
	key, all := digest(d.receiver, g.App), slices.Concat(g.News, g.Firing)
	switch {
	case !slices.ContainsFunc(all, incident.Incident.Open):
		return 1, s.event(ctx, d, "resolve", key, object{})
	case len(g.News) > 0 && !slices.ContainsFunc(g.News, incident.Incident.Open):
		return 1, nil
	}
	open, severity := slices.DeleteFunc(all, func(i incident.Incident) bool { return !i.Open() }), incident.Warning
	if slices.ContainsFunc(open, func(i incident.Incident) bool { return i.Severity == incident.Critical }) {
		severity = incident.Critical
	}
	n := d.words.Group(notice.Group{App: g.App, News: open}, func(n notice.Notice) bool { return len(n.String()) <= 32<<10 })
	return 1, s.event(ctx, d, "trigger", key, pagerDutyTrigger(n, cmp.Or(notice.Clean(g.App, 200), "Muster"), string(severity)))
}

// change sends a change event, which shows on the service's timeline and pages no one.
func (s *PagerDuty) change(ctx context.Context, d delivery, i incident.Incident) *Failure {
	n := d.words.Incident(i)
	address, _ := url.Parse(s.address()) // it was checked
	address.Path = path.Join(path.Dir(address.Path), "change", path.Base(address.Path))
	return s.post(ctx, d, address.String(), object{"routing_key": s.Key, "payload": object{
		"summary": n.Title, "source": notice.Clean(i.App, 200), "timestamp": i.Started, "custom_details": object{"details": n.String()},
	}})
}

// test resolves its alert even if the trigger failed or the caller has left, since the trigger may have arrived.
func (s *PagerDuty) test(ctx context.Context, d delivery) *Failure {
	event := func(ctx context.Context, action string, body object) *Failure {
		ctx, cancel := context.WithTimeout(ctx, sendTimeout/2)
		defer cancel()
		return s.event(ctx, d, action, "test-"+digest(d.receiver), body)
	}
	triggered := event(ctx, "trigger", pagerDutyTrigger(d.words.Test(), "Muster", "info"))
	resolved := event(context.WithoutCancel(ctx), "resolve", object{})
	if triggered == nil && resolved != nil {
		resolved.Message = failf("the test alert is still open in PagerDuty: %s", resolved.Message).Message
	}
	return cmp.Or(triggered, resolved)
}

func pagerDutyTrigger(n notice.Notice, source, severity string) object {
	body := object{"client": "Muster", "payload": object{
		"summary": n.Title, "source": source, "severity": severity, "custom_details": object{"details": n.String()},
	}}
	if i := slices.IndexFunc(n.Lines, func(line notice.Line) bool { return line.Link != "" }); i >= 0 {
		body["client_url"] = n.Lines[i].Link
	}
	return body
}

func (s *PagerDuty) event(ctx context.Context, d delivery, action, key string, body object) *Failure {
	body["routing_key"], body["event_action"], body["dedup_key"] = s.Key, action, "muster-"+key
	return s.post(ctx, d, s.address(), body)
}

func (s *PagerDuty) post(ctx context.Context, d delivery, address string, body object) *Failure {
	text, failure := d.post(ctx, address, "", body)
	var reply struct{ Status string }
	if failure == nil && (json.Unmarshal(text, &reply) != nil || reply.Status != "success") {
		return notTheService()
	}
	return failure
}
