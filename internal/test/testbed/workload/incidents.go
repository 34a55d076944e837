package workload

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
)

// Incidents has some apps block calls for a time, and checks what a webhook is told of that. The zero value is
// ready, and it is safe for concurrent use.
type Incidents struct {
	Webhook robots.Webhook

	mu sync.Mutex
	// blocking has each resource's first second with blocks, and the first without, or 0 until that is known.
	blocking map[string][2]int64
}

// Apps returns the apps that need a machine each. They are in several shards of the job, so every worker has some.
func (*Incidents) Apps() []string { return []string{"sale-a", "sale-b", "sale-c", "sale-d"} }

// Traffic is that of each machine.
func (i *Incidents) Traffic(second int64) []simulator.Line {
	i.mu.Lock()
	defer i.mu.Unlock()
	lines := []simulator.Line{{Resource: "steady", Pass: 1, Success: 1}}
	for _, resource := range slices.Sorted(maps.Keys(i.blocking)) {
		if span := i.blocking[resource]; span[0] <= second && (span[1] == 0 || second < span[1]) {
			lines = append(lines, simulator.Line{Resource: resource, Block: 2})
		}
	}
	return lines
}

// Save gives the cluster the alert, and a receiver at the URL that serves Webhook.
func (*Incidents) Save(ctx context.Context, node muster.Client, url string) error {
	_, err := node.Do(ctx, http.MethodPut, "/api/v1/alerts", fmt.Sprintf(`{"receivers":[{"name":"on-call","webhook":{"url":%q}}],
		"alerts":[{"name":"sales","when":"app ~ sale-* and block > 0","over":"5s","hold":"0s","noDataAfter":"1h","receivers":["on-call"]}]}`, url))
	return err
}

// Begin makes every app block calls of a new resource, until end is called.
func (i *Incidents) Begin(resource string) (end func()) {
	set := func(side int) {
		i.mu.Lock()
		defer i.mu.Unlock()
		if i.blocking == nil {
			i.blocking = map[string][2]int64{}
		}
		span := i.blocking[resource]
		span[side] = time.Now().Unix() + 1 // a second that has begun may have been read
		i.blocking[resource] = span
	}
	set(0)
	return func() { set(1) }
}

// Check fails unless the webhook was told, for each app, of just one incident of the resource: that it fired, and
// that it recovered or not. Doubles is how many calls may repeat an earlier one.
func (i *Incidents) Check(resource string, recovered bool, doubles int) error {
	want := []string{"firing"}
	if recovered {
		want = append(want, "recovered")
	}
	for _, app := range i.Apps() {
		var states []string
		starts := map[int64]bool{}
		for _, p := range i.Webhook.Taken() {
			for _, a := range p.Alerts {
				if a.Labels["app"] == app && a.Labels["resource"] == resource {
					states, starts[a.StartsAt.Unix()] = append(states, strings.Replace(a.Annotations["state"], "lacks_data", "firing", 1)), true
				}
			}
		}
		// A call also lists the app's other open incidents, so a firing may be named again.
		if !slices.Equal(slices.Compact(slices.Clone(states)), want) || len(starts) != 1 {
			return fmt.Errorf("of %s in %s the webhook was told %q, with the starts %v", resource, app, states, starts)
		}
	}
	calls := map[string]bool{}
	for _, p := range i.Webhook.Taken() {
		var named []string
		for _, a := range p.Alerts {
			named = append(named, fmt.Sprint(a.Fingerprint, a.StartsAt.Unix(), a.Status))
		}
		slices.Sort(named)
		if call := fmt.Sprint(named); !calls[call] {
			calls[call] = true
		} else if doubles--; doubles < 0 {
			return fmt.Errorf("this call was made twice: %+v", p)
		}
	}
	return nil
}
