package elastic

import (
	"context"
	"encoding/json"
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
		Weight struct {
			Value float64 `json:"value"`
		} `json:"weight"`
	} `json:"buckets"`
}

// Weigh implements store.Blocks.
func (s *Store) Weigh(ctx context.Context, filter store.BlockFilter) (map[store.AppMinute]int64, error) {
	weights := map[store.AppMinute]int64{}
	pages := &composite{Size: pageSize, Sources: []map[string]aggregation{
		{"app": {Terms: &onField{Field: fieldApp}}},
		{"minute": {Histogram: &onField{Field: fieldTime, Interval: "1m"}}},
	}}
	return weights, s.operate(ctx, "weigh blocks", func() error {
		filter.From, filter.To = max(filter.From, 0), min(filter.To, endOfTime)
		if filter.From >= filter.To {
			return nil
		}
		request := searchRequest{Query: blockQuery(filter), Aggregations: map[string]aggregation{
			"minutes": {Composite: pages, Inner: map[string]aggregation{"weight": {Sum: &onField{Field: fieldWeight}}}},
		}}
		for {
			answer, err := search[struct{}](ctx, s.client, s.indices(blockIndices, filter.From, filter.To), request)
			page := answer.Aggregations.Minutes
			for _, bucket := range page.Buckets {
				if bucket.Key.App.epoch == filter.Epoch {
					weights[store.AppMinute{App: bucket.Key.App.app, Start: metric.WindowAt(time.UnixMilli(bucket.Key.Millis))}] = int64(bucket.Weight.Value)
				}
			}
			if err != nil || len(page.Buckets) < pageSize {
				return err
			}
			pages.After = page.After
		}
	})
}
