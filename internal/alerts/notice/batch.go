package notice

import (
	"cmp"
	"slices"
	"sort"

	"github.com/muster-metrics/muster/internal/alerts/incident"
)

const (
	// mostInFull is how many apps may wait and still get a message each.
	mostInFull = 3
	// appsInLine keeps a digest's lines short enough for a service that limits each part of a message.
	appsInLine = 20
)

// A Group is one app's incidents: those that have fired or ended, and the open ones that were told before.
type Group struct {
	App          string
	News, Firing []incident.Incident
}

// Batch returns the next notice, and how many of the first groups it accounts for. There must be a group.
// Fits reports whether the service would take a notice of that size.
func (w Writer) Batch(groups []Group, fits func(Notice) bool) (Notice, int) {
	if len(groups) > mostInFull && groups[0].App != "" { // a digest would not say why alerts are blind
		if n := most(len(groups), func(n int) bool { return fits(w.digest(groups, n)) }); n > 1 {
			return w.digest(groups, n), n
		}
	}
	return w.Group(groups[0], fits), 1
}

// most returns the largest number up to limit that fits, or else 0.
func most(limit int, fits func(int) bool) int {
	if fits(limit) {
		return limit
	}
	return sort.Search(limit, func(n int) bool { return !fits(n + 1) })
}

// Group returns the notice about one app. It details as many incidents as fit, and counts the rest.
func (w Writer) Group(g Group, fits func(Notice) bool) Notice {
	news := slices.Clone(g.News)
	slices.SortStableFunc(news, func(a, b incident.Incident) int { return cmp.Compare(urgency(b), urgency(a)) })
	title := keyword + w.say("%s: %s", "%s：%s", name(g.App), w.counts(slices.Concat(news, g.Firing)))
	if len(news) == 0 {
		return Notice{title, w.linkLine(w.Overview())}
	}
	isAlone := len(news) == 1
	if isAlone {
		title = keyword + w.headline(news[0])
	}
	details := make([][]Line, len(news))
	for n, i := range news {
		details[n] = w.details(i)
	}
	write := func(details ...[]Line) Notice {
		var lines []Line
		for n, shown := range details {
			if !isAlone {
				lines = append(lines, Line{Text: w.headline(news[n])})
			}
			lines = append(append(lines, shown...), w.linkLine(w.Link(news[n]))...)
		}
		if rest := news[len(details):]; len(rest) > 0 {
			lines = append(lines, Line{Text: w.say("%d more: %s", "另有 %d 项：%s", len(rest), w.counts(rest))})
		}
		if len(g.Firing) > 0 {
			lines = append(lines, Line{Text: w.say("Still firing in this app: %d more", "该应用另有 %d 项仍在告警中", len(g.Firing))})
		}
		return Notice{title, lines}
	}
	if n := most(len(news), func(n int) bool { return fits(write(details[:n]...)) }); n > 0 {
		return write(details[:n]...)
	}
	first := details[0]
	return write(first[:most(len(first), func(n int) bool { return fits(write(first[:n])) })])
}

func urgency(i incident.Incident) int {
	switch {
	case i.Open() && i.Severity == incident.Critical:
		return 3
	case i.Open():
		return 2
	case i.State == incident.NoData, i.Watch == incident.Change:
		return 1
	}
	return 0
}

// counts says how many incidents are in each state.
func (w Writer) counts(incidents []incident.Incident) string {
	var states []string
	count := map[string]int{}
	for _, i := range incidents {
		state := w.state(i)
		if count[state]++; count[state] == 1 {
			states = append(states, state)
		}
	}
	for n, state := range states {
		states[n] = w.say("%s (%d)", "%s %d 项", state, count[state])
	}
	return w.list(states)
}

// digest names the apps of the first n groups, by state and alert.
func (w Writer) digest(groups []Group, n int) Notice {
	var headings []string
	apps := map[string][]string{}
	for _, g := range groups[:n] {
		firing, named := map[string]bool{}, map[string]bool{}
		for _, i := range slices.Concat(g.News, g.Firing) {
			firing[i.Alert] = firing[i.Alert] || i.Open()
		}
		for _, i := range g.News {
			heading, app := w.say("%s: %s in", "%s：%s，应用：", w.state(i), name(i.Alert)), name(g.App)
			if i.Watch == incident.Blindness {
				heading, app = w.headline(i), w.meaning(i)
			} else if !i.Open() && firing[i.Alert] {
				app = w.say("%s (partly still firing)", "%s（部分仍在告警中）", app)
			}
			if apps[heading] == nil {
				headings = append(headings, heading)
			}
			if !named[heading] {
				apps[heading], named[heading] = append(apps[heading], app), true
			}
		}
	}
	var lines []Line
	for _, heading := range headings {
		lines = append(lines, Line{Text: heading})
		for some := range slices.Chunk(apps[heading], appsInLine) {
			lines = append(lines, Line{Text: w.list(some)})
		}
	}
	if n < len(groups) {
		lines = append(lines, Line{Text: w.say("Apps still to be told: %d", "另有 %d 个应用将随后通知", len(groups)-n)})
	}
	return Notice{keyword + w.say("Alerts of %d apps", "%d 个应用的告警", n), append(lines, w.linkLine(w.Overview())...)}
}
