package evaluator

import (
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/metric"
)

const (
	// maxOpen is how many of one alert's subjects in one app get an incident each. Further ones share one.
	maxOpen = 20
	// lackShown is how long data must be missing before that is shown. A deploy's gaps are mostly shorter.
	lackShown = 30 * time.Second
)

var others = incident.Subject{Others: true}

// A finding is whether a condition holds for one subject. Its facts are set only if it does.
type finding struct {
	incident.Subject
	truth expr.Truth
	facts incident.Facts
}

// A step is one evaluation of a condition in one app.
type step struct {
	// at is the end of the time that was looked at.
	at time.Time
	// findings has the subjects that differ from the rest, the worst first.
	findings []finding
	// rest is the truth for every other subject. It is never True.
	rest expr.Truth
}

// A monitor turns the steps of one condition in one app into incidents. It does no I/O, and reads no clock.
type monitor struct {
	*alertbook.Condition
	app string
	// glances says that the condition can fire on data that may still grow.
	glances bool
	tracks  map[incident.Subject]*track
	open    int // the tracks that have an incident
	// ended has the incidents that the caller has not taken yet. changed says that any has begun, ended or changed its state.
	ended   []incident.Incident
	changed bool
	// lacking is since when some subject's truth has been unknown, or zero.
	lacking time.Time
	last    time.Time
}

// A track is a subject for which the condition holds, or lately did.
type track struct {
	pending
	// firing without an incident means that the subject is among the others.
	firing   bool
	incident *incident.Incident
	// lastTrue is the latest step in which the condition held. Since then it has been false from clear on, or
	// unknown from unknown on.
	lastTrue, clear, unknown time.Time
}

// pending is how long a condition has been seen to hold. Time in which that was unknown does not count.
type pending struct {
	Since time.Time     `json:"since"`
	Held  time.Duration `json:"held"`
}

func newMonitor(c *alertbook.Condition, app string) *monitor {
	return &monitor{Condition: c, app: app, tracks: map[incident.Subject]*track{}}
}

// interval returns the time between two steps of a condition.
func interval(c *alertbook.Condition) time.Duration {
	switch {
	case c.Fine(), c.Watch == incident.Collection:
		return metric.WindowLength
	case c.OfTraffic():
		return time.Minute
	}
	return rulesInterval
}

// glance takes a step on data that may still grow. Only what holds whatever else comes counts, and it may come
// before the steps that lead up to it.
func (m *monitor) glance(s step) {
	for _, f := range s.findings {
		if f.truth == expr.True {
			m.holds(f, s.at, 0)
		}
	}
	m.foldOthers(s.at)
}

// advance takes the next step.
func (m *monitor) advance(s step) {
	elapsed := min(s.at.Sub(m.last), 2*interval(m.Condition))
	m.last = s.at
	unknown := s.rest == expr.Unknown
	var truths map[incident.Subject]expr.Truth
	if len(s.findings) > 0 {
		truths = make(map[incident.Subject]expr.Truth, len(s.findings))
	}
	for _, f := range s.findings {
		truths[f.Subject], unknown = f.truth, unknown || f.truth == expr.Unknown
		if f.truth == expr.True {
			m.holds(f, s.at, elapsed)
		}
	}
	for subject, t := range m.tracks {
		truth, found := truths[subject]
		if !found {
			truth = s.rest
		}
		if subject != others {
			m.lapses(subject, t, truth, s.at)
		}
	}
	if t := m.tracks[others]; !m.foldOthers(s.at) && t != nil {
		if unknown {
			m.lapses(others, t, expr.Unknown, s.at)
		} else {
			m.lapses(others, t, expr.False, s.at)
		}
	}
	if !unknown {
		m.lacking = time.Time{}
	} else if m.lacking.IsZero() {
		m.lacking = s.at
	}
}

// lacksData reports whether the condition has been undecidable for long enough to show that.
func (m *monitor) lacksData() bool { return !m.lacking.IsZero() && m.last.Sub(m.lacking) >= lackShown }

