package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A State says how far an answer can be trusted. If two apply, the higher one wins.
type State uint8

// The states.
const (
	// Complete means that every second of every expected machine is stored. A zero is then really no traffic.
	Complete State = iota
	// Provisional means that some seconds are so new that they may still grow.
	Provisional
	// Unknown means that calls may have gone unseen, or that the time is no longer kept.
	Unknown
	// Incomplete means that seconds of a known machine are missing.
	Incomplete
)

func (s State) String() string {
	return [...]string{"complete", "provisional", "unknown", "incomplete"}[s]
}

// The causes of missing ranges, besides those of gaps.
const (
	CauseNotCollected = "not_collected" // the machine was announced, and its log is not read yet
	CauseNotListening = "not_listening" // a machine may have announced itself unheard
	CauseExpired      = "expired"       // older than the tier is kept
)

const (
	// pullTime is how long after its start a window's block may be on its way.
	pullTime = 20 * time.Second
	// flushTime is how long a window may still gain lines, unless a later line shows that it is final.
	flushTime = time.Minute
)

// A Tally is the coverage of some time. Collected counts those of the expected
// machines that lack nothing in it.
type Tally struct {
	State               State
	Collected, Expected int
}

// Missing is a range that an answer lacks. An empty Machine means all machines of the App, and an empty App
// means all apps.
type Missing struct {
	App, Machine string
	From, To     int64
	Cause        string
	// KnownCollected is set for CauseNotListening if the range has machines, and each was collected all through it.
	// Then only a machine that nobody heard of can be missing.
	KnownCollected bool
}

// Coverage says how complete a reading's answers are.
type Coverage struct {
	Tally
	// Missing is ordered by time.
	Missing []Missing
	// ProvisionalFrom is the first second that may still grow, or 0.
	ProvisionalFrom int64

	scope Scope
	// global has the spans that concern all machines.
	global stateSpans
	// apps has the gaps that concern all machines of an app.
	apps     map[string]stateSpans
	machines map[machineName]stateSpans
}

// stateSpans are the spans in which a machine is expected, and the spans in each state other than Complete.
type stateSpans struct {
	expected spans
	states   [Incomplete + 1]spans
}

// Coverage returns the coverage of the reading's answers. It also holds for later queries, which can only see
// more data.
func (r *Reading) Coverage(ctx context.Context) (*Coverage, error) {
	records, err := r.records(ctx)
	if err != nil {
		return nil, err
	}
	c := &Coverage{scope: r.Scope, apps: map[string]stateSpans{}, machines: make(map[machineName]stateSpans, len(records))}
	all, now := r.windows(), metric.WindowAt(r.now)
	kept, due := span{max(all.from, r.keptFrom), all.to}, metric.WindowAt(r.now.Add(-pullTime))+1

	heard, pending := listened(r.presence.listenings, r.now)
	notListening := spans{kept}.within(span{0, now}).without(slices.Concat(heard, pending).joined())
	expired := spans{all}.within(span{0, r.keptFrom})
	for _, s := range notListening {
		missing := c.missing(machineName{}, s, CauseNotListening)
		missing.KnownCollected = collectedThroughout(records, s, heard)
		c.Missing = append(c.Missing, missing)
	}
	c.report(machineName{}, expired, CauseExpired)
	c.global.states[Unknown] = slices.Concat(expired, notListening)
	c.global.states[Provisional] = append(pending, span{now, math.MaxInt64}).within(all)

	for name, m := range records {
		var (
			gaps spans
			v    stateSpans
		)
		for _, gap := range m.gaps {
			inside := spans{{gap.From, gap.To}}.within(kept)
			c.report(name, inside, string(gap.Cause))
			if gap.Cause == store.GapFirstSecond {
				v.states[Unknown] = append(v.states[Unknown], inside...)
			} else {
				gaps = append(gaps, inside...)
			}
		}
		if name.address == "" {
			v.states[Incomplete] = gaps
			c.apps[name.app] = v
			continue
		}
		v.expected = slices.Concat(m.stays, m.collected, gaps, v.states[Unknown]).joined().within(kept)
		overdue := v.expected.within(span{0, due}).without(slices.Concat(m.collected, gaps, v.states[Unknown]).joined())
		c.report(name, overdue, CauseNotCollected)
		v.states[Incomplete] = slices.Concat(gaps, overdue)
		unsettled := span{max(m.settled, metric.WindowAt(r.now.Add(-flushTime))), math.MaxInt64}
		uncollected := slices.Concat(v.expected, m.possible.within(kept)).joined().without(m.collected.joined())
		v.states[Provisional] = slices.Concat(v.expected.within(unsettled), uncollected).joined().without(v.states[Incomplete].joined())
		if len(v.expected) > 0 || len(v.states[Provisional]) > 0 {
			c.machines[name] = v
		}
	}
	c.finish()
	return c, nil
}

