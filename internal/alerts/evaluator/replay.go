package evaluator

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/metric"
)

// PreviewTime is how far back a preview looks.
const PreviewTime = 7 * 24 * time.Hour

// A Replayer finds the incidents that an alert would have had, with the monitors of the live evaluation.
type Replayer struct {
	Query *query.Engine
	Fleet Fleet
}

// A Scope is the apps and the time of a replay.
type Scope struct {
	// App is empty for all that Hides, which must then be set, does not hide.
	App      string
	Hides    func(app string) bool
	From, To time.Time
}

// A Replay is what an alert would have done.
type Replay struct {
	// From is later than was asked for where seconds are no longer kept, or too many would have to be read.
	From, To time.Time
	// Incidents are in the order of their starts. Those that are open had not ended by To.
	Incidents []incident.Incident
}

// CanReplay reports whether there is a history of what the condition watches.
func CanReplay(c *alertbook.Condition) bool { return c.OfTraffic() || c.Watch == incident.Collection }

// Replay compares with the limits of today, since those of the past are not known for every app.
func (p Replayer) Replay(ctx context.Context, c *alertbook.Condition, scope Scope) (Replay, error) {
	length := int64(interval(c) / time.Second)
	r := &replay{
		Replayer: p, condition: c, app: scope.App, hides: scope.Hides, monitors: map[string]*monitor{},
		from: (scope.From.Unix() + length - 1) / length * length, to: scope.To.Unix() / length * length, length: length,
	}
	var err error
	switch {
	case r.from >= r.to || !CanReplay(c):
	case c.OfTraffic():
		err = r.traffic(ctx)
	default:
		err = r.collection(ctx)
	}
	result := Replay{From: time.Unix(min(r.from, r.to), 0).UTC(), To: time.Unix(r.to, 0).UTC()}
	for _, m := range r.monitors {
		for subject, t := range m.tracks {
			if !t.clear.IsZero() { // it is only being held
				m.end(subject, incident.Recovered, t.clear)
			}
		}
		result.Incidents = append(result.Incidents, m.ended...)
		for _, open := range m.incidents() {
			result.Incidents = append(result.Incidents, *open)
		}
	}
	slices.SortFunc(result.Incidents, func(a, b incident.Incident) int {
		if order := a.Started.Compare(b.Started); order != 0 {
			return order
		}
		return incident.ByUrgency(a, b)
	})
	return result, err
}

// Messages returns how many messages each receiver would have got: one for each app and moment in which any incident began or ended.
func (r Replay) Messages() int {
	type moment struct {
		app    string
		second int64
	}
	moments := map[moment]bool{}
	for _, i := range r.Incidents {
		if moments[moment{i.App, i.Started.Unix()}] = true; !i.Open() {
			moments[moment{i.App, i.Ended.Unix()}] = true
		}
	}
	return len(moments)
}

// A replay takes the steps that end after from, and no later than to. Its times are Unix seconds.
type replay struct {
	Replayer
	condition        *alertbook.Condition
	app              string
	hides            func(app string) bool
	from, to, length int64
	monitors         map[string]*monitor
}

func (r *replay) monitor(app string) *monitor {
	if r.monitors[app] == nil {
		r.monitors[app] = newMonitor(r.condition, app)
	}
	return r.monitors[app]
}

func (r *replay) open(ctx context.Context, app string, from, to int64) (*query.Reading, error) {
	reading, err := r.Query.Open(ctx, query.Scope{App: app, From: from, To: to})
	if err == nil && app == "" {
		reading.Hide(func(app string) bool { return r.hides(app) || !r.condition.Concerns(app, "") })
	}
	return reading, err
}

func (r *replay) collection(ctx context.Context) error {
	reading, err := r.open(ctx, r.app, r.from, r.to)
	if err != nil {
		return err
	}
	defer reading.Close()
	coverage, err := reading.Coverage(ctx)
	if err != nil {
		return err
	}
	byApp := map[string][]query.Missing{}
	for _, m := range coverage.Missing {
		if isFault(m) {
			byApp[m.App] = append(byApp[m.App], m)
		}
	}
	for _, app := range slices.Sorted(maps.Keys(byApp)) {
		m, coming := r.monitor(app), byApp[app]
		var missing []query.Missing
		for second := r.from; second < r.to && len(coming)+len(missing)+len(m.tracks) > 0 && ctx.Err() == nil; second += metric.WindowSeconds {
			if len(missing)+len(m.tracks) == 0 {
				second = max(second, coming[0].From)
			}
			for ; len(coming) > 0 && coming[0].From <= second; coming = coming[1:] {
				missing = append(missing, coming[0])
			}
			missing = slices.DeleteFunc(missing, func(m query.Missing) bool { return m.To <= second })
			m.advance(collectionStep(time.Unix(second+metric.WindowSeconds, 0), missing, 0))
		}
	}
	return ctx.Err()
}
