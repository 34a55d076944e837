package muster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

var httpClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// A Client reads the node at an ip:port.
type Client struct {
	Addr string
	// Token is for a node with a login.
	Token string
	// HTTP, if set, reaches a node that is not on the system's network.
	HTTP *http.Client
}

// Get returns the body of a successful reply.
func (c Client) Get(ctx context.Context, path string) ([]byte, error) {
	return c.Do(ctx, http.MethodGet, path, "")
}

// Do is Get for any method, with a JSON body.
func (c Client) Do(ctx context.Context, method, path, payload string) ([]byte, error) {
	return c.Send(ctx, method, path, "application/json", payload)
}

// Send is Do for any type of body.
func (c Client) Send(ctx context.Context, method, path, contentType, payload string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Addr+path, strings.NewReader(payload))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := cmp.Or(c.HTTP, httpClient).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, request.URL, response.Status, body)
	}
	return body, err
}

// JSON decodes a reply.
func JSON[T any](ctx context.Context, c Client, path string) (reply T, err error) {
	body, err := c.Get(ctx, path)
	if err == nil {
		err = json.Unmarshal(body, &reply)
	}
	return reply, err
}

// Stock returns the data in the reply of a stock route.
func Stock[T any](ctx context.Context, c Client, path string) (T, error) {
	reply, err := JSON[struct {
		Success bool
		Msg     string
		Data    T
	}](ctx, c, path)
	if err == nil && !reply.Success {
		err = fmt.Errorf("GET %s: %s", path, reply.Msg)
	}
	return reply.Data, err
}

// Ready says why the node is not ready, or nil.
func (c Client) Ready(ctx context.Context) error {
	_, err := c.Get(ctx, "/readyz")
	return err
}

// Metrics returns the Prometheus series, by name and labels as they are written.
func (c Client) Metrics(ctx context.Context) (map[string]float64, error) {
	body, err := c.Get(ctx, "/metrics")
	series := map[string]float64{}
	for line := range strings.Lines(string(body)) {
		at := max(0, strings.LastIndexByte(line, ' '))
		if value, err := strconv.ParseFloat(strings.TrimSpace(line[at:]), 64); err == nil && line[0] != '#' {
			series[line[:at]] = value
		}
	}
	return series, err
}

// A Target is a row of /api/v1/targets.
type Target struct {
	App, IP, Hostname, Version     string
	Worker, State                  string
	Port                           uint16
	Since, LastHeartbeat           time.Time
	Announcing, Imported, Verified bool
	HeartbeatSource, Dialled       string
	LagSeconds, SkewSeconds        float64
	Error, ErrorCode, Fix          string
	Warnings                       []Warning
}

// A Warning is something amiss with a machine that can still be pulled.
type Warning struct{ Code, Message, Fix string }

// Targets returns an app's machines, or all if that is empty.
func (c Client) Targets(ctx context.Context, app string) ([]Target, error) {
	reply, err := JSON[struct{ Targets []Target }](ctx, c, "/api/v1/targets?app="+url.QueryEscape(app))
	return reply.Targets, err
}

// A Gap is a row of /api/v1/gaps.
type Gap struct {
	Port     uint16
	From, To time.Time
	Cause    string
}

// Range returns the gap's seconds.
func (g Gap) Range() oracle.Range { return oracle.Range{First: g.From.Unix(), Last: g.To.Unix() - 1} }

// Gaps returns an app's gaps of the last day.
func (c Client) Gaps(ctx context.Context, app string) ([]Gap, error) {
	reply, err := JSON[struct{ Gaps []Gap }](ctx, c, "/api/v1/gaps?limit=10000&app="+url.QueryEscape(app))
	return reply.Gaps, err
}

type topPage struct {
	TotalPage int
	Metric    map[string][]struct {
		Timestamp, PassQPS, BlockQPS, SuccessQPS, ExceptionQPS, Count int64
		RT                                                            float64
	}
}

// Samples pages through all that the stock routes have of an app, an hour at a time.
func (c Client) Samples(ctx context.Context, app string, r oracle.Range) (oracle.Samples, error) {
	samples := oracle.Samples{}
	for first := r.First; first <= r.Last; first += 3600 {
		for index, pages := 1, 1; index <= pages; index++ {
			page, err := Stock[topPage](ctx, c, fmt.Sprintf("/metric/queryTopResourceMetric.json?app=%s&startTime=%d&endTime=%d&pageSize=20&pageIndex=%d",
				url.QueryEscape(app), first*1000, min(first+3599, r.Last)*1000, index))
			if err != nil {
				return nil, err
			}
			pages = page.TotalPage
			for resource, points := range page.Metric {
				for _, p := range points {
					key := oracle.Key{Resource: resource, Second: p.Timestamp / 1000}
					if _, twice := samples[key]; twice {
						return nil, fmt.Errorf("%+v is in the answer twice", key)
					}
					samples[key] = oracle.Sum{
						Pass: p.PassQPS, Block: p.BlockQPS, Success: p.SuccessQPS, Exception: p.ExceptionQPS,
						TotalRT: int64(math.Round(p.RT * float64(p.SuccessQPS))), Lines: p.Count,
					}
				}
			}
		}
	}
	return samples, nil
}

// Holds returns nil if the node's answer for the range is exactly want, except
// in the excused ranges.
func (c Client) Holds(ctx context.Context, app string, r oracle.Range, want oracle.Samples, excused ...oracle.Range) error {
	got, err := c.Samples(ctx, app, r)
	if err == nil {
		err = oracle.Compare(want.Without(excused...), got.Without(excused...))
	}
	if err != nil {
		return fmt.Errorf("app %.40q on %s: %w", app, c.Addr, err)
	}
	return nil
}
