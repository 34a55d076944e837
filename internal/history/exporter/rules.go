package exporter

import (
	"context"
	"maps"
	"slices"
	"time"
)

// rulesTimeout keeps a scrape within Prometheus's default time-out while the coordinator is down.
const rulesTimeout = 5 * time.Second

// addRules adds no series if the rules cannot be checked. The counters need no coordinator, and must not fail with it.
func (s scrape) addRules(ctx context.Context, p *page) {
	if s.Unverified == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, rulesTimeout)
	defer cancel()
	counts, err := s.Unverified(ctx)
	if err != nil {
		return
	}
	unverified := p.gauge("app_machines_unverified", "Announced machines on which some wanted rules are not verified. Only apps with adopted rules have it.")
	for _, app := range slices.Sorted(maps.Keys(counts)) {
		unverified.add(ofApp(app), float64(counts[app]))
	}
}
