package rollup

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/muster-metrics/muster/metric"
)

// A call that is blocked or fails weighs more than one that passes, since that
// is what people look for.
const (
	blockWeight     = 1000
	exceptionWeight = 100
	halfLife        = metric.Hour
)

// A ranking has all of an app's resources, those that matter most first.
type ranking []rank

type rank struct {
	Resource metric.Resource `json:"r"`
	// Score is the weighed calls, fading with age.
	Score float32 `json:"s,omitempty"`
}

// class is the same for scores between two powers of 2.
func (r rank) class() int { return math.Ilogb(1 + float64(r.Score)) }

// after returns the ranking once some time has passed, in which the totals grew.
// Resources of one class keep their order, so that the first n seldom change, for any n.
func (ranks ranking) after(passed metric.Window, before, now tally) ranking {
	unranked := maps.Clone(now)
	delete(unranked, metric.AllResources)
	delete(unranked, metric.InboundTotal)
	for _, r := range ranks {
		delete(unranked, r.Resource)
	}
	for _, resource := range slices.Sorted(maps.Keys(unranked)) {
		ranks = append(ranks, rank{Resource: resource})
	}
	fade := math.Exp2(-float64(passed) / float64(halfLife))
	for i, r := range ranks {
		score := float64(r.Score) * fade
		for measure, weight := range (Count{1, blockWeight, 0, exceptionWeight}) {
			score += float64(weight) * float64(now[r.Resource][measure]-before[r.Resource][measure])
		}
		if ranks[i].Score = float32(score); score < 0.5 {
			ranks[i].Score = 0
		}
	}
	slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Compare(b.class(), a.class()) })
	return ranks
}
