package shard

import (
	"cmp"
	"slices"
)

// Assign returns each shard's owner by name: a worker that takes it, or Pool.
//
// It is balanced: no shard could move to a worker with two fewer, so workers that may reach the same networks differ
// by one at most. It is sticky: a shard leaves its previous owner only to make that true.
func Assign(shards []Shard, workers []Worker, previous map[string]string) map[string]string {
	owners := make(map[string]string, len(shards))
	load := make([]int, len(workers))
	classes := classify(shards, workers)
	place := func(c *class, worker int, name string) {
		c.held[worker] = append(c.held[worker], name)
		load[worker]++
		owners[name] = workers[worker].ID
	}
	lighter := func(a, b int) int { return cmp.Compare(load[a], load[b]) }

	for _, c := range classes {
		for _, name := range c.names {
			owners[name] = Pool
			if at := slices.IndexFunc(c.eligible, func(w int) bool { return workers[w].ID == previous[name] }); at >= 0 {
				place(c, c.eligible[at], name)
			}
		}
	}
	for _, c := range classes {
		for _, name := range c.names {
			if owners[name] == Pool && len(c.eligible) > 0 {
				place(c, slices.MinFunc(c.eligible, lighter), name)
			}
		}
	}
	// Each move goes between the two workers whose loads differ most. It takes the shard that was placed last, since
	// that one may have moved in this call already.
	for {
		var widest *class
		from, to, spread := 0, 0, 1
		for _, c := range classes {
			if len(c.eligible) == 0 {
				continue
			}
			lightest := slices.MinFunc(c.eligible, lighter)
			for _, w := range c.eligible {
				if len(c.held[w]) > 0 && load[w]-load[lightest] > spread {
					widest, from, to, spread = c, w, lightest, load[w]-load[lightest]
				}
			}
		}
		if widest == nil {
			return owners
		}
		last := len(widest.held[from]) - 1
		place(widest, to, widest.held[from][last])
		widest.held[from] = widest.held[from][:last]
		load[from]--
	}
}

// A class is a group of shards that have the same eligible workers.
type class struct {
	eligible []int // indices of workers
	names    []string
	held     [][]string // by index of worker
}

// classify groups the shards into classes, those with the fewest eligible workers first.
func classify(shards []Shard, workers []Worker) []*class {
	var classes []*class
	var eligible []int
	for _, shard := range shards {
		eligible = eligible[:0]
		for w, worker := range workers {
			if worker.Takes(shard) {
				eligible = append(eligible, w)
			}
		}
		at := slices.IndexFunc(classes, func(c *class) bool { return slices.Equal(c.eligible, eligible) })
		if at < 0 {
			at = len(classes)
			classes = append(classes, &class{eligible: slices.Clone(eligible), held: make([][]string, len(workers))})
		}
		classes[at].names = append(classes[at].names, shard.Name)
	}
	slices.SortStableFunc(classes, func(a, b *class) int { return cmp.Compare(len(a.eligible), len(b.eligible)) })
	return classes
}