func (m *monitor) holds(f finding, at time.Time, elapsed time.Duration) {
	t := m.tracks[f.Subject]
	switch {
	case t == nil:
		t = &track{pending: pending{Since: at}}
		m.tracks[f.Subject] = t
	case !at.After(t.lastTrue):
		return
	case t.unknown.IsZero():
		t.Held += elapsed
	}
	t.lastTrue, t.clear, t.unknown = at, time.Time{}, time.Time{}
	if t.firing || t.Held < m.Wait && f.Subject != others {
		m.setState(t, incident.Firing)
		return
	}
	if t.firing = true; m.open >= maxOpen && f.Subject != others {
		return
	}
	key := incident.Key{Alert: m.Name, App: m.app, Subject: f.Subject}
	t.incident = &incident.Incident{
		ID: key.IDAt(t.Since), Key: key, Watch: m.Watch, Severity: m.Severity, When: m.When, AllApps: m.App == "" && !m.Default,
		State: incident.Firing, Started: t.Since.UTC(), Facts: f.facts,
	}
	m.open, m.changed = m.open+1, true
}

// lapses handles a step in which a tracked condition is not seen to hold.
func (m *monitor) lapses(subject incident.Subject, t *track, truth expr.Truth, at time.Time) {
	switch {
	case !at.After(t.lastTrue):
	case truth == expr.False:
		if t.unknown = (time.Time{}); t.clear.IsZero() {
			t.clear = at
		}
		m.setState(t, incident.Firing)
		if !t.firing || at.Sub(t.clear) >= m.Linger {
			m.end(subject, incident.Recovered, t.clear)
		}
	default:
		if t.clear = (time.Time{}); t.unknown.IsZero() {
			t.unknown = at
		}
		if at.Sub(t.unknown) >= m.Patience {
			m.end(subject, incident.NoData, at)
		} else if at.Sub(t.unknown) >= lackShown {
			m.setState(t, incident.LacksData)
		}
	}
}

// foldOthers keeps one incident open for the firing subjects that have none, and reports whether there are any.
func (m *monitor) foldOthers(at time.Time) bool {
	count := 0
	for _, t := range m.tracks {
		if t.firing && t.incident == nil {
			count++
		}
	}
	if count > 0 {
		m.holds(finding{Subject: others, facts: incident.Facts{Others: count}}, at, 0)
	}
	return count > 0
}

func (m *monitor) setState(t *track, state incident.State) {
	if t.incident != nil && t.incident.State != state {
		t.incident.State, m.changed = state, true
	}
}

func (m *monitor) end(subject incident.Subject, state incident.State, at time.Time) {
	if ended := m.drop(subject); ended != nil {
		ended.State, ended.Ended = state, at.UTC()
		m.ended, m.changed = append(m.ended, *ended), true
	}
}

// drop forgets a subject, and returns its incident, if it has one.
func (m *monitor) drop(subject incident.Subject) *incident.Incident {
	open := m.tracks[subject].incident
	delete(m.tracks, subject)
	if open != nil {
		m.open--
	}
	return open
}

// adopt continues an open incident as the coordinator has it.
func (m *monitor) adopt(open incident.Incident) {
	t := m.tracks[open.Subject]
	if t == nil {
		t = &track{lastTrue: open.Started}
		m.tracks[open.Subject] = t
	}
	if t.incident == nil {
		m.open++
	}
	t.Since, t.firing, t.incident = open.Started, true, &open
}

// incidents returns the open incidents, in a fixed order.
func (m *monitor) incidents() (open []*incident.Incident) {
	for _, t := range m.tracks {
		if t.incident != nil {
			open = append(open, t.incident)
		}
	}
	slices.SortFunc(open, func(a, b *incident.Incident) int { return incident.ByUrgency(*a, *b) })
	return open
}

// resources returns the tracked resources, with the empty name for the app as a whole.
func (m *monitor) resources() (names []string) {
	for subject := range m.tracks {
		if subject != others {
			names = append(names, subject.Resource)
		}
	}
	return names
}
