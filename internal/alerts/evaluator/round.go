package evaluator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/metric"
)

const (
	// fetched is how long after its end a window's pulls have started.
	fetched = 4 * time.Second
	// settleInterval is how often windows are checked for completeness, and the progress is stored.
	settleInterval = 2 * metric.WindowLength
	// checkInterval is how often the incidents in memory are compared with the coordinator's.
	checkInterval = time.Minute
)

// A schedule says when the work that not every round does was last done.
type schedule struct{ settled, checked, rules time.Time }

// isDue allows for the jitter of rounds, and for a clock that was set back.
func isDue(last, now time.Time, interval time.Duration) bool {
	return now.Sub(last) > interval-time.Second || last.After(now)
}

// A round is one firing of the job.
type round struct {
	*Evaluator
	state *alertbook.State
	now   time.Time
	// edge is the end of the windows that have been fetched.
	edge metric.Window
}

func (r *round) run(ctx context.Context) error {
	r.now = time.Now()
	r.edge = metric.WindowAt(r.now.Add(-fetched))
	if err := r.takeOver(ctx); err != nil {
		return err
	}
	for _, a := range r.apps {
		a.follow(r.state, r.now)
	}
	if r.state.Empty() {
		r.schedule.settled = time.Time{}
		return r.record(ctx)
	}
	settles := isDue(r.schedule.settled, r.now, settleInterval)
	err := r.config.Store.Sync(ctx)
	if err == nil && settles {
		err = r.findApps(ctx)
	}
	if err == nil {
		err = r.glance(ctx)
	}
	// What the glance has fired is told at once. An incident that ends by a change of its alert needs no store.
	if err := errors.Join(err, r.record(ctx)); err != nil || !settles {
		return err
	}
	if err := cmp.Or(r.settle(ctx), r.record(ctx)); err != nil {
		return err
	}
	r.schedule.settled = r.now
	return r.saveProgress(ctx)
}

func (r *round) owns(app string) bool { return app != "" && r.buckets[bucketOf(app)] != nil }

// findApps adds the apps that were ever collected, and those that an alert names.
func (r *round) findApps(ctx context.Context) error {
	names, err := r.config.Query.Apps(ctx)
	for _, c := range r.state.Conditions {
		names = append(names, c.App)
	}
	r.addApps(names...)
	return err
}

func (r *round) addApps(names ...string) {
	for _, name := range names {
		if r.owns(name) && r.apps[name] == nil {
			r.apps[name] = newApp(name, r.edge)
			r.apps[name].follow(r.state, r.now)
		}
	}
}

// wants lists the apps to read for each range of windows. Most apps want the same one, so they share a read.
type wants map[[2]metric.Window][]string

func (w wants) add(app string, from, to metric.Window) {
	if from < to {
		w[[2]metric.Window{from, to}] = append(w[[2]metric.Window{from, to}], app)
	}
}

func (w wants) each(read func(apps []string, from, to metric.Window) error) error {
	for span, apps := range w {
		if err := read(apps, span[0], span[1]); err != nil {
			return err
		}
	}
	return nil
}

