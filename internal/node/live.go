package node

import (
	"context"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/live"
	"github.com/muster-metrics/muster/internal/peer"
)

// liveSeconds is published by nodes that answer the call "live". An older worker's machines would seem to be failing.
const liveSeconds peer.Feature = "live-seconds"

func (n *node) wireLive() {
	n.network.Publish(liveSeconds)
	read := peer.Define(n.network, "live", func(ctx context.Context, query fetcher.LiveQuery) (fetcher.LiveReport, error) {
		return n.fetcher.Live(ctx, query), nil
	})
	n.live = live.New(live.Config{
		Targets: n.discovery.Targets, AllAnswer: func() bool { return n.network.AllUnderstand(liveSeconds) },
		Ask: func(ctx context.Context, query fetcher.LiveQuery) []fetcher.LiveReport {
			reports, _ := read.CallAll(ctx, query, peer.Fetcher) // a silent worker shows as machines that do not deliver
			return reports
		},
	})
}
