package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/tools/tool"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/embedded"
)

// diskSpan is long enough for each system to fill its chunks.
const diskSpan = time.Hour

// musterDisk has a node read one app's last hour, and returns the bytes of a sample in all tiers.
func musterDisk(ctx context.Context, binary muster.Binary, dir tool.Dir) (perSample float64, err error) {
	err = withSite(ctx, binary, dir, busy.traffic(machinesPerApp), diskSpan, func(s *site, beat func()) error {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		rolledUp := (metric.WindowAt(time.Now()).Floor(metric.Minute) + metric.Minute).Time()
		if err := daemon.Pause(ctx, time.Until(rolledUp.Add(20*time.Second))); err != nil {
			return err
		}
		if err := s.verifyStored(ctx, oracle.Range{First: rolledUp.Add(5*time.Minute - diskSpan).Unix(), Last: rolledUp.Unix()}); err != nil {
			return err
		}
		names, err := muster.JSON[struct{ Epoch uint32 }](ctx, s.Client, "/api/v1/inventory?kind=service")
		if err := errors.Join(err, s.Stop(ctx)); err != nil {
			return err
		}
		files := filepath.Join(s.DataDir(), "muster", "store")
		samples, compactErr := compact(ctx, files, names.Epoch, metric.WindowAt(rolledUp))
		bytes, err := sizeOf(filepath.Join(files, "*.sst"))
		perSample = float64(bytes) / float64(samples)
		return errors.Join(compactErr, err)
	})
	return perSample, err
}

// compact counts a store's samples, and fails unless all before the window are rolled up.
func compact(ctx context.Context, dir string, epoch uint32, rolledUp metric.Window) (samples int64, err error) {
	data, err := embedded.Open(dir, zap.NewNop())
	if err != nil {
		return 0, err
	}
	defer tool.Close(&err, data.Close)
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
	return samples, errors.Join(blocksErr, err, data.Compact(ctx))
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
