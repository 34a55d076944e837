package simulation

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/muster-metrics/muster/store"
)

// A fault begins, strikes the victim if it needs one, and returns what ends it.
type fault struct {
	name  string
	begin func(w *world, victim *slot) (end func())
}

func toggle(set func(bool)) (end func()) {
	set(true)
	return func() { set(false) }
}

var nodeFaults = []fault{
	{"kill a node", func(w *world, victim *slot) func() {
		victim.kill()
		return func() { w.start(victim) }
	}},
	{"stop a node", func(w *world, victim *slot) func() {
		victim.stop()
		return func() { w.start(victim) }
	}},
	{"kill every node", func(w *world, _ *slot) func() {
		for i := range w.nodes {
			w.nodes[i].kill()
		}
		return func() {
			for i := range w.nodes {
				w.start(&w.nodes[i])
			}
		}
	}},
	{"cut a node off from everything", func(_ *world, victim *slot) func() { return toggle(victim.setCut) }},
	{"cut a node off from the coordinator", func(_ *world, victim *slot) func() { return toggle(victim.coordinator.setCut) }},
	{"cut a node off from the store", func(_ *world, victim *slot) func() { return toggle(victim.store.cut.Store) }},
	{"cut a node off from the network", func(_ *world, victim *slot) func() { return toggle(victim.host.SetCut) }},
}

var backEndFaults = []fault{
	{"stop the coordinator", func(w *world, _ *slot) func() { return toggle(w.coordinator.setDown) }},
	{"wipe the coordinator", func(w *world, _ *slot) func() {
		w.coordinator.wipe()
		w.wiped = true
		return func() {}
	}},
	{"stop the store", func(w *world, _ *slot) func() { return toggle(w.store.down.Store) }},
	{"slow the store down", func(w *world, _ *slot) func() {
		w.store.latency.Store(int64(time.Second))
		return func() { w.store.latency.Store(0) }
	}},
	{"reject half of the blocks", func(w *world, _ *slot) func() {
		items := 0
		w.store.SetFault(func(method string, _ store.Collection) error {
			if items++; method == "Put" && items%2 == 0 {
				return errors.New("rejected")
			}
			return nil
		})
		return func() { w.store.SetFault(nil) }
	}},
}

// inject runs one fault of the nodes, one of a back end, or both so that they overlap.
func (w *world) inject(random *rand.Rand) {
	kinds := [][]fault{nodeFaults, backEndFaults}
	random.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	pause := func() { time.Sleep(time.Duration(random.Int64N(int64(45 * time.Second)))) }
	var ends []func()
	for _, kind := range kinds[:1+random.IntN(2)] {
		f, victim := kind[random.IntN(len(kind))], &w.nodes[random.IntN(nodeCount)]
		w.log.Info("fault: " + f.name + ", with " + victim.client.Addr)
		end := f.begin(w, victim)
		ends = append(ends, func() { w.log.Info("end of fault: " + f.name); end() })
		pause()
	}
	for _, i := range random.Perm(len(ends)) {
		ends[i]()
		pause()
	}
}
