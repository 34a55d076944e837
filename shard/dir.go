package shard

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/muster-metrics/muster/cluster"
)

// A Dir is a job's directory in the coordinator:
//
//	instances/<worker>         ephemeral; the Worker as JSON
//	sharding/<owner>/<number>  a chunk: some of the owner's shards as a JSON array
type Dir string

func (d Dir) instances() string            { return string(d) + "/instances" }
func (d Dir) sharding() string             { return string(d) + "/sharding" }
func (d Dir) chunksOf(owner string) string { return d.sharding() + "/" + owner }

// Join offers the worker to the job's leader, until ctx ends or the session is lost.
func (d Dir) Join(ctx context.Context, session cluster.Session, worker Worker) error {
	data, err := json.Marshal(worker)
	if err != nil {
		return err
	}
	return cluster.Hold(ctx, session, d.instances()+"/"+worker.ID, data)
}

// Workers returns the workers that have joined, sorted by id.
func (d Dir) Workers(ctx context.Context, session cluster.Session) ([]Worker, error) {
	entries, err := cluster.Children(ctx, session, d.instances(), nil)
	return decodeWorkers(entries), err
}

// decodeWorkers treats a worker whose data is unreadable as draining.
func decodeWorkers(entries []cluster.Entry) []Worker {
	workers := make([]Worker, len(entries))
	for i, entry := range entries {
		if json.Unmarshal(entry.Data, &workers[i]) != nil {
			workers[i].Draining = true
		}
		workers[i].ID = entry.Name
	}
	return workers
}

// Assignment returns the shards of each owner, Pool included. A shard that is
// moving may show twice or not at all.
func (d Dir) Assignment(ctx context.Context, session cluster.Session) (map[string][]Shard, error) {
	stored, err := d.readAssignment(ctx, session)
	if err != nil {
		return nil, err
	}
	assignment := map[string][]Shard{}
	for owner, chunks := range stored.owners {
		for _, c := range chunks {
			assignment[owner] = append(assignment[owner], c.shards...)
		}
	}
	return assignment, nil
}

// Follow calls changed with the owner's shards by name, at the start and after each change, until ctx ends or the
// session is lost. The function may keep the map.
func (d Dir) Follow(ctx context.Context, session cluster.Session, owner string, changed func(map[string]Shard)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var chunks cluster.Decoded[[]Shard]
	for entries := range session.Watch(ctx, d.chunksOf(owner)) {
		shards := map[string]Shard{}
		for _, entry := range chunks.Update(entries, decodeChunk) {
			if entry.Err != nil {
				return fmt.Errorf("read %s/%s: %w", d.chunksOf(owner), entry.Name, entry.Err)
			}
			for _, shard := range entry.Value {
				shards[shard.Name] = shard
			}
		}
		changed(shards)
	}
	return cluster.ErrWatchEnded
}

func decodeChunk(entry cluster.Entry) (shards []Shard, err error) {
	err = json.Unmarshal(entry.Data, &shards)
	return shards, err
}
