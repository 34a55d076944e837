package query

import (
	"fmt"
	"time"
)

// A Grid cuts a range into points. Its first and last can be shorter than a step.
type Grid struct {
	// From, To and Step are in seconds.
	From, To, Step int64
	origin         int64
}

// Len returns the number of points.
func (g Grid) Len() int { return g.index(g.To-1) + 1 }

// Point returns the first second of a point, and how many it has.
func (g Grid) Point(i int) (start, seconds int64) {
	start = g.origin + int64(i)*g.Step
	return max(start, g.From), min(start+g.Step, g.To) - max(start, g.From)
}

func (g Grid) index(second int64) int { return int((second - g.origin) / g.Step) }

// unit returns the period, in seconds, of the coarsest tier that fits the grid's step.
func (g Grid) unit() int64 {
	switch {
	case g.Step%hour == 0:
		return hour
	case g.Step%minute == 0:
		return minute
	}
	return 1
}

var steps = [...]int64{
	1, 2, 5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
	hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 7 * day, 30 * day, 360 * day,
}

// StepFor returns the shortest round step that cuts the range into about that many points or fewer.
func (r *Reading) StepFor(points int) (step int64) {
	for _, step = range steps {
		if r.Seconds() <= step*int64(points) && (step >= hour || !r.onlyHours()) {
			break
		}
	}
	return step
}

func (r *Reading) onlyHours() bool { return r.Machine == "" && r.From < r.state.Minutes.Start() }

// Grid cuts the range at the multiples of a step, in seconds. Steps of whole hours
// count from a From that is on the hour, so days can begin at any zone's midnight.
func (r *Reading) Grid(step int64) (Grid, error) {
	if step < 1 || step > MaxDays*day {
		return Grid{}, Refusal(fmt.Sprintf("the step must be between 1 second and %d days", MaxDays))
	}
	g := Grid{From: r.From, To: r.To, Step: step, origin: floor(r.From, step)}
	if g.unit() == hour && r.From%hour == 0 {
		g.origin = r.From
	}
	if g.unit() != hour && r.onlyHours() {
		return g, Refusal(fmt.Sprintf("only hours are kept before %s: ask for a step of whole hours, or a later range",
			r.state.Minutes.Time().Format(time.RFC3339)))
	}
	return g, g.Check(1)
}

// Whole returns the grid with one point.
func (s Scope) Whole() Grid {
	return Grid{From: s.From, To: s.To, Step: ceil(s.Seconds(), hour), origin: s.From}
}

// Check returns a Refusal if that many series would have too many points together.
func (g Grid) Check(series int) error {
	if points := g.Len() * series; points > MaxPoints {
		return Refusal(fmt.Sprintf("the answer would have %d points, and the limit is %d: ask for a longer step, a shorter range or fewer series", points, MaxPoints))
	}
	return nil
}
