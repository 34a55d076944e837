package fetcher

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
)

// appNames caches the resource id of each name that an app's machines have logged, so that most lines need no
// dictionary look-up. The app's cap on names bounds its size.
type appNames struct {
	mu   sync.RWMutex
	rows map[string]metric.Resource
}

// namesOf returns the name cache of the series' app.
func (f *Fetcher) namesOf(series metric.Series) *appNames {
	f.mu.Lock()
	defer f.mu.Unlock()
	series.Machine = 0
	if f.names[series] == nil {
		f.names[series] = &appNames{rows: map[string]metric.Resource{
			sentinel.InboundTotal: metric.InboundTotal, metric.OverflowName: metric.Overflow,
		}}
	}
	return f.names[series]
}

// lookUp appends the resource id of each of the step's lines to rows. A name that is not cached gets
// metric.Overflow for now, and is returned in unknown with the indices of its lines.
func (n *appNames) lookUp(rows []metric.Resource, s *step) (_ []metric.Resource, unknown map[string][]int) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, w := range s.windows {
		for i := range w.lines {
			row, known := n.rows[string(w.lines[i].Resource)]
			if !known && !w.lines[i].Broken {
				if unknown == nil {
					unknown = map[string][]int{}
				}
				name := string(w.lines[i].Resource)
				row, unknown[name] = metric.Overflow, append(unknown[name], len(rows))
			}
			rows = append(rows, row)
		}
	}
	return rows, unknown
}

// rowsOf appends the resource id of each of the step's lines to rows, and registers new names.
func (m *machine) rowsOf(ctx context.Context, rows []metric.Resource, s *step) ([]metric.Resource, error) {
	known := m.fetcher.namesOf(m.series)
	rows, unknown := known.lookUp(rows, s)
	if unknown == nil {
		return rows, nil
	}
	// Register in the log's order, which decides which names get an id when the cap is near.
	loggedNames := slices.SortedFunc(maps.Keys(unknown), func(a, b string) int { return unknown[a][0] - unknown[b][0] })
	keys := make([]registry.Key, len(loggedNames))
	for i, name := range loggedNames {
		keys[i] = registry.Key{Kind: registry.Endpoint, Service: registry.ID(m.series.App), Name: strings.ToValidUTF8(name, "\uFFFD")}
	}
	ids, err := m.resolve(ctx, keys...)
	if err != nil {
		return rows, err
	}
	if slices.Contains(ids, registry.OverCap) {
		if err := m.promote(ctx, s, loggedNames, keys, ids); err != nil {
			return rows, err
		}
	}
	m.observed.noteNames(ids)
	known.mu.Lock()
	defer known.mu.Unlock()
	for i, name := range loggedNames {
		if ids[i] == registry.OverCap {
			continue
		}
		for _, line := range unknown[name] {
			rows[line] = metric.Resource(ids[i])
		}
		if name == keys[i].Name && len(name) <= maxCachedNameBytes {
			known.rows[name] = metric.Resource(ids[i])
		}
	}
	return rows, nil
}

// promote asks again for the names whose id is OverCap, and fills in the ids of those that are busy, recurring
// or have a rule.
func (m *machine) promote(ctx context.Context, s *step, loggedNames []string, keys []registry.Key, ids []registry.ID) error {
	refused := map[string]registry.Key{}
	for i, id := range ids {
		if id == registry.OverCap {
			refused[loggedNames[i]] = keys[i]
		}
	}
	var refusedLines []names.Line
	for _, w := range s.windows {
		for i := range w.lines {
			if key, found := refused[string(w.lines[i].Resource)]; found {
				refusedLines = append(refusedLines, names.Line{Key: key, Window: w.window, Values: w.lines[i].Values})
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	promoted, err := m.fetcher.promoter.Promote(ctx, m.dictionary, m.target.App, refusedLines)
	if err != nil {
		return fmt.Errorf("%w: %w", errDictionary, err)
	}
	for i, key := range keys {
		ids[i] = cmp.Or(promoted[key], ids[i])
	}
	return nil
}

// maxCachedNameBytes bounds the names in the cache. Names that are not UTF-8 are not cached either, since many
// of them share one id.
const maxCachedNameBytes = 256
