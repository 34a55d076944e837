package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/shard"
)

type storedRecord = cluster.DecodedEntry[record]

// A workItem is a run to claim. If due is zero, it is a leftover claim of this worker that must be released.
type workItem struct {
	stored    *storedRecord
	shard     shard.Shard
	due       time.Time
	triggered time.Time
}

// A backlog decides what a worker does next, from the watches of one session. Starting or ending a work item looks at
// one shard. Only scan looks at all shards, and changes by other workers cause no scan until the queue is empty. The
// maps are keyed by escaped shard name.
type backlog struct {
	worker  shard.Worker
	plan    plan
	shards  map[string]shard.Shard
	decoded cluster.Decoded[record]
	records map[string]*storedRecord // nil until first seen
	claims  map[string]cluster.Entry // nil until first seen

	// queue holds the shards that had work at the last scan. The method next checks that they still do.
	queue     []*storedRecord
	needsScan bool // the queue may lack some shards that have work
	busy      map[string]bool
	// newerVersions holds the records that are known to have a higher version than the watch has shown. A commit with
	// the watch's version would fail.
	newerVersions map[string]cluster.Entry
}

func newBacklog(worker shard.Worker) *backlog {
	return &backlog{worker: worker, busy: map[string]bool{}, newerVersions: map[string]cluster.Entry{}}
}

func (b *backlog) setPlan(p plan) {
	b.plan, b.worker.Draining = p, slices.Contains(p.Drained, b.worker.ID)
	b.requeue()
}

func (b *backlog) setShards(shards map[string]shard.Shard) {
	b.shards = make(map[string]shard.Shard, len(shards))
	for name, s := range shards {
		b.shards[cluster.Escape(name)] = s
	}
	b.requeue()
}

func (b *backlog) setRecords(entries []cluster.Entry) {
	b.records, b.needsScan = make(map[string]*storedRecord, len(entries)), true
	for _, stored := range b.decoded.Update(entries, decodeRecord) {
		b.records[stored.Name] = stored
	}
	maps.DeleteFunc(b.newerVersions, func(name string, _ cluster.Entry) bool { return !b.watchIsBehind(name) })
}

func (b *backlog) setClaims(entries []cluster.Entry) {
	b.claims, b.needsScan = make(map[string]cluster.Entry, len(entries)), true
	for _, entry := range entries {
		b.claims[entry.Name] = entry
	}
}

// requeue empties the queue and asks for a scan, after a change that may have made any shard due.
func (b *backlog) requeue() { b.queue, b.needsScan = nil, true }

func (b *backlog) ready() bool { return b.plan.Cron != "" && b.records != nil && b.claims != nil }

func (b *backlog) watchIsBehind(name string) bool {
	known, shown := b.newerVersions[name], b.records[name]
	return shown != nil && shown.Version < known.Version && shown.Created.Equal(known.Created)
}

// scan fills the empty queue, with the shards that have waited longest in front. Ties are in random map order, so
// workers seldom try to claim the same shard.
func (b *backlog) scan(now time.Time) {
	b.needsScan = false
	firings := map[int64]time.Time{} // most shards share their last due time
	missedSince := func(due, now time.Time) time.Time {
		missed, known := firings[due.Unix()]
		if !known {
			missed = b.plan.schedule.latest(due, now)
			firings[due.Unix()] = missed
		}
		return missed
	}
	for name, stored := range b.records {
		if _, ok := b.workFor(name, now, missedSince); ok {
			b.queue = append(b.queue, stored)
		}
	}
	slices.SortFunc(b.queue, func(x, y *storedRecord) int { return x.Value.Due.Compare(y.Value.Due) })
}

func (b *backlog) workFor(name string, now time.Time, missedSince func(due, now time.Time) time.Time) (workItem, bool) {
	stored := b.records[name]
	if stored == nil || b.busy[name] || b.watchIsBehind(name) {
		return workItem{}, false
	}
	last := &stored.Value
	if claim, claimed := b.claims[name]; claimed {
		return workItem{stored: stored}, claim.Mine && last.Worker == b.worker.ID && last.unfinished()
	}
	s, ours := b.shards[name]
	if !ours || !b.worker.Takes(s) {
		return workItem{}, false
	}
	due := last.due(b.plan, missedSince(last.Due, now), now)
	return workItem{stored, s, due, later(b.plan.Triggered, last.Triggered)}, !due.IsZero()
}

// next begins a work item, if there is one and fewer than limit are under way.
func (b *backlog) next(limit int, now time.Time) (workItem, bool) {
	for b.ready() && len(b.busy) < limit && (len(b.queue) > 0 || b.needsScan) {
		if len(b.queue) == 0 {
			b.scan(now)
			continue
		}
		name := b.queue[0].Name
		b.queue = b.queue[1:]
		if c, ok := b.workFor(name, now, b.plan.schedule.latest); ok {
			b.busy[name] = true
			return c, true
		}
	}
	return workItem{}, false
}

// done ends a work item, after which its record has the version in written, or a higher one.
func (b *backlog) done(written cluster.Entry) {
	delete(b.busy, written.Name)
	b.newerVersions[written.Name] = written
	// If a scan is pending, it will find this shard. Queueing the shard now would delay that scan.
	if stored := b.records[written.Name]; stored != nil && !b.needsScan {
		b.queue = append(b.queue, stored)
	}
}
