// Package review joins an app's one-second demand with its limits, says which limits are wrong, and suggests others.
// docs/review.md has the method.
package review

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
)

const (
	minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	// MaxDays bounds the range.
	MaxDays = 366
	// leastEarlier is the share of the earlier period that must be stored for a change to be given.
	leastEarlier = 0.5
)

// A Reviewer is safe for concurrent use.
type Reviewer struct {
	Query *query.Engine
	// Rules returns the rules that are in force in an app now.
	Rules func(ctx context.Context, app string) (Rules, error)
}

// A Peak is the most calls, passed and blocked, that one machine had in one second.
type Peak struct {
	Demand        int64     `json:"demand" doc:"The most calls, passed and blocked, of one machine in one second. With demandAtMost, a lower bound"`
	DemandAtMost  int64     `json:"demandAtMost,omitempty" doc:"Present where older data gives only bounds"`
	At            time.Time `json:"at,omitzero" doc:"The first second with that demand"`
	WithinSeconds int64     `json:"withinSeconds,omitempty" doc:"Present where older data says only that it was in so many seconds from at"`
	Machine       string    `json:"machine,omitempty" doc:"As ip:port. Absent where older data does not say"`

	machine uint32
}

func peakOf(d metric.Demand) Peak {
	p := Peak{Demand: d.Machine.Least, DemandAtMost: atMost(d.Machine), machine: d.Busiest}
	if d.Seconds > 0 {
		p.At = time.Unix(d.At, 0).UTC()
	}
	if d.Seconds > 1 {
		p.WithinSeconds = int64(d.Seconds)
	}
	return p
}

func atMost(b metric.Bounds) int64 {
	if b.Exact() {
		return 0
	}
	return b.Most
}

// A Resource is one resource's demand beside its limit.
type Resource struct {
	App      string `json:"app"`
	Resource string `json:"resource"`
	Calls    int64  `json:"calls" doc:"Passed and blocked, on all machines"`
	Blocked  int64  `json:"blocked"`
	Peak
	Limit        *float64 `json:"limit,omitempty" doc:"The lowest that is in force now, in calls a second. Absent if there is none, or the app's rules are unknown"`
	SharedDemand int64    `json:"sharedDemand,omitempty" doc:"Present if a token server counts the limit for all machines together: their most calls in one second, at most"`
	Headroom     *float64 `json:"headroom,omitempty" doc:"The share of the limit that the demand left unused, at least. It is negative if the demand was higher"`
	Change       *float64 `json:"change,omitempty" doc:"Of the demand since the period before, at least: 0.2 is a fifth more. Absent if that had no call, or too little data"`
	ChangeAtMost *float64 `json:"changeAtMost,omitempty" doc:"Present where older data gives only bounds"`
	Findings     []Kind   `json:"findings,omitempty"`
}

// Data says how much data lies behind a review or a finding.
type Data struct {
	State  string  `json:"state" enum:"complete,provisional,unknown,incomplete" doc:"Of the whole range"`
	Stored float64 `json:"stored" doc:"The share of the range, and of its machines, that is stored: 0 to 1"`
	Usable int     `json:"usable" doc:"How many whole days or hours are stored to 90% or more"`
	Unit   string  `json:"unit" enum:"days,hours,minutes"`
}

// An App is what a review says of an app as a whole.
type App struct {
	App        string   `json:"app"`
	Data       Data     `json:"data"`
	RulesKnown bool     `json:"rulesKnown" doc:"False if no machine could say which rules are in force"`
	Notes      []string `json:"notes,omitempty" doc:"Why findings or figures may be missing"`
}

// A Review is of one app.
type Review struct {
	App
	// Scope is the range that was read.
	Scope     query.Scope
	Coverage  *query.Coverage
	Resources []Resource
	Findings  []Finding
}

// Align widens a range of a day or more to start on an hour, since older data has only hours.
func Align(scope query.Scope) (query.Scope, error) {
	if scope.Seconds() > MaxDays*day+hour {
		return scope, query.Refusal("a review can cover up to 366 days: shorten the range")
	}
	if scope.Seconds() >= day {
		scope.From -= scope.From % hour
	}
	return scope, nil
}

