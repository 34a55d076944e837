package node

import (
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/scheduler"
)

// historyJobs returns the jobs that make roll-ups and drop old data.
func (n *node) historyJobs() []scheduler.Job {
	roller := rollup.New(rollup.Config{Store: n.Store, Registry: n.names, Keep: n.Keep, Clock: n.clock})
	return []scheduler.Job{roller.Job(), roller.RetentionJob()}
}
