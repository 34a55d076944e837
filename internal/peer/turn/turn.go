// Package turn lets one caller at a time, in the whole installation, do a piece of work.
package turn

import (
	"context"
	"fmt"

	"github.com/muster-metrics/muster/cluster"
)

// A Queue is safe for concurrent use. A node's callers line up in memory, and only the first stands for election.
type Queue struct {
	coordinator cluster.Coordinator
	first       chan struct{}
	election    *cluster.Election
}

// NewQueue returns a node's end of the queue that is kept under dir.
func NewQueue(coordinator cluster.Coordinator, dir, node string) *Queue {
	return &Queue{coordinator: coordinator, first: make(chan struct{}, 1), election: cluster.NewElection(dir, node)}
}

// Do waits for its turn and runs work, whose context ends if the turn is lost.
func (q *Queue) Do(ctx context.Context, work func(context.Context) error) error {
	select {
	case q.first <- struct{}{}:
		defer func() { <-q.first }()
	case <-ctx.Done():
		return fmt.Errorf("wait for earlier changes: %w", ctx.Err())
	}
	session, err := q.coordinator.Session(ctx)
	if err != nil {
		return err
	}
	return q.election.Lead(ctx, session, func(ctx context.Context, _ cluster.Session) error { return work(ctx) })
}
