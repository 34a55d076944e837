package main

import (
	"context"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type backfill struct {
	Machines int `default:"50"`
}

const defaultBackfill = 10 * time.Minute

func (b *backfill) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	return atEachPhase("From the first heartbeat until the backfill is stored", func(awaitPhase func()) (took time.Duration, err error) {
		err = withSite(ctx, binary, dir, shape.traffic(b.Machines), defaultBackfill, func(s *site, beat func()) error {
			awaitPhase()
			began := time.Now()
			beat()
			if err := s.awaitLive(ctx); err != nil {
				return err
			}
			took = since(began)
			return s.verifyStored(ctx, oracle.Range{First: began.Add(simulator.HeartbeatInterval - defaultBackfill).Unix(), Last: began.Unix() - 10})
		})
		return took, err
	})
}
