package muster

import (
	"context"
	"net/url"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// Coverage is how complete an answer says that it is.
type Coverage struct {
	State               string
	Collected, Expected int
	Missing             []Missing
}

// Missing is a range that an answer lacks.
type Missing struct {
	Machine, Cause string
	From, To       time.Time
}

func question(app string, r oracle.Range) string {
	at := func(second int64) string { return time.Unix(second, 0).UTC().Format(time.RFC3339) }
	return url.Values{"app": {app}, "from": {at(r.First)}, "to": {at(r.Last + 1)}}.Encode()
}

// Points returns each second of the sum of an app's resources. A null counts as 0.
func (c Client) Points(ctx context.Context, app string, r oracle.Range) ([]oracle.Point, error) {
	chart, err := JSON[struct {
		Times  []int64
		Points []struct{ State string }
		Series []struct {
			Values struct{ Pass, Block []float64 }
		}
	}](ctx, c, "/api/v1/series?step=1s&measures=pass,block&"+question(app, r))
	points := make([]oracle.Point, len(chart.Times))
	for i, second := range chart.Times {
		values := chart.Series[0].Values
		points[i] = oracle.Point{
			Range: oracle.Range{First: second, Last: second}, State: chart.Points[i].State, Pass: int64(values.Pass[i]), Block: int64(values.Block[i]),
		}
	}
	return points, err
}

type resourcePage struct {
	Coverage  Coverage
	Resources []struct{ Measures struct{ Pass, Block float64 } }
}

func (c Client) resources(ctx context.Context, app string, r oracle.Range) (resourcePage, error) {
	return JSON[resourcePage](ctx, c, "/api/v1/resources?limit=10000&"+question(app, r))
}

// Total returns the sum of an app's resources over the whole range.
func (c Client) Total(ctx context.Context, app string, r oracle.Range) (oracle.Point, error) {
	page, err := c.resources(ctx, app, r)
	total := oracle.Point{Range: r, State: page.Coverage.State}
	for _, resource := range page.Resources {
		total.Pass += int64(resource.Measures.Pass)
		total.Block += int64(resource.Measures.Block)
	}
	return total, err
}

// Coverage returns that of an app over the range.
func (c Client) Coverage(ctx context.Context, app string, r oracle.Range) (Coverage, error) {
	page, err := c.resources(ctx, app, r)
	return page.Coverage, err
}
