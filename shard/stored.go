package shard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/muster-metrics/muster/cluster"
)

// chunkBytes keeps the write for one changed shard small.
const chunkBytes = 64 << 10

// A storedAssignment is the leader's copy of the assignment in the coordinator. A shard stays in its chunk while its
// owner is unchanged, so an update that stops halfway loses no shard that did not move.
type storedAssignment struct {
	dir    Dir
	owners map[string][]*chunk
}

type chunk struct {
	name          string
	shards        []Shard
	bytes         int
	stored, dirty bool
	// overflowed marks one that has passed shards on to its owner's other chunks.
	overflowed bool
}

func (d Dir) readAssignment(ctx context.Context, session cluster.Session) (*storedAssignment, error) {
	owners, err := session.List(ctx, d.sharding())
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", d.sharding(), err)
	}
	l := &storedAssignment{dir: d, owners: map[string][]*chunk{}}
	for _, owner := range owners {
		entries, err := cluster.Children(ctx, session, d.chunksOf(owner), nil)
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", d.chunksOf(owner), err)
		}
		l.owners[owner] = nil
		for _, entry := range entries {
			shards, err := decodeChunk(entry)
			// An unreadable chunk is written anew, from the source.
			l.owners[owner] = append(l.owners[owner], &chunk{name: entry.Name, shards: shards, stored: true, dirty: err != nil})
		}
	}
	return l, nil
}

// held returns the shards, and the owner of each. An update that was cut short
// may have left a shard in two places; it counts once.
func (l *storedAssignment) held() ([]Shard, map[string]string) {
	var shards []Shard
	owners := map[string]string{}
	for owner, chunks := range l.owners {
		for _, c := range chunks {
			for _, shard := range c.shards {
				if _, twice := owners[shard.Name]; !twice {
					shards, owners[shard.Name] = append(shards, shard), owner
				}
			}
		}
	}
	return shards, owners
}

// update makes the copy hold these shards with these owners, and returns the operations that do the same to the
// coordinator.
func (l *storedAssignment) update(shards []Shard, owners map[string]string) ([]cluster.Op, error) {
	unplaced := make(map[string]Shard, len(shards))
	for _, shard := range shards {
		unplaced[shard.Name] = shard
	}
	for owner, chunks := range l.owners {
		for _, c := range chunks {
			c.keep(unplaced, func(name string) bool { return owners[name] == owner })
		}
	}
	for _, shard := range shards {
		if _, open := unplaced[shard.Name]; open {
			delete(unplaced, shard.Name)
			l.chunkWithRoom(owners[shard.Name], size(shard)).add(shard)
		}
	}
	var ops []cluster.Op
	for _, owner := range slices.Sorted(maps.Keys(l.owners)) {
		ownerOps, err := l.flush(owner)
		if err != nil {
			return nil, err
		}
		ops = append(ops, ownerOps...)
	}
	return ops, nil
}

// keep retains the shards that stay, with their current configs and as far as
// they still fit, and takes those out of unplaced.
func (c *chunk) keep(unplaced map[string]Shard, stays func(name string) bool) {
	before := c.shards
	c.shards, c.bytes, c.overflowed = c.shards[:0], 0, false
	for _, held := range before {
		wanted, open := unplaced[held.Name]
		if !open || !stays(held.Name) {
			c.dirty = true
			continue
		}
		if c.bytes > 2*chunkBytes {
			c.dirty, c.overflowed = true, true
			continue
		}
		delete(unplaced, held.Name)
		c.dirty = c.dirty || wanted.Address != held.Address || !bytes.Equal(wanted.Config, held.Config)
		c.shards, c.bytes = append(c.shards, wanted), c.bytes+size(wanted)
	}
}

func (c *chunk) add(shard Shard) {
	c.shards, c.bytes, c.dirty = append(c.shards, shard), c.bytes+size(shard), true
}

// size bounds a shard's length as JSON.
func size(shard Shard) int {
	const frame, escape = 96, len(`\u0000`)
	total := frame + len(shard.Name) + len(shard.Config)
	for _, r := range shard.Name {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			total += escape
		}
	}
	return total
}

// encode leaves "<", ">" and "&" as they are: escaped, they would take six bytes each.
func (c *chunk) encode() ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(c.shards)
	if err == nil {
		return data.Bytes(), nil
	}
	for _, shard := range c.shards {
		if len(shard.Config) > 0 && !json.Valid(shard.Config) {
			return nil, fmt.Errorf("shard %.100q: its config is not JSON", shard.Name)
		}
	}
	return nil, err
}

func (l *storedAssignment) chunkWithRoom(owner string, bytes int) *chunk {
	chunks := l.owners[owner]
	for _, c := range slices.Backward(chunks) {
		if c.bytes+bytes <= chunkBytes {
			return c
		}
	}
	number := 0
	for _, c := range chunks {
		taken, _ := strconv.Atoi(c.name)
		number = max(number, taken+1)
	}
	fresh := &chunk{name: strconv.Itoa(number)}
	l.owners[owner] = append(chunks, fresh)
	return fresh
}

func (l *storedAssignment) flush(owner string) ([]cluster.Op, error) {
	// A chunk that has overflowed is written last, so that the shards it passes on are in another chunk by then.
	var ops, last []cluster.Op
	for _, c := range l.owners[owner] {
		path := l.dir.chunksOf(owner) + "/" + c.name
		if len(c.shards) == 0 {
			ops = append(ops, cluster.Delete(path, cluster.AnyVersion))
			continue
		}
		if !c.dirty {
			continue
		}
		data, err := c.encode()
		switch {
		case err != nil:
			return nil, err
		case c.overflowed:
			last = append(last, cluster.Update(path, data, cluster.AnyVersion))
		case c.stored:
			ops = append(ops, cluster.Update(path, data, cluster.AnyVersion))
		default:
			ops = append(ops, cluster.Create(path, data))
		}
		c.stored, c.dirty = true, false
	}
	l.owners[owner] = slices.DeleteFunc(l.owners[owner], func(c *chunk) bool { return len(c.shards) == 0 })
	if len(l.owners[owner]) == 0 {
		delete(l.owners, owner)
		ops = append(ops, cluster.Delete(l.dir.chunksOf(owner), cluster.AnyVersion))
	}
	return append(ops, last...), nil
}
