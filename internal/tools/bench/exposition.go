package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// gauges are the seven values of a sample, as a peer gets them.
var gauges = []struct {
	name  string
	value func(simulator.Line) int64
}{
	{"sentinel_pass", func(l simulator.Line) int64 { return l.Pass }},
	{"sentinel_block", func(l simulator.Line) int64 { return l.Block }},
	{"sentinel_success", func(l simulator.Line) int64 { return l.Success }},
	{"sentinel_exception", func(l simulator.Line) int64 { return l.Exception }},
	{"sentinel_rt", func(l simulator.Line) int64 { return l.RT }},
	{"sentinel_occupied_pass", func(simulator.Line) int64 { return 0 }},
	{"sentinel_concurrency", func(simulator.Line) int64 { return 0 }},
}

// withExposition serves each machine's last second in Prometheus's text format, until use
// returns. It keeps connections and compresses nothing, which is cheapest for a scraper.
func withExposition(ctx context.Context, traffic []simulator.Traffic, use func(addresses []string) error) error {
	var (
		pages     sync.Map // by a second's first line, since machines draw their seconds from one Shape
		addresses []string
		serving   sync.WaitGroup
	)
	defer serving.Wait()
	for i, machine := range traffic {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", addressOf(i))
		if err != nil {
			return err
		}
		server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			lines := machine(time.Now().Unix() - 1)
			page, known := pages.Load(&lines[0])
			if !known {
				page, _ = pages.LoadOrStore(&lines[0], expose(lines))
			}
			w.Header().Set("Content-Type", "text/plain; version=0.0.4")
			w.Header().Set("Content-Length", strconv.Itoa(len(page.([]byte))))
			_, _ = w.Write(page.([]byte))
		})}
		defer server.Close()
		serving.Go(func() { _ = server.Serve(listener) })
		addresses = append(addresses, listener.Addr().String())
	}
	return use(addresses)
}

func expose(lines []simulator.Line) (page []byte) {
	for _, gauge := range gauges {
		page = fmt.Appendf(page, "# TYPE %s gauge\n", gauge.name)
		for _, line := range lines {
			page = fmt.Appendf(page, "%s{resource=%q} %d\n", gauge.name, line.Resource, gauge.value(line))
		}
	}
	return page
}

// remoteWrite returns the body of a request in Prometheus's remote write protocol, with one
// machine's seconds. Every resource must be busy in each of them.
func remoteWrite(machine int, traffic simulator.Traffic, seconds oracle.Range) ([]byte, error) {
	nest := func(dst []byte, field protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(dst, field, protowire.BytesType), content)
	}
	var all [][]simulator.Line
	for second := seconds.First; second <= seconds.Last; second++ {
		all = append(all, traffic(second))
		if len(all[len(all)-1]) != len(all[0]) {
			return nil, errors.New("a resource is idle")
		}
	}
	var request, series, sample []byte
	for _, gauge := range gauges {
		for resource, line := range all[0] {
			series = series[:0]
			for _, label := range [][2]string{{"__name__", gauge.name}, {"instance", strconv.Itoa(machine)}, {"resource", line.Resource}} {
				series = nest(series, 1, nest(nest(nil, 1, []byte(label[0])), 2, []byte(label[1])))
			}
			for i, lines := range all {
				sample = protowire.AppendFixed64(protowire.AppendTag(sample[:0], 1, protowire.Fixed64Type), math.Float64bits(float64(gauge.value(lines[resource]))))
				sample = protowire.AppendVarint(protowire.AppendTag(sample, 2, protowire.VarintType), uint64(seconds.First+int64(i))*1000)
				series = nest(series, 2, sample)
			}
			request = nest(request, 1, series)
		}
	}
	return snappy.Encode(nil, request), nil
}
