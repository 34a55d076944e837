package main

import (
	"context"
	"errors"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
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
		return nil
	})
}
