package shard

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

const dir Dir = "/job"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSession(t *testing.T) cluster.Session {
	coordinator, err := standalone.Open("")
	must(t, err)
	t.Cleanup(func() { clustertest.Close(t, coordinator) })
	return clustertest.Session(t, coordinator)
}

// textConfig is made of a character that JSON encoders like to escape.
func textConfig(length int) json.RawMessage {
	return json.RawMessage(`"` + strings.Repeat("<", length-2) + `"`)
}

// A reader follows the stored assignment, and decodes only what has changed.
type reader map[string]*cluster.Decoded[[]Shard]

func (r reader) read(t *testing.T, session cluster.Session) map[string][]Shard {
	assignment := map[string][]Shard{}
	for _, owner := range clustertest.List(t, session, dir.sharding()) {
		entries, err := cluster.Children(t.Context(), session, dir.chunksOf(owner), nil)
		must(t, err)
		if r[owner] == nil {
			r[owner] = &cluster.Decoded[[]Shard]{}
		}
		assignment[owner] = nil
		for _, entry := range r[owner].Update(entries, decodeChunk) {
			must(t, entry.Err)
			assignment[owner] = append(assignment[owner], entry.Value...)
		}
	}
	return assignment
}

func named(name string) func(Shard) bool { return func(s Shard) bool { return s.Name == name } }

// Shards come, go, grow and move, and a leader sometimes dies in mid-update.
func TestEveryPrefixOfAnUpdateKeepsUnmovedShards(t *testing.T) {
	eachSeed(t, 4, func(t *testing.T, random *rand.Rand) {
		t.Parallel()
		session, stored := newSession(t), reader{}
		leaderCopy, err := dir.readAssignment(t.Context(), session)
		must(t, err)
		var shards []Shard
		for step := range 10 {
			shards = slices.DeleteFunc(shards, func(Shard) bool { return random.IntN(4) == 0 })
			for i := range shards {
				if random.IntN(2) == 0 {
					shards[i].Config = textConfig([]int{2, 2, 900, 900, 900, 2 * chunkBytes}[random.IntN(6)])
				}
			}
			for i := range random.IntN(10) {
				shards = append(shards, Shard{Name: fmt.Sprint(step, "\x00/", i)})
			}
			workers := []Worker{{ID: "a"}, {ID: "b"}, {ID: "c"}}[random.IntN(2) : 1+random.IntN(3)]
			_, before := leaderCopy.held()
			owners := Assign(shards, workers, before)
			ops, err := leaderCopy.update(shards, owners)
			must(t, err)
			dies := len(ops) > 0 && random.IntN(3) == 0
			if dies {
				ops = ops[:random.IntN(len(ops))]
			}
			for i, op := range ops {
				clustertest.Commit(t, session, op)
				now := stored.read(t, session)
				for name, owner := range owners {
					if before[name] == owner && !slices.ContainsFunc(now[owner], named(name)) {
						t.Fatalf("step %d: %s lost %q after %d of %d operations", step, owner, name, i+1, len(ops))
					}
				}
			}
			if dies {
				leaderCopy, err = dir.readAssignment(t.Context(), session)
				must(t, err)
				held, _ := leaderCopy.held()
				must(t, check(held))
				continue
			}
			wantStored(t, stored.read(t, session), shards, owners)
			if again, _ := leaderCopy.update(shards, owners); len(again) > 0 {
				t.Fatalf("step %d: no change takes %d operations", step, len(again))
			}
		}
	})
}

func wantStored(t *testing.T, stored map[string][]Shard, shards []Shard, owners map[string]string) {
	t.Helper()
	load := loads(owners)
	for owner, held := range stored {
		if len(held) != load[owner] || len(held) == 0 {
			t.Fatalf("%s has a directory with %d shards, want %d", owner, len(held), load[owner])
		}
	}
	for _, s := range shards {
		held := stored[owners[s.Name]]
		if at := slices.IndexFunc(held, named(s.Name)); at < 0 || !bytes.Equal(held[at].Config, s.Config) {
			t.Fatalf("%s lacks %q, or its current config", owners[s.Name], s.Name)
		}
	}
}

func TestChunksFitInACommit(t *testing.T) {
	session := newSession(t)
	leaderCopy, err := dir.readAssignment(t.Context(), session)
	must(t, err)
	write := func(shards []Shard) []cluster.Op {
		t.Helper()
		must(t, check(shards))
		owners := Assign(shards, nil, nil)
		ops, err := leaderCopy.update(shards, owners)
		must(t, err)
		must(t, cluster.CommitAll(t.Context(), session, ops))
		wantStored(t, reader{}.read(t, session), shards, owners)
		return ops
	}
	shards := numbered(40)
	for i := range shards {
		shards[i].Name += strings.Repeat("\x01", maxNameBytes-10)
	}
	write(shards)
	for i := range 4 {
		shards[i].Config = textConfig(maxConfigBytes - i*chunkBytes)
	}
	write(shards)

	shards = numbered(2000)
	write(shards)
	shards[1000].Config = textConfig(10)
	if ops := write(shards); len(ops) != 1 || len(ops[0].Data) > chunkBytes {
		t.Errorf("one changed shard takes %d operations, want one small one", len(ops))
	}
}

func TestLeaderRewritesAnUnreadableChunk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		session, shards := newSession(t), numbered(3)
		clustertest.Commit(t, session,
			cluster.Create(dir.chunksOf("a")+"/0", []byte("junk")), cluster.Create(dir.chunksOf("gone"), nil),
			cluster.Create(dir.instances()+"/a", []byte("{}")), cluster.Create(dir.instances()+"/unreadable", []byte("junk")))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := (Leader{Dir: dir, Source: Fixed(shards...)}).Run(ctx, session); ctx.Err() == nil {
			t.Fatal(err)
		}
		wantStored(t, reader{}.read(t, session), shards, map[string]string{"s0": "a", "s1": "a", "s2": "a"})
	})
}

func TestLeaderNamesABadShardAndWritesNothing(t *testing.T) {
	for want, bad := range map[string]Shard{
		`"s0" is given twice`:          {Name: "s0"},
		`"x": its config is not JSON`:  {Name: "x", Config: []byte("{")},
		`"x": its config has 262145`:   {Name: "x", Config: textConfig(maxConfigBytes + 1)},
		`"\xff": its name must be UTF`: {Name: "\xff"},
		`at most 4096 bytes`:           {Name: strings.Repeat("x", maxNameBytes+1)},
	} {
		session := newSession(t)
		err := Leader{Dir: dir, Source: Fixed(append(numbered(2), bad)...)}.Run(clustertest.Context(t), session)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
		clustertest.WantNames(t, session, dir.sharding())
	}
}