// glance reads the newest windows, and fires what they already prove.
func (r *round) glance(ctx context.Context) error {
	read := func(apps []string, from, to metric.Window) error { return r.tail.Read(ctx, apps, from, to) }
	newest, again := wants{}, wants{}
	for _, a := range r.apps {
		if a.keepUp(r.edge) {
			r.tail.Forget(a.name)
		}
		if a.glances() {
			newest.add(a.name, a.read, r.edge)
		}
	}
	if err := newest.each(read); err != nil {
		return err
	}
	// A window with fewer blocks than the newest has probably got more by now: a machine was late, or is new.
	for _, a := range r.apps {
		from, blocks := a.read, r.tail.Window(a.name, r.edge-1).Blocks
		for a.glances() && from > a.stepped-a.keep && r.tail.Window(a.name, from-1).Blocks < blocks {
			from--
		}
		again.add(a.name, from, a.read)
		if from < a.read {
			a.tried = min(a.tried, from)
		}
	}
	if err := again.each(read); err != nil {
		return err
	}
	for _, a := range r.apps {
		a.read, a.seen = r.edge, r.edge
		if err := r.glanceAt(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// glanceAt looks at each range that ends with a window that has changed, or after one.
func (r *round) glanceAt(ctx context.Context, a *app) error {
	changed := false
	for w := a.stepped - a.keep; a.glances() && w < r.edge; w++ {
		window := r.tail.Window(a.name, w)
		if changed, window.Changed = changed || window.Changed, false; !changed || w < a.stepped {
			continue
		}
		if err := r.evaluate(ctx, a, w+1, false); err != nil {
			return err
		}
	}
	return nil
}

// settle finds out which windows are complete, and takes the steps that those allow.
func (r *round) settle(ctx context.Context) error {
	young, old := wants{}, wants{}
	for _, a := range r.apps {
		if a.keep > 0 {
			old.add(a.name, a.covered, r.edge-givenUpAge)
			young.add(a.name, max(a.tried, a.covered, r.edge-givenUpAge), r.edge-completeAge)
		}
	}
	// An app whose machines were never collected is not in the dictionary, and shows only in the coverage.
	isNew := func(app string) bool { return r.owns(app) && r.apps[app] == nil }
	if len(young) == 0 {
		young[[2]metric.Window{r.edge - completeAge - 1, r.edge - completeAge}] = nil
	}
	cover := func(apps []string, from, to metric.Window) error {
		found, err := r.tail.Cover(ctx, apps, from, to, isNew)
		r.addApps(found...)
		isNew = nil
		return err
	}
	if err := cmp.Or(young.each(cover), old.each(cover)); err != nil {
		return err
	}
	for _, a := range r.apps {
		if err := r.stepOn(ctx, a); err != nil {
			return err
		}
	}
	return nil
}

// isFinal reports whether a window's coverage is taken as it is.
func (r *round) isFinal(a *app, w metric.Window) bool {
	window := r.tail.Window(a.name, w)
	return !window.Covered.IsZero() && (isComplete(window) || w < metric.WindowAt(window.Covered.Add(-fetched))-givenUpAge)
}

func (r *round) stepOn(ctx context.Context, a *app) error {
	if a.keep == 0 {
		a.startAt(r.edge - completeAge)
		r.tail.Forget(a.name)
		return nil
	}
	for r.isFinal(a, a.covered) {
		a.covered++
	}
	if !r.tail.Window(a.name, r.edge-completeAge-1).Covered.IsZero() {
		a.tried = r.edge - completeAge
	}
	for ; a.stepped < a.covered; a.stepped++ {
		if err := r.evaluate(ctx, a, a.stepped+1, true); err != nil {
			return err
		}
		a.noteWindow(a.stepped, r.tail.Window(a.name, a.stepped))
	}
	r.tail.Trim(a.name, a.stepped-a.keep)
	return r.glanceAt(ctx, a)
}

// evaluate gives the app's monitors the range that ends at a window: as a step if its coverage is final, or else as a glance.
func (r *round) evaluate(ctx context.Context, a *app, end metric.Window, final bool) (err error) {
	var t *traffic // shared by the monitors with one range, which come together
	sum := r.tail.SumTo(a.name, end)
	for _, m := range a.monitors {
		switch last := r.tail.Window(a.name, end-1); {
		case !end.Time().After(m.Saved):
		case m.Fine() && final, m.glances:
			if from := end.Start() - int64(m.Range/time.Second); t == nil || t.from != from {
				if t, err = r.trafficOf(ctx, a, sum, span{metric.WindowOf(from), end}, final); err != nil {
					return err
				}
			}
			if final {
				m.advance(t.judge(m.Condition, m.resources()))
			} else {
				m.glance(t.judge(m.Condition, nil))
			}
		case final && m.watchesCollection():
			m.advance(collectionStep(end.Time(), last.Missing, last.Expected))
		}
	}
	return nil
}

func (r *round) trafficOf(ctx context.Context, a *app, sum *query.Sum, s span, final bool) (t *traffic, err error) {
	t = &traffic{app: a.name, from: s.From.Start(), to: s.To.Start(), complete: final, limits: a.limits}
	for w := s.From; t.complete && w < s.To; w++ {
		t.complete = isComplete(r.tail.Window(a.name, w))
	}
	t.deserted = final && r.tail.Window(a.name, s.To-1).Expected == 0
	t.totals, err = sum.Totals(ctx, s.From)
	return t, err
}
