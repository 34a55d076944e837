package shard

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

// eachSeed runs a property on a fixed series of random cases.
func eachSeed(t *testing.T, count uint64, property func(*testing.T, *rand.Rand)) {
	for seed := range count {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { property(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

const zones = 4

func zone(n int) netip.Prefix { return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(n)}), 16) }

func numbered(count int) []Shard {
	shards := make([]Shard, count)
	for i := range shards {
		shards[i].Name = fmt.Sprint("s", i)
	}
	return shards
}

func loads(owners map[string]string) map[string]int {
	load := map[string]int{}
	for _, owner := range owners {
		load[owner]++
	}
	return load
}

func moves(before, after map[string]string) (moved int) {
	for name, owner := range after {
		if before[name] != owner {
			moved++
		}
	}
	return moved
}

// churn takes a fleet of mixed reach through random changes, and checks each assignment.
func churn(t *testing.T, check func(*testing.T, []Shard, []Worker, map[string]string)) {
	eachSeed(t, 40, func(t *testing.T, random *rand.Rand) {
		var shards []Shard
		var workers []Worker
		var owners map[string]string
		for step := range 30 {
			switch random.IntN(5) {
			case 0, 1:
				worker := Worker{ID: fmt.Sprint("w", step), Draining: random.IntN(8) == 0}
				for range random.IntN(3) {
					worker.Networks = append(worker.Networks, zone(random.IntN(zones-1)))
				}
				workers = append(workers, worker)
			case 2:
				workers = slices.DeleteFunc(workers, func(Worker) bool { return random.IntN(5) == 0 })
			case 3:
				shards = slices.DeleteFunc(shards, func(Shard) bool { return random.IntN(3) == 0 })
			}
			for i := range random.IntN(20) {
				shards = append(shards, Shard{Name: fmt.Sprint(step, "-", i), Address: zone(random.IntN(zones)).Addr().Next()})
			}
			owners = Assign(shards, workers, owners)
			check(t, shards, workers, owners)
		}
	})
}

func TestWorkersOfEqualReachDifferByOneAtMost(t *testing.T) {
	churn(t, func(t *testing.T, _ []Shard, workers []Worker, owners map[string]string) {
		load := loads(owners)
		for _, a := range workers {
			for _, b := range workers {
				if a.Draining == b.Draining && slices.Equal(a.Networks, b.Networks) && load[a.ID] > load[b.ID]+1 {
					t.Fatalf("%v has %d shards and %v has %d", a, load[a.ID], b, load[b.ID])
				}
			}
		}
	})
}

func TestAShardGoesToAWorkerThatMayReachItOrElseToThePool(t *testing.T) {
	churn(t, func(t *testing.T, shards []Shard, workers []Worker, owners map[string]string) {
		if len(owners) != len(shards) {
			t.Fatalf("%d shards have %d owners", len(shards), len(owners))
		}
		for _, s := range shards {
			var allowed []string
			for _, w := range workers {
				if !w.Draining && (w.Networks == nil || slices.Contains(w.Networks, zone(int(s.Address.As4()[1])))) {
					allowed = append(allowed, w.ID)
				}
			}
			if allowed == nil {
				allowed = []string{Pool}
			}
			if !slices.Contains(allowed, owners[s.Name]) {
				t.Fatalf("%s went to %s, want one of %q", s.Address, owners[s.Name], allowed)
			}
		}
	})
}

func TestNothingMovesWithoutAChange(t *testing.T) {
	churn(t, func(t *testing.T, shards []Shard, workers []Worker, owners map[string]string) {
		shards, workers = slices.Clone(shards), slices.Clone(workers)
		slices.Reverse(shards)
		slices.Reverse(workers)
		if moved := moves(owners, Assign(shards, workers, owners)); moved > 0 {
			t.Fatalf("%d shards moved", moved)
		}
	})
}

func TestAJoinOrALeaveMovesLittleMoreThanItMust(t *testing.T) {
	eachSeed(t, 30, func(t *testing.T, random *rand.Rand) {
		shards, workers := numbered(random.IntN(1500)), []Worker{{ID: "first"}}
		owners := Assign(shards, workers, nil)
		for step := range 25 {
			var minimum int
			if at := random.IntN(len(workers)); len(workers) > 1 && random.IntN(3) == 0 {
				minimum = loads(owners)[workers[at].ID]
				workers = slices.Delete(workers, at, at+1)
			} else {
				workers = slices.Insert(workers, at, Worker{ID: fmt.Sprint("w", step)})
				minimum = len(shards) / len(workers)
			}
			before := owners
			owners = Assign(shards, workers, before)
			if moved := moves(before, owners); 10*moved > 11*minimum {
				t.Fatalf("step %d moved %d of %d shards, where %d would do", step, moved, len(shards), minimum)
			}
		}
	})
}

// A scenario's shard is a letter for its zone and a number. A worker is a name,
// then the zones it is limited to after ":", or "!" if it is draining.
func TestRebalancing(t *testing.T) {
	type step struct{ workers, want string }
	for name, scenario := range map[string]struct {
		shards string
		steps  []step
	}{
		"a newcomer takes from each, and gives back on leaving": {"a1 a2 a3 a4 a5 a6", []step{
			{"X Y", "X=a1,a3,a5 Y=a2,a4,a6"},
			{"X Y Z", "X=a1,a3 Y=a2,a4 Z=a5,a6"},
			{"Y Z", "Y=a1,a2,a4 Z=a3,a5,a6"},
		}},
		"a draining worker is emptied": {"a1 a2 a3", []step{
			{"X Y", "X=a1,a3 Y=a2"},
			{"X! Y", "Y=a1,a2,a3"},
			{"X! Y!", "@pool=a1,a2,a3"},
		}},
		"a shard waits in the pool for a worker that reaches it": {"a1 a2 b1 b2", []step{
			{"X:a", "@pool=b1,b2 X=a1,a2"},
			{"X:a Y", "X=a1,a2 Y=b1,b2"},
			{"Y Z:b", "Y=a1,a2 Z=b1,b2"},
		}},
		"reach comes before balance": {"a1 b1 b2 b3", []step{{"X:a Y:b", "X=a1 Y=b1,b2,b3"}}},
	} {
		t.Run(name, func(t *testing.T) {
			var shards []Shard
			for name := range strings.FieldsSeq(scenario.shards) {
				shards = append(shards, Shard{Name: name, Address: zone(int(name[0])).Addr()})
			}
			var owners map[string]string
			for _, step := range scenario.steps {
				var workers []Worker
				for text := range strings.FieldsSeq(step.workers) {
					worker := Worker{ID: text[:1], Draining: strings.HasSuffix(text, "!")}
					if _, letter, limited := strings.Cut(text, ":"); limited {
						worker.Networks = []netip.Prefix{zone(int(letter[0]))}
					}
					workers = append(workers, worker)
				}
				owners = Assign(shards, workers, owners)
				if describe(owners) != step.want {
					t.Fatalf("with %s: got %s, want %s", step.workers, describe(owners), step.want)
				}
			}
		})
	}
}

func describe(owners map[string]string) string {
	held := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(owners)) {
		held[owners[name]] = append(held[owners[name]], name)
	}
	var parts []string
	for _, owner := range slices.Sorted(maps.Keys(held)) {
		parts = append(parts, owner+"="+strings.Join(held[owner], ","))
	}
	return strings.Join(parts, " ")
}

func TestAnIPv4AddressInIPv6FormIsReachedAsIPv4(t *testing.T) {
	if !(Worker{Networks: []netip.Prefix{zone(1)}}).Takes(Shard{Address: netip.MustParseAddr("::ffff:10.1.0.5")}) {
		t.Error("the worker refuses it")
	}
}
