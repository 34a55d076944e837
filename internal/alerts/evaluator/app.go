package evaluator

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
)

// Ages and lengths, in windows.
const (
	// completeAge is the least age at which a window can be complete, since a new machine is announced only later.
	completeAge metric.Window = 2
	// givenUpAge is the age after which a window is no longer waited for. By then an idle one is complete too.
	givenUpAge = metric.Minute
	// longestBreak is the longest time without a round that is caught up with. It is enough for a failover. What began
	// and ended in a longer break is old news, and goes only to the history.
	longestBreak metric.Window = 8
)

// An app is the state of evaluating one app's alerts.
type app struct {
	name  string
	state *alertbook.State
	// monitors are sorted by their ranges.
	monitors []*monitor
	// keep is how many windows before a step the monitors need. It is 0 if none needs any.
	keep metric.Window

	// Each of these is the end of some windows: seen of those that the last round knew of, read of those that the tail
	// has, tried of those whose coverage was asked for, covered of those whose coverage is final, and stepped of
	// those whose steps were taken.
	seen, read, tried, covered, stepped metric.Window
	// caughtUp says that the last window that was stepped was complete.
	caughtUp bool
	// missed is the time that was passed over before its blocks were stored. It is empty if To is 0.
	missed span

	limits     map[string]rule.Rate
	limitsRead time.Time

	// ended has the incidents of monitors that are gone, until the coordinator has them.
	ended []incident.Incident
	// recorded has the ids of the open incidents that the coordinator has. suspect asks to compare them with it.
	recorded map[string]bool
	suspect  bool
}

// A span is the windows From <= w < To.
type span struct {
	From metric.Window `json:"from"`
	To   metric.Window `json:"to"`
}

func (s *span) extend(from, to metric.Window) {
	if s.To == 0 {
		s.From = from
	}
	s.From, s.To = min(s.From, from), max(s.To, to)
}

// newApp starts a little in the past, since an app is found only some seconds after its first calls.
func newApp(name string, edge metric.Window) *app {
	a := &app{name: name, seen: edge}
	a.startAt(edge - longestBreak)
	return a
}

// startAt makes the next step the one for the given window.
func (a *app) startAt(w metric.Window) {
	a.stepped = w
	a.read, a.tried, a.covered = w-a.keep, w-a.keep, w-a.keep
}

// keepUp skips to the present after a long break, or after the clock was set back, and reports whether it did.
func (a *app) keepUp(edge metric.Window) bool {
	if a.seen <= edge && edge-a.seen <= longestBreak {
		return false
	}
	for _, m := range a.monitors {
		for _, t := range m.tracks {
			if t.lastTrue.After(edge.Time()) { // no step would count until the clock has caught up
				t.lastTrue = edge.Time()
			}
		}
	}
	if a.stepped < edge && a.keep > 0 {
		a.missed.extend(a.stepped, edge)
	}
	a.startAt(edge - 1)
	a.seen, a.caughtUp = edge, false
	return true
}

func isComplete(w *query.Window) bool { return !w.Covered.IsZero() && w.State == query.Complete }

func (a *app) noteWindow(w metric.Window, window *query.Window) {
	a.caughtUp = isComplete(window)
	if slices.ContainsFunc(window.Missing, func(m query.Missing) bool { return m.Cause == query.CauseNotCollected }) {
		a.missed.extend(w, w+1)
	}
}

// glances reports whether any monitor can fire on the newest windows.
func (a *app) glances() bool {
	return slices.ContainsFunc(a.monitors, func(m *monitor) bool { return m.glances })
}

func (m *monitor) watchesCollection() bool { return m.Watch == incident.Collection }

func (a *app) monitor(alert string) *monitor {
	if at := slices.IndexFunc(a.monitors, func(m *monitor) bool { return m.Name == alert }); at >= 0 {
		return a.monitors[at]
	}
	return nil
}

// follow gives the app a monitor for each alert that concerns it. An alert that was changed keeps those of its
// incidents that it still concerns.
func (a *app) follow(state *alertbook.State, now time.Time) {
	if a.state == state {
		return
	}
	var monitors []*monitor
	keep := metric.Window(0)
	for _, c := range state.Conditions {
		if c.Disabled || c.App != "" && c.App != a.name || !c.Concerns(a.name, "") {
			continue
		}
		m := a.monitor(c.Name)
		if m == nil || m.Watch != c.Watch {
			m = newMonitor(c, a.name)
		}
		m.Condition, m.glances = c, canGlance(c, a.name)
		m.removeUnless(func(s incident.Subject) bool { return c.Concerns(a.name, s.Resource) }, now)
		if monitors = append(monitors, m); c.Fine() {
			keep = max(keep, metric.Window(c.Range/metric.WindowLength))
		} else if c.OfTraffic() || m.watchesCollection() {
			keep = max(keep, 1)
		}
	}
	for _, m := range a.monitors {
		if !slices.Contains(monitors, m) {
			m.removeUnless(func(incident.Subject) bool { return false }, now)
			a.ended = append(a.ended, m.ended...)
		}
	}
	slices.SortStableFunc(monitors, func(x, y *monitor) int { return cmp.Compare(x.Range, y.Range) })
	grown := keep > a.keep
	if a.state, a.monitors, a.keep = state, monitors, keep; grown {
		a.startAt(a.stepped)
	}
}

func (m *monitor) removeUnless(stays func(incident.Subject) bool, now time.Time) {
	for subject := range m.tracks {
		if !stays(subject) {
			m.end(subject, incident.Removed, now.Truncate(time.Second))
		}
	}
}
