package registry

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/store"
)

// DefaultMaxEndpoints is how many endpoints a service may have by default.
const DefaultMaxEndpoints = 10_000

// Limits that no real fleet reaches. They are high because names never expire, and each start of an agent makes
// an instance.
const (
	maxServices  = 100_000
	maxAddresses = 100_000
	maxInstances = 1_000_000 // of one service
)

const (
	epochCheckInterval = 2 * time.Second
	storeTimeout       = 30 * time.Second
)

// Config is what a Registry needs.
type Config struct {
	Documents store.Documents
	// MaxEndpoints caps each service's endpoints; 0 means DefaultMaxEndpoints.
	// Those with a Priority may take up to three times as many again.
	MaxEndpoints int
	// MayPromote, if set, says whether Dictionary.Promote may register names yet.
	MayPromote func() bool
	// Remote calls Persist with the batch on the node in charge of its kind. If it is nil, this node is in charge.
	// A single writer avoids conflicts, but ids are correct without one.
	Remote func(context.Context, Batch) ([]ID, error)
	// Metrics and Log may be nil.
	Metrics prometheus.Registerer
	Log     *zap.Logger
}

// A Batch is distinct keys of one kind and epoch, on their way to get ids.
type Batch struct {
	Epoch uint32 `json:"epoch"`
	Kind  Kind   `json:"kind"`
	Keys  []Key  `json:"keys"`
	// Details are those of the keys that have any, by index.
	Details map[int]Details `json:"details,omitempty"`
	// Priority is that of all the keys.
	Priority Priority `json:"priority,omitempty"`
}

// A Registry hands out the current Dictionary and runs the stages behind it.
// It is safe for concurrent use.
type Registry struct {
	config             Config
	metrics            *metrics
	queues, heartbeats map[Kind]*queue
	promotions         map[Priority]*queue

	mu      sync.Mutex
	current *Dictionary
}

// New returns a registry. Names are created only while Run runs.
func New(config Config) *Registry {
	config.MaxEndpoints = cmp.Or(config.MaxEndpoints, DefaultMaxEndpoints)
	config.Log = cmp.Or(config.Log, zap.NewNop())
	r := &Registry{config: config, metrics: newMetrics(config.Metrics), queues: map[Kind]*queue{}, heartbeats: map[Kind]*queue{}}
	if r.config.Remote == nil {
		r.config.Remote = r.Persist
	}
	for _, kind := range kinds {
		r.queues[kind], r.heartbeats[kind] = newQueue(0, r.metrics), newQueue(heartbeatPause, r.metrics)
	}
	r.promotions = map[Priority]*queue{}
	for priority := Recurring; priority <= Ruled; priority++ {
		r.promotions[priority] = newQueue(0, r.metrics)
		r.promotions[priority].priority = priority
	}
	return r
}

// Run creates queued names and follows the epoch, until ctx ends.
func (r *Registry) Run(ctx context.Context) {
	var stages sync.WaitGroup
	defer stages.Wait()
	for _, kind := range kinds {
		stages.Go(func() { r.queues[kind].run(ctx, r.config.Remote) })
		stages.Go(func() { r.heartbeats[kind].run(ctx, r.config.Remote) })
	}
	for _, promotions := range r.promotions {
		stages.Go(func() { promotions.run(ctx, r.config.Remote) })
	}
	for tick := time.Tick(epochCheckInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_, _ = r.refresh(ctx) // a store that is down changes no epoch, and callers report it
		}
	}
}

// Dictionary returns the dictionary of the current epoch. It reads the store
// only the first time. The result changes if the inventory is deleted.
func (r *Registry) Dictionary(ctx context.Context) (*Dictionary, error) {
	r.mu.Lock()
	current := r.current
	r.mu.Unlock()
	if current != nil {
		return current, nil
	}
	return r.refresh(ctx)
}

// Persist is the persistent stage: it returns an id or OverCap for each key.
// It returns ErrStale if the batch is of another epoch than the store.
func (r *Registry) Persist(ctx context.Context, batch Batch) ([]ID, error) {
	dictionary, err := r.refresh(ctx)
	if err != nil {
		return nil, err
	}
	if dictionary.epoch != batch.Epoch {
		return nil, ErrStale
	}
	writer, known := dictionary.writers[batch.Kind]
	if !known {
		return nil, fmt.Errorf("unknown kind %q", batch.Kind)
	}
	return writer.persist(ctx, batch)
}

// refresh reads the epoch, and starts one if there is none. The epoch lives
// among the names, so that the two can only be lost together.
func (r *Registry) refresh(ctx context.Context) (*Dictionary, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	const id = "epoch"
	var epoch uint32
	for epoch == 0 {
		found, err := r.config.Documents.Get(ctx, inventory, []string{id})
		if err == nil && found[0].Revision == "" {
			fresh := store.Document{ID: id, Group: id, Number: 1 + rand.Int64N(math.MaxInt32), Body: []byte("{}")}
			_, err = r.config.Documents.Swap(ctx, inventory, []store.Document{fresh})
		}
		if err != nil {
			return nil, fmt.Errorf("read the dictionary's epoch: %w", err)
		}
		epoch = uint32(found[0].Number)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == nil || r.current.epoch != epoch {
		if r.current != nil {
			r.config.Log.Error("the inventory was deleted: blocks stored so far can no longer be read",
				zap.Uint32("old_epoch", r.current.epoch), zap.Uint32("epoch", epoch))
		}
		r.current = newDictionary(r, epoch)
	}
	return r.current, nil
}
