package review

import (
	"fmt"
	"math"
	"slices"

	"github.com/muster-metrics/muster/internal/history/query"
)

const (
	// usableShare is how much of a day or an hour must be stored for its peak to count as that of the whole of it.
	usableShare = 0.9
	// Findings go by days if that many are usable, and else by hours if that many are.
	leastDays, leastHours = 4, 20
	// A finding that something did not happen needs a week, since some traffic comes only once in that.
	week = 7
)

// A history is an app's range cut into days or hours.
type history struct {
	Data
	grid query.Grid
	// usable has the points that are whole and stored, in order.
	usable []int
	// hours has the share of each of the range's hours.
	hours    []query.Share
	hourGrid query.Grid
}

func historyOf(scope query.Scope, coverage *query.Coverage) history {
	h := history{Data: Data{State: coverage.State.String(), Unit: "days"}, grid: scope.Days(), hourGrid: scope.Hours()}
	h.hours = coverage.Shares(h.hourGrid)
	// Time before the app's first machine is stored, but says nothing about the app.
	for i := slices.IndexFunc(h.hours, func(s query.Share) bool { return s.Machines > 0 }); i >= 0 && i < len(h.hours); i++ {
		_, seconds := h.hourGrid.Point(i)
		h.Stored += h.hours[i].Stored * float64(seconds) / float64(scope.Seconds())
	}
	h.Stored = math.Floor(h.Stored*1000+1e-6) / 1000
	if h.usable = usable(h.grid, coverage.Shares(h.grid)); len(h.usable) < leastDays {
		h.grid, h.Unit, h.usable = h.hourGrid, "hours", usable(h.hourGrid, h.hours)
	}
	h.Usable = len(h.usable)
	return h
}

// usable leaves out a point in which the app had a machine for less than half of the time, as on its first day.
func usable(grid query.Grid, shares []query.Share) (points []int) {
	for i, s := range shares {
		if _, seconds := grid.Point(i); s.Present >= 0.5 && s.Stored*float64(seconds) >= usableShare*float64(grid.Step) {
			points = append(points, i)
		}
	}
	return points
}

func (h history) byDays() bool  { return h.grid.Step == day }
func (h history) enough() bool  { return h.byDays() || h.Usable >= leastHours }
func (h history) hasWeek() bool { return h.byDays() && h.Usable >= week }

func (h history) notes() []string {
	switch {
	case !h.enough():
		return []string{fmt.Sprintf("too little data for any finding: %d whole hours are stored, and that needs %d", h.Usable, leastHours)}
	case !h.hasWeek():
		return []string{"fewer than 7 whole days are stored, so no limit is called too high, and no rule unused unless it has a near name"}
	case h.Usable < growthDays:
		return []string{"fewer than 14 whole days are stored, so growth is not judged"}
	}
	return nil
}

// machinesAt returns how many machines the app had in the hour of a second, on average.
func (h history) machinesAt(second int64) float64 {
	i := max(0, min(int(second/hour-h.hourGrid.From/hour), len(h.hours)-1))
	return max(1, h.hours[i].Machines/max(h.hours[i].Present, 1e-9))
}

// quarter returns in how many of so many periods something must happen to be ordinary.
func quarter(periods int) int { return max(2, (periods+3)/4) }

// highest returns the value that count of the values reach. There must be that many.
func highest(values []float64, count int) float64 {
	return slices.Sorted(slices.Values(values))[len(values)-count]
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
