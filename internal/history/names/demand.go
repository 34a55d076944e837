package names

import (
	"context"
	"hash/maphash"
	"math/bits"
	"strings"
	"sync"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
)

const (
	// A name is recurring if it is called in so many of a minute's windows.
	recurringWindows = 4
	// A name is busy if it has so many calls in a minute, in more than one window.
	busyCalls = 300
	// watchedNames bounds a Demand's memory to about 10 MiB. Its cache keeps the names that come most often.
	watchedNames = 100_000

	rulesLifetime = 15 * time.Second
	rulesTimeout  = time.Second
)

// A Demand follows the calls of names that are past their app's cap, and gets ids for
// those that matter. It is safe for concurrent use.
type Demand struct {
	ruled func(ctx context.Context, app string) ([]string, error)
	seed  maphash.Seed
	calls *otter.Cache[uint64, calls]

	mu    sync.Mutex
	rules map[string]ruledNames // by app
}

// calls are a name's in the minute that ends with the newest window.
type calls struct {
	newest metric.Window
	// windows has a bit for each window with a call, the newest lowest.
	windows uint16
	// count fades by a twelfth in each window, so it settles at a minute's calls.
	count float32
}

type ruledNames struct {
	names map[string]bool
	read  time.Time
}

// NewDemand takes a function, or nil, that returns the resources on which an app has rules.
func NewDemand(ruled func(ctx context.Context, app string) ([]string, error)) *Demand {
	return &Demand{
		ruled: ruled, seed: maphash.MakeSeed(), rules: map[string]ruledNames{},
		calls: otter.Must(&otter.Options[uint64, calls]{MaximumSize: watchedNames, Executor: func(task func()) { task() }}),
	}
}

// A Sighting is one log line of a name that has no id.
type Sighting struct {
	Key    registry.Key
	Window metric.Window
	Values metric.Values
}

// Promote notes an app's sightings, which are in order of time for each name, and returns the ids that names have earned.
func (d *Demand) Promote(ctx context.Context, dictionary *registry.Dictionary, app string, sightings []Sighting) (map[registry.Key]registry.ID, error) {
	if len(sightings) == 0 {
		return nil, nil
	}
	ruled, priorities := d.ruledIn(ctx, app), map[registry.Key]registry.Priority{}
	for _, s := range sightings {
		c, _ := d.calls.Compute(maphash.Comparable(d.seed, s.Key), func(c calls, _ bool) (calls, otter.ComputeOp) { return c.with(s), otter.WriteOp })
		priority := c.priority()
		if ruled[s.Key.Name] {
			priority = registry.Ruled
		}
		if priority > priorities[s.Key] {
			priorities[s.Key] = priority
		}
	}
	return dictionary.Promote(ctx, priorities)
}

func (c calls) with(s Sighting) calls {
	if (s.Window-c.newest) >= metric.Minute || (c.newest-s.Window) >= metric.Minute {
		c = calls{newest: s.Window}
	}
	for ; c.newest < s.Window; c.newest++ {
		c.windows, c.count = c.windows<<1&(1<<metric.Minute-1), c.count-c.count/float32(metric.Minute)
	}
	c.windows |= 1 << (c.newest - s.Window)
	c.count += float32(s.Values.Pass + s.Values.Block)
	return c
}

func (c calls) priority() registry.Priority {
	switch windows := bits.OnesCount16(c.windows); {
	case windows > 1 && c.count >= busyCalls:
		return registry.Busy
	case windows >= recurringWindows:
		return registry.Recurring
	}
	return registry.FirstCome
}

// ruledIn returns the names as a log spells them. While they are being read again, or cannot be, the last answer stands.
func (d *Demand) ruledIn(ctx context.Context, app string) map[string]bool {
	d.mu.Lock()
	known := d.rules[app]
	fresh := d.ruled == nil || time.Since(known.read) < rulesLifetime
	if !fresh {
		known.read = time.Now()
		d.rules[app] = known
	}
	d.mu.Unlock()
	if fresh {
		return known.names
	}
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	if resources, err := d.ruled(ctx, app); err == nil {
		known.names = map[string]bool{}
		for _, resource := range resources {
			known.names[strings.ReplaceAll(resource, "|", "_")] = true
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.rules[app] = known
	}
	return known.names
}
