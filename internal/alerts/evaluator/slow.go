package evaluator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/metric"
)

const (
	slowTimeout = 5 * time.Minute
	// reviewPatience is how long missed time waits for an app that does not become complete again.
	reviewPatience = metric.Hour
	weekSeconds    = 7 * 24 * 3600
)

// repeat does some work once a window, until ctx ends. It logs the first of a row of errors.
func (e *Evaluator) repeat(ctx context.Context, work func(context.Context) error) {
	for failing := false; sleep.For(ctx, time.Until((metric.WindowAt(time.Now()) + 1).Time().Add(3*time.Second))); {
		if state := e.state.Load(); state == nil || state.Empty() {
			continue
		}
		timed, cancel := context.WithTimeout(ctx, slowTimeout)
		err := work(timed)
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			e.config.Log.Warn("cannot evaluate some alerts; trying on", zap.Error(err))
		}
		failing = err != nil
	}
}

// stepMinutes takes the steps of the alerts on traffic whose range is too long for the tail, or is compared with last week's.
func (e *Evaluator) stepMinutes(ctx context.Context) (err error) {
	type task struct {
		monitor   *monitor
		condition *alertbook.Condition
		tracked   []string
		traffic   traffic
	}
	var tasks []task
	e.locked(ctx, func() {
		for _, a := range e.apps {
			end := a.stepped.Floor(metric.Minute).Time()
			for _, m := range a.monitors {
				if m.OfTraffic() && !m.Fine() && !end.Equal(m.last) {
					tasks = append(tasks, task{m, m.Condition, m.resources(), traffic{app: a.name, from: end.Add(-m.Range).Unix(), to: end.Unix(), limits: a.limits}})
				}
			}
		}
	})
	for _, t := range tasks {
		s, readErr := step{at: time.Unix(t.traffic.to, 0), rest: expr.Unknown}, t.traffic.read(ctx, e.config.Query, t.condition)
		if readErr == nil {
			s = t.traffic.judge(t.condition, t.tracked)
		}
		e.locked(ctx, func() { t.monitor.advance(s) })
		err = cmp.Or(err, readErr)
	}
	return err
}

// read fills in the totals of the traffic's range, and last week's if the condition needs them.
func (t *traffic) read(ctx context.Context, engine *query.Engine, c *alertbook.Condition) error {
	totals, tally, _, err := readTotals(ctx, engine, query.Scope{App: t.app, From: t.from, To: t.to}, c)
	t.totals, t.complete, t.deserted = totals, tally.State == query.Complete, tally.Expected == 0
	if err != nil || !c.UsesLastWeek() {
		return err
	}
	totals, tally, seconds, err := readTotals(ctx, engine, query.Scope{App: t.app, From: t.from - weekSeconds, To: t.to - weekSeconds}, c)
	// An app that did not exist a week ago has nothing to be compared with.
	t.lastWeek = weekBefore{map[string]float64{}, tally.State == query.Complete && tally.Expected > 0}
	for _, total := range totals {
		t.lastWeek.rates[total.Resource] = float64(total.Pass+total.Block) / float64(seconds)
	}
	return err
}

// readTotals also returns how many seconds were read, which is more than was asked for where only hours are kept.
func readTotals(ctx context.Context, engine *query.Engine, scope query.Scope, c *alertbook.Condition) (_ []query.Total, _ query.Tally, seconds int64, err error) {
	reading, err := engine.Open(ctx, scope)
	if err != nil {
		return nil, query.Tally{}, 0, err
	}
	defer reading.Close()
	totals, err := totalsFor(ctx, reading, c)
	if err != nil {
		return nil, query.Tally{}, 0, err
	}
	coverage, err := reading.Coverage(ctx)
	if err != nil {
		return nil, query.Tally{}, 0, err
	}
	return totals, coverage.Tally, reading.Seconds(), nil
}

func totalsFor(ctx context.Context, reading *query.Reading, c *alertbook.Condition) ([]query.Total, error) {
	if c.Watch == incident.App {
		return reading.AppTotals(ctx)
	}
	return reading.Totals(ctx)
}

// reviewMissed replays the time that was passed over, once its blocks are stored, and adds what it finds to the history.
func (e *Evaluator) reviewMissed(ctx context.Context) error {
	type task struct {
		app        *app
		missed     span
		end        metric.Window
		conditions []*alertbook.Condition
	}
	var tasks []task
	e.locked(ctx, func() {
		for _, a := range e.apps {
			ready := a.caughtUp && a.stepped > a.missed.To+metric.Minute || a.stepped > a.missed.From+reviewPatience && a.stepped-a.missed.To < metric.Minute
			if a.missed.To == 0 || !ready && a.stepped <= a.missed.To+reviewPatience {
				continue
			}
			t := task{app: a, missed: a.missed, end: a.stepped}
			for _, m := range a.monitors {
				if m.OfTraffic() {
					t.conditions = append(t.conditions, m.Condition)
				}
			}
			tasks = append(tasks, t)
		}
	})
	for _, t := range tasks {
		if err := e.review(ctx, t.app.name, t.conditions, t.missed.From.Time(), t.end.Time()); err != nil {
			return err
		}
		e.locked(ctx, func() {
			if t.app.missed == t.missed {
				t.app.missed = span{}
			} else {
				t.app.missed.From = max(t.app.missed.From, t.missed.To)
			}
		})
	}
	return nil
}

func (e *Evaluator) review(ctx context.Context, app string, conditions []*alertbook.Condition, from, to time.Time) error {
	var found []incident.Incident
	for _, c := range conditions {
		start := slices.MaxFunc([]time.Time{from, c.Saved, to.Add(-PreviewTime)}, time.Time.Compare)
		replayed, err := Replayer{e.config.Query, e.config.Fleet}.Replay(ctx, c, Scope{App: app, From: start, To: to})
		if err != nil {
			return err
		}
		found = append(found, slices.DeleteFunc(replayed.Incidents, incident.Incident.Open)...)
	}
	if len(found) == 0 {
		return nil
	}
	session, err := e.config.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	// An incident reaches the history before it leaves the coordinator, so this order misses none.
	known, err := incident.Current(ctx, session, func(name string) bool { return name == app })
	if err != nil {
		return err
	}
	const mostKnown = 100_000
	ended, _, err := incident.History(ctx, e.config.Store, incident.Filter{App: app, From: from, To: to}, mostKnown)
	if err != nil {
		return err
	}
	known = append(known, ended...)
	found = slices.DeleteFunc(found, func(i incident.Incident) bool {
		during := incident.Filter{From: i.Started, To: i.Ended}
		return slices.ContainsFunc(known, func(k incident.Incident) bool { return k.Key == i.Key && during.Matches(k) })
	})
	for i := range found {
		found[i].Missed = true
	}
	return incident.Save(ctx, e.config.Store, found)
}
