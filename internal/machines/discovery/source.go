package discovery

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/transport"
)

// settle is the least time between two readings of the items, in which changes merge.
const settle = 100 * time.Millisecond

// Shards is a shard.Source with one shard for each machine: its name is the
// item's and its config a ShardConfig. A shard outlives its item by the time-out, to
// drain the log and to ride out a short loss, unless a newcomer displaces it.
// A shard's address is the one that is dialled.
func (d *Discovery) Shards(ctx context.Context, session cluster.Session, held []shard.Shard, publish func([]shard.Shard)) error {
	var known []Target
	for _, s := range held {
		if target := (Target{}); json.Unmarshal(s.Config, &target) == nil {
			known = append(known, target)
		}
	}
	watch, roster := session.Watch(ctx, transport.ItemsDir), d.newRoster()
	var call rollCall
	var drained <-chan time.Time
	for {
		select {
		case entries, open := <-watch:
			if !open {
				return cluster.ErrWatchEnded
			}
			call = roster.update(entries)
		case <-drained:
		}
		known, drained = draining(known, call, time.Now(), d.config.Timeout), nil
		if len(known) > 0 {
			first := slices.MinFunc(known, func(a, b Target) int { return a.Departed.Compare(b.Departed) })
			drained = time.After(max(time.Second, time.Until(first.Departed.Add(d.config.Timeout))))
		}
		var shards []shard.Shard
		shards, known = shardsOf(known, call)
		publish(shards)
		sleep.For(ctx, settle)
	}
}

// shardsOf returns the shards of the draining targets and of the items that are pulled, with the target of each.
func shardsOf(draining []Target, call rollCall) (shards []shard.Shard, targets []Target) {
	shards, hosts := make([]shard.Shard, 0, len(draining)+len(call.admitted)), make(hosts, len(call.admitted))
	add := func(name string, target Target, config json.RawMessage) {
		if elders := hosts.add(target); config == nil || elders != nil {
			config, _ = json.Marshal(ShardConfig{target, elders}) // the roster has marshalled each before
		}
		targets = append(targets, target)
		shards = append(shards, shard.Shard{Name: name, Address: target.Endpoint().Address.Addr(), Config: config})
	}
	held := make(map[sentinel.Endpoint]bool, len(draining))
	for _, target := range draining {
		held[target.Endpoint().Destination()] = true
		add(target.Item(), target, nil)
	}
	for _, it := range call.admitted {
		if destination := it.Value.Endpoint().Destination(); call.byDestination[destination] == it && !held[destination] {
			add(it.Value.name, it.Value.Target, it.Value.config)
		}
	}
	return shards, targets
}

// draining returns those of the known targets that have no item but keep their shard.
func draining(known []Target, call rollCall, now time.Time, drain time.Duration) []Target {
	var kept []Target
	for _, target := range known {
		takesOver := func(it item) bool { return it != nil && displaces(it.Value.Target, target) }
		if takesOver(call.byAddress[target.Address()]) || takesOver(call.byDestination[target.Endpoint().Destination()]) {
			continue
		}
		if target.Departed.IsZero() {
			target.Departed = now.UTC()
		}
		if now.Sub(target.Departed) < drain {
			kept = append(kept, target)
		}
	}
	return kept
}
