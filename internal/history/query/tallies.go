package query

import "slices"

// tallies count machines and states in each point of a grid. Each slice holds differences: a point's count is
// the sum of the entries up to and including its own.
type tallies struct {
	grid              Grid
	expected, lacking []int
	states            [Incomplete + 1][]int
}

func newTallies(grid Grid, shared ...stateSpans) *tallies {
	t := &tallies{grid: grid, expected: make([]int, grid.Len()+1), lacking: make([]int, grid.Len()+1)}
	for state := range t.states {
		t.states[state] = make([]int, grid.Len()+1)
	}
	for _, v := range shared {
		t.addStates(v)
	}
	return t
}

func (t *tallies) addMachine(v stateSpans) {
	t.count(t.expected, v.expected)
	t.count(t.lacking, v.states[Incomplete])
	t.addStates(v)
}

func (t *tallies) addStates(v stateSpans) {
	for state := range t.states {
		t.count(t.states[state], v.states[state])
	}
}

// count adds 1 to each point that any of the spans touches.
func (t *tallies) count(differences []int, all spans) {
	counted := 0
	for _, s := range slices.Clone(all).joined() {
		first, last := t.grid.index(max(s.from.Start(), t.grid.From)), t.grid.index(min(s.to.Start(), t.grid.To)-1)
		first = max(first, counted)
		if first <= last {
			differences[first]++
			differences[last+1]--
			counted = last + 1
		}
	}
}

func (t *tallies) points() []Tally {
	points := make([]Tally, t.grid.Len())
	var expected, lacking int
	var states [Incomplete + 1]int
	for i := range points {
		expected, lacking = expected+t.expected[i], lacking+t.lacking[i]
		points[i] = Tally{Collected: expected - lacking, Expected: expected}
		for state := range states {
			states[state] += t.states[state][i]
			if states[state] > 0 {
				points[i].State = State(state)
			}
		}
	}
	return points
}
