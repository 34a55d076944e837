package main

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/muster-metrics/muster/internal/api"
)

// A question is timed only together with a check that the answer is of full size.
type question struct {
	name, path string
	check      func(body []byte) error
}

var oneResource = "/api/v1/series?app=shop&resource=" + url.QueryEscape(shape.Shape[0][0].Resource)

var questions = []question{
	{"The default page", "/api/v1/series?app=shop&top=6", chartOf(6, 280)},
	{"The same by the stock route", "/metric/queryTopResourceMetric.json?app=shop", stockPage},
	{"One resource, an hour by second", oneResource + "&from=1h&step=1s", chartOf(1, 3580)},
	{"One resource, 30 days by hour", oneResource + "&from=30d&step=1h", chartOf(1, 719)},
	{"One resource on 200 machines, five minutes", oneResource + "&by=machine", chartOf(shopMachines, 280)},
	{"A search over 100,000 resources", "/api/v1/resources?q=" + url.QueryEscape(`resource ~ "*/tenant-*/orders" and block > 0 and rt >= 200`), searchPage},
}

var heavyQuestions = []string{"/api/v1/machines?app=shop&from=1h", "/api/v1/resources?from=31d"}

// chartOf returns a check that a chart has the given number of series, and that the first has traffic in the given
// number of points.
func chartOf(series, points int) func([]byte) error {
	return func(body []byte) error {
		var chart struct{ Series []json.RawMessage }
		var first api.Series
		if err := json.Unmarshal(body, &chart); err != nil || len(chart.Series) != series {
			return fmt.Errorf("got %d series, want %d (%w)", len(chart.Series), series, err)
		}
		err, busy := json.Unmarshal(chart.Series[0], &first), 0
		for _, value := range first.Values["pass"] {
			if value != nil && *value > 0 {
				busy++
			}
		}
		if busy < points {
			return fmt.Errorf("got traffic in %d points, want %d (%w)", busy, points, err)
		}
		return nil
	}
}

func stockPage(body []byte) error {
	var reply struct {
		Data struct{ Metric map[string]json.RawMessage }
	}
	if err := json.Unmarshal(body, &reply); err != nil || len(reply.Data.Metric) != 6 {
		return fmt.Errorf("got %.200s (%w)", body, err)
	}
	return nil
}

func searchPage(body []byte) error {
	const want = wideApps * 201 // two in three have blocks, and 300 of an app's are slow
	var page api.ResourcePage
	if err := json.Unmarshal(body, &page); err != nil || page.Total != want {
		return fmt.Errorf("found %d resources, want %d (%w)", page.Total, want, err)
	}
	return nil
}
