// Package turn is a lock for the whole installation: one caller at a time, on any node, does its work.
package turn

import (
	"context"
	"fmt"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
)

// A Queue is safe for concurrent use. A node's callers wait in memory, and only the first of them joins the election
// in the coordinator.
type Queue struct {
	coordinator cluster.Coordinator
	localLock   ctxlock.Mutex
	election    *cluster.Election
}

// NewQueue returns a node's end of the queue that is kept under dir.
func NewQueue(coordinator cluster.Coordinator, dir, node string) *Queue {
	return &Queue{coordinator: coordinator, election: cluster.NewElection(dir, node)}
}

// Do waits for its turn and runs work, whose context ends if the turn is lost.
func (q *Queue) Do(ctx context.Context, work func(context.Context) error) error {
	if err := q.localLock.Lock(ctx); err != nil {
		return fmt.Errorf("wait for earlier changes: %w", err)
	}
	defer q.localLock.Unlock()
	session, err := q.coordinator.Session(ctx)
	if err != nil {
		return err
	}
	return q.election.Lead(ctx, session, func(ctx context.Context, _ cluster.Session) error { return work(ctx) })
}
