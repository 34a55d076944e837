package review

import (
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/metric"
)

const (
	// Points are sorted into that many bands of load. A band counts if it has that many points, of that many calls each.
	bands, leastBandPoints, leastPointCalls = 10, 3, 20
)

// A Strain says from what load response time or failures were higher.
type Strain struct {
	Measure string    `json:"measure" enum:"rt,exception_ratio"`
	Load    float64   `json:"load" doc:"The most calls that one machine let through in a second, in a point of stepSeconds"`
	Below   float64   `json:"below" doc:"The measure's median at the lowest loads"`
	Above   float64   `json:"above" doc:"Its median from that load on"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Step    int64     `json:"stepSeconds"`
	Message string    `json:"message"`
}

// A reading is a measure at one load.
type reading struct{ load, value float64 }

func (s series) strain() (all []Strain) {
	shares := s.coverage.Shares(s.grid)
	find := func(measure string, of func(*metric.Summary) float64, raised func(usual float64) float64) (Strain, bool) {
		var readings []reading
		for i := range s.points {
			if point := &s.points[i]; point.Success >= leastPointCalls && shares[i].Stored >= usableShare {
				readings = append(readings, reading{float64(point.MachinePeak.Pass), of(point)})
			}
		}
		found, has := rise(readings, raised)
		found.Measure, found.From, found.To, found.Step = measure, time.Unix(s.grid.From, 0).UTC(), time.Unix(s.grid.To, 0).UTC(), s.grid.Step
		return found, has
	}
	if found, has := find("rt", (*metric.Summary).RT, func(usual float64) float64 { return 1.5*usual + 2 }); has {
		found.Message = fmt.Sprintf("from about %s calls a second on a machine, the response time was %.0f ms, against %.0f ms at low load", number(found.Load), found.Above, found.Below)
		all = append(all, found)
	}
	failures := func(s *metric.Summary) float64 { return float64(s.Exception) / float64(s.Success) }
	if found, has := find("exception_ratio", failures, func(usual float64) float64 { return 2*usual + 0.01 }); has {
		found.Message = fmt.Sprintf("from about %s calls a second on a machine, %s%% of the calls failed, against %s%% at low load", number(found.Load), number(100*found.Above), number(100*found.Below))
		all = append(all, found)
	}
	return all
}

// rise finds the lowest band of load from which each band's median is raised above that of the lowest bands.
// Medians keep an incident that had another cause from counting.
func rise(readings []reading, raised func(usual float64) float64) (s Strain, found bool) {
	var highest float64
	for _, r := range readings {
		highest = max(highest, r.load)
	}
	byBand := make([][]reading, bands)
	for i := 0; highest > 0 && i < len(readings); i++ {
		band := min(bands-1, int(readings[i].load/highest*bands))
		byBand[band] = append(byBand[band], readings[i])
	}
	middle := func(some ...[]reading) float64 {
		var values []float64
		for _, r := range slices.Concat(some...) {
			values = append(values, r.value)
		}
		return median(values)
	}
	if byBand = slices.DeleteFunc(byBand, func(b []reading) bool { return len(b) < leastBandPoints }); len(byBand) < 2 {
		return s, false
	}
	first := len(byBand)
	s.Below = middle(byBand[:(len(byBand)+2)/3]...)
	for first > 1 && middle(byBand[first-1]) >= raised(s.Below) {
		first--
	}
	if first == len(byBand) {
		return s, false
	}
	s.Load, s.Above = highest, middle(byBand[first:]...)
	for _, r := range byBand[first] {
		if r.value >= raised(s.Below) {
			s.Load = min(s.Load, r.load)
		}
	}
	return s, true
}
