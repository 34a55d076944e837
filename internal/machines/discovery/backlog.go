package discovery

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

// recordsAtOnce is how many waiting heartbeats are written concurrently, to keep the coordinator's connection busy.
const recordsAtOnce = 64

// A backlog holds the heartbeats that the coordinator has not taken yet, one for each machine.
// It is safe for concurrent use.
type backlog struct {
	// stalled says that the coordinator's last call failed, so heartbeats do not wait for it.
	stalled atomic.Bool

	mu      sync.Mutex
	waiting map[backlogKey]unrecorded
}

// A backlogKey includes whether the heartbeat is verified, so that an unverified one cannot replace a verified one.
type backlogKey struct {
	item       string
	unverified bool
}

// unrecorded is a machine as its last heartbeat describes it, and when its first one came.
type unrecorded struct {
	machine transport.Machine
	first   time.Time
	last    beat
}

// add reports false if there is no room for another machine.
func (b *backlog) add(machine transport.Machine, last beat, room int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	key := backlogKey{machine.Item(), machine.Unverified}
	entry, known := b.waiting[key]
	if !known && len(b.waiting) >= room {
		return false
	}
	if !known {
		entry.first = last.at
	}
	entry.machine, entry.last = machine, last
	b.waiting[key] = entry
	return true
}

// remove deletes a recorded entry, unless a newer heartbeat has updated it since it was read.
func (b *backlog) remove(key backlogKey, recorded unrecorded) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if entry := b.waiting[key]; entry.last.at.Equal(recorded.last.at) {
		delete(b.waiting, key)
	}
}

func (b *backlog) entries() map[backlogKey]unrecorded {
	b.mu.Lock()
	defer b.mu.Unlock()
	return maps.Clone(b.waiting)
}

// age returns the age of the oldest waiting heartbeat, or 0 if there is none.
func (b *backlog) age(now time.Time) (oldest time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, entry := range b.waiting {
		oldest = max(oldest, now.Sub(entry.first), 1)
	}
	return oldest
}

// recordBacklog writes the waiting heartbeats whenever the coordinator is reachable, until ctx ends.
func (d *Discovery) recordBacklog(ctx context.Context) {
	cluster.Keep(ctx, d.config.Coordinator, d.config.Log, func(ctx context.Context, session cluster.Session) error {
		for tick := time.Tick(sweepInterval); ; {
			var records errgroup.Group
			records.SetLimit(recordsAtOnce)
			for key, entry := range d.backlog.entries() {
				records.Go(func() error {
					err := d.recordLate(ctx, session, entry)
					if errors.Is(err, ErrRefused) {
						d.config.Log.Warn("refused a heartbeat", zap.Stringer("from", entry.last.source), zap.Error(err))
					} else if err != nil {
						return err
					}
					d.backlog.remove(key, entry)
					return nil
				})
			}
			if err := records.Wait(); err != nil {
				return err
			}
			d.backlog.stalled.Store(false)
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-tick:
			}
		}
	})
}

// recordLate makes an item for a machine that may still run. One that has been silent for
// the time-out gets only a closed stay, since another app may have its address by now.
func (d *Discovery) recordLate(ctx context.Context, session cluster.Session, entry unrecorded) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	machine := entry.machine
	if time.Since(entry.last.at) < d.config.Timeout {
		machine.DelayMillis = time.Since(entry.first).Milliseconds()
		err := d.announce(ctx, machine)
		if err == nil {
			d.backlog.stalled.Store(false)
			d.direct.add(machine.Item(), entry.last, d.config)
		}
		return err
	}
	_, err := itemReader{session}.Get(ctx, itemKey(machine.Item()))
	if !errors.Is(err, cluster.ErrNotFound) {
		return err
	}
	d.backlog.stalled.Store(false)
	stay := store.Stay{
		App: machine.App, Address: machine.Address(), Hostname: machine.Hostname,
		Arrived: entry.first.UTC(), ArrivedBy: store.ArrivalHeartbeat,
		Departed: entry.last.at.Add(store.LeadIn).UTC(), Cause: store.DepartureSilent, Closed: true,
	}
	if err := RecordTails(ctx, d.config.Documents, d.config.NewestBlocks, stay); err != nil {
		return err
	}
	return store.SaveStays(ctx, d.config.Documents, []store.Stay{stay})
}
