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

// appNames has the row of each name that an app's machines have logged, as they spell it.
// It spares most lines the dictionary, and is bounded by the app's cap on names.
type appNames struct {
	mu   sync.RWMutex
	rows map[string]metric.Resource
}

// namesOf ignores the series' machine.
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

// lookUp appends the row of each of the step's lines. For an unknown name that is
// metric.Overflow, and unknown has the name, with the indices of its lines.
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

// rowsOf appends the row of each of the step's lines, and has new names registered.
func (m *machine) rowsOf(ctx context.Context, rows []metric.Resource, s *step) ([]metric.Resource, error) {
	known := m.fetcher.namesOf(m.series)
	rows, unknown := known.lookUp(rows, s)
	if unknown == nil {
		return rows, nil
	}
	// In the log's order, which decides who gets an id when the cap is near.
	spellings := slices.SortedFunc(maps.Keys(unknown), func(a, b string) int { return unknown[a][0] - unknown[b][0] })
	keys := make([]registry.Key, len(spellings))
	for i, name := range spellings {
		keys[i] = registry.Key{Kind: registry.Endpoint, Service: registry.ID(m.series.App), Name: strings.ToValidUTF8(name, "\uFFFD")}
	}
	ids, err := m.resolve(ctx, keys...)
	if err != nil {
		return rows, err
	}
	if slices.Contains(ids, registry.OverCap) {
		if err := m.promote(ctx, s, spellings, keys, ids); err != nil {
			return rows, err
		}
	}
	m.observed.noteNames(ids)
	known.mu.Lock()
	defer known.mu.Unlock()
	for i, name := range spellings {
		if ids[i] == registry.OverCap {
			continue
		}
		for _, line := range unknown[name] {
			rows[line] = metric.Resource(ids[i])
		}
		if name == keys[i].Name && len(name) <= longestKeptName {
			known.rows[name] = metric.Resource(ids[i])
		}
	}
	return rows, nil
}

// promote replaces OverCap among the ids for each name whose calls or rules have earned it one.
func (m *machine) promote(ctx context.Context, s *step, spellings []string, keys []registry.Key, ids []registry.ID) error {
	refused := map[string]registry.Key{}
	for i, id := range ids {
		if id == registry.OverCap {
			refused[spellings[i]] = keys[i]
		}
	}
	var sightings []names.Sighting
	for _, w := range s.windows {
		for i := range w.lines {
			if key, found := refused[string(w.lines[i].Resource)]; found {
				sightings = append(sightings, names.Sighting{Key: key, Window: w.window, Values: w.lines[i].Values})
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, resolveTimeout)
	defer cancel()
	promoted, err := m.fetcher.demand.Promote(ctx, m.dictionary, m.target.App, sightings)
	if err != nil {
		return fmt.Errorf("%w: %w", errDictionary, err)
	}
	for i, key := range keys {
		ids[i] = cmp.Or(promoted[key], ids[i])
	}
	return nil
}

// longestKeptName is in bytes. Garbled names are not kept either: many share one id.
const longestKeptName = 256