func (c *Coverage) report(name machineName, missing spans, cause string) {
	for _, s := range missing {
		c.Missing = append(c.Missing, c.missing(name, s, cause))
	}
}

func (c *Coverage) missing(name machineName, s span, cause string) Missing {
	return Missing{App: name.app, Machine: name.address, From: max(s.from.Start(), c.scope.From), To: min(s.to.Start(), c.scope.To), Cause: cause}
}

func (c *Coverage) finish() {
	c.Tally = c.Points(c.scope.Whole())[0]
	slices.SortFunc(c.Missing, func(a, b Missing) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.App, b.App), cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.To, b.To), cmp.Compare(a.Cause, b.Cause))
	})
	provisional := slices.Clone(c.global.states[Provisional])
	for _, v := range c.machines {
		provisional = append(provisional, v.states[Provisional]...)
	}
	provisional = provisional.joined()
	if len(provisional) > 0 {
		c.ProvisionalFrom = max(provisional[0].from.Start(), c.scope.From)
	}
}

// Machines returns the sorted ip:port of an app's expected machines.
func (c *Coverage) Machines(app string) (addresses []string) {
	for name, v := range c.machines {
		if name.app == app && len(v.expected) > 0 {
			addresses = append(addresses, name.address)
		}
	}
	slices.Sort(addresses)
	return addresses
}

// Points returns the tally of each point.
func (c *Coverage) Points(grid Grid) []Tally {
	t := newTallies(grid, c.global)
	for _, v := range c.apps {
		t.addStates(v)
	}
	for _, v := range c.machines {
		t.addMachine(v)
	}
	return t.points()
}

// Apps returns the tally over the whole range of each app that has an expected machine.
func (c *Coverage) Apps() map[string]Tally {
	apps := map[string]Tally{}
	for app, points := range c.AppPoints(c.scope.Whole()) {
		apps[app] = points[0]
	}
	return apps
}

// AppPoints is Points for each app that has an expected machine.
func (c *Coverage) AppPoints(grid Grid) map[string][]Tally {
	byApp, apps := map[string]*tallies{}, map[string][]Tally{}
	for name, v := range c.machines {
		if byApp[name.app] == nil {
			byApp[name.app] = newTallies(grid, c.global, c.apps[name.app])
		}
		byApp[name.app].addMachine(v)
	}
	for app, t := range byApp {
		apps[app] = t.points()
	}
	return apps
}

// MachinePoints is Points for one machine.
func (c *Coverage) MachinePoints(grid Grid, app, address string) []Tally {
	t := newTallies(grid, c.global, c.apps[app])
	t.addMachine(c.machines[machineName{app, address}])
	return t.points()
}

// Together returns the tally and the missing ranges of several apps' coverages of one range. It has no points.
func Together(apps []*Coverage) *Coverage {
	c, listed := new(Coverage), map[Missing]bool{}
	for _, app := range apps {
		c.Tally = Tally{max(c.State, app.State), c.Collected + app.Collected, c.Expected + app.Expected}
		if app.ProvisionalFrom != 0 {
			c.ProvisionalFrom = min(cmp.Or(c.ProvisionalFrom, app.ProvisionalFrom), app.ProvisionalFrom)
		}
		for _, m := range app.Missing {
			if m.KnownCollected = m.KnownCollected && len(apps) == 1; !listed[m] {
				c.Missing, listed[m] = append(c.Missing, m), true
			}
		}
	}
	slices.SortStableFunc(c.Missing, func(a, b Missing) int { return cmp.Compare(a.From, b.From) })
	return c
}
