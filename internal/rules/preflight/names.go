package preflight

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/machines/calltree"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
)

const (
	// namesTTL bounds how often an open page makes machines list their resources.
	namesTTL = 15 * time.Second
	// searchTimeout bounds the delay that machines which do not answer add to a request.
	searchTimeout = 2 * time.Second
	maxAsked      = 64
	askedAtOnce   = 4
)

// A Checker asks machines for the names that they use. The metric log is no source for those, since it rewrites
// some. A Checker is safe for concurrent use.
type Checker struct {
	Fleet *relay.Fleet
	Book  rulebook.Book

	mu    sync.Mutex
	byApp map[string]*names
}

// names are what some of an app's machines have listed lately.
type names struct {
	created time.Time

	// searching is held for a whole search, and guards the rest.
	searching            ctxlock.Mutex
	resources, entrances map[string]bool
	asked                map[netip.AddrPort]bool
	answered, machines   int
}

func (c *Checker) namesOf(app string) *names {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byApp, func(_ string, n *names) bool { return time.Since(n.created) > namesTTL })
	if c.byApp == nil {
		c.byApp = map[string]*names{}
	}
	if c.byApp[app] == nil {
		c.byApp[app] = &names{created: time.Now(), resources: map[string]bool{}, entrances: map[string]bool{}, asked: map[netip.AddrPort]bool{}}
	}
	return c.byApp[app]
}

// search reads one machine after another until found is true. If it never is, and any machine has answered, it calls missed.
func (c *Checker) search(ctx context.Context, app string, found func(*names) bool, missed func(*names)) {
	n := c.namesOf(app)
	if n.searching.Lock(ctx) != nil {
		return
	}
	defer n.searching.Unlock()
	if found(n) {
		return
	}
	targets, err := c.Fleet.Targets(ctx, app)
	if err != nil {
		return
	}
	n.machines = len(targets)
	targets = slices.DeleteFunc(targets, func(t discovery.Target) bool { return n.asked[t.Address()] })
	rand.Shuffle(len(targets), func(i, j int) { targets[i], targets[j] = targets[j], targets[i] })

	asking, stop := context.WithTimeout(ctx, searchTimeout)
	defer stop()
	var (
		group errgroup.Group
		mu    sync.Mutex
		done  bool
	)
	group.SetLimit(askedAtOnce)
	for _, target := range targets[:min(len(targets), maxAsked-len(n.asked))] {
		group.Go(func() error {
			calls, err := []calltree.Call(nil), asking.Err()
			if err == nil {
				calls, err = calltree.Tree(asking, c.Fleet, target)
			}
			mu.Lock()
			defer mu.Unlock()
			if done || ctx.Err() != nil {
				return nil
			}
			n.asked[target.Address()] = true
			if err != nil {
				return nil
			}
			n.add(calls)
			if done = found(n); done {
				stop()
			}
			return nil
		})
	}
	_ = group.Wait() // a machine that fails only counts as not read
	if !done && n.answered > 0 {
		missed(n)
	}
}

// add takes one machine's call tree, whose top level has the entrances.
func (n *names) add(calls []calltree.Call) {
	n.answered++
	ids := map[string]bool{}
	for _, call := range calls {
		if ids[call.ParentID] {
			n.resources[call.Resource] = true
		} else {
			n.entrances[call.Resource] = true
		}
		ids[call.ID] = true
	}
}

// loggedAs returns a resource that the metric log shows under the name, or "".
func (n *names) loggedAs(logged string) string {
	for _, name := range slices.Sorted(maps.Keys(n.resources)) {
		if rule.Logged(name) == logged {
			return name
		}
	}
	return ""
}
