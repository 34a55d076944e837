package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/maypok86/otter/v2"
)

// The cache of ids and the cache of names each hold this many bytes, counting an entry's overhead.
const (
	cacheBytes      = 96 << 20
	cacheEntryBytes = 128
)

// A Dictionary is the inventory as of one epoch. Ids from different
// dictionaries have nothing to do with each other. It is safe for concurrent use.
type Dictionary struct {
	table
	metrics            *metrics
	queues, heartbeats map[Kind]*queue
	promotions         map[Priority]*queue
	mayPromote         func() bool
	refusals           *otter.Cache[Key, refusal]
	writers            map[Kind]*writer
	ids                *otter.Cache[Key, ID]
	keys               *otter.Cache[kindAndID, Key]
}

type kindAndID struct {
	kind Kind
	id   ID
}

func newDictionary(r *Registry, epoch uint32) *Dictionary {
	weigh := func(key Key) uint32 { return uint32(cacheEntryBytes + len(key.Name)) }
	inline := func(task func()) { task() } // a cache then owns no goroutine
	d := &Dictionary{
		table:   table{documents: r.config.Documents, epoch: epoch},
		metrics: r.metrics, queues: r.queues, heartbeats: r.heartbeats, writers: map[Kind]*writer{},
		promotions: r.promotions, mayPromote: r.config.MayPromote,
		refusals: otter.Must(&otter.Options[Key, refusal]{
			MaximumWeight: refusalBytes, Executor: inline, Weigher: func(key Key, _ refusal) uint32 { return weigh(key) },
		}),
		ids: otter.Must(&otter.Options[Key, ID]{
			MaximumWeight: cacheBytes, Executor: inline, Weigher: func(key Key, _ ID) uint32 { return weigh(key) },
		}),
		keys: otter.Must(&otter.Options[kindAndID, Key]{
			MaximumWeight: cacheBytes, Executor: inline, Weigher: func(_ kindAndID, key Key) uint32 { return weigh(key) },
		}),
	}
	for kind, limit := range map[Kind]int{Service: maxServices, Instance: maxInstances, Endpoint: r.config.MaxEndpoints, Address: maxAddresses} {
		d.writers[kind] = &writer{table: d.table, kind: kind, metrics: r.metrics, quota: quota{limit: limit}}
	}
	return d
}

// Epoch returns the random number that tells this dictionary from any other.
func (d *Dictionary) Epoch() uint32 { return d.epoch }

// Cached returns the key's id if that is in memory, or None. It does not allocate.
func (d *Dictionary) Cached(key Key) ID {
	id, found := d.ids.GetIfPresent(key)
	if !found && d.refused(key, FirstCome) {
		return OverCap
	}
	return id
}

// Find returns each key's id, or None. It creates nothing. Beside an error it
// returns the ids that were cached.
func (d *Dictionary) Find(ctx context.Context, keys ...Key) ([]ID, error) {
	ids := make([]ID, len(keys))
	var missed []Key
	for i, key := range keys {
		ids[i] = d.Cached(key)
		if ids[i] == None {
			missed = append(missed, key)
		}
	}
	d.metrics.cached.Add(float64(len(keys) - len(missed)))
	if len(missed) == 0 {
		return ids, nil
	}
	stored, err := d.table.ids(ctx, missed)
	if err != nil {
		return ids, err
	}
	for i := range ids {
		if ids[i] != None {
			continue
		}
		ids[i], stored = stored[0], stored[1:]
		if ids[i] == None {
			d.metrics.missing.Inc()
		} else {
			d.metrics.stored.Inc()
			d.ids.Set(keys[i], ids[i])
		}
	}
	return ids, nil
}

// Register is Find, and also queues each missing name. It does not wait for
// those: the caller gets None, and asks again.
func (d *Dictionary) Register(ctx context.Context, keys ...Key) ([]ID, error) {
	ids, _, err := d.register(ctx, keys, nil)
	return ids, err
}

// RegisterRecords is Register, with the details that new names are to have.
func (d *Dictionary) RegisterRecords(ctx context.Context, records ...Record) ([]ID, error) {
	ids, _, err := d.register(ctx, keysOf(records), records)
	return ids, err
}

// Await is Register, and waits until no answer is None.
func (d *Dictionary) Await(ctx context.Context, keys ...Key) ([]ID, error) {
	ids, tickets, err := d.register(ctx, keys, nil)
	if err != nil {
		return nil, err
	}
	for i := range ids {
		if ids[i] != None {
			continue
		}
		if ids[i], err = tickets[0].wait(ctx); err != nil {
			return nil, fmt.Errorf("get ids for new names: %w", err)
		}
		tickets = tickets[1:]
	}
	return ids, nil
}

// register looks the keys up and queues the missing ones. It returns a ticket for each id that is None. Records
// has the keys' details, or is nil.
func (d *Dictionary) register(ctx context.Context, keys []Key, records []Record) ([]ID, []ticket, error) {
	ids, err := d.Find(ctx, keys...)
	if err != nil {
		return ids, nil, err
	}
	var tickets []ticket
	for i, key := range keys {
		if ids[i] != None {
			continue
		}
		record := Record{Key: key}
		if records != nil {
			record = records[i]
		}
		ticket, err := d.enqueue(d.queues[key.Kind], record, time.Now())
		if err != nil {
			return ids, nil, err
		}
		tickets = append(tickets, ticket)
	}
	return ids, tickets, nil
}

// Keys returns what each id names. Ids that were never issued are left out.
func (d *Dictionary) Keys(ctx context.Context, kind Kind, ids ...ID) (map[ID]Key, error) {
	keys := make(map[ID]Key, len(ids))
	var missed []ID
	for _, id := range ids {
		if key, cached := d.keys.GetIfPresent(kindAndID{kind, id}); cached {
			keys[id] = key
		} else {
			missed = append(missed, id)
		}
	}
	if len(missed) == 0 {
		return keys, nil
	}
	records, err := d.claims(ctx, kind, missed)
	for _, record := range records {
		keys[record.ID] = record.Key
		d.keys.Set(kindAndID{kind, record.ID}, record.Key)
	}
	return keys, err
}
