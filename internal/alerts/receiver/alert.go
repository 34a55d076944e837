package receiver

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/notice"
)

const (
	testName = "MusterTest"
	// eventLife is for how long something that has happened fires. Alertmanager tells nobody of what has ended already.
	eventLife = 10 * time.Minute
)

// An alert is an incident in Alertmanager's terms. Its labels are its identity, so all that can change is an annotation.
type alert struct {
	Labels      pairs     `json:"labels"`
	Annotations pairs     `json:"annotations"`
	StartsAt    time.Time `json:"startsAt"`
	// EndsAt is zero while the incident is open.
	EndsAt       time.Time `json:"endsAt"`
	GeneratorURL string    `json:"generatorURL"`

	key incident.Key
}

type pairs map[string]string

func (p pairs) withoutEmpty() pairs {
	maps.DeleteFunc(p, func(_, value string) bool { return value == "" })
	return p
}

func (p pairs) keepCommon(other pairs) {
	maps.DeleteFunc(p, func(name, value string) bool { return other[name] != value })
}

// alerts lists ended incidents first, so that an end does not close a later incident with the same labels.
func (d delivery) alerts(g Group) []alert {
	var ended, open []alert
	for _, i := range slices.Concat(g.News, g.Firing) {
		if i.Open() {
			open = append(open, d.alert(i))
		} else {
			ended = append(ended, d.alert(i))
		}
	}
	return append(ended, open...)
}

func (d delivery) alert(i incident.Incident) alert {
	a := alert{
		Labels: pairs{
			"alertname": i.Alert, "app": i.App, "resource": i.Resource, "machine": i.Machine, "kind": i.Kind,
			"severity": string(i.Severity),
		}.withoutEmpty(),
		Annotations:  annotations(d.words.Incident(i), i.State),
		StartsAt:     i.Started.UTC(),
		GeneratorURL: d.words.Link(i),
		key:          i.Key,
	}
	if i.Others {
		a.Labels["others"] = "true"
	}
	if i.Watch == incident.Change {
		a.Labels["id"], a.EndsAt = i.ID, time.Now().Add(eventLife).UTC()
	} else if !i.Open() { // Alertmanager refuses an end before the start
		a.EndsAt = slices.MaxFunc([]time.Time{i.Started, i.Ended}, time.Time.Compare).UTC()
	}
	counts := map[string]int64{"affected": int64(i.Facts.Affected), "expected": int64(i.Facts.Expected)}
	if t := i.Facts.Traffic; t != nil {
		counts["pass"], counts["block"], counts["exception"] = t.Pass, t.Block, t.Exception
		if t.Partial {
			a.Annotations["partial"] = "true"
		}
	}
	for name, count := range counts {
		if count != 0 {
			a.Annotations[name] = strconv.FormatInt(count, 10)
		}
	}
	return a
}

func (d delivery) testAlert() alert {
	return alert{
		Labels:       pairs{"alertname": testName, "severity": string(incident.Warning)},
		Annotations:  annotations(d.words.Test(), incident.Firing),
		StartsAt:     time.Now().UTC(),
		GeneratorURL: d.words.Overview(),
		key:          incident.Key{Alert: testName},
	}
}

func annotations(n notice.Notice, state incident.State) pairs {
	description := strings.TrimPrefix(n.String(), n.Title+"\n")
	return pairs{"summary": n.Title, "description": description, "state": string(state)}
}
