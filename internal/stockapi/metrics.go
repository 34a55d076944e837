package stockapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/sentinel"
)

const (
	maxSpan         = time.Hour
	defaultPageSize = 6
	maxPageSize     = 20
	endOfTime       = 250e12 // milliseconds, in the year 9892
)

type point struct {
	ID        nothing `json:"id"`
	App       string  `json:"app"`
	Resource  string  `json:"resource"`
	Timestamp int64   `json:"timestamp"`
	GmtCreate int64   `json:"gmtCreate"`
	Pass      int64   `json:"passQps"`
	Block     int64   `json:"blockQps"`
	Success   int64   `json:"successQps"`
	Exception int64   `json:"exceptionQps"`
	RT        float64 `json:"rt"`
	Count     int64   `json:"count"`
}

type page struct {
	TotalCount int          `json:"totalCount"`
	TotalPage  int          `json:"totalPage"`
	PageIndex  int64        `json:"pageIndex"`
	PageSize   int          `json:"pageSize"`
	Metric     rankedSeries `json:"metric"`
}

// rankedSeries is a JSON object whose keys keep their order.
type rankedSeries struct {
	resources []string
	points    [][]point
}

func (s rankedSeries) MarshalJSON() ([]byte, error) {
	object := []byte("{")
	for i, resource := range s.resources {
		member, err := json.Marshal(map[string][]point{resource: s.points[i]})
		if err != nil {
			return nil, err
		}
		if i > 0 {
			object = append(object, ',')
		}
		object = append(object, member[1:len(member)-1]...)
	}
	return append(object, '}'), nil
}

// span parses app, startTime and endTime. Call it after the other parameters are parsed, since it returns their error too.
func (r *request) span(byDefault time.Duration) (query.Scope, error) {
	// Clamping keeps the arithmetic below from overflowing.
	millis := func(name string, absent int64) int64 { return min(max(r.integer(name, absent), 0), endOfTime) }
	end := millis("endTime", time.Now().UnixMilli())
	start := millis("startTime", end-byDefault.Milliseconds())
	switch err := cmp.Or(r.err, r.require(access.Viewer, r.Form.Get("app"))); {
	case err != nil:
		return query.Scope{}, err
	case end-start > maxSpan.Milliseconds():
		return query.Scope{}, errors.New("startTime and endTime are more than 1h apart: ask for one hour at a time")
	}
	return query.Scope{App: r.Form.Get("app"), From: (max(start, 0) + 999) / 1000, To: end/1000 + 1}, nil
}

func (s *Routes) topResources(r *request) (*page, error) {
	result := page{PageIndex: max(1, r.integer("pageIndex", 1)), PageSize: defaultPageSize}
	if size := r.integer("pageSize", defaultPageSize); size > 0 {
		result.PageSize = int(min(size, maxPageSize))
	}
	descending := r.boolean("desc", true)
	span, err := r.span(5 * time.Minute)
	if err != nil || span.Seconds() <= 0 {
		return nil, err
	}
	reading, err := s.Query.Open(r.Context(), span)
	if err != nil {
		return nil, err
	}
	defer reading.Close()
	ranked, err := reading.Totals(r.Context())
	if err != nil || len(ranked) == 0 {
		return nil, err
	}
	slices.SortFunc(ranked, query.ByBlocks)
	if !descending {
		slices.Reverse(ranked)
	}
	ranked = slices.DeleteFunc(ranked, func(t query.Total) bool { return !strings.Contains(t.Resource, r.Form.Get("searchKey")) })
	result.TotalCount, result.TotalPage = len(ranked), (len(ranked)+result.PageSize-1)/result.PageSize
	if result.PageIndex <= int64(result.TotalPage) {
		ranked = ranked[int(result.PageIndex-1)*result.PageSize:]
		for _, total := range ranked[:min(len(ranked), result.PageSize)] {
			result.Metric.resources = append(result.Metric.resources, total.Resource)
		}
	}
	result.Metric.points, err = points(r, reading, result.Metric.resources...)
	return &result, err
}

func (s *Routes) oneResource(r *request) ([]point, error) {
	span, err := r.span(time.Minute)
	if err != nil {
		return nil, err
	}
	resource := r.Form.Get("identity")
	if resource == "" {
		return nil, errors.New("identity is missing")
	}
	if span.Seconds() <= 0 || resource == sentinel.InboundTotal {
		return []point{}, nil
	}
	reading, err := s.Query.Open(r.Context(), span)
	if err != nil {
		return nil, err
	}
	defer reading.Close()
	series, err := points(r, reading, resource)
	if err != nil {
		return nil, err
	}
	return series[0], nil
}

// points returns each resource's points. A second without a sample has no point.
func points(r *request, reading *query.Reading, resources ...string) ([][]point, error) {
	grid, err := reading.Grid(1)
	if err != nil {
		return nil, err
	}
	series, err := reading.Series(r.Context(), grid, resources...)
	points := make([][]point, len(series))
	for i, found := range series {
		points[i] = []point{}
		for j := range found {
			if p, millis := &found[j], (grid.From+int64(j))*1000; p.Lines != 0 {
				points[i] = append(points[i], point{
					App: reading.App, Resource: resources[i], Timestamp: millis, GmtCreate: millis,
					Pass: p.Pass, Block: p.Block, Success: p.Success, Exception: p.Exception, RT: p.RT(), Count: p.Lines,
				})
			}
		}
	}
	return points, err
}
