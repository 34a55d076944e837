// Package exporter serves the fleet's counters and health to Prometheus.
//
// Each scrape reads the store again, and nothing is cached. With a cache, one node could serve a lower counter
// than another already has, which Prometheus would take for a counter reset.
package exporter

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// DefaultResources is how many of each app's resources get series of their own.
const DefaultResources = 20

const (
	scrapeTimeout = time.Minute
	// shownFor is how long a gap, or an app without machines, is still exported.
	shownFor = 24 * time.Hour
)

// An Exporter is the handler of scrapes. It is safe for concurrent use.
type Exporter struct {
	Store    store.Store
	Registry *registry.Registry
	// Resources is how many of each app's resources get series of their own, up to rollup.MaxTop.
	Resources int
	// Hides, if set, returns the test for apps that a request may not learn of.
	Hides func(context.Context) func(app string) bool
	// Unverified, if set, counts each app's machines whose wanted rules are not in force.
	Unverified func(context.Context) (map[string]int, error)
}

// ServeHTTP answers with all metrics, or with 503. It never sends a part.
func (e Exporter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), scrapeTimeout)
	defer cancel()
	families, err := e.gather(ctx)
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	if e.Hides != nil {
		families = withoutApps(families, e.Hides(ctx))
	}
	gathered := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) { return families, nil })
	promhttp.HandlerFor(gathered, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

// A scrape is one reading of the store.
type scrape struct {
	Exporter
	dictionary *registry.Dictionary
	now        time.Time
}

func (e Exporter) gather(ctx context.Context) ([]*dto.MetricFamily, error) {
	dictionary, err := e.Registry.Dictionary(ctx)
	if err != nil {
		return nil, err
	}
	s := scrape{e, dictionary, time.Now()}
	var counters, health, rules page
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.addCounters(ctx, &counters) })
	group.Go(func() error { return s.addHealth(ctx, &health) })
	group.Go(func() error { s.addRules(ctx, &rules); return nil })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return slices.Concat(counters.filled(), health.filled(), rules.filled()), nil
}
