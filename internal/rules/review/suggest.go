package review

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
)

const (
	// A peak is a spike if it is that many times the ordinary one.
	spikeFactor = 1.5
	// margin allows for bursts within a second, which the log does not show.
	margin = 1.2
	// Without enough days, a suggestion needs that many hours or else minutes, and that many of those make a peak ordinary.
	leastPoints, ordinaryPoints = 6, 3
)

// A Basis says which second a suggestion starts from.
type Basis string

// The bases.
const (
	Ordinary Basis = "ordinary"
	Highest  Basis = "highest"
)

// A Wish is what a suggestion is for.
type Wish struct {
	Resource string
	Basis    Basis
	// Growth is a share: 0.3 is 30% more calls.
	Growth float64
	// Machines is 0 for as many as there were.
	Machines int
}

// A Suggestion is a count for a flow rule, and how it came about.
type Suggestion struct {
	App      string `json:"app"`
	Resource string `json:"resource"`
	Count    int64  `json:"count" doc:"Calls a second on each machine: base, times 1 plus growth, times machinesThen over machines, times margin, rounded up"`
	Shared   bool   `json:"shared,omitempty" doc:"The limit in force is a token server's for all machines together. So is the count, and base is the app's demand"`
	Basis    Basis  `json:"basis" enum:"ordinary,highest"`
	Base     Peak   `json:"base" doc:"The second that it starts from. Of bounds, the upper one is taken"`
	LeftOut  *Peak  `json:"leftOut,omitempty" doc:"The highest spike, which did not set it"`

	Growth       float64  `json:"growth" doc:"0.3 is 30% more calls"`
	MachinesThen float64  `json:"machinesThen" doc:"In the hour of base, on average"`
	Machines     float64  `json:"machines"`
	Margin       float64  `json:"margin"`
	Limit        *float64 `json:"limit,omitempty" doc:"The one in force"`
	Strain       []Strain `json:"strain,omitempty" doc:"Where response time or failures rose with load"`
	Data         Data     `json:"data"`
	Notes        []string `json:"notes" nullable:"false"`
}

// ErrNoCalls reports that a resource had no call in the range.
var ErrNoCalls = errors.New("the resource had no call in that range, so there is nothing to go by")

// Suggest works out a count from the history of the scope's app. It also returns the scope and coverage that it read.
func (r Reviewer) Suggest(ctx context.Context, scope query.Scope, rules Rules, w Wish) (s Suggestion, _ query.Scope, _ *query.Coverage, err error) {
	whole, err := r.series(ctx, scope, w.Resource, func(reading *query.Reading) (query.Grid, error) { return reading.Hours(), nil })
	if err != nil {
		return s, scope, nil, err
	}
	total := whole.points.Total()
	if total.Lines == 0 {
		return s, scope, nil, ErrNoCalls
	}
	// The day around the highest second has the widest range of loads, and all the minutes if there are only a few hours.
	near, err := r.series(ctx, whole.around(total.Demand.At), w.Resource, func(reading *query.Reading) (query.Grid, error) {
		return reading.Grid(reading.StepFor(day/minute + hour/minute))
	})
	if err != nil {
		return s, scope, nil, err
	}
	h := historyOf(whole.scope, whole.coverage)
	rate, limited := rules.index().rates[rule.Logged(w.Resource)]
	s = Suggestion{App: scope.App, Resource: w.Resource, Shared: rate.Shared, Basis: w.Basis, Growth: w.Growth, Margin: margin, Data: h.Data}
	if limited {
		s.Limit = &rate.PerSecond
	}
	demands, ordinary := h.demands(&s.Data, whole, near)
	if len(demands) < ordinary && w.Basis == Ordinary {
		return s, scope, nil, query.Refusal("there is too little data to tell a spike from ordinary traffic: that needs 6 whole minutes. Ask for the highest second as the basis, or wait")
	}
	s.choose(h, append(demands, total.Demand), ordinary, rate, w)
	if near.grid.Step >= hour {
		near = whole
	}
	s.Strain = near.strain()
	s.addNotes()
	s.Notes = append(s.Notes, rules.Notes...)
	reading, err := r.Query.Open(ctx, scope)
	if err != nil {
		return s, scope, nil, err
	}
	defer reading.Close()
	peaks := []*Peak{&s.Base}
	if s.LeftOut != nil {
		peaks = append(peaks, s.LeftOut)
	}
	return s, whole.scope, whole.coverage, nameMachines(ctx, reading, peaks...)
}

// A series is one resource's points.
type series struct {
	scope    query.Scope
	grid     query.Grid
	points   query.Series
	coverage *query.Coverage
}

