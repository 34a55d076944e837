package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type steady struct {
	cluster
	For time.Duration `default:"5m"`
}

func (s *steady) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	return s.run(ctx, binary, dir, func(r *rig.Rig) error {
		before, beforeErr := r.ZooKeeper.Zxid(ctx)
		pauseErr := daemon.Pause(ctx, s.For)
		after, err := r.ZooKeeper.Zxid(ctx)
		if err := errors.Join(beforeErr, pauseErr, err); err != nil {
			return err
		}
		report("ZooKeeper writes", "%d in %s", after-before, s.For)

		// Nothing is written between merging and counting.
		for _, service := range r.Services {
			service.SetFault(simulator.HangUp)
			defer service.SetFault(nil)
		}
		if err := daemon.Pause(ctx, 5*time.Second); err != nil {
			return err
		}
		bytes, err := mergedSize(ctx, r)
		if err != nil {
			return err
		}
		samples, err := storedSamples(ctx, r, s.For+time.Hour)
		report(string(searchserver.Default())+" disk per sample, in blocks, after merging", "%.2f bytes over %d samples", float64(bytes)/float64(samples), samples)
		return err
	})
}

// mergedSize adds up the segments of the block indices.
func mergedSize(ctx context.Context, r *rig.Rig) (int64, error) {
	indices := "/" + r.Appname + ".blocks-*"
	for _, action := range []string{"/_flush", "/_forcemerge?max_num_segments=1", "/_refresh"} {
		if _, err := r.Search().Do(ctx, http.MethodPost, indices+action, ""); err != nil {
			return 0, err
		}
	}
	segments, err := muster.JSON[[]struct {
		Size       int64 `json:",string"`
		Searchable bool  `json:",string"`
	}](ctx, r.Search(), "/_cat/segments"+indices+"?format=json&bytes=b")
	var total int64
	for _, segment := range segments {
		if segment.Searchable {
			total += segment.Size
		}
	}
	return total, err
}

func storedSamples(ctx context.Context, r *rig.Rig, span time.Duration) (count int64, err error) {
	seconds := oracle.Range{First: time.Now().Add(-span).Unix(), Last: time.Now().Unix()}
	for i := 0; i < len(r.Services); i += machinesPerApp {
		samples, err := r.Nodes[0].Samples(ctx, appOf(i), seconds)
		if err != nil {
			return 0, err
		}
		for _, sum := range samples {
			count += sum.Lines
		}
	}
	return count, nil
}
