package exporter_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/history/exporter"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/store/embedded"
)

const benchApps, benchMachines, benchResources = 1000, 5, 100

func BenchmarkScrape(b *testing.B) {
	b.Run("embedded", func(b *testing.B) {
		kept, err := embedded.Open(b.TempDir(), zap.NewNop())
		benchmarkScrape(b, kept, err)
	})
	b.Run(string(searchserver.Default()), func(b *testing.B) {
		server := searchserver.StartFor(b, searchserver.Default())
		kept, err := elastic.Open(elastic.Config{URLs: []string{server.URL}, Prefix: fmt.Sprint("scrape", time.Now().UnixNano())}, zap.NewNop())
		benchmarkScrape(b, kept, err)
	})
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// benchmarkScrape asks for gzip, as Prometheus does.
func benchmarkScrape(b *testing.B, kept store.Store, err error) {
	must(b, err)
	defer kept.Close()
	names := registry.New(registry.Config{Documents: kept})
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	running.Go(func() { names.Run(ctx) })
	defer running.Wait()
	defer stop()
	fillFleet(b, kept, names)

	request := httptest.NewRequest(http.MethodGet, "/metrics/fleet", nil)
	request.Header.Set("Accept-Encoding", "gzip")
	for _, resources := range []int{0, exporter.DefaultResources} {
		scrape := func(b *testing.B) int {
			reply := httptest.NewRecorder()
			exporter.Exporter{Store: kept, Registry: names, Resources: resources}.ServeHTTP(reply, request)
			if reply.Code != http.StatusOK {
				b.Fatal(reply.Body)
			}
			return reply.Body.Len()
		}
		b.Run(fmt.Sprint("resources=", resources), func(b *testing.B) {
			size := scrape(b) // the names are cached from here on
			b.ReportAllocs()
			for b.Loop() {
				scrape(b)
			}
			b.ReportMetric(float64(size)/1000, "kB/reply")
		})
	}
}

// fillFleet rolls up one busy minute. Each machine also has the blocks of the present one.
func fillFleet(b *testing.B, kept store.Store, names *registry.Registry) {
	ctx, began := b.Context(), time.Now().Add(-time.Hour)
	dictionary, err := names.Dictionary(ctx)
	must(b, err)
	keys := make([]registry.Key, benchApps)
	for i := range keys {
		keys[i] = registry.Key{Kind: registry.Service, Name: fmt.Sprint("service-", i)}
	}
	apps, err := dictionary.Await(ctx, keys...)
	must(b, err)
	var stays []store.Stay
	var blocks []metric.Block
	for i, app := range apps {
		var own []registry.Key
		for machine := range benchMachines {
			address := history.Address(i*benchMachines + machine + 1)
			stays = append(stays, store.Stay{App: keys[i].Name, Address: address, Hostname: "host", Arrived: began})
			own = append(own, registry.Key{Kind: registry.Instance, Service: app, Name: address.String()})
		}
		for resource := range benchResources {
			own = append(own, registry.Key{Kind: registry.Endpoint, Service: app, Name: fmt.Sprint("GET:/api/orders/{id}/part-", resource)})
		}
		ids, err := dictionary.Await(ctx, own...)
		must(b, err)
		var rows metric.Builder
		for j, id := range ids[benchMachines:] {
			calls := int64(1_000_003 * (i + 1) * (j + 1))
			rows.Add(metric.Resource(id), 0, began.Unix(), metric.Values{Pass: calls, Block: calls / 97, Success: calls - 7, Exception: calls / 991, TotalRT: 31 * calls, Lines: 1})
		}
		packed := rows.Pack()
		for _, machine := range ids[:benchMachines] {
			series := metric.Series{Epoch: dictionary.Epoch(), App: uint32(app), Machine: uint32(machine)}
			blocks = append(blocks, metric.Block{Series: series, Window: metric.WindowAt(began), Lines: benchResources, Rows: packed})
		}
	}
	must(b, store.SaveStays(ctx, kept, stays))
	must(b, kept.Put(ctx, blocks))
	must(b, rollup.New(rollup.Config{Store: kept, Registry: names}).RollAll(ctx, began.Add(2*time.Minute)))
	for range metric.Minute {
		for i := range blocks {
			blocks[i].Window = max(blocks[i].Window+1, metric.WindowAt(time.Now().Add(-time.Minute)))
		}
		must(b, kept.Put(ctx, blocks))
	}
}
