package notifier

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
)

// giveUpAfter is how long after its end an incident is still told to a receiver that was down.
const giveUpAfter = 24 * time.Hour

// toldState is what is noted once a receiver has been told of the incident as it is.
func toldState(i incident.Incident) incident.State {
	if i.Open() {
		return incident.Firing
	}
	return i.State
}

func (v view) toldOf(i incident.Incident, name string) incident.State {
	return cmp.Or(v.told[delivery{i.ID, name}], i.Told[name])
}

// routes returns the alerts that go to a receiver. Blindness goes to every receiver that any alert goes to.
func (v view) routes(name string) map[string]bool {
	alerts := map[string]bool{}
	for _, c := range v.state.Conditions {
		if !c.Disabled && slices.Contains(c.Receivers, name) {
			alerts[c.Name], alerts[blindKey.Alert] = true, true
		}
	}
	return alerts
}

// hearsOf reports whether a receiver is one of an app's: some alert that can concern the app goes to it.
func (v view) hearsOf(name, app string) bool {
	return slices.ContainsFunc(v.state.Conditions, func(c *alertbook.Condition) bool {
		return !c.Disabled && slices.Contains(c.Receivers, name) && c.Concerns(app, "")
	})
}

// isNews reports whether a receiver is still to be told of an incident. One that was told of its start is told of
// its end, whatever has become of the alert or is silenced, since a pager would otherwise stay open.
func (v view) isNews(i incident.Incident, name string, routes map[string]bool, now time.Time) bool {
	told := v.toldOf(i, name)
	switch {
	case told == toldState(i), !i.Open() && now.Sub(i.Ended) > giveUpAfter:
		return false
	case told == incident.Firing:
		return true
	case i.Watch == incident.Change:
		if !v.hearsOf(name, i.App) {
			return false
		}
	case !routes[i.Alert], i.State == incident.Removed:
		return false
	}
	_, silenced := v.state.SilenceOf(i, now)
	return !silenced
}

// groups returns a receiver's news by app, the most urgent first. With all, it adds the apps that only still fire.
func (v view) groups(name string, now time.Time, all bool) []receiver.Group {
	routes, byApp := v.routes(name), map[string]receiver.Group{}
	for _, i := range v.incidents {
		g := byApp[i.App]
		switch {
		case v.isNews(i, name, routes, now):
			g.News = append(g.News, i)
		case i.Open() && v.toldOf(i, name) == incident.Firing:
			g.Firing = append(g.Firing, i)
		default:
			continue
		}
		g.App = i.App
		byApp[i.App] = g
	}
	groups := slices.DeleteFunc(slices.Collect(maps.Values(byApp)), func(g receiver.Group) bool { return len(g.News) == 0 && !all })
	for _, g := range groups {
		slices.SortFunc(g.News, incident.ByUrgency)
		slices.SortFunc(g.Firing, incident.ByUrgency)
		// Alertmanager keeps the last that it is sent of one subject, so an end must come before that subject's next start.
		for at, i := range g.News {
			if earlier := slices.IndexFunc(g.News[:at], func(k incident.Incident) bool { return k.Key == i.Key && k.Started.After(i.Started) }); earlier >= 0 {
				g.News[earlier], g.News[at] = i, g.News[earlier]
			}
		}
	}
	slices.SortFunc(groups, func(a, b receiver.Group) int {
		if len(a.News) == 0 || len(b.News) == 0 {
			return cmp.Or(len(b.News)-len(a.News), cmp.Compare(a.App, b.App))
		}
		return incident.ByUrgency(a.News[0], b.News[0])
	})
	return groups
}
