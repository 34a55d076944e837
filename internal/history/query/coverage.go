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

// A State says how far an answer can be trusted. Of two that apply, the later one here holds.
type State uint8

// The states.
const (
	// Complete has every expected machine's every second. A zero means no traffic.
	Complete State = iota
	// Provisional has seconds so new that they may still grow.
	Provisional
	// Unknown has time in which calls may have gone unseen, or that is no longer kept.
	Unknown
	// Incomplete lacks seconds of a machine that was there.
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
	// flushTime is how long a window that nothing has settled may still gain lines.
	flushTime = time.Minute
)

// A Tally is the coverage of some time. Collected counts those of the expected
// machines that lack nothing in it.
type Tally struct {
	State               State
	Collected, Expected int
}

// Missing is a range that an answer lacks. Without a Machine it is about all of the
// App's, and without an App about everything.
type Missing struct {
	App, Machine string
	From, To     int64
	Cause        string
}

// Coverage says how complete a reading's answers are.
type Coverage struct {
	Tally
	// Missing is ordered by time.
	Missing []Missing
	// ProvisionalFrom is the first second that may still grow, or 0.
	ProvisionalFrom int64

	scope Scope
	// everyone's spans concern all machines.
	everyone verdict
	// apps have the gaps that concern all machines of one.
	apps     map[string]verdict
	machines map[machineName]verdict
}

// A verdict has the spans in which a machine is expected, and those in each state but Complete.
type verdict struct {
	expected spans
	states   [Incomplete + 1]spans
}

// Coverage is for what the reading has answered so far, and will answer.
func (r *Reading) Coverage(ctx context.Context) (*Coverage, error) {
	records, err := r.records(ctx)
	if err != nil {
		return nil, err
	}
	c := &Coverage{scope: r.Scope, apps: map[string]verdict{}, machines: make(map[machineName]verdict, len(records))}
	all, now := r.windows(), metric.WindowAt(r.now)
	kept, due := span{max(all.from, r.kept), all.to}, metric.WindowAt(r.now.Add(-pullTime))+1

	heard, awaited := listened(r.facts.listenings, r.now)
	deaf := spans{kept}.within(span{0, now}).without(slices.Concat(heard, awaited).joined())
	expired := spans{all}.within(span{0, r.kept})
	c.report(machineName{}, deaf, CauseNotListening)
	c.report(machineName{}, expired, CauseExpired)
	c.everyone.states[Unknown] = slices.Concat(expired, deaf)
	c.everyone.states[Provisional] = append(awaited, span{now, math.MaxInt64}).within(all)

	for name, m := range records {
		var (
			gaps spans
			v    verdict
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
		uncollected := slices.Concat(v.expected, m.perhaps.within(kept)).joined().without(m.collected.joined())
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
		c.Missing = append(c.Missing, Missing{name.app, name.address, max(s.from.Start(), c.scope.From), min(s.to.Start(), c.scope.To), cause})
	}
}

func (c *Coverage) finish() {
	c.Tally = c.Points(c.scope.Whole())[0]
	slices.SortFunc(c.Missing, func(a, b Missing) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.App, b.App), cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.To, b.To), cmp.Compare(a.Cause, b.Cause))
	})
	provisional := slices.Clone(c.everyone.states[Provisional])
	for _, v := range c.machines {
		provisional = append(provisional, v.states[Provisional]...)
	}
	if provisional = provisional.joined(); len(provisional) > 0 {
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
	t := newTallies(grid, c.everyone)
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
	byApp, apps := map[string]*tallies{}, map[string]Tally{}
	for name, v := range c.machines {
		if byApp[name.app] == nil {
			byApp[name.app] = newTallies(c.scope.Whole(), c.everyone, c.apps[name.app])
		}
		byApp[name.app].addMachine(v)
	}
	for app, t := range byApp {
		apps[app] = t.points()[0]
	}
	return apps
}

// MachinePoints is Points for one machine.
func (c *Coverage) MachinePoints(grid Grid, app, address string) []Tally {
	t := newTallies(grid, c.everyone, c.apps[app])
	t.addMachine(c.machines[machineName{app, address}])
	return t.points()
}