func (r Reviewer) series(ctx context.Context, scope query.Scope, resource string, cut func(*query.Reading) (query.Grid, error)) (s series, err error) {
	reading, err := r.Query.Open(ctx, scope)
	if err != nil {
		return s, err
	}
	defer reading.Close()
	if s.grid, err = cut(reading); err != nil {
		return s, err
	}
	all, err := reading.Series(ctx, s.grid, rule.Logged(resource))
	if err != nil {
		return s, err
	}
	s.scope, s.points = reading.Scope, all[0]
	s.coverage, err = reading.Coverage(ctx)
	return s, err
}

// around returns up to a day of the hours that have calls.
func (s series) around(second int64) query.Scope {
	scope := query.Scope{App: s.scope.App, From: s.scope.To}
	for i := range s.points {
		if start, seconds := s.grid.Point(i); s.points[i].Lines > 0 && start+seconds > second-day/2 && start < second+day/2 {
			scope.From, scope.To = min(scope.From, start), start+seconds
		}
	}
	return scope
}

// demands returns the demand of each usable day, or else hour, or else minute, and how many of those make a peak
// ordinary. It returns none if there are too few.
func (h history) demands(data *Data, whole, near series) (demands []metric.Demand, ordinary int) {
	from, grid, points := whole, h.grid, h.usable
	switch ordinary = ordinaryPoints; {
	case h.byDays():
		ordinary = quarter(len(points))
	case len(points) < leastPoints:
		from, grid = near, near.scope.Minutes()
		points = usable(grid, near.coverage.Shares(grid))
		if data.Unit, data.Usable = "minutes", len(points); len(points) < leastPoints || near.grid.Step > minute {
			return nil, ordinary
		}
	}
	all := make([]metric.Demand, grid.Len())
	for i := range from.points {
		start, _ := from.grid.Point(i)
		all[start/grid.Step-grid.From/grid.Step].Raise(&from.points[i].Demand)
	}
	for _, point := range points {
		demands = append(demands, all[point])
	}
	return demands, ordinary
}

// choose sets the count. The last of the demands is the range's highest, which may be of a day that is not usable.
func (s *Suggestion) choose(h history, demands []metric.Demand, ordinary int, rate rule.Rate, w Wish) {
	loads := make([]float64, len(demands))
	for i, d := range demands {
		if loads[i] = float64(against(rate, d).Most); w.Machines > 0 && !rate.Shared {
			loads[i] *= h.machinesAt(d.At) / float64(w.Machines)
		}
	}
	ceiling := math.Inf(1)
	if w.Basis == Ordinary {
		// A resource that is seldom called has no ordinary peak to tell its spikes by.
		if level := highest(loads[:len(loads)-1], ordinary); level > 0 {
			ceiling = spikeFactor * level
		} else {
			s.Basis = Highest
		}
	}
	best, top := -1, slices.Index(loads, slices.Max(loads))
	for i, load := range loads {
		if load <= ceiling && (best < 0 || load > loads[best]) {
			best = i
		}
	}
	peak := func(d metric.Demand) Peak {
		if rate.Shared { // its time is that of the busiest machine's second, which may be another
			return Peak{Demand: d.App.Least, DemandAtMost: atMost(d.App)}
		}
		return peakOf(d)
	}
	if loads[top] > loads[best] {
		s.LeftOut = new(peak(demands[top]))
	}
	s.Base, s.MachinesThen = peak(demands[best]), math.Round(h.machinesAt(demands[best].At)*10)/10
	if s.Machines = s.MachinesThen; w.Machines > 0 {
		s.Machines = float64(w.Machines)
	}
	s.Count = roundUp(loads[best] * (1 + w.Growth) * margin)
}

// roundUp keeps two digits, and gives at least 1.
func roundUp(count float64) int64 {
	unit := math.Pow(10, max(0, math.Floor(math.Log10(max(1, count)))-1))
	return int64(max(1, math.Ceil(count/unit-1e-9)*unit))
}

func (s *Suggestion) addNotes() {
	s.Notes = []string{"history shows demand, not capacity: only a load test shows what a machine can take"}
	if s.LeftOut != nil {
		s.Notes = append(s.Notes, fmt.Sprintf("a spike of %d calls a second was left out: to go by it, pick its range, or ask for the highest second as the basis", s.LeftOut.Demand))
	}
	if s.Basis == Ordinary && s.Data.Unit != "days" {
		s.Notes = append(s.Notes, "fewer than 4 whole days are stored, so a daily or weekly peak may be missing, or be taken for a spike")
	}
	if s.Machines > s.MachinesThen && !s.Shared {
		s.Notes = append(s.Notes, "it assumes that more machines take load off the busiest one in proportion")
	}
	for _, strain := range s.Strain {
		if !s.Shared && float64(s.Count) > strain.Load {
			s.Notes = append(s.Notes, fmt.Sprintf("the count is above %s calls a second, the load from which the service has slowed down or failed more", number(strain.Load)))
			break
		}
	}
}
