package query

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
)

// A Total is the summary of one resource over the whole range.
type Total struct {
	App, Resource string
	*metric.Summary
}

// Totals returns each resource that has a sample, in no set order. Sentinel's
// total-inbound row is no resource.
func (r *Reading) Totals(ctx context.Context) ([]Total, error) {
	if r.App == "" {
		if err := r.permit.widen(ctx); err != nil {
			return nil, err
		}
	}
	return r.totals(ctx, nil)
}

// AppTotals returns the sum of all resources, for each app that has a sample.
func (r *Reading) AppTotals(ctx context.Context) ([]Total, error) {
	return r.totals(ctx, []metric.Resource{metric.AllResources})
}

func (r *Reading) totals(ctx context.Context, rows []metric.Resource) ([]Total, error) {
	byApp := map[uint32]*sums{}
	var last *sums
	sumsOf := func(app uint32) *sums {
		if last == nil || last.app != app {
			if last = byApp[app]; last == nil {
				last = &sums{app: app}
				byApp[app] = last
			}
		}
		return last
	}
	w := walk{Reading: r, unit: day, rows: rows, visit: func(app uint32, resource metric.Resource, _ int64, s *metric.Summary) {
		if rows != nil || resource != metric.InboundTotal && resource != metric.AllResources {
			sumsOf(app).of(resource).Merge(s)
		}
	}}
	if rows == nil {
		w.sumsOf = sumsOf
	}
	var err error
	if r.App != "" || rows != nil {
		err = w.run(ctx)
	} else {
		err = withBacklog(ctx, func(ctx context.Context, b *backlog) error { w.backlog = b; return w.run(ctx) })
	}
	if err != nil {
		return nil, err
	}
	apps, err := names.Apps(ctx, r.dictionary, slices.Collect(maps.Keys(byApp))...)
	if err != nil {
		return nil, err
	}
	count := 0
	for _, own := range byApp {
		count += len(own.entries)
	}
	totals := make([]Total, 0, count)
	for app, own := range byApp {
		if r.hides(apps[app]) || len(own.entries) == 0 {
			continue
		}
		if totals, err = own.appendTotals(ctx, totals, r.names, r.dictionary, apps[app]); err != nil {
			return nil, err
		}
	}
	return totals, nil
}

// sums has one app's summary for each resource. Resources mostly come in ascending order, so searching on from
// the last one is far cheaper than a map.
type sums struct {
	app     uint32
	entries []entry // ascending
	last    int
	// summaries are in the order in which their resources came.
	summaries []*metric.Summary
	spare     []metric.Summary
}

// An entry has no pointer, so that inserting one is a plain copy.
type entry struct {
	resource metric.Resource
	place    int32 // in summaries
}

func (s *sums) of(resource metric.Resource) *metric.Summary { return s.summaries[s.place(resource)] }

// place returns the index of the resource's summary, which it adds if it is new.
func (s *sums) place(resource metric.Resource) int32 {
	const near = 16
	for at := s.last; at < min(len(s.entries), s.last+near) && s.entries[at].resource <= resource; at++ {
		if s.entries[at].resource == resource {
			s.last = at
			return s.entries[at].place
		}
	}
	at, found := len(s.entries), false
	if at > 0 && resource <= s.entries[at-1].resource {
		at, found = slices.BinarySearchFunc(s.entries, resource, func(s entry, r metric.Resource) int { return cmp.Compare(s.resource, r) })
	}
	s.last = at
	if !found {
		if len(s.spare) == 0 {
			s.spare = make([]metric.Summary, 1+min(len(s.entries), 127))
		}
		s.entries = slices.Insert(s.entries, at, entry{resource, int32(len(s.summaries))})
		s.summaries, s.spare = append(s.summaries, &s.spare[0]), s.spare[1:]
	}
	return s.entries[at].place
}

// appendTotals appends the sums with their resources' names.
func (s *sums) appendTotals(ctx context.Context, totals []Total, cache *names.Cache, dictionary *registry.Dictionary, app string) ([]Total, error) {
	resources := make([]metric.Resource, len(s.entries))
	for i, entry := range s.entries {
		resources[i] = entry.resource
	}
	texts, err := cache.Resources(ctx, dictionary, s.app, resources)
	if err != nil {
		return nil, err
	}
	totals = slices.Grow(totals, len(s.entries))
	for i, entry := range s.entries {
		totals = append(totals, Total{app, texts[i], s.summaries[entry.place]})
	}
	return totals, nil
}

// ByBlocks puts the most blocked first, then the most passed, and then goes by name.
func ByBlocks(a, b Total) int {
	return cmp.Or(cmp.Compare(b.Block, a.Block), cmp.Compare(b.Pass, a.Pass), strings.Compare(a.App, b.App), strings.Compare(a.Resource, b.Resource))
}
