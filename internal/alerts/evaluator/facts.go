package evaluator

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// factsTimeout is the most that finding out the facts may delay a message. What is not known by then is left out.
	factsTimeout = 1500 * time.Millisecond
	factsAtOnce  = 8
	// justBefore is how far back a change of rules or a new machine is worth telling.
	justBefore    = 15 * time.Minute
	machinesNamed = 5
)

// addFacts completes the facts of the incidents that the coordinator does not have yet.
func (r *round) addFacts(ctx context.Context, apps []*app) {
	ctx, cancel := context.WithTimeout(ctx, factsTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(factsAtOnce)
	for _, a := range apps {
		group.Go(func() error {
			inquiry := newInquiry(ctx, r.config, a.name, r.now)
			for _, m := range a.monitors {
				for _, open := range m.incidents() {
					if !a.recorded[open.ID] && ctx.Err() == nil {
						inquiry.complete(m.Condition, open)
					}
				}
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
}

// An inquiry asks each question about one app at most once.
type inquiry struct {
	Config
	ctx      context.Context
	app      string
	now      time.Time
	stays    func() []store.Stay // by arrival
	change   func() *incident.RuleChange
	problems func() map[string]fetcher.Problem
	held     map[string]heldRates // by the ip:port that was asked for
}

type heldRates struct {
	rates   map[string]rule.Rate
	machine string
}

func newInquiry(ctx context.Context, config Config, app string, now time.Time) *inquiry {
	return &inquiry{
		Config: config, ctx: ctx, app: app, now: now, held: map[string]heldRates{},
		change:   sync.OnceValue(func() *incident.RuleChange { return lastChange(ctx, config.Fleet, app, now.Add(-justBefore)) }),
		problems: sync.OnceValue(func() map[string]fetcher.Problem { return config.Fleet.Problems(ctx, app) }),
		stays: sync.OnceValue(func() []store.Stay {
			stays, _ := store.AppStays(ctx, config.Store, app, now.Add(-justBefore))
			slices.SortFunc(stays, func(a, b store.Stay) int { return a.Arrived.Compare(b.Arrived) })
			return stays
		}),
	}
}

func (q *inquiry) complete(c *alertbook.Condition, i *incident.Incident) {
	f := &i.Facts
	switch {
	case i.Others, i.Watch == incident.Expiry:
		return
	case i.Watch == incident.Collection:
		f.Machines = []string{q.nameOf(i.Machine)}
		problem, known := q.problems()[i.Machine]
		if !known && f.Cause == query.CauseNotCollected {
			problem = fetcher.Problem{Message: "no worker has read its log", Fix: "Look at the Machines page, or run: muster doctor"}
		}
		f.Cause, f.Fix = cmp.Or(problem.Message, f.Cause), problem.Fix
	case f.Traffic != nil:
		f.RuleChange, f.Arrivals = q.change(), q.arrivals()
		q.addLimit(c, i, q.addMachines(c, i))
	default:
		f.RuleChange = q.change()
	}
}

func (q *inquiry) nameOf(address string) string {
	for _, stay := range slices.Backward(q.stays()) {
		if stay.Address.String() == address {
			return cmp.Or(stay.Hostname, address)
		}
	}
	return address
}

func (q *inquiry) arrivals() *incident.Arrivals {
	stays := q.stays()
	at := slices.IndexFunc(stays, func(s store.Stay) bool { return q.now.Sub(s.Arrived) < justBefore })
	if at < 0 {
		return nil
	}
	latest := stays[len(stays)-1]
	return &incident.Arrivals{Count: len(stays) - at, Latest: q.nameOf(latest.Address.String()), Time: latest.Arrived.UTC().Truncate(time.Second)}
}

// addMachines finds out which machines are concerned, and returns the worst one's ip:port, or "".
func (q *inquiry) addMachines(c *alertbook.Condition, i *incident.Incident) string {
	t := i.Facts.Traffic
	reading, err := q.Query.Open(q.ctx, query.Scope{App: q.app, From: max(t.From.Unix(), t.To.Add(-alertbook.LongestFine).Unix()), To: t.To.Unix()})
	if err != nil {
		return ""
	}
	defer reading.Close()
	series, err := reading.ByMachine(q.ctx, reading.Whole(), i.Resource)
	if err != nil {
		return ""
	}
	type share struct {
		address string
		blame   int64
	}
	var shares []share
	for address, own := range series {
		if blame := blameOf(c, i, new(own.Total()), reading.Seconds()); blame > 0 {
			shares = append(shares, share{address, blame})
		}
	}
	if len(shares) == 0 {
		return ""
	}
	slices.SortFunc(shares, func(a, b share) int { return cmp.Or(cmp.Compare(b.blame, a.blame), cmp.Compare(a.address, b.address)) })
	present := map[netip.AddrPort]bool{}
	for _, stay := range q.stays() {
		if stay.Departed.IsZero() || stay.Departed.After(t.From) {
			present[stay.Address] = true
		}
	}
	i.Facts.Affected, i.Facts.Expected, i.Facts.Machines = len(shares), max(len(present), len(series)), nil
	for _, s := range shares[:min(len(shares), machinesNamed)] {
		i.Facts.Machines = append(i.Facts.Machines, q.nameOf(s.address))
	}
	return shares[0].address
}

// blameOf says how much one machine's calls add to an incident, or 0 if the machine is not concerned.
func blameOf(c *alertbook.Condition, i *incident.Incident, s *metric.Summary, seconds int64) int64 {
	switch t := i.Facts.Traffic; {
	case t.Block > 0 && c.Uses("block", "block_ratio", "peak_block", "machine_peak_block"):
		return s.Block
	case t.Exception > 0 && c.Uses("exception", "exception_ratio", "peak_exception"):
		return s.Exception
	case c.Uses(alertbook.LimitRatio) && s.Peak.Pass*10 >= t.MachinePeakPass*9:
		return s.Peak.Pass
	case c.Uses("rt", "peak_rt") && !c.UsesLastWeek() && !c.Uses(alertbook.LimitRatio):
		// The counts are the app's, so only the response times are the machine's.
		own := expr.Subject{App: i.App, Resource: i.Resource, Bounds: func(m metric.Measure) (low, high float64) {
			if m.Name != "rt" && m.Name != "peak_rt" {
				return 0, infinity
			}
			return atLeast(m.Of(s, seconds), true)
		}}
		if c.Expression.Decide(&own) != expr.False {
			return 1 + int64(s.RT())
		}
	}
	return 0
}

func (q *inquiry) addLimit(c *alertbook.Condition, i *incident.Incident, machine string) {
	if i.Resource == "" {
		return
	}
	held, asked := q.held[machine]
	if !asked {
		held.rates, held.machine, _ = q.Fleet.Rates(q.ctx, q.app, machine) // without them the message names no limit
		q.held[machine] = held
	}
	// That there is no limit is worth telling only where calls are blocked all the same.
	if rate, found := held.rates[i.Resource]; found || held.rates != nil && i.Facts.Traffic.Block > 0 && c.Uses("block", "block_ratio") {
		i.Facts.Limit = &incident.Limit{Machine: held.machine, Found: found, PerSecond: rate.PerSecond, Shared: rate.Shared}
	}
}
