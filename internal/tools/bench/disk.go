package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/tools/tool"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/store/embedded"
)

// diskSpan is long enough for each system to fill its chunks.
const diskSpan = time.Hour

type compacting interface {
	store.Store
	store.Compactor
}

// A measuredStore is where a node keeps its data while its size is measured.
type measuredStore struct {
	flags []string
	open  func(*site) (compacting, error)
	// merged merges its files, and returns their size.
	merged func(*site, compacting) (int64, error)
}

func embeddedDisk(ctx context.Context, binary muster.Binary, dir tool.Dir) (float64, error) {
	files := func(s *site) string { return filepath.Join(s.DataDir(), "muster", "store") }
	return musterDisk(ctx, binary, dir, measuredStore{
		open: func(s *site) (compacting, error) { return embedded.Open(files(s), zap.NewNop()) },
		merged: func(s *site, data compacting) (int64, error) {
			mergeErr := errors.Join(data.(*embedded.Store).MergeFiles(ctx), data.Close())
			bytes, err := sizeOf(filepath.Join(files(s), "*.sst"))
			return bytes, errors.Join(mergeErr, err)
		},
	})
}

func searchDisk(ctx context.Context, binary muster.Binary, dir tool.Dir) (perSample float64, err error) {
	search, err := searchserver.Start(ctx, searchserver.Default(), "-Xmx2g", "-XX:TieredStopAtLevel=4")
	if err != nil {
		return 0, err
	}
	defer tool.Close(&err, search.Stop)
	return musterDisk(ctx, binary, dir, measuredStore{
		flags: []string{"--elasticsearch", search.URL},
		open: func(*site) (compacting, error) {
			return elastic.Open(elastic.Config{URLs: []string{search.URL}, Prefix: "muster"}, zap.NewNop())
		},
		merged: func(*site, compacting) (int64, error) {
			return mergedSegments(ctx, muster.Client{Addr: strings.TrimPrefix(search.URL, "http://")})
		},
	})
}

// mergedSegments adds up the indices of all tiers. The server keeps deleted documents for about a minute, for its replicas.
func mergedSegments(ctx context.Context, search muster.Client) (total int64, err error) {
	const indices = "/muster.*,-muster.docs-*"
	for _, action := range []string{"/_flush", "", "/_flush", "/_forcemerge?max_num_segments=1", "/_flush", "/_refresh"} {
		if action == "" {
			err = daemon.Pause(ctx, 70*time.Second)
		} else {
			_, err = search.Do(ctx, http.MethodPost, indices+action, "")
		}
		if err != nil {
			return 0, err
		}
	}
	segments, err := muster.JSON[[]struct {
		Index      string
		Size       int64 `json:",string"`
		Searchable bool  `json:",string"`
	}](ctx, search, "/_cat/segments"+indices+"?format=json&bytes=b")
	byIndex := map[string]int64{}
	for _, segment := range segments {
		if segment.Searchable {
			total += segment.Size
			byIndex[segment.Index] += segment.Size
		}
	}
	report("Bytes of each index", "%v", byIndex)
	return total, err
}

// musterDisk has a node read one app's last hour, and returns the bytes of a sample in all tiers.
func musterDisk(ctx context.Context, binary muster.Binary, dir tool.Dir, where measuredStore) (perSample float64, err error) {
	err = withSite(ctx, binary, dir, busy.traffic(machinesPerApp), diskSpan, func(s *site, beat func()) (err error) {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		rolledUp := (metric.WindowAt(time.Now()).Floor(metric.Minute) + metric.Minute).Time()
		if err := daemon.Pause(ctx, time.Until(rolledUp.Add(30*time.Second))); err != nil {
			return err
		}
		if err := s.verifyStored(ctx, oracle.Range{First: rolledUp.Add(5*time.Minute - diskSpan).Unix(), Last: rolledUp.Unix()}); err != nil {
			return err
		}
		names, err := muster.JSON[struct{ Epoch uint32 }](ctx, s.Client, "/api/v1/inventory?kind=service")
		if err := errors.Join(err, s.Stop(ctx)); err != nil {
			return err
		}
		data, err := where.open(s)
		if err != nil {
			return err
		}
		defer tool.Close(&err, data.Close)
		samples, compactErr := compact(ctx, data, names.Epoch, metric.WindowAt(rolledUp))
		bytes, err := where.merged(s, data)
		perSample = float64(bytes) / float64(samples)
		return errors.Join(compactErr, err)
	}, where.flags...)
	return perSample, err
}

// compact packs all of a store's blocks, and counts their samples. It fails unless all before the window are rolled up.
func compact(ctx context.Context, data compacting, epoch uint32, rolledUp metric.Window) (samples int64, err error) {
	if _, err := data.Compact(ctx, rolledUp+metric.Hour); err != nil {
		return 0, err
	}
	var unrolled int64
	blocksErr := data.Scan(ctx, store.BlockFilter{Epoch: epoch, To: rolledUp + metric.Hour}, func(block metric.Block) error {
		samples += int64(block.Lines)
		if block.Window < rolledUp {
			unrolled += block.Weight()
		}
		return nil
	})
	minutes := store.RollupFilter{Tier: store.Minutes, Epoch: epoch, Rows: []metric.Resource{store.CoverageRow}, To: rolledUp}
	err = data.ScanRollups(ctx, minutes, func(minute store.Rollup) error { unrolled -= minute.Version; return nil })
	if err == nil && unrolled != 0 {
		err = fmt.Errorf("%d lines are not rolled up", unrolled)
	}
	return samples, errors.Join(blocksErr, err)
}

// disk writes the same app's last hour to the peer, and returns the bytes of a sample.
func (p peer) disk(ctx context.Context, dir tool.Dir) (perSample float64, err error) {
	const slice = 600
	traffic, now := busy.traffic(machinesPerApp), time.Now().Add(-time.Minute)
	seconds := oracle.Range{First: now.Add(-diskSpan).Unix(), Last: now.Unix() - 1}
	err = p.with(ctx, dir, nil, func(r *runningPeer) error {
		for first := seconds.First; first <= seconds.Last; first += slice {
			if err := r.write(ctx, traffic, oracle.Range{First: first, Last: first + slice - 1}); err != nil {
				return err
			}
		}
		if err := r.verifyStored(ctx, traffic, seconds); err != nil {
			return err
		}
		bytes, err := p.compacted(ctx, r)
		perSample = float64(bytes) / float64(countSamples(traffic, seconds))
		return err
	})
	return perSample, err
}

func (r *runningPeer) write(ctx context.Context, traffic []simulator.Traffic, seconds oracle.Range) error {
	for i, machine := range traffic {
		body, err := remoteWrite(i, machine, seconds)
		if err == nil {
			_, err = r.Send(ctx, http.MethodPost, "/api/v1/write", "application/x-protobuf", string(body))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
