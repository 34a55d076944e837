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
	// Score is the weighted count of calls. It halves in each halfLife.
	Score float32 `json:"s,omitempty"`
}

// magnitude is the same for all scores between two powers of 2.
func (r rank) magnitude() int { return math.Ilogb(1 + float64(r.Score)) }

// after returns the ranking after some time has passed, in which the totals grew from before to now. Resources
// of one magnitude keep their order, so the top resources seldom change.
func (ranks ranking) after(passed metric.Window, before, now resourceCounts) ranking {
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
		ranks[i].Score = float32(score)
		if score < 0.5 {
			ranks[i].Score = 0
		}
	}
	slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Compare(b.magnitude(), a.magnitude()) })
	return ranks
}
