package live

import (
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/metric"
)

// A reading is the workers' answers to one query, added up.
type reading struct {
	points []point
	sums   map[sample]fetcher.LiveSum
}

type sample struct {
	resource string
	second   int64
}

func newReading(query fetcher.LiveQuery, reports []fetcher.LiveReport, points []point) reading {
	r := reading{points, map[sample]fetcher.LiveSum{}}
	for _, report := range reports {
		for _, sum := range report.Sums {
			key := sample{query.Resources[sum.Resource], sum.Second}
			sum.Add(r.sums[key])
			r.sums[key] = sum
		}
	}
	return r
}

// message returns what a watcher of the resources is told. It leaves out metric.OverflowName, since only the
// dictionary knows which names are in that.
func (r reading) message(resources []string) api.Live {
	m := api.Live{Times: make([]int64, len(r.points)), Points: make([]api.Tally, len(r.points)), Series: []api.LiveSeries{}}
	for i, p := range r.points {
		m.Times[i], m.Points[i] = p.second, p.Tally
	}
	for _, resource := range resources {
		if resource != metric.OverflowName {
			m.Series = append(m.Series, r.series(resource))
		}
	}
	return m
}

var measures = map[string]func(fetcher.LiveSum) float64{
	"pass":              func(s fetcher.LiveSum) float64 { return float64(s.Pass) },
	"block":             func(s fetcher.LiveSum) float64 { return float64(s.Block) },
	"success":           func(s fetcher.LiveSum) float64 { return float64(s.Success) },
	"exception":         func(s fetcher.LiveSum) float64 { return float64(s.Exception) },
	"rt":                func(s fetcher.LiveSum) float64 { return metric.Values{Success: s.Success, TotalRT: s.TotalRT}.RT() },
	"machine_peak_pass": func(s fetcher.LiveSum) float64 { return float64(s.MachinePeakPass) },
}

func (r reading) series(resource string) api.LiveSeries {
	series := api.LiveSeries{Resource: resource, Values: make(map[string][]float64, len(measures))}
	sums := make([]fetcher.LiveSum, len(r.points))
	for i, p := range r.points {
		sums[i] = r.sums[sample{resource, p.second}]
	}
	for name, of := range measures {
		values := make([]float64, len(sums))
		for i, sum := range sums {
			values[i] = of(sum)
		}
		series.Values[name] = values
	}
	return series
}
