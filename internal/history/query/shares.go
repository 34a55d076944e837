package query

import "slices"

// A Share says how much of some time is stored, where a State says only whether all of it is.
type Share struct {
	// Stored is the known machines' time that was collected, from 0 to 1. Time in which the app is known to have had
	// no machine counts as collected.
	Stored float64
	// Machines is how many were expected, on average. Present is the share of the time in which any was.
	Machines, Present float64
}

// Shares returns the share of each point of a grid, for a reading of one app.
func (c *Coverage) Shares(grid Grid) []Share {
	seconds := func(to []int64, all spans) []int64 {
		if to == nil {
			to = make([]int64, grid.Len())
		}
		for _, s := range all {
			for from, end := max(s.from.Start(), grid.From), min(s.to.Start(), grid.To); from < end; {
				i := grid.index(from)
				start, length := grid.Point(i)
				to[i], from = to[i]+min(end, start+length)-from, start+length
			}
		}
		return to
	}
	expected, collected := seconds(nil, nil), seconds(nil, nil)
	var present spans
	for _, v := range c.machines {
		lacking := slices.Concat(v.states[Incomplete], c.apps[c.scope.App].states[Incomplete]).joined()
		expected, collected = seconds(expected, v.expected), seconds(collected, v.expected.without(lacking))
		present = append(present, v.expected...)
	}
	present = present.joined()
	running, unseen := seconds(nil, present), seconds(nil, slices.Clone(c.global.states[Unknown]).joined().without(present))
	shares := make([]Share, grid.Len())
	for i := range shares {
		_, length := grid.Point(i)
		shares[i] = Share{1 - float64(unseen[i])/float64(length), float64(expected[i]) / float64(length), float64(running[i]) / float64(length)}
		if expected[i] > 0 {
			shares[i].Stored *= float64(collected[i]) / float64(expected[i])
		}
	}
	return shares
}
