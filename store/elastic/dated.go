package elastic

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/metric"
)

// maxNamedIndices bounds a search's URL. A longer range searches all of a kind.
const maxNamedIndices = 10

// datedIndices are the indices of one kind that each hold a day or a month.
type datedIndices struct {
	kind   string
	layout string
	// One index spans this many months and days.
	months, days int
}

var (
	blockIndices  = datedIndices{blocksKind, "2006.01.02", 0, 1}
	batchIndices  = datedIndices{batchesKind, "2006.01.02", 0, 1}
	chunkIndices  = datedIndices{chunksKind, "2006.01.02", 0, 1}
	minuteIndices = datedIndices{minutesKind, "2006.01.02", 0, 1}
	hourIndices   = datedIndices{hoursKind, "2006.01", 1, 0}
)

// of returns the suffix of the index that holds the window.
func (dated datedIndices) of(window metric.Window) string { return window.Time().Format(dated.layout) }

// end returns the first window after the index with this suffix.
func (dated datedIndices) end(suffix string) (metric.Window, error) {
	start, err := time.Parse(dated.layout, suffix)
	return metric.WindowAt(start.AddDate(0, dated.months, dated.days)), err
}

// indices returns only the indices that hold the range, so that a problem with another index does not fail the
// search. Each name is a wildcard, so a missing index is no error.
func (s *Store) indices(dated datedIndices, from, to metric.Window) []string {
	var indices []string
	for from < to {
		suffix := dated.of(from)
		end, err := dated.end(suffix)
		if err != nil || len(indices) == maxNamedIndices {
			return []string{s.names.pattern(dated.kind)}
		}
		indices, from = append(indices, s.names.index(dated.kind, suffix+"*")), end
	}
	return indices
}

// looseIndices returns those of single blocks and of batches. One search can read both, since they share the fields
// by which it filters and sorts.
func (s *Store) looseIndices(from, to metric.Window) []string {
	return append(s.indices(blockIndices, from, to), s.indices(batchIndices, from, to)...)
}

func (s *Store) dropBefore(ctx context.Context, dated datedIndices, window metric.Window) error {
	indices, err := s.listIndices(ctx, s.names.pattern(dated.kind))
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(indices)) {
		if end, err := dated.end(strings.TrimPrefix(name, s.names.index(dated.kind, ""))); err == nil && end <= window {
			if err := s.deleteIndex(ctx, name); err != nil {
				return err
			}
		}
	}
	return nil
}
