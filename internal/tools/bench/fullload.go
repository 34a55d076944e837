package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
	"github.com/muster-metrics/muster/metric"
)

// compactAtOnce is the flag that underFullLoad needs on each node.
const compactAtOnce = "--compact-after=0s"

// fullSpan is how long Muster is measured. It holds one compaction, as any five minutes do.
const fullSpan = time.Duration(metric.ChunkSpan) * metric.WindowLength

// underFullLoad calls measure, which must take fullSpan, while the nodes do all that they do after an hour. The default
// alerts are on, and the blocks of one whole span are packed. It first waits for the warm-up, and for a span to begin.
func (c *compare) underFullLoad(ctx context.Context, part string, nodes []muster.Client, machines int, warmUp time.Duration, measure func() error) error {
	server := httptest.NewServer(new(robots.Webhook))
	defer server.Close()
	control := func(action string) error {
		_, err := nodes[0].Do(ctx, http.MethodPost, "/api/v1/jobs/compact/"+action, "")
		return err
	}
	// Each span is packed once its last window is stored. The pause leaves out the packing of the earlier one.
	const stored, settling = 6 * time.Second, 25 * time.Second
	start := (metric.WindowAt(time.Now().Add(warmUp)).Floor(metric.ChunkSpan) + metric.ChunkSpan).Time().Add(stored)
	err := changeAlerts(ctx, nodes[0], alertbook.Change{Receivers: webhookAt(server.URL, true)})
	if err == nil {
		err = errors.Join(daemon.Pause(ctx, time.Until(start)), control("pause"), control("trigger"), daemon.Pause(ctx, settling))
	}
	if err != nil {
		return err
	}
	before, err := compactedBlocks(ctx, nodes)
	if err != nil {
		return err
	}
	var all errgroup.Group
	for i := 0; c.Profile != "" && i < len(nodes); i++ {
		all.Go(func() error { return saveProfile(ctx, nodes[i], fullSpan, fmt.Sprint(c.Profile, ".", part, i)) })
	}
	all.Go(func() error {
		return errors.Join(daemon.Pause(ctx, time.Until(start.Add(fullSpan))), control("trigger"))
	})
	all.Go(measure)
	if err := all.Wait(); err != nil {
		return err
	}
	after, err := compactedBlocks(ctx, nodes)
	if want := machines * int(metric.ChunkSpan-1); err != nil || after-before < want {
		return cmp.Or(err, fmt.Errorf("compaction packed %d blocks of %d", after-before, want))
	}
	incidents, err := muster.JSON[api.IncidentList](ctx, nodes[0], "/api/v1/alerts/incidents?open=true")
	if err != nil || !incidents.Watching || incidents.Blind != nil {
		return cmp.Or(err, fmt.Errorf("the alerts do not work: blindness %v", incidents.Blind))
	}
	return nil
}

func compactedBlocks(ctx context.Context, nodes []muster.Client) (sum int, err error) {
	for _, node := range nodes {
		series, err := node.Metrics(ctx)
		if err != nil {
			return 0, err
		}
		sum += int(series["muster_compacted_blocks_total"])
	}
	return sum, nil
}
