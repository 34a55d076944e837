package names

import (
	"cmp"
	"context"
	"slices"

	"github.com/maypok86/otter/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
)

// cachedNames bounds the names in a cache. They mostly share their memory with the dictionary's cache.
const cachedNames = 500_000

// A Cache holds each app's resource names in one sorted slice, for queries that need thousands at once. It is
// safe for concurrent use.
type Cache struct {
	apps *otter.Cache[[2]uint32, []named] // by epoch and app; ascending, and never modified
}

type named struct {
	id   metric.Resource
	name string
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{otter.Must(&otter.Options[[2]uint32, []named]{
		MaximumWeight: cachedNames, Executor: func(task func()) { task() },
		Weigher: func(_ [2]uint32, known []named) uint32 { return uint32(len(known)) },
	})}
}

// Resources returns the name of each of an app's resources. Their ids must ascend.
func (c *Cache) Resources(ctx context.Context, dictionary *registry.Dictionary, app uint32, ids []metric.Resource) ([]string, error) {
	key := [2]uint32{dictionary.Epoch(), app}
	known, _ := c.apps.GetIfPresent(key)
	texts, rest := make([]string, len(ids)), known
	var missed []metric.Resource
	for i, id := range ids {
		for len(rest) > 0 && rest[0].id < id {
			rest = rest[1:]
		}
		if len(rest) > 0 && rest[0].id == id {
			texts[i] = rest[0].name
		} else {
			missed = append(missed, id)
		}
	}
	if len(missed) == 0 {
		return texts, nil
	}
	found, err := Resources(ctx, dictionary, missed...)
	if err != nil {
		return nil, err
	}
	known = slices.Clip(known)
	for i, id := range ids {
		if name, fresh := found[id]; fresh {
			texts[i], known = name, append(known, named{id, name})
		}
	}
	slices.SortFunc(known, func(a, b named) int { return cmp.Compare(a.id, b.id) })
	c.apps.Set(key, known)
	return texts, nil
}
