package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

// A peer is a time series database that scrapes.
type peer struct {
	name, program string
	flags         func(address, config, data string) []string
	// versionMetric has its version in a label.
	versionMetric string
	// compacted returns the bytes of its samples, without its index.
	compacted func(context.Context, *runningPeer) (int64, error)
}

var peers = []peer{
	{"Prometheus", "prometheus", func(address, config, data string) []string {
		return []string{
			"--web.listen-address=" + address, "--config.file=" + config, "--storage.tsdb.path=" + data,
			"--web.enable-admin-api", "--web.enable-remote-write-receiver",
		}
	}, "prometheus_build_info", snapshotChunks},
	{"VictoriaMetrics", "victoria-metrics", func(address, config, data string) []string {
		return []string{
			"-httpListenAddr=" + address, "-promscrape.config=" + config, "-storageDataPath=" + data,
			"-promscrape.noStaleMarkers", "-search.latencyOffset=1s", "-search.disableCache",
		}
	}, "vm_app_version", mergedParts},
}

type runningPeer struct {
	muster.Client
	*daemon.Process
	data string
}

// with runs the peer, scraping the addresses every second, until use returns.
func (p peer) with(ctx context.Context, dir tool.Dir, addresses []string, use func(*runningPeer) error) error {
	own, dirErr := os.MkdirTemp(string(dir), p.program)
	targets, jsonErr := json.Marshal(append([]string{}, addresses...))
	ports, err := daemon.FreePorts(1)
	if err := errors.Join(dirErr, jsonErr, err); err != nil {
		return err
	}
	defer os.RemoveAll(own)
	config := filepath.Join(own, "scrape.yml")
	text := fmt.Sprintf("scrape_configs: [{job_name: sentinel, scrape_interval: 1s, scrape_timeout: 1s, static_configs: [{targets: %s}]}]", targets)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		return err
	}
	running := &runningPeer{Client: muster.Client{Addr: daemon.Addr(ports[0])}, data: filepath.Join(own, "data")}
	if running.Process, err = daemon.Start(filepath.Join(own, "log"), exec.Command(p.program, p.flags(running.Addr, config, running.data)...)); err != nil {
		return fmt.Errorf("put %s on the PATH (Debian's package is %s): %w", p.name, p.program, err)
	}
	defer running.Kill()
	if err := running.Await(ctx, func() error { _, err := running.Get(ctx, "/api/v1/query?query=1"); return err }); err != nil {
		return err
	}
	return use(running)
}

// version asks a running peer, or else Debian, whose VictoriaMetrics does not know its own.
func (p peer) version(ctx context.Context, running *runningPeer) string {
	page, _ := running.Get(ctx, "/metrics")
	if match := regexp.MustCompile(p.versionMetric + `\{.*version="v?(\d[\d.]+)`).FindSubmatch(page); match != nil {
		return string(match[1])
	}
	packaged, _ := exec.CommandContext(ctx, "dpkg-query", "--show", "--showformat=${Version}", p.program).Output()
	return string(regexp.MustCompile(`^[\d.]*`).Find(packaged))
}

// total sums a function of a gauge over the seconds.
func (r *runningPeer) total(ctx context.Context, function, gauge string, seconds oracle.Range) (float64, error) {
	query := fmt.Sprintf("sum(%s(%s[%dms]))", function, gauge, (seconds.Last-seconds.First+1)*1000)
	reply, err := muster.JSON[struct {
		Data struct {
			Result []struct{ Value [2]json.Number }
		}
	}](ctx, r.Client, fmt.Sprintf("/api/v1/query?time=%d.5&query=%s", seconds.Last, url.QueryEscape(query)))
	if err != nil || len(reply.Data.Result) != 1 {
		return 0, errors.Join(fmt.Errorf("%s has no result", query), err)
	}
	return strconv.ParseFloat(reply.Data.Result[0].Value[1].String(), 64)
}

// verifyStored checks the count and the sum of each gauge. A scraper may read a second twice
// or miss it, so they need only be within a hundredth.
func (r *runningPeer) verifyStored(ctx context.Context, traffic []simulator.Traffic, seconds oracle.Range) error {
	for _, gauge := range gauges {
		want := map[string]float64{}
		for _, machine := range traffic {
			for second := seconds.First; second <= seconds.Last; second++ {
				for _, line := range machine(second) {
					want["count_over_time"]++
					want["sum_over_time"] += float64(gauge.value(line))
				}
			}
		}
		for function, wanted := range want {
			err := daemon.Poll(ctx, time.Minute, func() error {
				got, err := r.total(ctx, function, gauge.name, seconds)
				if err == nil && math.Abs(got-wanted) > wanted/100 {
					err = fmt.Errorf("%s(%s) is %.0f, not %.0f", function, gauge.name, got, wanted)
				}
				return err
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// snapshotChunks has Prometheus write all that it holds as blocks.
func snapshotChunks(ctx context.Context, r *runningPeer) (bytes int64, err error) {
	if _, err := r.Do(ctx, http.MethodPost, "/api/v1/admin/tsdb/snapshot", ""); err != nil {
		return 0, err
	}
	return sizeOf(filepath.Join(r.data, "snapshots/*/*/chunks/*"))
}

func mergedParts(ctx context.Context, r *runningPeer) (bytes int64, err error) {
	for _, action := range []string{"force_flush", "force_merge"} {
		if _, err := r.Get(ctx, "/internal/"+action); err != nil {
			return 0, err
		}
	}
	if err := daemon.Pause(ctx, 2*time.Second); err != nil { // the merge starts in the background
		return 0, err
	}
	err = daemon.Poll(ctx, waitTimeout, func() error {
		series, err := r.Metrics(ctx)
		if err == nil && series["vm_active_force_merges"] > 0 {
			err = errors.New("it is still merging")
		}
		bytes = int64(series[`vm_data_size_bytes{type="storage/small"}`] + series[`vm_data_size_bytes{type="storage/big"}`])
		return err
	})
	return bytes, err
}

func sizeOf(pattern string) (bytes int64, err error) {
	paths, err := filepath.Glob(pattern)
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return 0, err
		}
		bytes += info.Size()
	}
	return bytes, err
}
