package console_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/live"
)

// watchFor is how long a site's client reads a stream.
const watchFor = 12 * time.Second

func init() {
	openapi3filter.RegisterBodyDecoder("text/event-stream", func(body io.Reader, _ http.Header, _ *openapi3.SchemaRef, _ openapi3filter.EncodingFn) (any, error) {
		text, _ := io.ReadAll(body) // it is in memory
		return events[any](string(text))
	})
}

func events[T any](stream string) (all []T, err error) {
	all = []T{}
	for event := range strings.SplitSeq(strings.TrimSuffix(stream, "\n\n"), "\n\n") {
		var data T
		if err := json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &data); err != nil {
			return nil, err
		}
		all = append(all, data)
	}
	return all, nil
}

// liveHub has a worker whose machines each passed 3 calls of the first resource in the newest second.
func (s *site) liveHub() *live.Hub {
	return live.New(live.Config{
		Targets: s.discovery.Targets, AllAnswer: func() bool { return true },
		Ask: func(ctx context.Context, q fetcher.LiveQuery) (reports []fetcher.LiveReport) {
			targets, _ := s.discovery.Targets(ctx, q.App) // on an error no machine delivers
			for _, target := range targets {
				reports = append(reports, fetcher.LiveReport{
					Machines: []fetcher.LiveMachine{{Address: target.Address(), From: q.To - 1, To: q.To}},
					Sums:     []fetcher.LiveSum{{Second: q.To - 1, LiveCounts: fetcher.LiveCounts{Pass: 3}}},
				})
			}
			return reports
		},
	})
}

func (r reply) messages() []api.Live {
	r.t.Helper()
	messages, err := events[api.Live](r.Body.String())
	if err != nil || r.Code != http.StatusOK {
		r.t.Fatalf("%s: got %d %.200s", r.request, r.Code, r.Body)
	}
	return messages
}

func TestTheNewestSecondsAreStreamedUnderABasePath(t *testing.T) {
	withSite(t, console.Config{BasePath: "/ops"}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.beat("shop", "127.0.0.1", 2)
		r := s.get("/ops/api/v1/live?app=shop&resource=a%0Ab")
		messages := r.messages()
		last := messages[len(messages)-1]
		if len(messages) != int(watchFor/time.Second) || last.Series[0].Resource != "a\nb" || last.Series[0].Values["pass"][0] != 6 ||
			last.Points[0] != (api.Tally{State: api.Provisional, Collected: 2, Expected: 2}) {
			t.Errorf("got %d messages, the last being %+v", len(messages), last)
		}
		if !r.Flushed || r.Header().Get("X-Accel-Buffering") != "no" {
			t.Errorf("the events can be held back: flushed %t, %v", r.Flushed, r.Header())
		}
		s.get("/ops/api/v1/live?app=nobody").has(200, `"unavailable":"no machine announces itself now"`)
		s.get("/ops/api/v1/live?app=shop&machine=one").has(400, "not an address")
		s.get("/ops/api/v1/live?app=shop&resource="+strings.Repeat("x", api.MaxLiveNameBytes+1)).has(400, "16 KiB")
	})
}

func TestARevocationEndsAStream(t *testing.T) {
	withSite(t, console.Config{Gate: access.Gate{Mode: access.Always}}, func(s *site) {
		viewer, admin := s.token("viewer:shop"), s.token("admin")
		stream := make(chan reply)
		go func() { stream <- s.get("/api/v1/live?app=shop", viewer) }()
		time.Sleep(1500 * time.Millisecond)
		s.send("DELETE", "/api/v1/tokens/viewer.shop", "", admin).has(200, "")
		if got := len((<-stream).messages()); got < 2 || got > 6 {
			t.Errorf("got %d messages, want those of up to 5 s", got)
		}
	})
}

func TestStreamsAreLimitedApartFromQueries(t *testing.T) {
	withSite(t, console.Config{MaxQueries: 1}, func(s *site) {
		stream := make(chan reply)
		go func() { stream <- s.get("/api/v1/live?app=shop") }()
		synctest.Wait()
		s.get("/api/v1/apps").has(200, "")
		s.get("/api/v1/live?app=shop").has(429, "--max-queries")
		<-stream
	})
}