// Review reviews the scope's app.
func (r Reviewer) Review(ctx context.Context, scope query.Scope, rules Rules) (Review, error) {
	earlier, err := r.earlier(ctx, scope)
	if err != nil {
		return Review{}, err
	}
	reading, err := r.Query.Open(ctx, scope)
	if err != nil {
		return Review{}, err
	}
	defer reading.Close()
	coverage, err := reading.Coverage(ctx)
	if err != nil {
		return Review{}, err
	}
	h := historyOf(reading.Scope, coverage)
	loads, err := reading.Loads(ctx, h.grid)
	if err != nil {
		return Review{}, err
	}
	review := Review{App: App{App: scope.App, Data: h.Data, RulesKnown: rules.Lists != nil, Notes: slices.Concat(rules.Notes, h.notes())}, Scope: reading.Scope, Coverage: coverage}
	if earlier == nil {
		review.Notes = append(review.Notes, "the period before has too little data, so no change is given")
	}
	limits := rules.index()
	if review.RulesKnown {
		review.Findings = h.findings(scope.App, loads, limits)
	}
	review.list(loads, limits, earlier)
	return review, review.nameMachines(ctx, reading)
}

// earlier returns each resource's demand in the period before the scope, or nil if too little of that is stored.
func (r Reviewer) earlier(ctx context.Context, scope query.Scope) (map[string]metric.Bounds, error) {
	length := scope.Seconds()
	if length >= day {
		length -= length % hour
	}
	if scope.From, scope.To = scope.From-length, scope.From; scope.From < 0 {
		return nil, nil
	}
	reading, err := r.Query.Open(ctx, scope)
	if err != nil {
		return nil, err
	}
	defer reading.Close()
	totals, err := reading.Totals(ctx)
	if err != nil {
		return nil, err
	}
	coverage, err := reading.Coverage(ctx)
	if err != nil || historyOf(reading.Scope, coverage).Stored < leastEarlier {
		return nil, err
	}
	demands := make(map[string]metric.Bounds, len(totals))
	for _, t := range totals {
		demands[t.Resource] = t.Demand.Machine
	}
	return demands, nil
}

// list fills in the resources: those with calls, and those that only a limit names.
func (r *Review) list(loads []query.Load, limits limits, earlier map[string]metric.Bounds) {
	found, listed := map[string][]Kind{}, map[string]bool{}
	for _, f := range r.Findings {
		if !slices.Contains(found[f.Resource], f.Kind) {
			found[f.Resource] = append(found[f.Resource], f.Kind)
		}
	}
	add := func(name string, s *metric.Summary) {
		row := Resource{App: r.App.App, Resource: name, Calls: s.Pass + s.Block, Blocked: s.Block, Peak: peakOf(s.Demand), Findings: found[name]}
		if rate, limited := limits.rates[name]; limited {
			row.setLimit(rate, s.Demand)
		}
		if before, now := earlier[name], s.Demand.Machine; before.Least > 0 {
			if row.Change = new(float64(now.Least)/float64(before.Most) - 1); !before.Exact() || !now.Exact() {
				row.ChangeAtMost = new(float64(now.Most)/float64(before.Least) - 1)
			}
		}
		r.Resources, listed[name] = append(r.Resources, row), true
	}
	for _, load := range loads {
		add(load.Resource, load.Summary)
	}
	for _, u := range limits.named {
		// A row of zeros is true only of time that is stored.
		if !listed[u.logged] && (found[u.logged] != nil || r.Coverage.State <= query.Provisional) {
			add(u.logged, new(metric.Summary))
		}
	}
}

func (r *Resource) setLimit(rate rule.Rate, d metric.Demand) {
	if r.Limit = &rate.PerSecond; rate.Shared {
		r.SharedDemand = d.App.Most
	}
	if rate.PerSecond > 0 {
		r.Headroom = new(1 - float64(against(rate, d).Most)/rate.PerSecond)
	}
}

// against returns the demand that a limit applies to. Only a token server's is of the app's sum.
func against(rate rule.Rate, d metric.Demand) metric.Bounds {
	if rate.Shared {
		return d.App
	}
	return d.Machine
}

func (r *Review) nameMachines(ctx context.Context, reading *query.Reading) error {
	var peaks []*Peak
	for i := range r.Resources {
		peaks = append(peaks, &r.Resources[i].Peak)
	}
	for i := range r.Findings {
		peaks = append(peaks, &r.Findings[i].Peak)
	}
	return nameMachines(ctx, reading, peaks...)
}

func nameMachines(ctx context.Context, reading *query.Reading, peaks ...*Peak) error {
	var ids []uint32
	for _, p := range peaks {
		if p.machine != 0 {
			ids = append(ids, p.machine)
		}
	}
	addresses, err := reading.MachineNames(ctx, slices.Compact(slices.Sorted(slices.Values(ids)))...)
	for _, p := range peaks {
		p.Machine = addresses[p.machine]
	}
	return err
}

// WorstFirst orders findings.
func WorstFirst(a, b Finding) int {
	return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.weight, a.weight), cmp.Compare(a.App, b.App), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.RuleKind, b.RuleKind))
}
