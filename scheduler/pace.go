package scheduler

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// paceHold is how long a run can hold up others. One that takes longer is taken to wait for something else than the CPU.
	paceHold = time.Second
	pacePoll = 20 * time.Millisecond
)

// A group counts the runs of one step that are under way.
type group struct {
	started time.Time
	running atomic.Int32
}

// A pace implements Idempotent.AtOnce. It is not safe for concurrent use.
type pace struct {
	limit  int
	groups []*group
}

// next waits until more runs may start, and returns their group. It returns nil once ctx ends.
func (p *pace) next(ctx context.Context) *group {
	for {
		p.groups = slices.DeleteFunc(p.groups, func(g *group) bool { return time.Since(g.started) >= paceHold })
		running := 0
		for _, g := range p.groups {
			running += int(g.running.Load())
		}
		if p.limit == 0 || running < p.limit {
			p.groups = append(p.groups, &group{started: time.Now()})
			return p.groups[len(p.groups)-1]
		}
		if !sleep.For(ctx, pacePoll) {
			return nil
		}
	}
}
