package elastic

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// An aggregation has one of its first four fields set.
type aggregation struct {
	Composite *composite             `json:"composite,omitempty"`
	Terms     *onField               `json:"terms,omitempty"`
	Histogram *onField               `json:"date_histogram,omitempty"`
	Sum       *onField               `json:"sum,omitempty"`
	Inner     map[string]aggregation `json:"aggs,omitempty"`
}

type composite struct {
	Size    int                      `json:"size"`
	Sources []map[string]aggregation `json:"sources"`
	After   json.RawMessage          `json:"after,omitempty"`
}

type onField struct {
	Field    string `json:"field"`
	Interval string `json:"fixed_interval,omitempty"`
}

type minutePage struct {
	After   json.RawMessage `json:"after_key"`
	Buckets []struct {
		Key struct {
			App    appKey `json:"app"`
			Millis int64  `json:"minute"`
		} `json:"key"`
		// These are named for their minute's distance from the key.
		Sum0 sum `json:"0"`
		Sum1 sum `json:"1"`
		Sum2 sum `json:"2"`
		Sum3 sum `json:"3"`
		Sum4 sum `json:"4"`
	} `json:"buckets"`
}

type sum struct {
	Value float64 `json:"value"`
}

// Weigh implements store.Blocks. The server adds up single blocks and whole minutes of chunks. Any other minute is
// read, since it may have a block twice.
func (s *Store) Weigh(ctx context.Context, filter store.BlockFilter) (map[store.AppMinute]int64, error) {
	weights := map[store.AppMinute]int64{}
	return weights, s.operate(ctx, "weigh blocks", func() error {
		filter.From, filter.To = max(filter.From, 0), min(filter.To, endOfTime)
		if filter.From >= filter.To {
			return nil
		}
		unsure := map[metric.Window]bool{}
		for _, dated := range [...]datedIndices{blockIndices, batchIndices, chunkIndices} { // in the order of Scan
			err := s.sumWeights(ctx, dated, filter, func(m store.AppMinute, weight int64) {
				partial := m.Start < filter.From || m.Start+metric.Minute > filter.To
				if dated == batchIndices || weights[m] != 0 || dated == chunkIndices && partial {
					unsure[m.Start] = true
				}
				weights[m] += weight
			})
			if err != nil {
				return err
			}
		}
		if filter.Roughly {
			return nil
		}
		maps.DeleteFunc(weights, func(m store.AppMinute, _ int64) bool { return unsure[m.Start] })
		for minutes := slices.Sorted(maps.Keys(unsure)); len(minutes) > 0; {
			count, part := 1, filter
			for count < len(minutes) && minutes[count] == minutes[count-1]+metric.Minute {
				count++
			}
			part.From, part.To, minutes = max(filter.From, minutes[0]), min(filter.To, minutes[count-1]+metric.Minute), minutes[count:]
			exact, err := store.WeighByScan(ctx, s, part)
			if maps.Copy(weights, exact); err != nil {
				return err
			}
		}
		return nil
	})
}

// sumWeights visits each matching minute that has blocks in indices of one kind. A minute of batches weighs 1.
func (s *Store) sumWeights(ctx context.Context, dated datedIndices, filter store.BlockFilter, visit func(store.AppMinute, int64)) error {
	pages := &composite{Size: pageSize, Sources: []map[string]aggregation{
		{"app": {Terms: &onField{Field: fieldApp}}},
		{"minute": {Histogram: &onField{Field: fieldTime, Interval: "1m"}}},
	}}
	sums, starts := map[string]aggregation{}, filter
	for i, name := range weightFields[dated.kind] {
		sums[strconv.Itoa(i)] = aggregation{Sum: &onField{Field: name}}
	}
	if dated == chunkIndices {
		starts.From = filter.From.Floor(metric.ChunkSpan)
	}
	request := searchRequest{Query: blockQuery(starts), Aggregations: map[string]aggregation{"minutes": {Composite: pages, Inner: sums}}}
	for {
		answer, err := search[struct{}](ctx, s.client, s.indices(dated, starts.From, starts.To), request)
		page := answer.Aggregations.Minutes
		for _, b := range page.Buckets {
			if len(sums) == 0 {
				b.Sum0.Value = 1
			}
			for i, weight := range [...]sum{b.Sum0, b.Sum1, b.Sum2, b.Sum3, b.Sum4} {
				start := metric.WindowAt(time.UnixMilli(b.Key.Millis)) + metric.Window(i)*metric.Minute
				series := metric.Series{Epoch: b.Key.App.epoch, App: b.Key.App.app, Machine: filter.Machine}
				if weight.Value > 0 && filter.Selects(series) && start < filter.To && filter.From < start+metric.Minute {
					visit(store.AppMinute{App: series.App, Start: start}, int64(weight.Value))
				}
			}
		}
		if err != nil || len(page.Buckets) < pageSize {
			return err
		}
		pages.After = page.After
	}
}
