package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// rewatchPause is the time between a stream's end and the next attempt.
	rewatchPause = 5 * time.Second
	// liveLifetime is how long a second is shown as the newest while no later one comes.
	liveLifetime = 5 * time.Second
)

// newestSecond follows the newest second of the resources on the screen of "muster top --app".
type newestSecond struct {
	node    Node
	subject url.Values

	resources []string
	messages  latest.Value[api.Live] // nil until there are resources
	stop      context.CancelFunc

	// shown is the message with the newest second so far, which came at shownAt.
	shown       api.Live
	shownAt     time.Time
	unavailable string
}

// follow starts a stream for as many of the rows as one can have, unless it is running.
func (n *newestSecond) follow(ctx context.Context, rows []api.Resource) {
	var resources []string
	size := 0
	for _, row := range rows[:min(len(rows), api.MaxLiveResources)] {
		if size += len(row.Resource); size <= api.MaxLiveNameBytes {
			resources = append(resources, row.Resource)
		}
	}
	if slices.Sort(resources); slices.Equal(resources, n.resources) {
		return
	}
	n.end()
	if len(resources) == 0 {
		return
	}
	query := url.Values{"resource": resources}
	maps.Copy(query, n.subject)
	ctx, n.stop = context.WithCancel(ctx)
	messages := latest.New[api.Live]()
	n.resources, n.messages = resources, messages
	go func() {
		for again := true; again; again = sleep.For(ctx, rewatchPause) {
			messages.Set(api.Live{Unavailable: n.node.watch(ctx, query, messages.Set).Error()})
		}
	}()
}

// end stops the stream. The last second stays.
func (n *newestSecond) end() {
	if n.stop != nil {
		n.stop()
	}
	n.resources, n.messages, n.stop = nil, nil, nil
}

func (n *newestSecond) take(message api.Live) {
	n.unavailable = message.Unavailable
	if len(message.Times) == 0 {
		return
	}
	if len(n.shown.Times) == 0 || slices.Max(message.Times) != slices.Max(n.shown.Times) {
		n.shownAt = time.Now()
	}
	n.shown = message
}

// index returns the place of the second to show, or -1 if none is new enough. Time stands still during a pause.
func (n *newestSecond) index() int {
	if n.stop != nil && time.Since(n.shownAt) > liveLifetime {
		return -1
	}
	return len(n.shown.Times) - 1
}

// hasColumns reports whether the table has the newest second. It is false for nil.
func (n *newestSecond) hasColumns() bool {
	return n != nil && n.unavailable == "" && len(n.shown.Times) > 0
}

// cells returns a resource's passed and blocked calls.
func (n *newestSecond) cells(resource string) []string {
	i, at := n.index(), slices.IndexFunc(n.shown.Series, func(s api.LiveSeries) bool { return s.Resource == resource })
	cells := []string{"?", "?"}
	for column, measure := range []string{"pass", "block"} {
		if i >= 0 && at >= 0 && i < min(len(n.shown.Points), len(n.shown.Series[at].Values[measure])) {
			cells[column] = measureCell(measure, n.shown.Series[at].Values[measure][i], lacksData(n.shown.Points[i].State))
		}
	}
	return cells
}

// note says which second the cells are of, or why there is none.
func (n *newestSecond) note(zone *time.Location) string {
	switch i := n.index(); {
	case n.unavailable != "":
		return "The newest second is not read: " + printable(n.unavailable)
	case i < 0:
		return "NOW waits for every machine's newest second"
	default:
		return "NOW is the second " + time.Unix(n.shown.Times[i], 0).In(zone).Format(time.TimeOnly) + ": provisional"
	}
}

// watch passes on the messages of /api/v1/live, and returns why they have ended.
func (n Node) watch(ctx context.Context, query url.Values, use func(api.Live)) error {
	n.noTimeout = true
	response, err := n.send(ctx, http.MethodGet, "api/v1/live", query, payload{})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return n.responseError(response)
	}
	lines, cause := bufio.NewScanner(response.Body), ""
	lines.Buffer(nil, maxReplyBytes)
	for lines.Scan() {
		if data, is := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); is {
			var message api.Live
			if json.Unmarshal(data, &message) != nil {
				return n.notMuster(response)
			}
			use(message)
			cause = message.Unavailable
		}
	}
	if cause != "" {
		return errors.New(cause)
	}
	return errors.New("the node has ended the stream")
}
