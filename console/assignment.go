package console

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

// An assignment is one reading of a job's shards. Its indices are made on first use. It is safe for concurrent use.
type assignment struct {
	byOwner map[string][]shard.Shard
	byName  func() map[string]ownedShard
	// holders has the machine that the fetch job pulls at each destination.
	holders func() map[sentinel.Endpoint]holder
}

type ownedShard struct {
	owner string
	*shard.Shard
}

type holder struct{ app, item string }

func newAssignment(byOwner map[string][]shard.Shard) *assignment {
	a := &assignment{byOwner: byOwner}
	a.byName = sync.OnceValue(func() map[string]ownedShard {
		byName := map[string]ownedShard{}
		for owner, shards := range byOwner {
			for i := range shards {
				if _, twice := byName[shards[i].Name]; !twice || owner != shard.Pool {
					byName[shards[i].Name] = ownedShard{owner, &shards[i]}
				}
			}
		}
		return byName
	})
	a.holders = sync.OnceValue(func() map[sentinel.Endpoint]holder {
		holders := map[sentinel.Endpoint]holder{}
		for name := range a.byName() {
			if target, found := a.target(name); found {
				holders[target.Endpoint().Destination()] = holder{target.App, name}
			}
		}
		return holders
	})
	return a
}

// target decodes the config of one of the fetch job's shards.
func (a *assignment) target(name string) (target discovery.Target, found bool) {
	s, found := a.byName()[name]
	found = found && json.Unmarshal(s.Config, &target) == nil
	return target, found
}

// jobStatus is Control.Status, with shards that may be from a shared reading. The settings and workers never are.
func (c console) jobStatus(ctx context.Context, control scheduler.Control, job string, sharing api.Sharing) (scheduler.Status, *assignment, error) {
	status, err := control.StatusWithoutShards(ctx, job)
	if err != nil {
		return status, nil, err
	}
	assigned, err := c.shared.assignments.get(ctx, sharing, job, func() (*assignment, error) {
		byOwner, err := scheduler.Dir(job).Assignment(ctx, control.Session)
		return newAssignment(byOwner), err
	})
	if err == nil {
		status.Shards = assigned.byOwner
	}
	return status, assigned, err
}
