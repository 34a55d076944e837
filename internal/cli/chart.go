package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/api"
)

// maxJoinedPoints bounds the memory for a table or JSON, which are printed at the end.
const maxJoinedPoints = 1_000_000

// A chartJoiner joins the charts of consecutive time ranges into one.
type chartJoiner struct {
	api.Chart
	points  int
	indexOf map[[2]string]int // in Series, by resource and machine
	// idle[i] is the state to show at point i for a machine that has no series in that piece of the range.
	idle []api.CoverageState
}

func newChartJoiner() *chartJoiner {
	return &chartJoiner{Chart: api.Chart{Series: []api.Series{}}, indexOf: map[[2]string]int{}}
}

func (j *chartJoiner) add(piece api.Chart) error {
	j.App, j.Step, j.Measures = piece.App, piece.Step, piece.Measures
	extend(&j.Period, piece.Period)
	for _, s := range piece.Series {
		at, seen := j.indexOf[[2]string{s.Resource, s.Machine}]
		if !seen {
			at, j.indexOf[[2]string{s.Resource, s.Machine}] = len(j.Series), len(j.Series)
			j.Series = append(j.Series, api.Series{Resource: s.Resource, Machine: s.Machine, Values: map[string]api.Points{}})
			j.pad(&j.Series[at], s.States != nil)
		}
		if into := &j.Series[at]; len(into.Values[j.Measures[0]]) == len(j.Times) { // false for a resource that was named twice
			into.Hostname = cmp.Or(s.Hostname, into.Hostname)
			into.States, into.Total = append(into.States, s.States...), addMeasures(j.Period, into.Total, s.Total)
			for measure, values := range s.Values {
				into.Values[measure] = append(into.Values[measure], values...)
			}
		}
	}
	j.Times, j.Points = append(j.Times, piece.Times...), append(j.Points, piece.Points...)
	for _, point := range piece.Points {
		if point.State == api.Incomplete {
			point.State = api.Complete // the missing data is another machine's
		}
		j.idle = append(j.idle, point.State)
	}
	for i := range j.Series {
		j.pad(&j.Series[i], j.Series[i].States != nil)
	}
	j.points = len(j.Times) * len(j.Series)
	if j.points > maxJoinedPoints {
		return BadUsage.Errorf("the answer has over %d points: use --csv, which has no limit, or a longer --step", maxJoinedPoints)
	}
	return nil
}

// pad fills a series with empty points up to the chart's length, for the time before its machine arrived or after it
// left.
func (j *chartJoiner) pad(s *api.Series, hasStates bool) {
	if hasStates {
		s.States = append(s.States, j.idle[len(s.States):]...)
	}
	for _, measure := range j.Measures {
		s.Values[measure] = append(s.Values[measure], make([]*float64, len(j.Times)-len(s.Values[measure]))...)
	}
}

func (j *chartJoiner) finish() api.Chart {
	for i := range j.Series {
		j.Series[i].Total = addMeasures(j.Period, j.Series[i].Total) // rates are over the whole range
	}
	slices.SortStableFunc(j.Series, func(a, b api.Series) int { return cmp.Compare(a.Machine, b.Machine) })
	return j.Chart
}

// chartTable has each series in turn, with its total.
func chartTable(chart api.Chart, zone *time.Location) table {
	columns := measureColumns(chart.Measures)
	rows := columns.header("TIME", "RESOURCE", "STATE", "MACHINES")
	for _, s := range chart.Series {
		name, worst := cmp.Or(s.Resource, "(all)"), api.Complete
		machines := machinesCell
		if s.Machine != "" {
			rows[0][3], machines = "MACHINE", func(api.Tally) string { return s.Machine }
		}
		for i, second := range chart.Times {
			state := chart.StateOf(s, i)
			worst = worseState(worst, state)
			row := []string{time.Unix(second, 0).In(zone).Format(time.DateTime), name, string(state), machines(chart.Points[i])}
			for _, measure := range columns {
				switch value := s.Values[measure][i]; {
				case value != nil:
					row = append(row, measureCell(measure, *value, lacksData(state)))
				case lacksData(state):
					row = append(row, "?")
				default:
					row = append(row, "")
				}
			}
			rows.add(row...)
		}
		rows.add(columns.cells(s.Total, lacksData(worst), "total", name, string(worst), machines(chart.Coverage.Tally))...)
	}
	return rows
}
