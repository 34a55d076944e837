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
	// A name is recurring if it is called in this many of a minute's windows.
	recurringWindows = 4
	// A name is busy if it has this many calls in a minute, in more than one window.
	busyCalls = 300
	// watchedNames bounds a Promoter's memory to about 10 MiB. Its cache keeps the names that come most often.
	watchedNames = 100_000

	rulesLifetime = 15 * time.Second
	rulesTimeout  = time.Second
)

// A Promoter counts the calls of names that are past their app's cap, and gets ids for those that are recurring,
// busy or have a rule. It is safe for concurrent use.
type Promoter struct {
	ruled func(ctx context.Context, app string) ([]string, error)
	seed  maphash.Seed
	calls *otter.Cache[uint64, calls]

	mu    sync.Mutex
	rules map[string]ruledNames // by app
}

// calls describes one name's calls in the minute that ends with the window newest.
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

// NewPromoter returns a Promoter. Ruled returns the resources on which an app has rules, and may be nil.
func NewPromoter(ruled func(ctx context.Context, app string) ([]string, error)) *Promoter {
	return &Promoter{
		ruled: ruled, seed: maphash.MakeSeed(), rules: map[string]ruledNames{},
		calls: otter.Must(&otter.Options[uint64, calls]{MaximumSize: watchedNames, Executor: func(task func()) { task() }}),
	}
}

// A Line is one log line of a name that has no id.
type Line struct {
	Key    registry.Key
	Window metric.Window
	Values metric.Values
}

// Promote counts an app's lines, and returns the ids of the names that have one now. Each name's lines must be
// in order of time.
func (p *Promoter) Promote(ctx context.Context, dictionary *registry.Dictionary, app string, lines []Line) (map[registry.Key]registry.ID, error) {
	if len(lines) == 0 {
		return nil, nil
	}
	ruled, priorities := p.ruledIn(ctx, app), map[registry.Key]registry.Priority{}
	for _, line := range lines {
		c, _ := p.calls.Compute(maphash.Comparable(p.seed, line.Key), func(c calls, _ bool) (calls, otter.ComputeOp) { return c.with(line), otter.WriteOp })
		priority := c.priority()
		if ruled[line.Key.Name] {
			priority = registry.Ruled
		}
		if priority > priorities[line.Key] {
			priorities[line.Key] = priority
		}
	}
	return dictionary.Promote(ctx, priorities)
}

func (c calls) with(line Line) calls {
	if (line.Window-c.newest) >= metric.Minute || (c.newest-line.Window) >= metric.Minute {
		c = calls{newest: line.Window}
	}
	for ; c.newest < line.Window; c.newest++ {
		c.windows, c.count = c.windows<<1&(1<<metric.Minute-1), c.count-c.count/float32(metric.Minute)
	}
	c.windows |= 1 << (c.newest - line.Window)
	c.count += float32(line.Values.Pass + line.Values.Block)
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

// ruledIn returns the app's resources that have rules, spelled as in a log. It uses the last answer while the
// rules are being read again, or cannot be read.
func (p *Promoter) ruledIn(ctx context.Context, app string) map[string]bool {
	p.mu.Lock()
	known := p.rules[app]
	fresh := p.ruled == nil || time.Since(known.read) < rulesLifetime
	if !fresh {
		known.read = time.Now()
		p.rules[app] = known
	}
	p.mu.Unlock()
	if fresh {
		return known.names
	}
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	if resources, err := p.ruled(ctx, app); err == nil {
		known.names = map[string]bool{}
		for _, resource := range resources {
			known.names[strings.ReplaceAll(resource, "|", "_")] = true
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.rules[app] = known
	}
	return known.names
}
