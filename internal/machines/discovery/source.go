package discovery

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/shard"
)

// Shards is a shard.Source with one shard for each machine. A shard has the item's name, the address that is
// dialled, and a ShardConfig. It outlives its item by the time-out, so that the rest of the log is read and a
// short loss of the item does no harm. It ends sooner if a new machine takes the address. It needs RunMirror.
func (d *Discovery) Shards(ctx context.Context, _ cluster.Session, held []shard.Shard, publish func([]shard.Shard)) error {
	var known []Target
	for _, s := range held {
		if target := (Target{}); json.Unmarshal(s.Config, &target) == nil {
			known = append(known, target)
		}
	}
	current, err := d.mirror.await(ctx)
	if err != nil {
		return err
	}
	takeovers := newTakeovers(known, time.Now(), d.config.Timeout)
	for ; current.live(); current = d.mirror.latest() {
		snap, now := current.snapshot, time.Now()
		takeovers.note(known, snap, now)
		known = draining(known, snap, now, d.config.Timeout)
		var drained, rivalExpired <-chan time.Time
		if wait, found := takeovers.nextChange(now); found {
			rivalExpired = time.After(max(time.Second, wait))
		}
		if len(known) > 0 {
			first := slices.MinFunc(known, func(a, b Target) int { return a.Departed.Compare(b.Departed) })
			drained = time.After(max(time.Second, time.Until(first.Departed.Add(d.config.Timeout))))
		}
		var shards []shard.Shard
		shards, known = shardsOf(known, snap, func(target Target) Rival { return takeovers.rivalOf(target, snap, now) })
		publish(shards)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-current.superseded:
		case <-drained:
		case <-rivalExpired:
		}
	}
	return cluster.ErrWatchEnded
}

// shardsOf returns the shards of the draining targets and of the items that are pulled, with the target of each.
func shardsOf(draining []Target, snap snapshot, rivalOf func(Target) Rival) (shards []shard.Shard, targets []Target) {
	shards, hosts := make([]shard.Shard, 0, len(draining)+len(snap.admitted)), make(hosts, len(snap.admitted))
	add := func(name string, target Target, config json.RawMessage) {
		if siblings := hosts.add(target); config == nil || siblings != nil || target.Rival.App != "" {
			config, _ = json.Marshal(ShardConfig{target, siblings}) // decode has marshalled each target before, so this cannot fail
		}
		targets = append(targets, target)
		shards = append(shards, shard.Shard{Name: name, Address: target.Endpoint().Address.Addr(), Config: config})
	}
	held := make(map[sentinel.Endpoint]bool, len(draining))
	for _, target := range draining {
		held[target.Endpoint().Destination()] = true
		add(target.Item(), target, nil)
	}
	for _, it := range snap.admitted {
		if destination := it.Value.Endpoint().Destination(); snap.byDestination[destination] == it && !held[destination] {
			target := it.Value.Target
			target.Rival = rivalOf(target)
			add(it.Value.name, target, it.Value.config)
		}
	}
	return shards, targets
}

// draining returns those of the known targets that have no item but keep their shard.
func draining(known []Target, snap snapshot, now time.Time, drain time.Duration) []Target {
	var kept []Target
	for _, target := range known {
		takesOver := func(it item) bool { return it != nil && displaces(it.Value.Target, target) }
		if takesOver(snap.byAddress[target.Address()]) || takesOver(snap.byDestination[target.Endpoint().Destination()]) {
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
