package transport

import (
	"context"
	"encoding/json"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/muster-metrics/muster/cluster"
)

// checkInterval is how often the item is checked in case someone has deleted it. A new session checks at once.
const checkInterval = 10 * time.Second

// Announce keeps the machine's ephemeral item in place until ctx ends, through
// any outage of the coordinator, and then removes it if it can. It returns an
// error only for a machine that is not valid.
func Announce(ctx context.Context, coordinator cluster.Coordinator, machine Machine, log *zap.Logger) error {
	if err := machine.Validate(); err != nil {
		return err
	}
	data, err := json.Marshal(machine)
	if err != nil {
		return err
	}
	// A fault that lasts must not flood the host's log.
	log = log.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core {
		return zapcore.NewSamplerWithOptions(core, time.Minute, 1, 0)
	}))
	cluster.Keep(ctx, coordinator, log, func(ctx context.Context, session cluster.Session) error {
		return cluster.HoldByPolling(ctx, session, ItemsDir+"/"+machine.Item(), data, checkInterval, log)
	})
	return nil
}
